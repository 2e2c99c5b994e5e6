"""Recipes of the kind ``channels``: ACF, LDCF and Checkerboards."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import fields, make_dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from msped_core.errors import InputError
from msped_core.examples import Example
from msped_core.files import read_arrays, write_arrays
from msped_eval.training.runs import CHECKPOINTS
from piotr_port import Boosting, Channels, Pyramid, Trainer, save_detector
from piotr_port.model_files import MODEL_FILE, detector_arrays, detector_from_arrays
from piotr_port.thermal import KAIST_GAIN
from piotr_port.training import Stage

_PARTS: tuple[Any, ...] = (Channels, Pyramid, Boosting, Trainer)
_DERIVED = ("channels", "pyramid", "boosting", "pad", "min_ds", "zhang_2015", "thermal_gain")


def trainer_of(settings: Any) -> Trainer:
    """Share a recipe's settings among the parts of a trainer."""
    given = {name: value for name, value in vars(settings).items() if value != "auto"}
    channels, pyramid, boosting, trainer = (
        {each.name: given[each.name] for each in fields(part) if each.name in given}
        for part in _PARTS
    )
    return Trainer(Pyramid(Channels(**channels), **pyramid), Boosting(**boosting), **trainer)


# A recipe lists the settings of all four parts side by side, as `Detector.modify` takes them.
_FIELDS: list[Any] = [
    *((f.name, f.type, copy(f)) for part in _PARTS for f in fields(part) if f.name not in _DERIVED),
    ("thermal_gain", float | Literal["auto"], "auto"),
]
Settings = make_dataclass("Settings", _FIELDS, namespace={"__post_init__": trainer_of}, frozen=True)
Settings.__module__ = __name__


def for_data(settings: Any, kind: str) -> Any:
    """The settings on one kind of data set. KAIST's gain would saturate another camera's images."""
    if settings.thermal_gain != "auto":
        return settings
    return replace(settings, thermal_gain=KAIST_GAIN if kind == "kaist" else 1.0)


def train(
    settings: Any,
    examples: Sequence[Example],
    folder: Path,
    earlier: Mapping[str, Path],
    seed: int,
) -> None:
    """Train the stages that the checkpoint in `folder` does not have, and save the model there."""
    trainer, checkpoint = trainer_of(settings), folder / CHECKPOINTS / "stage.npz"
    last = _read_stage(checkpoint, trainer, len(examples)) if checkpoint.exists() else None
    for stage in trainer.stages(examples, seed, last):
        state = {"stage": stage.number, "negatives": stage.negatives}
        write_arrays(checkpoint, detector_arrays(stage.detector) | state)
        last = stage
    assert last is not None
    save_detector(last.detector, folder / MODEL_FILE)


def _read_stage(path: Path, trainer: Trainer, n_frames: int) -> Stage:
    with suppress(ValueError, KeyError, TypeError, IndexError):
        arrays = read_arrays(path)
        number, places = int(arrays["stage"]), arrays["negatives"].reshape(-1, 5)
        if 0 <= number < len(trainer.n_weak) and np.isin(places[:, 0], range(n_frames)).all():
            return Stage(number, detector_from_arrays(arrays, path), places)
    raise InputError(f"{path} is damaged. Delete it to train from the start.")
