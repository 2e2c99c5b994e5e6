"""Losses and accuracy. A top holds the value before `loss_weight`. None is exported to ONNX."""

import math
from typing import Any

import numpy as np

from caffe_port.layers.base import Layer, Shape, around, indices, register_layer, require
from caffe_port.layers.normalization import softmax

_FLT_MIN = np.finfo(np.float32).tiny


class _Loss(Layer):
    n_bottoms, n_tops = (2, 2), (0, 1)

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        require(shapes[0], "it needs a bottom with a batch axis")
        for shape, count in zip(shapes[1:], self.counts(shapes[0]), strict=False):
            require(math.prod(shape) == count, f"its bottoms do not fit each other: {shapes}")
        return [()]

    def counts(self, scores: Shape) -> list[int]:
        """The number of values in each further bottom."""
        return [math.prod(scores)] * 3

    @property
    def onnx_obstacle(self) -> str:
        return "it belongs to training"

    def valid(self, labels: np.ndarray, param: Any) -> np.ndarray:
        """Which labels are not the one to ignore."""
        if not param.HasField("ignore_label"):
            return np.ones(labels.shape, bool)
        return np.trunc(labels) != param.ignore_label

    def divisor(self, default: str, batch: int, full: int, valid: float) -> float:
        """What `loss_param` says to divide by; never less than 1."""
        param = self.spec.loss_param
        mode = default
        if param.HasField("normalization"):
            mode = param.NormalizationMode.Name(param.normalization)
        elif param.HasField("normalize"):
            mode = "VALID" if param.normalize else "BATCH_SIZE"
        return max({"FULL": full, "VALID": valid, "BATCH_SIZE": batch, "NONE": 1}[mode], 1)


