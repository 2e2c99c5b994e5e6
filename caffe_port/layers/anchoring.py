"""What the detection layers share: the grid of their anchors, and greedy NMS on corners."""

import numpy as np

from msped_core.boxes import best_first
from msped_core.nms import Nms


def cell_numbers(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of an N x C x H x W map, to broadcast over H x W x anchors x values."""
    rows, columns = (np.arange(length, dtype=np.float32) for length in features.shape[2:])
    return rows.reshape(-1, 1, 1, 1), columns.reshape(-1, 1, 1)


def survivors(
    low: np.ndarray, high: np.ndarray, scores: np.ndarray, overlap: float, top_k: int
) -> np.ndarray:
    """The indices that remain of the `top_k` best boxes, or of all if that is negative."""
    best = best_first(scores)[: top_k if top_k >= 0 else None]
    sides = np.hstack([low[best], np.subtract(high[best], low[best], dtype=np.float64)])
    rows = np.column_stack([np.nan_to_num(sides, posinf=0, neginf=0), -np.arange(len(best)), best])
    return Nms("maxg", overlap).apply(rows)[:, 5].astype(np.int64) if len(best) else best
