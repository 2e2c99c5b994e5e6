"""pycaffe's blobs: arrays that the user reads and writes through ``.data``.

The engines never see those arrays. ``.data`` opens a copy, the draft, which the next forward pass
takes over. For as long as the user holds on to it, or to a view of it, it stays the blob's memory.
"""

import math
import weakref
from typing import Any

import numpy as np

from caffe_port.layers.base import Shape
from caffe_port.model import checked_shape
from caffe_port.parameters import Parameter
from caffe_port.store import Store


def _nothing() -> None:
    return None


def _legacy_axis(axis: int) -> property:
    return property(lambda blob: (*blob.shape, 1, 1, 1, 1)[axis])


class Blob:
    """An array in a net."""

    def __init__(self, opened: list[Any]) -> None:
        self._opened = opened  # The net's list of blobs that have a draft.
        self._draft: Any = None
        self._lent: Any = _nothing

    @property
    def data(self) -> np.ndarray:
        """The values, as float32. Writing to them changes the blob."""
        if (lent := self._lent()) is None:
            if self._draft is None:
                self._draft = self._stored().copy()
                self._opened.append(self)
            # Views of this array refer to it and not to the draft, so it outlives them all.
            lent = np.asarray(self._draft.data)
            self._lent = weakref.ref(lent)
        return lent

    @data.setter
    def data(self, values: Any) -> None:
        self.data[...] = values

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        raise NotImplementedError

    @property
    def count(self) -> int:
        """The number of values."""
        return math.prod(self.shape)

    num, channels, height, width = map(_legacy_axis, range(4))

    def _stored(self) -> np.ndarray:
        raise NotImplementedError

    def _close(self) -> np.ndarray:
        """The draft's values, in an array that nobody else can write to."""
        if self._lent() is not None:
            return self._draft.copy()
        draft, self._draft = self._draft, None
        self._opened.remove(self)
        return draft


class DataBlob(Blob):
    """An input, an output or an inner blob."""

    def __init__(self, name: str, store: Store, opened: list[Any]) -> None:
        super().__init__(opened)
        self.name, self._store = name, store

    @property
    def shape(self) -> Shape:
        return self._store.shape(self.name)

    def reshape(self, *shape: int) -> None:
        """Change the shape. The values stay if their number does, and are otherwise zero."""
        shape = checked_shape(shape[0] if len(shape) == 1 and np.ndim(shape[0]) else shape)  # type: ignore[arg-type]
        if shape == self.shape:
            return
        kept = self.data.reshape(shape).copy() if math.prod(shape) == self.count else None
        self._detach()
        self._store.resize(self.name, shape)
        if kept is not None:
            self._store.values[self.name] = kept

    def _stored(self) -> np.ndarray:
        return self._store.get(self.name)

    def _commit(self) -> None:
        self._store.values[self.name] = self._close()

    def _refresh(self) -> None:
        """Show a pass's result in an array that the user still holds, as Caffe would."""
        if (values := self._stored()).shape == self._draft.shape:
            self._draft[...] = values
        else:
            self._detach()

    def _detach(self) -> None:
        if self._draft is not None:
            self._draft, self._lent = None, _nothing
            self._opened.remove(self)


class WeightBlob(Blob):
    """A layer's weights or biases."""

    def __init__(self, parameter: Parameter, opened: list[Any]) -> None:
        super().__init__(opened)
        self._parameter = parameter

    @property
    def shape(self) -> Shape:
        return self._parameter.spec.shape

    def _stored(self) -> np.ndarray:
        return self._parameter.get()

    def _commit(self) -> bool:
        """Take over the user's edits, and tell whether there were any."""
        edited = not np.array_equal(self._draft.view(np.uint32), self._stored().view(np.uint32))
        if edited:
            self._parameter.set(self._close())
        elif self._lent() is None:
            self._close()
        return edited

    def _refresh(self) -> None:
        self._draft[...] = self._stored()
