"""The layers of Fast and Faster R-CNN. Boxes are 0-based corners that include both ends."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from caffe_port.layers.anchoring import cell_numbers, survivors
from caffe_port.layers.base import (
    FLT_MAX,
    MANY,
    TRAIN,
    Layer,
    Shape,
    image_shape,
    indices,
    register_layer,
    require,
)
from msped_core.kernels import kernel
from msped_core.rounding import round_half_away
from msped_core.threads import run_all

if TYPE_CHECKING:
    from caffe_port.onnx_graph import Graph, Value

_SETTING = re.compile(
    r"""['"]?(\w+)['"]?\s*:\s*(?:!!python/tuple\s*)?([\[(][^\])]*[\])]|[^\s,}]+)"""
)
_NUMBER = re.compile(r"-?\d*\.?\d+")
_CELL = 16  # The side of the square that all anchors are made from.
_ROIS_IN_A_TASK = 8


def bin_edges(
    first: np.ndarray, last: np.ndarray, bins: int, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where each bin of each RoI starts and ends along one axis, cut to the map: two R x bins.

    The arithmetic is *float32*. With 7 bins, exact division would give others at extents 57, 114
    and 121.
    """
    extent = np.maximum(last - first + 1, 1).astype(np.float32)
    edges = np.arange(bins + 1, dtype=np.float32) * (extent / np.float32(bins))[:, None]
    starts, ends = np.floor(edges[:, :-1]), np.ceil(edges[:, 1:])
    starts, ends = ((side + first[:, None]).clip(0, length).astype(int) for side in (starts, ends))
    return starts, ends


def pool_rois(
    x: np.ndarray, rois: np.ndarray, scale: float, grid: Shape, out: np.ndarray, first: int = 0
) -> None:
    """`ROIPooling`, with each RoI's values put into its row of `out`, from column `first` on."""
    require(np.isfinite(rois).all(), "its RoIs must be finite")
    left, top, right, bottom = round_half_away(rois[:, 1:] * scale).T
    rows = np.stack(bin_edges(top, bottom, grid[0], x.shape[2]), axis=-1)
    columns = np.stack(bin_edges(left, right, grid[1], x.shape[3]), axis=-1)
    images = np.ascontiguousarray(x.transpose(0, 2, 3, 1))
    owners = indices(rois[:, 0], len(x), "images")
    parts = [slice(at, at + _ROIS_IN_A_TASK) for at in range(0, len(rois), _ROIS_IN_A_TASK)]
    run_all(lambda at: _maxima(images, owners[at], rows[at], columns[at], out[at], first), parts)


@kernel
def _maxima(
    images: np.ndarray,
    owners: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    out: np.ndarray,
    first: int,
) -> None:
    depth, width = images.shape[3], columns.shape[1]
    bins = np.empty((rows.shape[1] * width, depth), np.float32)
    for roi in range(len(owners)):
        for index in range(len(bins)):
            top, bottom = rows[roi, index // width]
            left, right = columns[roi, index % width]
            best = bins[index]
            best[:] = -FLT_MAX if top < bottom and left < right else 0
            for y in range(top, bottom):
                for x in range(left, right):
                    pixel = images[owners[roi], y, x]
                    for channel in range(depth):
                        best[channel] = max(best[channel], pixel[channel])
        row = out[roi, first:]
        for channel in range(depth):
            for index in range(len(bins)):
                row[channel * len(bins) + index] = bins[index, channel]


@register_layer()
class ROIPooling(Layer):
    """The maximum in each bin of each RoI (image, x1, y1, x2, y2). An empty bin gives 0."""

    block = "roi_pooling_param"
    n_bottoms = (2, 2)

    def setup(self) -> None:
        self.grid = self.param.pooled_h, self.param.pooled_w
        require(min(self.grid) > 0, "pooled_h and pooled_w must be positive")
        require(self.param.spatial_scale > 0, "spatial_scale must be positive")

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        features, rois = shapes
        require(rois and math.prod(rois[1:]) == 5, f"its RoIs must be R x 5, not {rois}")
        return [(rois[0], image_shape(features)[1], *self.grid)]

    def forward(self, x: np.ndarray, rois: np.ndarray) -> np.ndarray:
        pooled = np.empty((len(rois), x.shape[1], *self.grid), np.float32)
        flat = pooled.reshape(len(rois), math.prod(pooled.shape[1:]))
        pool_rois(x, rois.reshape(-1, 5), self.param.spatial_scale, self.grid, flat)
        return pooled

    def onnx(self, g: Graph, x: Value, rois: Value) -> Value:
        rows = rois if rois.ndim == 2 else g.Flatten(rois)
        return g.MaxRoiPool(x, rows, pooled_shape=self.grid, spatial_scale=self.param.spatial_scale)

    def example(self, index: int, shapes: list[Shape], random: np.random.Generator) -> Any:
        if index == 0:
            return None
        (batch, _, height, width), count = shapes[0], shapes[1][0]
        corners = np.sort(random.random((count, 2, 2)), axis=1) * (width, height)
        boxes = corners.reshape(-1, 4) / self.param.spatial_scale
        return np.column_stack([random.integers(batch, size=count), boxes]).reshape(shapes[1])


@register_layer()
class ProposalLayer(Layer):
    """py-faster-rcnn's Python layer: from scores, offsets and (height, width, scale) to RoIs.

    ``param_str`` may set `feat_stride`, `scales` and `ratios`, and what the original reads from
    its configuration: `pre_nms_topn`, `post_nms_topn`, `nms_thresh` and `min_size`. Liu et al.
    changed the ratios to 1 and 2 in their code, so six anchors get those.
    """

    block = "python_param"
    n_bottoms, n_tops = (3, 3), (1, 2)
    data_dependent = True

    def setup(self) -> None:
        before, after = (12000, 2000) if self.phase == TRAIN else (6000, 300)
        settings: dict[str, list[float]] = {"feat_stride": [], "scales": [8, 16, 32], "ratios": []}
        settings |= {"pre_nms_topn": [before], "post_nms_topn": [after]}
        settings |= {"nms_thresh": [0.7], "min_size": [16]}
        for key, text in _SETTING.findall(self.param.param_str):
            require(key.lower() in settings, f"param_str has the unknown setting {key}")
            settings[key.lower()] = [float(number) for number in _NUMBER.findall(text)]
        self.scales, self.ratios = settings.pop("scales"), settings.pop("ratios")
        for key, values in settings.items():
            require(len(values) == 1, f"param_str needs one number for {key}")
        self.stride, before_nms, after_nms, self.overlap, self.min_size = (
            float(v[0]) for v in settings.values()
        )
        self.before, self.after = (
            int(n) if 0 < n < MANY else MANY for n in (before_nms, after_nms)
        )
        require(
            self.stride > 0 and 0 <= self.overlap <= 1, "feat_stride or nms_thresh is out of range"
        )
        require(self.scales, "param_str needs numbers for scales")
        require(min(self.scales + self.ratios) > 0, "scales and ratios must be positive")

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        (batch, depth, *size), offsets, info = image_shape(shapes[0]), shapes[1], shapes[2]
        ratios = self.ratios or ([1, 2] if (depth, len(self.scales)) == (12, 3) else [0.5, 1, 2])
        count = len(ratios) * len(self.scales)
        require(batch == 1, "it takes one image at a time")
        require(depth == 2 * count, f"{depth} scores do not fit {count} anchors; set `ratios`")
        require(offsets == (1, 4 * count, *size) and math.prod(info) >= 3, f"{shapes} do not fit")
        widths = np.round(_CELL / np.sqrt(ratios))
        sizes = np.stack([widths, np.round(widths * ratios)], axis=1)
        self.sizes = (sizes[:, None] * np.array(self.scales)[:, None]).reshape(-1, 2).astype("f4")
        return [(1, 5), (1, 1)]

    def decode(self, columns: Any, rows: Any, halves: Any, exp: Any) -> Any:
        """The corners, H x W x A x 2. The original's boxes come out one pixel larger than asked."""
        shift, stretch = halves
        cells = columns * np.array([1, 0], np.float32) + rows * np.array([0, 1], np.float32)
        centre = cells * self.stride + _CELL / 2 + shift * self.sizes
        reach = exp(stretch) * (self.sizes / 2)
        return centre - reach, centre + reach

    def forward(self, scores: np.ndarray, offsets: np.ndarray, info: np.ndarray) -> list[Any]:
        count, (height, width, scale) = len(self.sizes), info.ravel()[:3]
        rows, columns = cell_numbers(scores)
        offsets = offsets[0].transpose(1, 2, 0).reshape(*scores.shape[2:], count, 4)
        corners = self.decode(columns, rows, np.split(offsets, 2, -1), np.exp)
        low, high = (
            np.minimum(side.reshape(-1, 2), [width - 1, height - 1]).clip(0) for side in corners
        )
        large = (high - low + 1 >= self.min_size * scale).all(axis=1)
        scores = scores[0, count:].transpose(1, 2, 0).ravel()
        low, high, scores = low[large], high[large], scores[large]
        kept = survivors(low, high + 1, scores, self.overlap, self.before)[: self.after]
        return [np.column_stack([np.zeros(len(kept)), low[kept], high[kept]]), scores[kept, None]]

    def onnx(self, g: Graph, scores: Value, offsets: Value, info: Value) -> list[Value]:
        count, info = len(self.sizes), g.reshape(info, -1)
        columns = g.reshape(g.arange(g.size(scores, 3)), -1, 1, 1)
        rows = g.reshape(g.arange(g.size(scores, 2)), -1, 1, 1, 1)
        offsets = g.reshape(g.Transpose(offsets, perm=[2, 3, 1, 0]), 0, 0, count, 4)
        corners = self.decode(
            columns, rows, g.Split(offsets, axis=-1, num_outputs=2, outputs=2), g.Exp
        )
        last = g.Gather(info, [1, 0]) - 1.0
        low, high = (g.Max(g.Min(g.reshape(side, -1, 2), last), 0.0) for side in corners)
        shorter = g.ReduceMin(high - low + 1.0, [1], keepdims=0)
        large = g.GreaterOrEqual(shorter, g.Gather(info, 2) * self.min_size)
        scores = g.reshape(g.Transpose(g.slice(scores, count, 2 * count, 1), perm=[0, 2, 3, 1]), -1)
        boxes, scores = (
            g.Compress(x, large, axis=0) for x in (g.Concat(low, high, axis=1), scores)
        )
        scores, best = g.TopK(scores, g.Min(g.size(scores, 0), self.before), outputs=2)
        boxes = g.Gather(boxes, best)
        candidates = (
            g.Unsqueeze(boxes + np.array([0, 0, 1, 1], np.float32), [0]),
            g.Unsqueeze(scores, [0, 1]),
        )
        kept = g.Gather(g.NonMaxSuppression(*candidates, [self.after], [self.overlap]), 2, axis=1)
        return [
            g.Pad(g.Gather(boxes, kept), [0, 1, 0, 0]),
            g.Unsqueeze(g.Gather(scores, kept), [1]),
        ]

    def example(self, index: int, shapes: list[Shape], random: np.random.Generator) -> Any:
        size = np.multiply(shapes[0][2:], self.stride)
        return np.resize([*size, 1], shapes[2]) if index == 2 else None
