"""All that a training needs to go on after it was stopped."""

from pathlib import Path

from caffe_port.solver import Solver
from fusion_rpn.losses import History
from msped_core.errors import InputError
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
    if not path(folder).exists():
        return []
    try:
        stored = read_arrays(path(folder))
        if (version := stored["msped_format"]) > FORMAT_VERSION:
            raise InputError(f"It has format version {version}, which needs a newer msped.")
        solver.restore(stored)
        columns = stored["columns"].tolist()
        return [dict(zip(columns, row, strict=True)) for row in stored["history"].tolist()]
    except (InputError, KeyError) as error:
        cause = error if isinstance(error, InputError) else f"It has no {error}."
        raise InputError(f"{cause} Delete {path(folder)} to start again.") from None
