"""Shows the results of an evaluation."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from msped import output
from msped_eval import Result
from msped_eval.annotations import Annotations
from msped_eval.detections import Detections
from msped_eval.plots import proposal_counts
from msped_eval.protocols import Protocol
from msped_eval.result import IOU_STEPS
from msped_eval.scoring import evaluate

Ranking = list[Result]
_HEADINGS = ["Protocol", ">Frames", ">Persons", ">#", "Detections", ">MR %", ">AP %", ">Hits"]


def rank(
    detections: Sequence[Detections], labels: Annotations, protocols: Sequence[Protocol]
) -> list[Ranking]:
    """For each protocol, the results from the lowest miss rate up."""
    return [
        sorted((evaluate(each, labels, protocol) for each in detections), key=lambda r: r.mr)
        for protocol in protocols
    ]


def show(rankings: list[Ranking], as_json: bool, curves: Sequence[str] = ()) -> None:
    """Print one table, then the points of any recall `curves`. Hints go to standard error."""
    results = [result for ranking in rankings for result in ranking]
    recalls = _recall_curves(results, curves)
    if as_json:
        output.print_json([_summary(result, recalls) for result in results])
    else:
        print(f"Labels: {results[0].labels}")
        sections = [[_row(*ranked) for ranked in enumerate(ranking, 1)] for ranking in rankings]
        output.print_table([*_HEADINGS, ">False alarms"], sections)
        for name, by_result in recalls.items():
            print(f"\nRecall % by {name.replace('iou', 'IoU')}")
            rows = [
                [r.protocol.name, r.detections, *(_percent(r, rate) for rate in points.values())]
                for r, points in by_result.items()
            ]
            steps = [f">{step}" for step in by_result[results[0]]]
            output.print_table(["Protocol", "Detections", *steps], [rows])
        for caveat in dict.fromkeys(result.caveat for result in results if result.caveat):
            output.print_note(caveat)
    for hint in dict.fromkeys(hint for result in results for hint in result.hints):
        output.notice(f"Hint: {hint}")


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
    result: Result, recalls: dict[str, dict[Result, dict[float, float]]]
) -> dict[str, Any]:
    points = {
        f"recall_by_{name}": by[result] if result.n_gt else None for name, by in recalls.items()
    }
    return result.summary() | points


def _row(place: int, result: Result) -> list[str]:
    setting = [result.protocol.name, f"{result.n_images:,}", f"{result.n_gt:,}"]
    rates = [_percent(result, result.mr), _percent(result, result.ap)]
    return [*setting, str(place), result.detections, *rates, f"{result.tp:,}", f"{result.fp:,}"]


def _percent(result: Result, rate: float) -> str:
    return f"{100 * rate:.2f}" if result.n_gt else "-"
