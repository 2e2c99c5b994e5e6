"""MAT files of version 7.3, which are HDF5 files."""

import io
import math
from typing import Any

import h5py
import numpy as np

from msped_core.mat_limits import Budget


def read_variables(data: bytes) -> dict[str, np.ndarray]:
    """The variables, in the form that `scipy.io.loadmat` gives to those of older files."""
    with h5py.File(io.BytesIO(data), "r") as file:
        reader = _Reader(file)
        return {name: reader.value(node, depth=0) for name, node in _members(file).items()}


def _members(group: Any) -> dict[str, Any]:
    """What a group holds, without links to other files and MATLAB's own ``#refs#``."""
    local = [name for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink)]
    return {name: group[name] for name in local if not name.startswith("#")}


class _Reader:
    def __init__(self, file: Any) -> None:
        self.file, self.budget = file, Budget()
        self.known: dict[int, np.ndarray] = {}  # Many cells may refer to one value.

    def value(self, node: Any, depth: int) -> np.ndarray:
        address = h5py.h5o.get_info(node.id).addr
        if address not in self.known:
            read = self._struct if isinstance(node, h5py.Group) else self._array
            self.known[address] = read(node, depth)
        return self.known[address]

    def _array(self, node: Any, depth: int) -> np.ndarray:
        if node.external or node.is_virtual:
            raise ValueError(f"{node.name} is stored in another file")
        is_cell = h5py.check_ref_dtype(node.dtype) is not None
        if not is_cell and node.dtype.kind not in "biuf":
            raise ValueError(f"{node.name} does not hold real numbers")
        self.budget.spend(depth, max(node.size, math.prod(node.chunks or ())), is_cell * node.size)
        if node.attrs.get("MATLAB_empty"):
            return np.empty((0, 0))
        values = np.atleast_2d(node[()]).T  # MATLAB is column-major.
        if node.attrs.get("MATLAB_class") == b"char":
            return np.array(["".join(map(chr, row)) for row in values])
        if is_cell:
            follow = np.frompyfunc(lambda target: self.value(self.file[target], depth + 1), 1, 1)
            return follow(values, out=np.empty(values.shape, object))
        return values

    def _struct(self, group: Any, depth: int) -> np.ndarray:
        nodes = _members(group)
        self.budget.spend(depth, values=0, arrays=len(nodes))
        fields = {name: self.value(node, depth + 1) for name, node in nodes.items()}
        # In a struct array, each field is a bare table of references with no class of its own.
        is_array = any("MATLAB_class" not in node.attrs for node in nodes.values())
        shape = next(iter(fields.values())).shape if is_array else (1, 1)
        result = np.empty(shape, [(name, object) for name in fields])
        for name, value in fields.items():
            result[name][... if is_array else (0, 0)] = value
        return result
