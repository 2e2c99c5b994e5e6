"""The values that a blob has before any weights are loaded."""

import math

import numpy as np

from caffe_port.proto.schema import Message
from msped_core.errors import InputError, check_choice

_TYPES = ["constant", "uniform", "gaussian", "positive_unitball", "xavier", "msra", "bilinear"]
_generator = [np.random.default_rng(0)]


def set_random_seed(seed: int) -> None:
    """Restart the numbers of fillers and dropout. They follow Caffe's laws, not its sequence."""
    _generator[0] = np.random.default_rng(seed)


def generator() -> np.random.Generator:
    """The source of those numbers."""
    return _generator[0]


def fill(shape: tuple[int, ...], filler: Message | float) -> np.ndarray:
    """A float32 array from a ``FillerParameter``, or of one value."""
    if isinstance(filler, float | int):
        return np.full(shape, filler, np.float32)
    check_choice("filler", filler.type, _TYPES)
    if filler.type == "constant":
        return np.full(shape, filler.value, np.float32)
    if filler.type == "bilinear":
        return _bilinear(shape)
    if filler.type in ("gaussian", "msra"):
        values = np.asarray(generator().standard_normal(shape, np.float32))
    else:
        values = np.asarray(generator().random(shape, np.float32))

    if filler.type == "positive_unitball":
        return values / values.sum(axis=tuple(range(1, len(shape))), keepdims=True)
    if filler.type == "uniform":
        spread, offset = filler.max - filler.min, filler.min
    elif filler.type == "gaussian":
        spread, offset = filler.std, filler.mean
    elif filler.type == "msra":
        spread, offset = math.sqrt(2 / _fan(shape, filler)), 0
    else:
        reach = math.sqrt(3 / _fan(shape, filler))
        spread, offset = 2 * reach, -reach
    values *= spread
    values += offset
    if filler.sparse >= 0 and shape:
        values *= generator().random(shape, np.float32) < filler.sparse / shape[0]
    return values


def _fan(shape: tuple[int, ...], filler: Message) -> float:
    count, (outputs, inputs, *_) = math.prod(shape), (*shape, 1, 1)
    fan_in, fan_out = count / outputs, count / inputs
    return (fan_in, fan_out, (fan_in + fan_out) / 2)[filler.variance_norm]


def _bilinear(shape: tuple[int, ...]) -> np.ndarray:
    if len(shape) != 4 or shape[2] != shape[3]:
        raise InputError(f"The bilinear filler needs square filters, not {shape}.")
    factor = math.ceil(shape[3] / 2)
    tent = 1 - np.abs(np.arange(shape[3]) - (shape[3] - 1) / 2) / factor
    return np.broadcast_to(np.outer(tent, tent), shape).astype(np.float32)
