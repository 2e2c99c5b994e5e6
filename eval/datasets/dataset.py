"""The one interface of all data sets: a sequence of labelled frames, read on demand."""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, overload

import numpy as np

from msped_core.errors import InputError, MissingFileError
from msped_core.threads import parallel_map
from msped_eval.annotations import Annotations
from msped_eval.datasets.images import Pair, check_sizes, combine, stored_thermal
from msped_eval.datasets.pictures import Picture
from msped_eval.datasets.thermal_range import Limits, misfit, missing_range

Step = Callable[[np.ndarray, np.ndarray | None], Pair]
_FRAMES_TO_JUDGE_A_RANGE = 24
_log = logging.getLogger("msped")


class Entry(NamedTuple):
    """Where one frame's images are. `missing` says why one that should be there is not."""

    name: str
    visible: Picture | None
    thermal: Picture | None = None
    video: str = ""
    time: str | None = None
    missing: str = ""


@dataclass(frozen=True)
class Frame:
    """One frame. Nothing is read until `images` or one of the label columns is asked for."""

    dataset: "Dataset"
    index: int

    @property
    def name(self) -> str:
        """Such as ``set06/V000/I00019``."""
        return self._entry.name

    @property
    def video(self) -> str:
        """The name that neighbouring frames share. A single image is a video of its own."""
        return self._entry.video or self.name

    @property
    def time(self) -> str | None:
        """``day``, ``night``, or None if the data set does not tell."""
        return self._entry.time

    @property
    def location(self) -> str:
        """Where its first image is."""
        return str(self._entry.visible or self._entry.thermal)

    def images(self) -> Pair:
        """The colour image and the thermal one or None, as uint8, after the data set's steps.

        In a set that is only thermal, the thermal image also stands for the colour one.
        """
        entry, dataset = self._entry, self.dataset
        if entry.missing:
            raise MissingFileError(entry.missing)
        pair = combine(entry.visible, entry.thermal, dataset.thermal_range, dataset.resize_thermal)
        for step in dataset.steps:
            pair = step(*pair)
        return pair

    boxes = property(lambda self: self._column("boxes"), doc="Rows of x, y, w, h.")
    labels = property(lambda self: self._column("labels"), doc="Each box's label.")
    occlusion = property(lambda self: self._column("occlusion"), doc="Each box's level.")
    ignore = property(lambda self: self._column("ignore"), doc="Each box's ignore flag.")

    @property
    def _entry(self) -> Entry:
        return self.dataset.entries[self.index]

    def _column(self, name: str) -> np.ndarray:
        labels = self.dataset.annotations
        start, end = labels.image.searchsorted([self.index, self.index + 1])
        return getattr(labels, name)[start:end]


@dataclass(frozen=True, eq=False)
class Dataset(Sequence[Frame]):
    """One `split` of a data set of some `kind`, such as ``kaist`` or ``msrs``.

    `thermal_range` and `resize_thermal` are those of `read_pair`, and `steps` change each pair
    after it is read. `training_protocol` names the rules for which persons to train on.
    """

    kind: str
    split: str
    entries: Sequence[Entry]
    read_labels: Callable[[], Annotations] | None = None
    training_protocol: str = "thesis-train"
    thermal_range: Limits | None = None
    resize_thermal: bool = False
    steps: tuple[Step, ...] = ()

    def __len__(self) -> int:
        return len(self.entries)

    @overload
    def __getitem__(self, index: int) -> Frame: ...

    @overload
    def __getitem__(self, index: slice) -> list[Frame]: ...

    def __getitem__(self, index: int | slice) -> Frame | list[Frame]:
        chosen = range(len(self))[index]
        return Frame(self, chosen) if isinstance(chosen, int) else [Frame(self, i) for i in chosen]

    def __repr__(self) -> str:
        return f"<{self.kind}, split {self.split}: {len(self):,} frames>"

    @property
    def names(self) -> list[str]:
        """The frames' names, in order."""
        return [entry.name for entry in self.entries]

    @cached_property
    def annotations(self) -> Annotations:
        """The labels of all frames, as `evaluate` takes them."""
        if self.read_labels is None:
            raise InputError(f"No labels were found for this {self.kind} data. Give --annotations.")
        times = tuple(entry.time for entry in self.entries)
        labels = self.read_labels().select(self.names)
        return replace(labels, times=times if all(times) else None)

    def then(self, step: Step) -> "Dataset":
        """The same frames with one more step, such as a `HistogramMatching` or `red_channel`."""
        return replace(self, steps=(*self.steps, step))

    def check_images(self) -> None:
        """Name a missing partner, a label for no image, a pair of two sizes, or an unfit range."""
        if missing := [entry.missing for entry in self.entries if entry.missing]:
            raise MissingFileError(f"{missing[0]} Frames with such a gap: {len(missing):,}.")
        with suppress(InputError):  # Labels for no image raise; other faults can wait for scoring.
            _ = self.annotations

        def check(entry: Entry) -> None:
            if entry.visible and entry.thermal and not self.resize_thermal:
                check_sizes(
                    entry.visible, entry.visible.size(), entry.thermal, entry.thermal.size()
                )

        for _ in parallel_map(check, self.entries):
            pass
        self._check_thermal_range()

    def _check_thermal_range(self) -> None:
        pictures = [entry.thermal for entry in self.entries if entry.thermal]
        if not pictures or not (self.thermal_range or stored_thermal(pictures[0]).dtype != "u1"):
            return
        sample = pictures[:: math.ceil(len(pictures) / _FRAMES_TO_JUDGE_A_RANGE)]
        images = list(parallel_map(stored_thermal, sample))
        if not self.thermal_range:
            raise missing_range(sample[0], images)
        if warning := misfit(self.thermal_range, images):
            _log.warning(warning)
