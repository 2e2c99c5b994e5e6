"""Tables as JSON, CSV, reStructuredText and LaTeX. A user's text stays text in each."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence

from msped_eval.reproduction.reports import Report
from msped_eval.reproduction.rows import NOTHING

_CSV_COLUMNS = [
    "table",
    "cell",
    "quantity",
    "printed",
    "also_printed",
    "quoted_from",
    "obtained",
    "difference",
    "verdict",
    "low",
    "high",
    "labels",
    "protocol",
    "origin",
    "missing",
]
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
)
_WIDEST_LABEL, _WIDEST_OTHER = 26, 12  # In letters.


def to_json(reports: Sequence[Report]) -> str:
    """A list of the reports' summaries."""
    return json.dumps([report.summary() for report in reports], indent=2) + "\n"


def to_csv(reports: Sequence[Report]) -> str:
    """One line for each number. Text that a spreadsheet would run starts with an apostrophe."""
    text = io.StringIO()
    writer = csv.DictWriter(text, _CSV_COLUMNS)
    writer.writeheader()
    for report in reports:
        for record in (each for row in report.rows for each in row.records(report.quantity)):
            safe = {
                key: re.sub(r"^(?=[=+\-@\t\r])", "'", value) if isinstance(value, str) else value
                for key, value in record.items()
            }
            writer.writerow({"table": report.table, **safe})
    return text.getvalue()


def to_rst(reports: Sequence[Report]) -> str:
    """A ``list-table`` and a list of notes for each report."""
    blocks = []
    for report in reports:
        headings, rows = report.as_text()
        lines = [f".. list-table:: {_rst(report.title)}", "   :header-rows: 1", ""]
        for row in [[heading.lstrip(">") for heading in headings], *rows]:
            lines += [f"   {' ' if i else '*'} - {_rst(text)}" for i, text in enumerate(row)]
        blocks += ["\n".join(lines), "\n".join(f"- {_rst(note)}" for note in report.all_notes)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def to_latex(reports: Sequence[Report]) -> str:
    """A ``table`` for each report. It needs no package."""
    blocks = []
    for report in reports:
        headings, rows = report.as_text()
        rows = [[heading.lstrip(">") for heading in headings], *rows]
        sides = [r"\raggedleft" if heading[0] == ">" else r"\raggedright" for heading in headings]
        top, *body = (
            " & ".join(f"{side} {_latex(text)}" for side, text in zip(sides, row, strict=True))
            + r" \tabularnewline"
            for row in rows
        )
        lines = [
            r"\begin{table}",
            r"\centering\scriptsize\setlength{\tabcolsep}{2pt}",
            rf"\caption{{{_latex(report.title)}}}",
            r"\begin{tabular}{" + _latex_columns(rows) + "}",
            *(r"\hline", top, r"\hline", *body, r"\hline"),
            r"\end{tabular}\par\smallskip\raggedright",
            *(rf"{_latex(note)}\par" for note in report.all_notes),
            r"\end{table}",
        ]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks) + "\n"


def _rst(text: str) -> str:
    """An escaped blank shows as nothing, and keeps a text from starting a list or a directive."""
    inline = re.sub(r"([\\*`_|\[\]:@])", r"\\\1", " ".join(text.split()))
    return re.sub(r"^(?![-+]\d)(?=\W|\w+[.)]( |$))", r"\\ ", inline)


def _latex_columns(rows: list[list[str]]) -> str:
    """Columns that share the line by the length of their texts. Long texts are wrapped."""
    label, *others = (max(map(len, column)) + 2 for column in zip(*rows, strict=True))
    lengths = [min(label, _WIDEST_LABEL), *(min(length, _WIDEST_OTHER) for length in others)]
    line = sum(lengths)
    return "".join(rf"p{{\dimexpr{length / line:.3f}\linewidth-4.5pt}}" for length in lengths)


def _latex(text: str) -> str:
    if text == NOTHING:
        return "--"
    escaped = " ".join(text.split()).translate(_LATEX).replace("--", "-{}-")
    return re.sub(r"(?<=\w)\+", r"\\allowbreak+", escaped)  # As in Checkerboards+T+THOG.


FORMATS: dict[str, Callable[[Sequence[Report]], str]] = {
    ".json": to_json,
    ".csv": to_csv,
    ".rst": to_rst,
    ".tex": to_latex,
}
