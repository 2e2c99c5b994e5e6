"""Recomputes printed miss rates from the authors' own detections, and says how they compare."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from msped_core.downloads import fetch
from msped_core.errors import InputError, MissingFileError, check_choice
from msped_core.files import StrPath
from msped_eval import label_sets
from msped_eval.annotations import Annotations
from msped_eval.detections import Detections
from msped_eval.formats.annotation_files import load_annotations
from msped_eval.formats.detection_files import load_detections
from msped_eval.frames import KAIST
from msped_eval.protocols import PROTOCOLS
from msped_eval.result import Result
from msped_eval.scoring import evaluate
from msped_eval.tables import TABLES, Comparison, Printed

NEAR = 0.1  # In points of miss rate.


@dataclass(frozen=True)
class Row:
    """A printed figure beside our `result`, or beside the reasons why that is `missing`."""

    printed: Printed
    result: Result | None = None
    comparable: bool = True
    missing: tuple[str, ...] = ()

    @property
    def obtained(self) -> float | None:
        """Our miss rate, in percent."""
        return 100 * self.result.mr if self.result else None

    @property
    def difference(self) -> float | None:
        """Obtained minus printed, if both were measured in the same way."""
        if self.obtained is None or not self.comparable:
            return None
        return self.obtained - self.printed.mr

    @property
    def verdict(self) -> str:
        """``exact`` to the printed digits, ``near`` within `NEAR`, or else ``not reproduced``."""
        if self.difference is None:
            return "other protocol" if self.result else "not run"
        if abs(self.difference) <= 0.005:
            return "exact"
        return "near, not exact" if abs(self.difference) <= NEAR else "not reproduced"


@dataclass(frozen=True)
class Report:
    """The rows of one comparison in one of the `TABLES`, with what a reader must know."""

    table: str
    title: str
    rows: list[Row]
    notes: list[str]

    @property
    def results(self) -> list[Result]:
        """The results of the rows that ran."""
        return [row.result for row in self.rows if row.result]

    def summary(self) -> dict[str, Any]:
        """The report, ready for JSON. Printed and obtained figures are in percent."""
        rows = [
            {
                "method": row.printed.method,
                "printed": row.printed.mr,
                "obtained": row.obtained,
                "difference": row.difference,
                "verdict": row.verdict,
                "missing": list(row.missing),
                "result": row.result.summary() if row.result else None,
            }
            for row in self.rows
        ]
        return {"table": self.table, "title": self.title, "rows": rows, "notes": self.notes}


def reproduce(
    tables: Sequence[str] = (), data: StrPath | None = None, annotations: StrPath | None = None
) -> list[Report]:
    """Recompute the named `TABLES`, by default all. A missing file stops only its own rows.

    Published files are looked for in the folder `data`, and otherwise downloaded. `annotations`
    are KAIST's official original test labels, for those who have them.
    """
    for name in tables:
        check_choice("table", name, TABLES)
    official = _official_labels(annotations, data) if annotations else None

    @cache
    def detections(name: str) -> Detections | str:
        try:
            return load_detections(fetch(name, data))
        except MissingFileError as error:
            return str(error)

    reports = []
    for name in dict.fromkeys(tables or TABLES):
        for comparison in TABLES[name]:
            labels, notes = _labels_for(comparison, official, data)
            rows = [
                _row(printed, comparison, labels, detections(printed.detections))
                if printed.detections
                else Row(printed, missing=("No published detections were found.",))
                for printed in comparison.rows
            ]
            reports.append(Report(name, comparison.title, rows, notes + _remarks(comparison, rows)))
    return reports


def _official_labels(source: StrPath, data: StrPath | None) -> Annotations:
    labels = load_annotations(source, "test-all-20", data, PROTOCOLS["thesis-reasonable"])
    if labels.name == label_sets.IMPROVED:
        raise InputError(
            f"{source} holds the improved labels of Liu et al., not the original ones that the "
            "thesis used. KAIST's XML release does too. Leave out --annotations."
        )
    return labels.select(KAIST.test_frames)


def _labels_for(
    comparison: Comparison, official: Annotations | None, data: StrPath | None
) -> tuple[Annotations | str, list[str]]:
    """The best labels that can be had, or the reason why there are none; and notes on them."""
    if comparison.labels == "improved":
        names = [label_sets.IMPROVED]
    elif official:
        return official, []
    else:
        names = [label_sets.RECONSTRUCTED, label_sets.ORIGINAL_REASONABLE]
    reasons: list[str] = []
    for name in names:
        try:
            return load_annotations(fetch(name, data)), reasons
        except MissingFileError as error:
            reasons.append(str(error))
    return reasons.pop(), reasons


def _row(
    printed: Printed, comparison: Comparison, labels: Annotations | str, boxes: Detections | str
) -> Row:
    if isinstance(labels, str) or isinstance(boxes, str):
        return Row(printed, missing=tuple(why for why in (boxes, labels) if isinstance(why, str)))
    protocol = label_sets.own_protocol(labels) or PROTOCOLS[comparison.protocol]
    result = evaluate(replace(boxes, name=printed.method), labels, protocol)
    return Row(printed, result, comparable=protocol.name == comparison.protocol)


def _remarks(comparison: Comparison, rows: list[Row]) -> list[str]:
    ran = [row for row in rows if row.result]
    remarks = [row.result.caveat for row in ran[:1] if row.result]
    if ran and not ran[0].comparable:
        remarks.append(
            "The public labels are filtered for another protocol than the thesis's. These figures "
            "neither confirm nor refute the printed ones, however close they come."
        )
    elif ran:
        remarks.append(comparison.remark)
        remarks += [
            f"{row.printed.method}: {row.printed.remark}" for row in ran if row.printed.remark
        ]
    return [remark for remark in remarks if remark]
