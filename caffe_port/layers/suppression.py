"""The greedy NMS of the detection layers, on boxes given by their corners."""

import numpy as np

from msped_core.boxes import best_first
from msped_core.nms import Nms


def survivors(
    low: np.ndarray, high: np.ndarray, scores: np.ndarray, overlap: float, top_k: int
) -> np.ndarray:
    """The indices that remain of the `top_k` best boxes, or of all if that is negative."""
    best = best_first(scores)[: top_k if top_k >= 0 else None]
    sides = np.hstack([low[best], np.subtract(high[best], low[best], dtype=np.float64)])
    rows = np.column_stack([np.nan_to_num(sides, posinf=0, neginf=0), -np.arange(len(best)), best])
    return Nms("maxg", overlap).apply(rows)[:, 5].astype(np.int64) if len(best) else best
