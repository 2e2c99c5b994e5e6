"""MATLAB files of version 5 and 7.3, in one form: that of `scipy.io.loadmat`.

Every value is an array of at least two dimensions. Cells are object arrays and structs are record
arrays. A function handle is a struct that holds the function's name; nothing is ever evaluated.
"""

import io
import math
from typing import Any

import numpy as np

from msped_core.errors import InputError
from msped_core.files import refuse_lfs_pointer

MAX_ARRAY_BYTES = 2**31
MAX_DEPTH = 32


def is_mat(data: bytes) -> bool:
    """Whether `data` starts as a MAT file does."""
    return data.startswith(b"MATLAB ") and data[126:128] in (b"IM", b"MI")


def read_mat(data: bytes, name: str) -> dict[str, np.ndarray]:
    """The variables of the MAT file called `name`."""
    refuse_lfs_pointer(data, name)
    if not is_mat(data):
        raise InputError(f"{name} is not a MAT file. In MATLAB or Octave, save it with -v7.")
    try:
        return _read_hdf5(data) if data.startswith(b"MATLAB 7.3") else _read_version_5(data)
    except Exception as error:  # Both libraries report damage with errors of many types.
        raise InputError(
            f"{name} cannot be read as a MAT file ({error}). Copy or download it again."
        ) from None


def structs(value: np.ndarray) -> list[dict[str, np.ndarray]]:
    """The elements of a struct array, each as a dictionary. An empty array has none."""
    if value.size and value.dtype.names is None:
        raise TypeError("expected a struct")
    names = value.dtype.names or ()
    return [{name: element[name] for name in names} for element in value.ravel(order="F")]


def struct(value: np.ndarray) -> dict[str, np.ndarray]:
    """The fields of a single struct."""
    (only,) = structs(value)
    return only


def text(value: np.ndarray) -> str:
    """A character array as a string."""
    return "".join(value.ravel().tolist())


def function_name(value: np.ndarray) -> str:
    """The name in a function handle, or the text that `feval` takes in its place."""
    if value.dtype.kind == "U":
        return text(value)
    return text(struct(struct(value)["function_handle"])["function"])


def _read_version_5(data: bytes) -> dict[str, np.ndarray]:
    from scipy.io import loadmat

    # Without mat_dtype, whole-valued doubles arrive as uint8 and wrap around in sums.
    variables = loadmat(io.BytesIO(data), mat_dtype=True)
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _read_hdf5(data: bytes) -> dict[str, np.ndarray]:
    import h5py

    def convert(node: Any, depth: int) -> np.ndarray:
        if depth > MAX_DEPTH:
            raise ValueError(f"values are nested more than {MAX_DEPTH} deep")
        if isinstance(node, h5py.Group):
            return convert_struct(members(node), depth)
        if node.external or node.is_virtual:
            raise ValueError(f"{node.name} is stored in another file")
        if math.prod(node.shape) * node.dtype.itemsize > MAX_ARRAY_BYTES:
            raise ValueError(f"{node.name} is larger than {MAX_ARRAY_BYTES >> 30} GiB")
        if node.attrs.get("MATLAB_empty"):
            return np.empty((0, 0))
        values = node[()].T  # MATLAB is column-major.
        if node.attrs.get("MATLAB_class") == b"char":
            return np.array(["".join(map(chr, row)) for row in values])
        if h5py.check_ref_dtype(node.dtype):
            follow = np.frompyfunc(lambda reference: convert(file[reference], depth + 1), 1, 1)
            return follow(values, out=np.empty(values.shape, object))
        return values

    def convert_struct(nodes: dict[str, Any], depth: int) -> np.ndarray:
        fields = {name: convert(node, depth + 1) for name, node in nodes.items()}
        # In a struct array, each field is a bare table of references with no class of its own.
        is_array = any("MATLAB_class" not in node.attrs for node in nodes.values())
        shape = next(iter(fields.values())).shape if is_array else (1, 1)
        result = np.empty(shape, [(name, object) for name in fields])
        for name, value in fields.items():
            result[name][... if is_array else (0, 0)] = value
        return result

    def members(group: Any) -> dict[str, Any]:
        local = [name for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink)]
        return {name: group[name] for name in local if not name.startswith("#")}

    with h5py.File(io.BytesIO(data), "r") as file:
        return {name: convert(node, 0) for name, node in members(file).items()}
