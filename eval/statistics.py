"""Counts and histograms of a split's persons (thesis chapter 4, Fritz et al. Figure 1).

Unlike an evaluation, the papers' tables round the boxes and apply no border test.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from msped_core.files import StrPath, write_figure
from msped_core.rounding import round_half_away
from msped_eval.annotations import MOSTLY_VISIBLE, Annotations
from msped_eval.datasets import Dataset
from msped_eval.plots import check_plot
from msped_eval.protocols import OCCLUSION_LEVELS, PROTOCOLS
from msped_eval.selection import ground_truth, visible_share

REASONABLE, ALL = 50, 20  # The lowest heights.
HEIGHT_EDGES = np.append(np.arange(ALL, 201, 10), np.inf)


def persons(labels: Annotations) -> tuple[np.ndarray, np.ndarray]:
    """The height and the occlusion level of each person. Under 65% visible is heavy."""
    labels = _rounded(labels)
    levels = np.where(visible_share(labels) < MOSTLY_VISIBLE, 2, labels.occlusion)
    counted = (labels.labels == "person") & ~labels.ignore
    return labels.boxes[counted, 3], levels[counted]


def count(labels: Annotations, min_height: float, most_occlusion: int) -> int:
    """The persons of at least this height, and at most this occlusion level."""
    heights, levels = persons(labels)
    return int(np.sum((heights >= min_height) & (levels <= most_occlusion)))


def count_under(labels: Annotations, protocol: str) -> int:
    """The persons who count under a protocol without borders, such as one for training."""
    return int(np.sum(~ground_truth(_rounded(labels), PROTOCOLS[protocol])[2]))


def describe(dataset: Dataset) -> dict[str, Any]:
    """A split's figures, ready for JSON. ``all`` and ``reasonable`` leave out heavy occlusion."""
    labels = dataset.annotations
    heights, levels = persons(labels)
    counts = {
        "all": count(labels, ALL, 1),
        "reasonable": count(labels, REASONABLE, 1),
        "training": count_under(labels, dataset.training_protocol),
    }
    tall, short = heights >= REASONABLE, (heights >= ALL) & (heights < REASONABLE)
    reasonable = heights[tall & (levels <= 1)]
    by_height, _ = np.histogram(heights[levels <= 1], HEIGHT_EDGES)
    return {
        "dataset": dataset.kind,
        "split": dataset.split,
        "labels": labels.name,
        "images": len(dataset),
        "persons": counts,
        "per_image": {name: number / len(dataset) for name, number in counts.items()},
        "mean_height": float(reasonable.mean()) if len(reasonable) else None,
        "heights": dict(zip(map(int, HEIGHT_EDGES[:-1]), by_height.tolist(), strict=True)),
        "occlusion": {
            name: {
                "tall": int(np.sum(tall & (levels == level))),
                "short": int(np.sum(short & (levels == level))),
            }
            for level, name in enumerate(OCCLUSION_LEVELS)
        },
    }


def plot(splits: Sequence[dict[str, Any]], path: StrPath) -> None:
    """The height and the occlusion histogram of each described split, in the papers' colours."""
    from matplotlib.figure import Figure

    check_plot(path, [])
    figure = Figure((10, 2.7 * len(splits)), layout="constrained")
    rows = figure.subplots(len(splits), 2, squeeze=False, width_ratios=[2, 1])
    for (left, right), split in zip(rows, splits, strict=True):
        starts = list(split["heights"])
        colours = ["C0" if start >= REASONABLE else "0.65" for start in starts]
        left.bar(starts, list(split["heights"].values()), 9, align="edge", color=colours)
        left.axvline(REASONABLE - 0.5, color="red")
        left.set(xlabel="height in pixels (the last bar: 200 and more)", ylabel="persons")
        left.set_title(
            f"{split['dataset']}, {split['split']}: {split['images']:,} images", parse_math=False
        )
        tall, short = (
            [each[key] for each in split["occlusion"].values()] for key in ("tall", "short")
        )
        right.bar(OCCLUSION_LEVELS, tall, color="C0", label="50 pixels and more")
        right.bar(OCCLUSION_LEVELS, short, bottom=tall, color="0.65", label="20 to 49")
        right.set(xlabel="occlusion")
        right.legend(fontsize="small")
    write_figure(path, figure)


def _rounded(labels: Annotations) -> Annotations:
    return replace(
        labels, boxes=round_half_away(labels.boxes), visible=round_half_away(labels.visible)
    )
