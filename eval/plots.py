"""The field's plots, as PNG, SVG or PDF."""

from collections.abc import Callable, Sequence
from itertools import cycle, product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from msped_core.errors import InputError, check_choice
from msped_core.files import StrPath, write_figure
from msped_eval.result import IOU_STEPS, Result
from piotr_port.matching import IGNORED, MATCHED

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Line = tuple[np.ndarray, np.ndarray, str]
_SUFFIXES = (".png", ".svg", ".pdf")
_FPPI_SHOWN = (1e-3, 10)
_HEIGHT_STEP, _TALLEST_SHOWN = 10, 200
_MISS_TICKS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.64, 0.8, 1]


def plot(results: Sequence[Result], path: StrPath, curves: Sequence[str] = ("miss-rate",)) -> None:
    """Save a figure with one row for each of `curves`; see `figure`."""
    check_plot(path, curves)
    write_figure(path, figure(results, curves), dpi=130)


def check_plot(path: StrPath | None, curves: Sequence[str]) -> None:
    """Refuse a file type or a kind of curve that cannot be drawn."""
    if path is not None and Path(path).suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: a plot's name must end in {', '.join(_SUFFIXES)}.")
    for curve in curves:
        check_choice("curve", curve, CURVES)


def figure(results: Sequence[Result], curves: Sequence[str] = ("miss-rate",)) -> "Figure":
    """A matplotlib figure. Results share a panel only if protocol, labels and frames agree.

    `curves` are any of ``miss-rate``, ``precision-recall``, ``recall-iou``, ``recall-proposals``
    and ``hits-by-height``.
    """
    from matplotlib.figure import Figure

    check_plot(None, curves)
    groups: dict[object, list[Result]] = {}
    for result in sorted(results, key=lambda result: result.mr):
        groups.setdefault(setting_of(result), []).append(result)
    columns = [groups[key] for key in dict.fromkeys(map(setting_of, results))]
    if not columns or not curves:
        raise InputError("There is nothing to plot.")
    names = dict.fromkeys(result.detections for result in results)
    looks = cycle(product(["-", "--", ":"], [f"C{index}" for index in range(10)]))
    styles = dict(zip(names, looks, strict=False))

    drawing = Figure((5.6 * len(columns), 4.8 * len(curves)), layout="constrained")
    grid = drawing.subplots(len(curves), len(columns), squeeze=False)
    for axes, (curve, group) in zip(grid.flat, product(curves, columns), strict=True):
        first = group[0]
        counted = group if first.n_gt else []
        for result, (x, y, figure_of_merit) in zip(
            counted, CURVES[curve](axes, counted), strict=True
        ):
            dashes, color = styles[result.detections]
            label = f"{figure_of_merit}  {_tail(result.detections, 40)}"
            axes.plot(x, y, linestyle=dashes, color=color, linewidth=2, label=label)
        axes.grid(alpha=0.3)
        axes.set_title(
            f"{first.protocol.name}: {first.n_images:,} frames, {first.n_gt:,} persons\n"
            f"labels: {_tail(first.labels, 56)}",
            fontsize="medium",
            parse_math=False,
        )
        if counted:
            for text in axes.legend(fontsize="small").get_texts():
                text.set_parse_math(False)
    return drawing


def proposal_counts(results: Sequence[Result]) -> np.ndarray:
    """1, 2, 5, 10, ... up to the most detections that any frame has."""
    most = max([result.most_proposals for result in results] + [1])
    steps = np.outer(10 ** np.arange(9), [1, 2, 5]).ravel()
    return np.append(steps[steps < most], most)


def setting_of(result: Result) -> object:
    """What results must share to be set against each other."""
    return result.protocol.name, result.labels, result.frames


def _tail(name: str, length: int) -> str:
    return name if len(name) <= length else "…" + name[1 - length :]


def _miss_rate(axes: "Axes", results: list[Result]) -> list[Line]:
    lines = []
    for result in results:
        curve = result.curve
        hits = np.diff(curve.tp, prepend=0, append=-1) != 0
        corners = hits[:-1] | hits[1:]  # A run of false alarms is a straight line.
        fppi = np.maximum(np.append(0, curve.fppi[corners]), _FPPI_SHOWN[0] / 10)
        misses = np.maximum(1 - np.append(0, curve.recall[corners]), _MISS_TICKS[0] / 10)
        # The average takes a curve that ends early to go on level, so it is drawn that way.
        fppi, misses = np.append(fppi, max(fppi[-1], 1)), np.append(misses, misses[-1])
        lines.append((fppi, misses, f"{result.mr:.2%}"))
    lowest = min([misses[fppi <= _FPPI_SHOWN[1]].min() for fppi, misses, _ in lines] + [0.2])
    ticks = _MISS_TICKS[max(np.searchsorted(_MISS_TICKS, lowest) - 1, 0) :]
    axes.set(xscale="log", yscale="log", xlim=_FPPI_SHOWN, ylim=(ticks[0], 1.02))
    axes.set_yticks(ticks, [f"{tick:.2f}" for tick in ticks])
    axes.set_yticks([], minor=True)
    axes.set(xlabel="false positives per image", ylabel="miss rate")
    return lines


def _precision_recall(axes: "Axes", results: list[Result]) -> list[Line]:
    axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="recall", ylabel="precision")
    return [(r.curve.recall, r.curve.precision, f"AP {r.ap:.2%}") for r in results]


def _recall_iou(axes: "Axes", results: list[Result]) -> list[Line]:
    axes.set(xlim=(0.5, 1), ylim=(0, 1.02), xlabel="IoU", ylabel="recall")
    recalls = [result.recall_by_iou() for result in results]
    return [(IOU_STEPS, recall, f"{recall[0]:.1%} at 0.5") for recall in recalls]


def _recall_proposals(axes: "Axes", results: list[Result]) -> list[Line]:
    axes.set(xscale="log", ylim=(0, 1.02), xlabel="proposals per image", ylabel="recall")
    ticks = np.union1d(proposal_counts(results), [2])
    axes.set_xticks(ticks[:-1], map(str, ticks[:-1]))
    axes.set_xticks([], minor=True)
    counts = np.arange(1, ticks[-1] + 1)
    recalls = [result.recall_by_proposals(counts) for result in results]
    return [(counts, recall, f"{recall[-1]:.1%} in all") for recall in recalls]


def _hits_by_height(axes: "Axes", results: list[Result]) -> list[Line]:
    """Figure 7.10 of the thesis. The last bar also has all who are taller."""
    axes.set(xlabel=f"height in pixels, cut off at {_TALLEST_SHOWN}", ylabel="persons")
    if not results:
        return []
    truth = results[0].matches
    heights = truth.gt[:, 3].clip(0, _TALLEST_SHOWN)
    persons = heights[truth.gt_match != IGNORED]
    edges = _HEIGHT_STEP * np.arange(
        persons.min() // _HEIGHT_STEP, persons.max() // _HEIGHT_STEP + 2
    )
    label = f"{len(persons):,} persons"
    axes.stairs(np.histogram(persons, edges)[0], edges, fill=True, color="0.85", label=label)
    hits = [np.histogram(heights[r.matches.gt_match == MATCHED], edges)[0] for r in results]
    return [(edges.repeat(2)[1:-1], each.repeat(2), f"{each.sum():,} hits") for each in hits]


CURVES: dict[str, Callable[["Axes", list[Result]], list[Line]]] = {
    "miss-rate": _miss_rate,
    "precision-recall": _precision_recall,
    "recall-iou": _recall_iou,
    "recall-proposals": _recall_proposals,
    "hits-by-height": _hits_by_height,
}