class _Classification(_Loss):
    """One label for each position, with the classes along `axis`."""

    def counts(self, scores: Shape) -> list[int]:
        return [math.prod(scores) // around(scores, self.param.axis)[1]] * 2

    def example(self, index: int, shapes: list[Shape], random: np.random.Generator) -> Any:
        if index == 0:
            return None
        return random.integers(around(shapes[0], self.param.axis)[1], size=shapes[index])

    def of_label(self, scores: np.ndarray, labels: np.ndarray, param: Any) -> tuple[Any, ...]:
        """Scores as outer x classes x inner; each label's score, its class, and if it counts."""
        outer, count, inner = around(scores.shape, self.param.axis)
        scores, labels = scores.reshape(outer, count, inner), labels.reshape(outer, 1, inner)
        valid = self.valid(labels, param)
        classes = indices(np.where(valid, labels, 0), count, "labels")
        return scores, np.take_along_axis(scores, classes, axis=1), classes, valid


@register_layer()
class SoftmaxWithLoss(_Classification):
    """The RPN+BF fork takes a weight for each label as a third bottom, and divides by their sum."""

    block = "softmax_param"
    n_bottoms, n_tops = (2, 3), (0, 2)

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        return [*super().top_shapes(*shapes), shapes[0]]

    def forward(self, x: np.ndarray, labels: np.ndarray, *given: np.ndarray) -> list[Any]:
        probabilities = softmax(x, self.param.axis)
        _, right, _, valid = self.of_label(probabilities, labels, self.spec.loss_param)
        weights = valid * (given[0].reshape(valid.shape) if given else 1)
        total = -(weights * np.log(np.maximum(right, _FLT_MIN))).sum()
        return [total / self.divisor("VALID", len(valid), valid.size, weights.sum()), probabilities]


@register_layer()
class Accuracy(_Classification):
    """The share of labels among the `top_k`, and perhaps that of each class. Ties count against."""

    block = "accuracy_param"
    n_tops = (1, 2)

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        return [*super().top_shapes(*shapes), around(shapes[0], self.param.axis)[1:2]]

    def forward(self, x: np.ndarray, labels: np.ndarray) -> list[Any]:
        scores, right, classes, valid = self.of_label(x, labels, self.param)
        hits = ((scores >= right).sum(axis=1, keepdims=True) <= self.param.top_k)[valid]
        found, total = (np.bincount(classes[valid], w, scores.shape[1]) for w in (hits, None))
        return [hits.sum() / max(hits.size, 1), found / np.maximum(total, 1)]


@register_layer()
class SigmoidCrossEntropyLoss(_Loss):
    def forward(self, x: np.ndarray, targets: np.ndarray) -> Any:
        targets = targets.reshape(x.shape)
        valid = self.valid(targets, self.spec.loss_param)
        total = (np.logaddexp(x, 0) - x * targets)[valid].sum()
        return total / self.divisor("BATCH_SIZE", len(x), x.size, valid.sum())


@register_layer()
class EuclideanLoss(_Loss):
    def forward(self, x: np.ndarray, targets: np.ndarray) -> Any:
        return np.square(x - targets.reshape(x.shape)).sum() / len(x) / 2


@register_layer()
class SmoothL1Loss(_Loss):
    """Two forks have this name, and their bottoms tell them apart.

    RPN+BF has one weight, inside the function, and divides by N H W. py-faster-rcnn has a weight
    inside and one outside, or a `sigma`, and divides by N.
    """

    block = "smooth_l1_loss_param"
    n_bottoms = (2, 4)

    def setup(self) -> None:
        require(self.param.sigma, "sigma must not be 0")

    def forward(self, x: np.ndarray, *rest: np.ndarray) -> Any:
        targets, inside, outside, *_ = (*(each.reshape(x.shape) for each in rest), 1, 1)
        error, sharpness = np.abs((x - targets) * inside), self.param.sigma**2
        smooth = np.where(error * sharpness < 1, error**2 * sharpness / 2, error - 0.5 / sharpness)
        return (smooth * outside).sum() / self.count(x.shape)

    @property
    def is_of_rpn_bf(self) -> bool:
        return len(self.bottoms) < 4 and not self.spec.HasField(self.block)

    def count(self, shape: Shape) -> int:
        """What the sum is divided by."""
        return math.prod(shape[:1] + shape[2:]) if self.is_of_rpn_bf else shape[0]


class _PerItem(_Loss):
    def counts(self, scores: Shape) -> list[int]:
        return [scores[0]]

    def example(self, index: int, shapes: list[Shape], random: np.random.Generator) -> Any:
        return random.integers(math.prod(shapes[0][1:]), size=shapes[1]) if index else None

    def is_label(self, x: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scores as rows, and which entry of each is the label's."""
        rows = x.reshape(len(x), -1)
        classes = indices(labels.reshape(-1, 1), rows.shape[1], "labels")
        return rows, classes == np.arange(rows.shape[1])


@register_layer()
class MultinomialLogisticLoss(_PerItem):
    def forward(self, x: np.ndarray, labels: np.ndarray) -> Any:
        rows, is_label = self.is_label(x, labels)
        return -np.log(np.maximum(rows[is_label], 1e-20)).mean()


@register_layer()
class HingeLoss(_PerItem):
    block = "hinge_loss_param"

    def forward(self, x: np.ndarray, labels: np.ndarray) -> Any:
        rows, is_label = self.is_label(x, labels)
        shortfall = np.maximum(1 + np.where(is_label, -rows, rows), 0)
        return (shortfall ** (2 if self.param.norm == self.param.L2 else 1)).sum() / len(x)


@register_layer()
class ContrastiveLoss(_Loss):
    block = "contrastive_loss_param"
    n_bottoms = (3, 3)

    def counts(self, scores: Shape) -> list[int]:
        return [math.prod(scores), scores[0]]

    def forward(self, first: np.ndarray, second: np.ndarray, similar: np.ndarray) -> Any:
        squared = np.square(first - second.reshape(first.shape)).reshape(len(first), -1).sum(axis=1)
        if self.param.legacy_version:
            apart = np.maximum(self.param.margin - squared, 0)
        else:
            apart = np.maximum(self.param.margin - np.sqrt(squared), 0) ** 2
        return np.where(np.trunc(similar.ravel()), squared, apart).mean() / 2
