"""Shows the results of an evaluation."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from msped import output
from msped_eval import Interval, Result
from msped_eval.annotations import Annotations
from msped_eval.detections import Detections
from msped_eval.plots import proposal_counts
from msped_eval.protocols import Protocol
from msped_eval.result import IOU_STEPS
from msped_eval.scoring import evaluate

Ranking = list[Result]
_HEADINGS = ["Protocol", ">Frames", ">Persons", ">#", "Detections", ">MR %"]


def rank(
    detections: Sequence[Detections], labels: Annotations, protocols: Sequence[Protocol]
) -> list[Ranking]:
    """For each protocol, the results from the lowest miss rate up."""
    return [
        sorted((evaluate(each, labels, protocol) for each in detections), key=lambda r: r.mr)
        for protocol in protocols
    ]


def show(
    rankings: list[Ranking],
    as_json: bool,
    curves: Sequence[str] = (),
    intervals: Mapping[Result, Interval] | None = None,
) -> None:
    """Print one table, then the points of any recall `curves`. Hints go to standard error."""
    results = [result for ranking in rankings for result in ranking]
    recalls, intervals = _recall_curves(results, curves), intervals or {}
    if as_json:
        output.print_json([_summary(result, recalls, intervals) for result in results])
    else:
        print(f"Labels: {results[0].labels}")
        sections = [
            [_row(*ranked, intervals) for ranked in enumerate(ranking, 1)] for ranking in rankings
        ]
        spans = {interval_heading(each.level) for each in intervals.values()}
        output.print_table([*_HEADINGS, *spans, ">AP %", ">Hits", ">False alarms"], sections)
        for name, by_result in recalls.items():
            print(f"\nRecall % by {name.replace('iou', 'IoU')}")
            rows = [
                [r.protocol.name, r.detections, *(percent(r, rate) for rate in points.values())]
                for r, points in by_result.items()
            ]
            steps = [f">{step}" for step in by_result[results[0]]]
            output.print_table(["Protocol", "Detections", *steps], [rows])
        print_interval_notes(intervals)
        print_caveats(results)
    tell_hints(results)


def print_caveats(results: Sequence[Result]) -> None:
    """Print what a reader must know about the labels and the protocols, each thing once."""
    for caveat in dict.fromkeys(result.caveat for result in results if result.caveat):
        output.print_note(caveat)


def print_interval_notes(intervals: Mapping[Result, Interval]) -> None:
    """Print, for each protocol, what was resampled and whether that is too little."""
    notes = (
        f"{result.protocol.name}: {each.resamples:,} resamples of {each.n_videos:,} {each.unit}. "
        + (each.caveat or "")
        for result, each in intervals.items()
    )
    for note in dict.fromkeys(notes):
        output.print_note(note)


def tell_hints(results: Sequence[Result]) -> None:
    """Name the likely mistakes on standard error, each once."""
    for hint in dict.fromkeys(hint for result in results for hint in result.hints):
        output.notice(f"Hint: {hint}")


def setting(result: Result) -> list[str]:
    """The cells for the protocol, the frames and the persons."""
    return [result.protocol.name, f"{result.n_images:,}", f"{result.n_gt:,}"]


def percent(result: Result, rate: float) -> str:
    """The cell for one of the result's rates, which mean nothing without persons."""
    return f"{100 * rate:.2f}" if result.n_gt else "-"


def interval_heading(level: float) -> str:
    """The heading above a column of `span`."""
    return f">{100 * level:g}% interval"


def span(interval: Interval, signed: bool = False) -> str:
    """The cell for an interval, in percent."""
    return " to ".join(f"{100 * end:{'+' * signed}.2f}" for end in (interval.low, interval.high))


def _recall_curves(
    results: list[Result], curves: Sequence[str]
) -> dict[str, dict[Result, dict[float, float]]]:
    counts = proposal_counts(results) if "recall-proposals" in curves else IOU_STEPS
    kinds: dict[str, tuple[np.ndarray, Callable[..., np.ndarray]]] = {
        "iou": (IOU_STEPS, Result.recall_by_iou),
        "proposals": (counts, Result.recall_by_proposals),
    }
    return {
        name: {
            r: dict(zip(steps.tolist(), recall(r, steps).tolist(), strict=True)) for r in results
        }
        for name, (steps, recall) in kinds.items()
        if f"recall-{name}" in curves
    }


def _summary(
    result: Result,
    recalls: dict[str, dict[Result, dict[float, float]]],
    intervals: Mapping[Result, Interval],
) -> dict[str, Any]:
    points = {
        f"recall_by_{name}": by[result] if result.n_gt else None for name, by in recalls.items()
    }
    interval = intervals[result].summary() if result in intervals else None
    return result.summary() | points | ({"interval": interval} if intervals else {})


def _row(place: int, result: Result, intervals: Mapping[Result, Interval]) -> list[str]:
    spans = [span(intervals[result]) if result in intervals else "-"] if intervals else []
    rates = [percent(result, result.mr), *spans, percent(result, result.ap)]
    counts = f"{result.tp:,}", f"{result.fp:,}"
    return [*setting(result), str(place), result.detections, *rates, *counts]
