"""The MAT files of the Caltech driver: a cell array ``gt`` or ``dt``, one cell a frame."""

import io
from dataclasses import replace

import numpy as np

from msped_core.errors import InputError
from msped_eval.annotations import Annotations
from msped_eval.detections import Detections
from msped_eval.frames import BENCHMARKS


def read_annotations(variables: dict[str, np.ndarray], name: str) -> Annotations:
    """Rows are ``x, y, w, h, ignore``. The number of frames tells the benchmark."""
    cells = _cells(variables, "gt", name)
    labels = replace(Annotations.from_arrays(cells, name), prefiltered=True)
    for benchmark in BENCHMARKS:
        if len(cells) == len(benchmark.test_frames):
            return replace(labels, frames=benchmark.test_frames)
    return labels


def read_detections(variables: dict[str, np.ndarray], name: str) -> Detections:
    """Rows are ``x, y, w, h, score``."""
    return Detections.from_frames(_cells(variables, "dt", name), name)


def format_detections(frames: list[np.ndarray]) -> bytes:
    """The file that `read_detections` reads."""
    from scipy.io import savemat

    cells = np.empty((1, len(frames)), object)
    for index, boxes in enumerate(frames):
        cells[0, index] = boxes
    file = io.BytesIO()
    savemat(file, {"dt": cells})
    return file.getvalue()


def _cells(variables: dict[str, np.ndarray], key: str, name: str) -> list[np.ndarray]:
    cells = variables.get(key)
    if not isinstance(cells, np.ndarray) or cells.dtype != object or cells.squeeze().ndim > 1:
        raise InputError(
            f"{name} has no 1 x N cell array called {key}. "
            f"Its variables are: {', '.join(variables) or 'none'}."
        )
    return list(cells.ravel())
