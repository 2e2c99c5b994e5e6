"""Recomputes the papers' tables: miss rates from the authors' own detections, counts from nets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from msped_core.downloads import fetch
from msped_core.errors import InputError, MissingFileError, check_choice
from msped_core.files import StrPath
from msped_eval import label_sets
from msped_eval.annotations import Annotations
from msped_eval.architecture import count_report
from msped_eval.census import Census
from msped_eval.detections import Detections
from msped_eval.formats.detection_files import load_detections
from msped_eval.frames import KAIST
from msped_eval.loading import load_annotations
from msped_eval.protocols import PROTOCOLS
from msped_eval.reports import MissRateRow, Report
from msped_eval.scoring import evaluate
from msped_eval.tables import CENSUSES, COMPARISONS, COUNTS, TABLES, Comparison, Printed


def reproduce(
    tables: Sequence[str] = (),
    data: StrPath | None = None,
    annotations: StrPath | None = None,
    datasets: Sequence[StrPath] = (),
) -> list[Report]:
    """Recompute the named `TABLES`, by default all. A missing file stops only its own rows.

    Published files are looked for in the folder `data`, and otherwise downloaded. `annotations`
    are KAIST's official original test labels, for those who have them. `datasets` are downloads
    whose persons are to be counted.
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

    reports, census = [], Census(data, datasets)
    for name in dict.fromkeys(tables or TABLES):
        if name in CENSUSES:
            reports.append(census.report(name))
        if name in COUNTS:
            reports.append(count_report(name))
        for comparison in COMPARISONS.get(name, ()):
            labels, notes = _labels_for(comparison, official, data)
            rows = [
                _row(printed, comparison, labels, detections(printed.detections))
                if printed.detections
                else MissRateRow(printed, missing=("No published detections were found.",))
                for printed in comparison.rows
            ]
            reports.append(Report(name, comparison.title, "MR %", rows, notes + _remarks(rows)))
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
) -> MissRateRow:
    if isinstance(labels, str) or isinstance(boxes, str):
        return MissRateRow(
            printed, missing=tuple(why for why in (boxes, labels) if isinstance(why, str))
        )
    protocol = label_sets.own_protocol(labels) or PROTOCOLS[comparison.protocol]
    result = evaluate(replace(boxes, name=printed.method), labels, protocol)
    return MissRateRow(printed, result, comparable=protocol.name == comparison.protocol)


def _remarks(rows: list[MissRateRow]) -> list[str]:
    ran = [row for row in rows if row.result]
    remarks = [row.result.caveat for row in ran[:1] if row.result]
    if ran and not ran[0].comparable:
        remarks.append(
            "The public labels are filtered for another protocol than the thesis's. These figures "
            "neither confirm nor refute the printed ones, however close they come."
        )
    elif ran:
        remarks += [
            f"{row.printed.method}: {row.printed.remark}" for row in ran if row.printed.remark
        ]
    return [remark for remark in remarks if remark]
