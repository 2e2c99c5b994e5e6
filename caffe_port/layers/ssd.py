"""The detection layers of SSD. Boxes are corners, as fractions of the image."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from caffe_port.layers.anchoring import cell_numbers, survivors
from caffe_port.layers.base import FLT_MAX, Layer, Shape, image_shape, register_layer, require
from caffe_port.proto.schema import messages
from msped_core.boxes import best_first

if TYPE_CHECKING:
    from caffe_port.onnx_graph import Graph, Value


@register_layer()
class PriorBox(Layer):
    """Default boxes around each cell of the first bottom, and their variances: 1 x 2 x 4P."""

    block = "prior_box_param"
    n_bottoms = (2, 2)

    def setup(self) -> None:
        param = self.param
        require(min([*param.min_size] or [0]) > 0, "it needs a positive min_size")
        require(len(param.max_size) in (0, len(param.min_size)), "max_size must pair with min_size")
        require(min([1, *param.aspect_ratio, *param.max_size]) > 0, "sizes must be positive")
        require(len(param.variance) in (0, 1, 4), "it needs one variance, or four")
        ratios = [1.0]
        for ratio in param.aspect_ratio:
            if all(abs(ratio - known) >= 1e-6 for known in ratios):
                ratios += [ratio, 1 / ratio][: 1 + param.flip]
        sizes: list[tuple[float, float]] = []
        for index, side in enumerate(map(int, param.min_size)):  # SSD cuts sizes to whole pixels.
            sizes.append((side, side))
            if param.max_size:
                between = math.sqrt(side * int(param.max_size[index]))
                sizes.append((between, between))
            sizes += [(side * math.sqrt(ratio), side / math.sqrt(ratio)) for ratio in ratios[1:]]
        self.corners = np.hstack([np.negative(sizes), sizes]).astype(np.float32) / 2
        self.variances = np.resize(np.array(list(param.variance) or [0.1], np.float32), 4)
        self.image = [float(n or param.img_size) for n in (param.img_w, param.img_h)]
        self.steps = [step or param.step for step in (param.step_w, param.step_h)]

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        height, width = image_shape(shapes[0])[2:]
        if not all(self.image):
            image_shape(shapes[1])
        return [(1, 2, height * width * self.corners.size)]

    def boxes(self, columns: Any, rows: Any, grid: list[Any], image: list[Any]) -> Any:
        """H x W x priors x 4, from the cells' numbers and the (width, height) of both bottoms."""
        image = self.image if all(self.image) else image
        steps = self.steps if all(self.steps) else [image[0] / grid[0], image[1] / grid[1]]
        is_x, is_y = np.array([1, 0, 1, 0], np.float32), np.array([0, 1, 0, 1], np.float32)
        x, y = (columns + self.param.offset) * steps[0], (rows + self.param.offset) * steps[1]
        return (x * is_x + y * is_y + self.corners) / (image[0] * is_x + image[1] * is_y)

    def forward(self, features: np.ndarray, image: np.ndarray) -> np.ndarray:
        rows, columns = cell_numbers(features)
        sizes = [*features.shape[:1:-1]], [*image.shape[:1:-1]]
        boxes = self.boxes(columns, rows, *sizes)
        boxes = boxes.clip(0, 1) if self.param.clip else boxes
        return np.stack(np.broadcast_arrays(boxes, self.variances)).reshape(1, 2, -1)

    def onnx(self, g: Graph, features: Value, image: Value) -> Value:
        columns = g.reshape(g.arange(g.size(features, 3)), 1, -1, 1, 1)
        rows = g.reshape(g.arange(g.size(features, 2)), -1, 1, 1, 1)
        sizes = ([g.to_float(g.size(x, axis)) for axis in (3, 2)] for x in (features, image))
        boxes = self.boxes(columns, rows, *sizes)
        boxes = g.Clip(boxes, 0.0, 1.0) if self.param.clip else boxes
        return g.reshape(
            g.Concat(boxes, g.Expand(self.variances, g.Shape(boxes)), axis=0), 1, 2, -1
        )


