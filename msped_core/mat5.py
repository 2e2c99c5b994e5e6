"""MAT files of version 5 to 7.

SciPy reads them, but it trusts their tags: a wrong type or deep nesting crashes the interpreter.
So the tags are walked first, in the order in which SciPy will meet them.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterator

import numpy as np

from msped_core.mat_limits import MAX_BYTES, Budget

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = frozenset({1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18})
_CELL, _STRUCT, _OBJECT, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 5, 16, 17
_COMPLEX = 0x800
_SIMPLE_HEAD = 56  # The tags, flags and shape of a nameless 2-D array, up to its values.


def read_variables(data: bytes) -> dict[str, np.ndarray]:
    """What `scipy.io.loadmat` gives, with each array in the class that MATLAB had for it."""
    from scipy.io import loadmat

    order = "<" if data[126:128] == b"IM" else ">"
    unpacked, budget = io.BytesIO(), Budget()
    unpacked.write(data[:_HEADER_BYTES])
    for matrix in _unpack(data, order):
        _Walk(matrix, order, budget).matrix(depth=0)
        unpacked.write(struct.pack(f"{order}II", _MATRIX, len(matrix)))
        unpacked.write(matrix)
    # Without mat_dtype, whole-valued doubles arrive as uint8 and wrap around in sums.
    variables = loadmat(unpacked, mat_dtype=True)
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _unpack(data: bytes, order: str) -> Iterator[bytes]:
    """Each variable's bytes, without its tag."""
    rest, room = memoryview(data)[_HEADER_BYTES:], MAX_BYTES
    while rest:
        kind, size = struct.unpack_from(f"{order}II", rest)
        if kind not in (_MATRIX, _COMPRESSED) or size > len(rest) - 8:
            raise ValueError("it is cut short or damaged")
        matrix, rest = bytes(rest[8 : 8 + size]), rest[8 + size :]
        if kind == _COMPRESSED:
            stream = zlib.decompressobj()
            _, size = struct.unpack(f"{order}II", stream.decompress(matrix, 8))
            if size > room:
                raise ValueError(f"it unpacks to more than {MAX_BYTES:,} bytes")
            matrix = stream.decompress(stream.unconsumed_tail, size + 8)
            if not stream.eof:  # Only then has zlib verified the checksum.
                raise ValueError("it is cut short or damaged")
        room -= len(matrix)
        yield matrix


class _Walk:
    """Steps through one variable. It raises ValueError or struct.error at what is wrong."""

    def __init__(self, data: bytes, order: str, budget: Budget) -> None:
        self.data, self.order, self.budget, self.place = data, order, budget, 0
        self.two_words = struct.Struct(f"{order}II").unpack_from
        self.last_tag = 0
        # Labels are thousands of arrays that begin alike: how long each is, and its values.
        self.known: dict[bytes, tuple[int, int]] = {}

    def matrix(self, depth: int) -> None:
        flags, _ = self.two_words(self.data, self.place + 8)
        self.place += 16
        for _ in range(self._count_children(flags, depth)):
            if known := self.known.get(self.data[self.place : self.place + _SIMPLE_HEAD]):
                self.place += known[0]
                self.budget.values += known[1]
            else:
                self._child(depth + 1)
        self.budget.spend(depth, values=0, arrays=0)

    def _child(self, depth: int) -> None:
        start, values, arrays = self.place, self.budget.values, self.budget.arrays
        kind, size = self.two_words(self.data, start)
        self.place += 8
        if kind != _MATRIX:
            raise ValueError("a cell or a field is damaged")
        if size:
            self.matrix(depth)
        if self.last_tag + 8 == start + _SIMPLE_HEAD and self.budget.arrays == arrays:
            head = self.data[start : start + _SIMPLE_HEAD]
            self.known[head] = self.place - start, self.budget.values - values

    def _count_children(self, flags: int, depth: int) -> int:
        """Pass the matrix's own elements, and return how many matrices it holds."""
        kind = flags & 0xFF
        if flags & _COMPLEX:
            raise ValueError("it holds complex numbers")
        if kind == _OPAQUE:  # It has three names, and no shape.
            self._element(), self._element(), self._element()
            return self.budget.spend(depth, values=0, arrays=1)
        shape, _name = self._integers(), self._element()
        if not 2 <= len(shape) <= 32:
            raise ValueError("an array has no shape")
        size = math.prod(shape)
        if kind == _OBJECT:
            self._element()  # The name of its class.
        if kind in (_STRUCT, _OBJECT):
            (width,), (_, all_names) = self._integers(), self._element()
            children = size * (all_names // width)
        elif kind in (_CELL, _FUNCTION):
            children = size if kind == _CELL else 1
        else:
            children = 0
            for _ in range(3 if kind == _SPARSE else 1):
                self._element()
        return self.budget.spend(depth, values=size, arrays=children)

    def _integers(self) -> tuple[int, ...]:
        start, size = self._element()
        return struct.unpack_from(f"{self.order}{min(size // 4, 33)}I", self.data, start)

    def _element(self) -> tuple[int, int]:
        """Pass one element. Returns where its bytes start, and how many they are."""
        self.last_tag = self.place
        kind, size = self.two_words(self.data, self.place)
        if kind >> 16:  # Up to four bytes share a word with their tag.
            kind, size, start = kind & 0xFFFF, kind >> 16, self.place + 4
            self.place += 8
        else:
            start = self.place + 8
            self.place = start + size + -size % 8
        if kind not in _PLAIN_TYPES or start + size > len(self.data):
            raise ValueError("an array is damaged")
        return start, size
