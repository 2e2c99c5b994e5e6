"""The sliding window of convolution and pooling."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from caffe_port import buffers
from caffe_port.layers.base import Shape, require
from caffe_port.proto.schema import Message

MAX_WINDOW = 2**14  # For a kernel, a stride, a dilation and a padding, along one axis.


class Window(NamedTuple):
    """One of each for every spatial axis. `pad` comes before the image and `pad_end` after."""

    kernel: Shape
    stride: Shape
    dilation: Shape
    pad: Shape
    pad_end: Shape

    @property
    def extent(self) -> Shape:
        """The pixels that the window spans."""
        return tuple(d * (k - 1) + 1 for k, d in zip(self.kernel, self.dilation, strict=True))

    @property
    def attributes(self) -> dict[str, Shape]:
        """The same in ONNX's words."""
        names = {"kernel_shape": self.kernel, "strides": self.stride}
        dilations = {"dilations": self.dilation} if max(self.dilation) > 1 else {}
        return names | dilations | {"pads": self.pad + self.pad_end}

    def positions(self, size: Shape) -> Shape:
        """How often the window fits into the padded image, along each axis."""
        axes = zip(size, self.pad, self.pad_end, self.extent, self.stride, strict=True)
        counts = tuple((n + before + after - span) // s + 1 for n, before, after, span, s in axes)
        require(min(counts) > 0, f"its window {self.extent} is larger than its bottom {size}")
        return counts

    def patches(self, images: np.ndarray, first_axis: int, fill: float = 0) -> np.ndarray:
        """A view with the window's positions in place of the spatial axes, and its taps last."""
        axes = tuple(range(first_axis, first_axis + len(self.kernel)))
        size = images.shape[first_axis : axes[-1] + 1]
        spans = zip(self.positions(size), self.stride, self.extent, self.pad, size, strict=True)
        padded_size = tuple(max((k - 1) * s + span, pad + n) for k, s, span, pad, n in spans)
        if padded_size != size:
            before, after = images.shape[:first_axis], images.shape[axes[-1] + 1 :]
            padded = buffers.like(images, before + padded_size + after)
            padded[...] = fill
            inside = (slice(pad, pad + n) for pad, n in zip(self.pad, size, strict=True))
            padded[(slice(None),) * first_axis + tuple(inside)] = images
            images = padded
        steps = [1] * images.ndim + list(self.dilation)
        steps[first_axis : axes[-1] + 1] = self.stride
        views = sliding_window_view(images, self.extent, axes)
        return views[tuple(slice(None, None, step) for step in steps)]

    def reduce(
        self, combine: np.ufunc, images: np.ndarray, first_axis: int, fill: float = 0
    ) -> np.ndarray:
        """The sum or maximum in each window, starting from `fill`. It goes one axis at a time."""
        for axis, settings in enumerate(zip(*self, strict=True), first_axis):
            line = Window(*((value,) for value in settings))
            taps = np.moveaxis(line.patches(images, axis, fill), -1, 0)
            images = combine(taps[0], fill, out=buffers.like(taps[0], taps[0].shape))
            for tap in taps[1:]:
                combine(images, tap, out=images)
        return images


def per_axis(param: Message, name: str, rank: int, default: int = 0) -> Shape:
    """A setting that is given once, once for each axis, or as ``_h`` and ``_w``.

    If only one of those two is given, the other is 0.
    """
    pair = [f"{name.removesuffix('_size')}_{side}" for side in "hw"]
    value = getattr(param, name)
    given = list(value) if isinstance(value, Sequence) else [value] * param.HasField(name)
    if any(field in param.DESCRIPTOR.fields_by_name and param.HasField(field) for field in pair):
        require(rank == 2 and not given, f"{pair[0]} needs two spatial axes, and no {name}")
        given = [getattr(param, field) for field in pair]
    require(max(given, default=0) <= MAX_WINDOW, f"{name} is over the limit of {MAX_WINDOW:,}")
    require(len(given) in (0, 1, rank), f"{name} needs one value, or one for each of {rank} axes")
    return tuple(given if len(given) == rank else (given or [default]) * rank)
