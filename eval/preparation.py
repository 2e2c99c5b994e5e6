"""How a run's training frames were read, so that the frames that it meets later are read alike."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from msped_core.errors import InputError
from msped_core.files import StrPath
from msped_core.settings import build, to_plain
from msped_eval.datasets import Dataset, HistogramMatching, red_channel
from msped_eval.datasets.images import pixel_digest, stored_thermal
from msped_eval.datasets.thermal_range import Limits, checked_range

_log = logging.getLogger("msped")


@dataclass(frozen=True)
class Preparation:
    """The entry ``preparation`` of a run's ``run.json``.

    `steps` are the options that changed the thermal images further. `first_frame` has the name and
    a hash of one training frame, by which a test on the training frames is noticed.
    """

    thermal_range: Limits | None = None
    resize_thermal: bool = False
    steps: tuple[str, ...] = ()
    first_frame: tuple[str, str] = ("", "")

    def __post_init__(self) -> None:
        if self.thermal_range:
            checked_range(self.thermal_range)

    @classmethod
    def of_run(cls, model: StrPath) -> "Preparation | None":
        """That of a run's folder, or of the model file in one. Other models have none."""
        from msped_eval.training.runs import read_record  # Training imports this module.

        path = Path(model)
        folder = path.parent if path.stem == "model" and path.is_file() else path
        if not (entry := read_record(folder).get("preparation")):
            return None
        try:
            return build(cls, entry if isinstance(entry, dict) else {"preparation": entry})
        except InputError as error:
            raise InputError(f"{folder / 'run.json'} is damaged. {error}") from None


def preparation_record(frames: Dataset) -> dict[str, Any]:
    """The `Preparation` of a run on these frames, as plain values."""
    limits = checked_range(frames.thermal_range) if frames.thermal_range else None
    first = frames[0].name, pixel_digest(*frames[0].images())
    return to_plain(Preparation(limits, frames.resize_thermal, _steps(frames), first))


def as_trained(frames: Dataset, model: StrPath) -> Dataset:
    """The frames, read as those were that `model` was trained on, unless they say otherwise.

    Every difference that remains is logged.
    """
    if not (run := Preparation.of_run(model)):
        return frames
    if run.resize_thermal and not frames.resize_thermal:
        frames = replace(frames, resize_thermal=True)
    if run.thermal_range and not _is_scaled_already(frames, run.thermal_range):
        trained = "--thermal-range {:g} {:g}".format(*run.thermal_range)
        if not frames.thermal_range:
            _log.info("Using %s, as in the training.", trained)
            frames = replace(frames, thermal_range=run.thermal_range)
        elif checked_range(frames.thermal_range) != run.thermal_range:
            _log.warning("%s was trained with another range: %s.", model, trained)
    for step in sorted(set(run.steps) - set(_steps(frames))):
        _log.warning("%s was trained with %s, which these frames go without.", model, step)
    name, pixels = run.first_frame
    if name in frames.names and pixel_digest(*frames[frames.names.index(name)].images()) == pixels:
        _log.warning(
            "%s was trained on some of these frames, such as %s, so a score will flatter it.",
            model,
            name,
        )
    return frames


def _steps(frames: Dataset) -> tuple[str, ...]:
    is_matched = any(isinstance(step, HistogramMatching) for step in frames.steps)
    return ("--red",) * (red_channel in frames.steps) + ("--match-histogram",) * is_matched


def _is_scaled_already(frames: Dataset, limits: Limits) -> bool:
    """A range of raw counts would turn an image of 8 bits black."""
    picture = frames.entries[0].thermal
    return picture is None or (limits[1] > 255 and stored_thermal(picture).dtype == np.uint8)
