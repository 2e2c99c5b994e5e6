"""Says where frames are and how to read them, in a form that can be sent to another machine."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from msped_core.files import StrPath
from msped_eval.datasets import Dataset, HistogramMatching, open_dataset, open_pairs, red_channel
from msped_eval.datasets.images import Limits


@dataclass(frozen=True)
class FrameSource:
    """The arguments of `open_dataset`; or with `is_pairs`, colour images at `root` and `thermal`.

    `histogram` is the reference for histogram matching: its file, or the frames to take it from.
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

    @cached_property
    def frames(self) -> Dataset:
        """The frames, opened on first use."""
        if self.is_pairs:
            frames = open_pairs(self.root, self.thermal)
        else:
            frames = open_dataset(self.root, self.split, self.annotations, data=self.data)
        frames = replace(frames, thermal_range=self.thermal_range)
        frames = frames.then(red_channel) if self.red else frames
        if isinstance(self.histogram, FrameSource):
            return frames.then(HistogramMatching.fit(self.histogram.frames))
        return frames.then(HistogramMatching.load(self.histogram)) if self.histogram else frames

    def __getstate__(self) -> dict[str, Any]:
        """Open files cannot be sent, so a worker opens them itself."""
        return {name: value for name, value in vars(self).items() if name != "frames"}
