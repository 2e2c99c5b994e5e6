"""The report as one HTML file, which loads nothing and runs no script."""

import io
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msped_eval.plots import figure, setting_of
from msped_eval.reproduction import rows as rules
from msped_eval.reproduction.reports import Report
from msped_eval.reproduction.rows import MissRateRow
from msped_eval.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FIGURES = {
    "miss-rate": "Miss rate against false positives per image",
    "recall-iou": "Recall against IoU",
    "recall-proposals": "Recall against the number of proposals",
    "hits-by-height": "True positives by height",
}


def render_page(reports: Sequence[Report], about: Mapping[str, Any]) -> str:
    """The page for `reports`, and `about` them the command, versions, inputs and steps."""
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    helpers = {"grid": _grid, "figures": _figures, "tally": _tally, "rules": rules}
    return environment.from_string(source).render(reports=reports, **about, **helpers)


def drawing(results: Sequence[Result], curve: str) -> "Figure":
    """One row of panels, with fixed margins. An automatic layout takes longer than the drawing."""
    panels = figure(results, [curve])
    panels.set_layout_engine(None)
    share = 1 / len(panels.axes)
    panels.subplots_adjust(0.13 * share, 0.1, 1 - 0.04 * share, 0.9, wspace=0.2)
    return panels


def _tally(reports: Sequence[Report]) -> dict[str, int]:
    counts = Counter(row.verdict for report in reports for row in report.rows)
    order = rules.EXACT, rules.WITHIN_NOISE, rules.DIFFERS, rules.NOT_COMPARED, rules.NOT_RUN
    return {verdict: counts[verdict] for verdict in order if counts[verdict]}


def _grid(report: Report) -> tuple[list[str], dict[tuple[str, ...], dict[str, MissRateRow]]]:
    """The columns and rows of a table of miss rates, as the paper has them."""
    rows: dict[tuple[str, ...], dict[str, MissRateRow]] = {}
    for row in report.miss_rates:
        rows.setdefault(row.cell.row, {})[row.cell.column] = row
    return list(dict.fromkeys(row.cell.column for row in report.miss_rates)), rows


def _figures(report: Report) -> Iterator[tuple[str, str]]:
    """The description and the data address of each kind of figure, for each test set."""
    groups: dict[object, list[Result]] = {}
    for result in report.results:
        groups.setdefault(setting_of(result), []).append(result)
    for results in groups.values():
        for curve, description in _FIGURES.items():
            file = io.BytesIO()
            drawing(results, curve).savefig(file, format="svg", metadata={"Date": None})
            yield description, f"data:image/svg+xml;base64,{b64encode(file.getvalue()).decode()}"
