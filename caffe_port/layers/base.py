"""What a layer is, and the table of layer types."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from caffe_port.proto.schema import Message, add_block
from msped_core.errors import InputError

if TYPE_CHECKING:
    from caffe_port.layers.window import Window

Shape = tuple[int, ...]
L = TypeVar("L", bound="type[Layer]")
TRAIN, TEST = 0, 1
MANY = 2**31
FLT_MAX = float(np.finfo(np.float32).max)
LAYERS: dict[str, type[Layer]] = {}


class Weight(NamedTuple):
    """A blob of parameters: its shape, and its ``FillerParameter`` or its one initial value."""

    shape: Shape
    filler: Message | float = 0.0


class Layer:
    """One step of a net. A subclass defines `forward`, and whatever else differs from here.

    `spec` is the layer's ``LayerParameter``, `param` is its parameter `block`, and `weights` are
    its arrays. Bottoms and weights must never be written to. `forward` and `onnx` return one top,
    or a list of them.
    """

    block: ClassVar[str] = ""
    """The name of the layer's parameter block, such as ``pooling_param``."""
    fields: ClassVar[dict[str, str]] = {}
    """The fields of that block that Caffe does not have: ``{"scale": "uint32 = 2"}``."""
    n_bottoms: ClassVar[tuple[int, int]] = (1, 1)
    n_tops: ClassVar[tuple[int, int]] = (1, 1)

    shares_storage = False
    """The tops are the bottom's own memory, so a layer that works in place changes them all."""
    repeatable = True
    """The same bottoms always give the same tops. False for chance and for memory."""
    data_dependent = False
    """The tops' shapes depend on the bottoms' values, and `top_shapes` gives only an example."""
    continuous = True
    """A rounding error in a bottom changes the tops only a little."""
    local = False
    """Each pixel of the top depends on the same pixel of the bottoms, or on its `window`."""
    window: Window | None = None

    def __init__(self, spec: Message, phase: int) -> None:
        self.spec, self.phase = spec, phase
        self.name, self.type = spec.name, spec.type
        self.bottoms, self.tops = list(spec.bottom), list(spec.top)
        self.param: Message = getattr(spec, self.block) if self.block else None
        self.weights: list[np.ndarray] = []
        self.prepared: dict[str, Any] = {}  # Made from the weights, and dropped when they change.
        _check_count("bottoms", len(self.bottoms), *self.n_bottoms)
        _check_count("tops", len(self.tops), *self.n_tops)
        names = [self.name or "layer", *self.bottoms, *self.tops]
        require(all(names) and "".join(names).isprintable(), f"{names} are not all proper names")
        if self.block:
            check_finite(self.param)
        self.setup()

    def setup(self) -> None:
        """Read and check the settings."""

    def weight_specs(self, *shapes: Shape) -> list[Weight]:
        """The blobs of parameters, for bottoms of these shapes."""
        return []

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        """The shapes of the tops. Raise `InputError` if the bottoms do not fit."""
        return [shapes[0]]

    forward: Callable[..., Any]
    """``forward(*bottoms)``, on float32 arrays."""

    onnx: Callable[..., Any]
    """``onnx(g, *bottoms)`` adds nodes to a `Graph`. They must work for bottoms of any size."""

    @property
    def onnx_obstacle(self) -> str | None:
        """Why this layer cannot be exported, if it cannot."""
        return None if hasattr(self, "onnx") else "it has no ONNX form"

    def multiply_adds(self, *shapes: Shape) -> int:
        """The products with weights in one pass."""
        return 0

    def example(self, index: int, shapes: list[Shape], random: np.random.Generator) -> Any:
        """Values for a bottom that cannot be noise, such as indices; otherwise None."""
        return None

    def forget(self) -> None:
        """Drop what earlier passes left behind."""


def register_layer(name: str | None = None) -> Callable[[L], L]:
    """Make a `Layer` class the one for ``type: NAME``, by default the name of the class.

    It also stands in for a Python layer with ``layer: NAME``.
    """

    def register(kind: L) -> L:
        if kind.fields:
            add_block(kind.block, kind.fields)
        LAYERS[name or kind.__name__] = kind
        return kind

    return register


def require(condition: Any, problem: str) -> None:
    """Refuse a layer. The net adds the file and the layer's name to the message."""
    if not condition:
        raise InputError(problem)


def _check_count(what: str, count: int, low: int, high: int) -> None:
    allowed = low if low == high else f"{low} or more" if high == MANY else f"{low} to {high}"
    require(low <= count <= high, f"it has {count} {what}, but takes {allowed}")


def check_finite(settings: Message) -> None:
    """Refuse NaN and infinity anywhere in a block of settings."""
    for field, content in settings.ListFields():
        for value in content if hasattr(content, "append") else [content]:
            if field.message_type:
                check_finite(value)
            elif isinstance(value, float):
                require(math.isfinite(value), f"{field.name} must be a finite number")


def axis_of(axis: int, rank: int) -> int:
    """An axis that may count from the end, counted from the start."""
    require(-rank <= axis < rank, f"axis {axis} does not exist in a blob of {rank} axes")
    return axis % rank


def image_shape(shape: Shape) -> Shape:
    """`shape`, which must be N x C x H x W."""
    require(len(shape) == 4, f"it needs a bottom of four axes, not {shape}")
    return shape


def around(shape: Shape, axis: int) -> tuple[int, int, int]:
    """The number of elements before an axis, along it and after it."""
    axis = axis_of(axis, len(shape))
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def per_channel(values: np.ndarray, rank: int) -> np.ndarray:
    """A vector, shaped to broadcast along axis 1 of a blob."""
    return values.reshape(-1, *[1] * (rank - 2))


def indices(values: np.ndarray, limit: int, what: str) -> np.ndarray:
    """Floats that are used as indices below `limit`."""
    require(((values > -1) & (values < limit)).all(), f"{what} must be from 0 to {limit - 1}")
    return values.astype(np.int64)
