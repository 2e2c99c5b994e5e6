"""Arrays that a training keeps on disk, so that after an interruption it need not repeat them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from msped_core.errors import InputError, check_version
from msped_core.files import read_arrays, write_arrays

FORMAT_VERSION = 1


def kept(path: Path, compute: Callable[[], Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """The arrays at `path`. If they are missing or damaged, they are computed and stored there."""
    with suppress(FileNotFoundError, InputError):
        arrays = read_arrays(path)
        check_version(arrays.get("msped_format"), FORMAT_VERSION, path)
        return arrays
    arrays = {name: np.asarray(array) for name, array in compute().items()}
    # The version comes last, so an archive that has lost entries has lost it too.
    write_arrays(path, arrays | {"msped_format": FORMAT_VERSION})
    return arrays
