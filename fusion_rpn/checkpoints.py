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
        solver.restore(stored)
        return _history(stored, solver)
    except InputError as error:
        raise InputError(f"{error} Delete {file} to start again.") from None


def _history(stored: dict[str, np.ndarray], solver: Solver) -> History:
    """It must have a row of numbers for each step that the restored `solver` has taken."""
    columns, rows = ["rate", *solver.net.loss_weights, "seconds"], np.asarray(stored.get("history"))
    if not (
        np.array_equal(stored.get("columns", ()), columns)
        and (rows.shape, rows.dtype) == ((solver.iter, len(columns)), float)
        and solver.iter <= solver.param.max_iter
        and all(np.isfinite(array).all() for array in (rows, *solver.state().values()))
    ):
        raise InputError("This checkpoint is damaged, or is of another net or solver.")
    return [dict(zip(columns, row, strict=True)) for row in rows.tolist()]
