"""A forest on disk: our ``.npz``, or the ``.mat`` that the RPN+BF code saves."""

from pathlib import Path

import numpy as np

from msped_core.errors import InputError, check_version
from msped_core.files import StrPath, read_arrays, write_arrays
from msped_core.matfile import is_mat, read_mat, struct
from piotr_port import Forest
from piotr_port.model_files import forest_arrays, forest_from_arrays

FORMAT_VERSION = 1


def write_forest(forest: Forest, path: StrPath) -> None:
    """Write the forest's arrays as an ``.npz``."""
    write_arrays(path, {"msped_format": FORMAT_VERSION, **forest_arrays(forest)})


def read_forest(path: StrPath) -> Forest:
    """Read either kind of file. Of RPN+BF's ``detector``, only ``clf`` is used."""
    with Path(path).open("rb") as file:
        from_matlab = is_mat(file.read(128))
    if from_matlab:
        arrays = read_mat(Path(path).read_bytes(), str(path))
    else:
        arrays = read_arrays(path)
        check_version(arrays.get("msped_format"), FORMAT_VERSION, path)
    try:
        is_channel_model = "settings" in arrays
        if from_matlab:
            detector = struct(arrays["detector"])
            is_channel_model = "pPyramid" in struct(detector["opts"])
            arrays = struct(detector["clf"]) | {"length": np.array(0)}
        if is_channel_model:
            raise InputError("It is a model on channel features, which needs no RPN.")
        return forest_from_arrays(arrays)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} holds no forest: {cause}.") from None
