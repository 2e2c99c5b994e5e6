"""Says where frames are and how to read them, in a form that can be sent to another machine."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from msped_core.files import StrPath
from msped_eval.datasets import (
    Dataset,
    HistogramMatching,
    open_dataset,
    open_pairs,
    open_training_set,
    red_channel,
)
from msped_eval.datasets.thermal_range import Limits
from msped_eval.preparation import as_trained


@dataclass(frozen=True)
class FrameSource:
    """The arguments of `open_dataset`; or with `is_pairs`, colour images at `root` and `thermal`.

    `histogram` is the reference for histogram matching: its file, or the frames to take it from.
    With a `model`, the frames are read `as_trained`. `for_training` changes the default split.
    """

    root: StrPath
    split: StrPath | None = None
    annotations: StrPath | None = None
    data: StrPath | None = None
    is_pairs: bool = False
    thermal: StrPath | None = None
    thermal_range: Limits | None = None
    red: bool = False
    histogram: "StrPath | FrameSource | None" = None
    resize_thermal: bool = False
    model: StrPath | None = None
    for_training: bool = False

    @cached_property
    def frames(self) -> Dataset:
        """The frames, opened on first use."""
        if self.is_pairs:
            frames = open_pairs(self.root, self.thermal)
        else:
            opener = open_training_set if self.for_training else open_dataset
            frames = opener(self.root, self.split, self.annotations, data=self.data)
        frames = replace(
            frames, thermal_range=self.thermal_range, resize_thermal=self.resize_thermal
        )
        if self.red:
            frames = frames.then(red_channel)
        if isinstance(self.histogram, FrameSource):
            frames = frames.then(HistogramMatching.fit(self.histogram.frames))
        elif self.histogram:
            frames = frames.then(HistogramMatching.load(self.histogram))
        return as_trained(frames, self.model) if self.model else frames

    def __getstate__(self) -> dict[str, Any]:
        """Open files cannot be sent, so a worker opens them itself."""
        return {name: value for name, value in vars(self).items() if name != "frames"}