@register_layer()
class DetectionOutput(Layer):
    """Rows of image, class, score and corners, by image, class and falling score: 1 x 1 x M x 7.

    If nothing is found at all, each image gets a placeholder row of its number and six times -1.
    `clip` is OpenCV's addition, which cuts the boxes to the image before NMS.
    """

    block = "detection_output_param"
    n_bottoms = (3, 3)
    data_dependent = True

    def setup(self) -> None:
        param, nms = self.param, self.param.nms_param
        require(param.num_classes > 0, "num_classes must be positive")
        require(nms.eta == 1, "adaptive NMS (eta) is not supported")
        require(0 <= nms.nms_threshold <= 1, "nms_threshold must be from 0 to 1")
        self.classes, self.overlap = param.num_classes, nms.nms_threshold
        self.code = messages().PriorBoxParameter.CodeType.Name(param.code_type)
        self.sets = 1 if param.share_location else param.num_classes
        self.top_k = nms.top_k if nms.HasField("top_k") else -1
        given = param.HasField("confidence_threshold")
        self.threshold = param.confidence_threshold if given else -FLT_MAX

    @property
    def is_background(self) -> np.ndarray:
        return np.arange(self.classes) == self.param.background_label_id

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        offsets, scores, priors = shapes
        fits = len(priors) >= 3 and priors[1] == 2 and priors[2] % 4 == 0
        require(fits, f"its priors must be 1 x 2 x 4P, not {priors}")
        count = math.prod(offsets[:1]) * (priors[2] // 4)
        fits = math.prod(offsets) == count * self.sets * 4
        fits &= math.prod(scores) == count * self.classes
        require(fits, f"offsets {offsets} and scores {scores} do not fit {priors[2] // 4} priors")
        return [(1, 1, 1, 7)]

    def decode(self, offsets: Any, priors_and_variances: Any, halves: Any, exp: Any) -> Any:
        """The low and the high corner of each box. `halves` splits the last axis in two."""
        priors, variances = priors_and_variances
        first, second = halves(
            offsets if self.param.variance_encoded_in_target else offsets * variances
        )
        low, high = halves(priors)
        size = high - low
        if self.code == "CORNER":
            return low + first, high + second
        if self.code == "CORNER_SIZE":
            return low + first * size, high + second * size
        centre, reach = (low + high) / 2.0 + first * size, exp(second) * size / 2.0
        return centre - reach, centre + reach

    def forward(self, offsets: np.ndarray, scores: np.ndarray, priors: np.ndarray) -> np.ndarray:
        batch = len(offsets)
        offsets = offsets.reshape(batch, -1, self.sets, 4).swapaxes(1, 2)
        lows, highs = self.decode(
            offsets, priors[0].reshape(2, -1, 4), lambda x: np.split(x, 2, -1), np.exp
        )
        if self.param.clip:
            lows, highs = lows.clip(0, 1), highs.clip(0, 1)
        found = []
        for image, table in enumerate(scores.reshape(batch, -1, self.classes)):
            rows = [np.empty((0, 7))]
            for label in np.flatnonzero(~self.is_background):
                likely = np.flatnonzero(table[:, label] > self.threshold)
                low, high = (side[image, label % self.sets, likely] for side in (lows, highs))
                kept = survivors(low, high, table[likely, label], self.overlap, self.top_k)
                numbers = np.tile([image, label], (len(kept), 1))
                rows.append(
                    np.column_stack([numbers, table[likely[kept], label], low[kept], high[kept]])
                )
            joined = np.vstack(rows)
            limit = self.param.keep_top_k if self.param.keep_top_k >= 0 else None
            found.append(joined[np.sort(best_first(joined[:, 2])[:limit])])
        placeholders = np.column_stack([np.arange(batch), np.full((batch, 6), -1)])
        return (np.vstack(found) if any(map(len, found)) else placeholders)[None, None]

    def onnx(self, g: Graph, offsets: Value, scores: Value, priors: Value) -> Value:
        batch = g.size(offsets, 0)
        offsets = g.Transpose(g.reshape(offsets, 0, -1, self.sets, 4), perm=[0, 2, 1, 3])
        both = g.Split(g.reshape(g.slice(priors, 0, 1, 0), 2, -1, 4), num_outputs=2, outputs=2)
        low, high = self.decode(
            offsets, both, lambda x: g.Split(x, axis=-1, num_outputs=2, outputs=2), g.Exp
        )
        if self.param.clip:
            low, high = g.Clip(low, 0.0, 1.0), g.Clip(high, 0.0, 1.0)
        # An inverted box overlaps nothing in SSD, whereas ONNX would turn it the right way round.
        boxes, upright = (
            g.reshape(g.Concat(low, corner, axis=-1), batch * self.sets, -1, 4)
            for corner in (high, g.Max(low, high))
        )
        table = g.Transpose(g.reshape(scores, 0, -1, self.classes), perm=[0, 2, 1])
        table = table + np.where(self.is_background, -np.inf, 0)[:, None]
        if self.top_k >= 0:
            table = _only_the_best(g, table, self.top_k)
        table = g.reshape(table, batch * self.sets, self.classes // self.sets, -1)
        chosen = g.NonMaxSuppression(
            upright, table, g.size(table, 2), [self.overlap], [self.threshold]
        )

        group, label, prior = g.Split(chosen, axis=1, num_outputs=3, outputs=3)
        image, label = g.to_float(group / self.sets), g.to_float(g.Mod(group, self.sets) + label)
        score = g.Unsqueeze(g.GatherND(table, chosen), [1])
        rows = g.Concat(
            image, label, score, g.GatherND(boxes, g.Concat(group, prior, axis=1)), axis=1
        )
        numbers = g.Unsqueeze(g.arange(batch), [1])
        if self.param.keep_top_k >= 0:
            by_image = g.Where(g.Equal(numbers, g.Transpose(image)), g.Transpose(score), -np.inf)
            best = _only_the_best(g, g.Pad(by_image, [0, 0, 0, 1], -np.inf), self.param.keep_top_k)
            kept = g.Greater(g.slice(g.ReduceMax(best, [0], keepdims=0), 0, -1), -FLT_MAX)
            rows = g.Compress(rows, kept, axis=0)
        n_placeholders = batch * g.to_int(g.Equal(g.size(rows, 0), 0))
        placeholders = g.Slice(g.Pad(numbers, [0, 0, 0, 6], -1.0), [0], n_placeholders)
        return g.Unsqueeze(g.Concat(rows, placeholders, axis=0), [0, 1])


def _only_the_best(g: Graph, table: Value, count: int) -> Value:
    """Minus infinity in place of all but the `count` highest values along the last axis."""
    values, places = g.TopK(table, g.Min(g.Shape(table, start=-1), count), outputs=2)
    return g.ScatterElements(g.Expand(-np.inf, g.Shape(table)), places, values, axis=-1)
