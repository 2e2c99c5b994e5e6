"""Compares blobs."""

from typing import Any, NamedTuple

import numpy as np

from caffe_port.net import Net

TOLERANCE = 1e-4
_FLOOR = 1e-6
_HUGE = 1e38  # From here on a value is a marker, such as the maximum of an empty window.


class Difference(NamedTuple):
    """The largest `error` between two arrays, and the largest value in the first, its `scale`.

    The error is infinite if shapes differ, or if only one of two values is NaN.
    """

    name: str
    error: float
    scale: float

    def within(self, tolerance: float = TOLERANCE) -> bool:
        """Whether the error is at most this share of the scale, or too small to matter."""
        return self.error <= tolerance * self.scale + _FLOOR

    def summary(self) -> dict[str, Any]:
        """The same, ready for JSON, where an infinite error is None."""
        return self._asdict() | ({} if np.isfinite(self.error) else {"error": None})


def difference(name: str, expected: np.ndarray, actual: np.ndarray) -> Difference:
    """How far `actual` is from `expected`."""
    scale = float(max(expected.max(initial=0), -expected.min(initial=0)))
    if not scale < _HUGE:
        scale = float(np.abs(expected).max(initial=0, where=np.abs(expected) < _HUGE))
    if expected.shape != actual.shape:
        return Difference(name, np.inf, scale)
    with np.errstate(all="ignore"):
        errors = np.abs(expected - actual)
    if not np.isfinite(error := errors.max(initial=0)):  # Equal infinities and two NaNs agree.
        same = (expected == actual) | (np.isnan(expected) & np.isnan(actual))
        error = errors.max(initial=0, where=~same)
    return Difference(name, np.inf if np.isnan(error) else float(error), scale)


def compare_nets(first: Net, second: Net, inputs: dict[str, Any]) -> list[Difference]:
    """Every blob of two forms of one net, in order, after a pass over the same inputs."""
    names = [name for name in first.blobs if name not in first.inputs]
    for net in (first, second):
        net.set_inputs(inputs)
    ours, theirs = first.forward(names), second.forward(names)
    return [difference(name, ours[name], theirs[name]) for name in names]


def compare_weights(first: Net, second: Net) -> list[Difference]:
    """Every blob of weights of two forms of one net."""
    return [
        difference(f"{name}[{index}]", blob.data, second.params[name][index].data)
        for name, blobs in first.params.items()
        for index, blob in enumerate(blobs)
    ]
