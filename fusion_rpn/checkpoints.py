"""All that the training of a net needs to go on after it was stopped."""

from pathlib import Path

import numpy as np

from caffe_port.solver import Solver
from fusion_rpn.losses import History
from msped_core.errors import InputError, check_version
from msped_core.files import read_arrays, write_arrays

FORMAT_VERSION = 1


def path(folder: Path) -> Path:
    """The checkpoint of the training in `folder`. Each replaces the one before."""
    return folder / "checkpoints" / "solver.npz"


def save(solver: Solver, history: History, folder: Path) -> None:
    """Write the solver's state and the losses so far."""
    losses = {"columns": list(history[0]), "history": [list(row.values()) for row in history]}
    write_arrays(path(folder), {"msped_format": FORMAT_VERSION, **losses, **solver.state()})


def restore(solver: Solver, folder: Path) -> History:
    """Put the solver where the checkpoint was made, if there is one, and return the losses."""
    if not (file := path(folder)).exists():
        return []
    try:
        stored = read_arrays(file)
        check_version(stored.get("msped_format"), FORMAT_VERSION, file)
        columns = ["rate", *solver.net.loss_weights, "seconds"]
        if not _fits(stored, solver, columns):
            raise InputError(f"{file} is damaged, or is of another net or solver.")
    except InputError as error:
        raise InputError(f"{error} Delete {file} to start again.") from None
    solver.restore(stored)
    return [dict(zip(columns, row, strict=True)) for row in stored["history"].tolist()]


def _fits(stored: dict[str, np.ndarray], solver: Solver, columns: list[str]) -> bool:
    def has(name: str, shape: tuple[int, ...], dtype: np.dtype) -> bool:
        array = stored.get(name, np.array(None))
        return (array.shape, array.dtype) == (shape, dtype) and bool(np.isfinite(array).all())

    return (
        all(has(name, array.shape, array.dtype) for name, array in solver.state().items())
        and 0 < stored["iter"] <= solver.param.max_iter
        and has("history", (int(stored["iter"]), len(columns)), np.dtype(float))
        and np.array_equal(stored.get("columns", ()), columns)
    )
