"""The present value of every blob. Those that a pass did not keep are computed again on demand."""

from typing import Any

import numpy as np

from caffe_port.layers.base import Shape
from caffe_port.model import Model
from caffe_port.numpy_engine import NumpyEngine, Values
from caffe_port.trace import Trace


class Store:
    """Arrays in `values` are replaced but never written to, so a pass can be repeated later."""

    def __init__(self, model: Model) -> None:
        self.model, self.shapes = model, dict(model.shapes)
        self.values: Values = {}
        self.passes: dict[str, list[Any]] = {}  # The trace and the sources that last wrote a blob.
        self._last_shapes: dict[str, Shape] | None = None
        self._last_pass: list[Any] = []
        self.uncertain = model.uncertain_blobs()
        self.has_recomputed = False

    def get(self, name: str) -> np.ndarray:
        """The blob's values; zeros if nothing has written it yet."""
        if name not in self.values:
            if name in self.passes:
                self._recompute(name)
            else:
                self.values[name] = np.zeros(self.shapes[name], np.float32)
        return self.values[name]

    def shape(self, name: str) -> Shape:
        """The blob's shape, if possible without its values."""
        if name in self.values:
            return self.values[name].shape
        if name in self.passes and name in self.uncertain:
            return self.get(name).shape
        return self.shapes[name]

    def resize(self, name: str, shape: Shape) -> None:
        """Give a blob another shape and zeros."""
        self.values.pop(name, None)
        self.passes.pop(name, None)
        self.shapes[name], self._last_shapes = shape, None

    def record(self, run: Trace, sources: Values, shapes: dict[str, Shape], kept: Values) -> None:
        """Note a pass, which wrote blobs of these `shapes` and `kept` some. That becomes ours."""
        if shapes is not self._last_shapes:  # A loop repeats one plan, and then little changes.
            self._last_shapes, self._last_pass = shapes, [run, sources]
            self.passes.update(dict.fromkeys(shapes, self._last_pass))
            self.shapes.update(shapes)
        self._last_pass[1] = sources
        for name, array in self.values.items():
            if name not in shapes:
                kept[name] = array
        self.values, self.has_recomputed = kept, False

    def _recompute(self, name: str) -> None:
        """One blob. Whoever asks for a second one will want more, and gets all in one pass."""
        origin = self.passes[name]
        run, sources = origin
        names = [name]
        if self.has_recomputed:
            names = [n for n in run.final if self.passes.get(n) is origin and n not in self.values]
        wanted = [run.final[each] for each in names]
        arrays = NumpyEngine(self.model, run.needed_for(wanted), wanted)(sources)
        self.values.update(zip(names, arrays, strict=True))
        self.has_recomputed = True
