"""MATLAB files of version 5 and 7.3, in one form: that of `scipy.io.loadmat`.

Every value is an array of at least two dimensions. Cells are object arrays and structs are record
arrays. A function handle is a struct that holds the function's name; nothing is ever evaluated.
"""

import numpy as np

from msped_core.errors import InputError
from msped_core.files import refuse_lfs_pointer


def is_mat(data: bytes) -> bool:
    """Whether `data` starts as a MAT file does."""
    return data.startswith(b"MATLAB ") and data[126:128] in (b"IM", b"MI")


def read_mat(data: bytes, name: str) -> dict[str, np.ndarray]:
    """The variables of the MAT file called `name`."""
    refuse_lfs_pointer(data, name)
    if not is_mat(data):
        raise InputError(f"{name} is not a MAT file. In MATLAB or Octave, save it with -v7.")
    if data.startswith(b"MATLAB 7.3"):
        from msped_core.mat73 import read_variables
    else:
        from msped_core.mat5 import read_variables
    try:
        with np.errstate(invalid="raise", over="raise"):  # A value that does not fit its class.
            return read_variables(data)
    except Exception as error:  # Both libraries report damage with errors of many types.
        raise InputError(
            f"{name} cannot be read as a MAT file: {error}. Copy or save it again."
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
