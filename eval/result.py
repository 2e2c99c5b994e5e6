"""The outcome of one evaluation."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from msped_core.errors import InputError
from msped_eval.protocols import Protocol
from piotr_port.curves import Curve, log_average
from piotr_port.matching import IGNORED, MATCHED, UNMATCHED, Matches, hits_by_iou

IOU_STEPS = np.arange(10, 21) / 20


@dataclass(frozen=True, eq=False)
class Result:
    """Scores, with what they were measured on. Rates are fractions, not percentages.

    `detections` and `labels` are names, and `frames` lists the scored frames. `matches` tells what
    became of each box. `hints` names likely mistakes in the input, and `caveat` is what a reader
    must know about the labels.
    """

    detections: str
    labels: str
    protocol: Protocol
    frames: tuple[str, ...]
    matches: Matches
    hints: tuple[str, ...] = ()
    caveat: str | None = None

    @cached_property
    def curve(self) -> Curve:
        """Recall, precision and false positives per image, at each detection."""
        return Curve.from_matches(self.matches)

    @property
    def miss_rates(self) -> np.ndarray:
        """The miss rate at nine points from 0.01 to 1 false positives per image."""
        return self.curve.miss_rates()

    @property
    def mr(self) -> float:
        """The log-average miss rate."""
        return log_average(self.miss_rates, self.protocol.miss_floor)

    @property
    def ap(self) -> float:
        """The average precision over all recall, as in Pascal VOC since 2010."""
        return self.curve.average_precision()

    @property
    def ap9(self) -> float:
        """The thesis's average precision, over nine values of recall from 0.01 to 1."""
        return self.curve.nine_point_precision()

    @property
    def n_images(self) -> int:
        """The number of frames, with or without persons."""
        return len(self.frames)

    @property
    def n_gt(self) -> int:
        """The number of persons who count."""
        return len(self.matches.gt) - self.n_gt_ignored

    @property
    def n_gt_ignored(self) -> int:
        """The number of ignore regions."""
        return int(np.sum(self.matches.gt_match == IGNORED))

    @property
    def tp(self) -> int:
        """The number of hits, at any score."""
        return int(np.sum(self.matches.dt_match == MATCHED))

    @property
    def fp(self) -> int:
        """The number of false alarms, at any score."""
        return int(np.sum(self.matches.dt_match == UNMATCHED))

    @property
    def dt_ignored(self) -> int:
        """The number of detections that ignore regions absorbed."""
        return int(np.sum(self.matches.dt_match == IGNORED))

    def recall_by_iou(self, ious: ArrayLike = IOU_STEPS, top: int | None = None) -> np.ndarray:
        """The recall when a match needs each of `ious`, with the `top` detections of each frame."""
        used = self._ranks < (math.inf if top is None else top)
        return hits_by_iou(self.matches, used, np.ravel(ious)) / (self.n_gt or np.nan)

    def recall_by_proposals(self, counts: ArrayLike) -> np.ndarray:
        """The recall with only the best n detections of each frame, for each n in `counts`."""
        ranks_of_hits = np.sort(self._ranks[self.matches.dt_match == MATCHED])
        return np.searchsorted(ranks_of_hits, np.ravel(counts)) / (self.n_gt or np.nan)

    @property
    def most_proposals(self) -> int:
        """The largest number of detections in one frame."""
        return int(self._ranks.max(initial=-1)) + 1

    def check_persons(self) -> None:
        """Refuse to build on a miss rate that means nothing."""
        if not self.n_gt:
            raise InputError(
                f"No person of {self.labels} counts under {self.protocol.name}, so there is no "
                "miss rate. Choose other frames or another protocol."
            )

    def summary(self) -> dict[str, Any]:
        """The numbers and their setting, ready for JSON. Without persons, rates are None."""
        counts = ("n_images", "n_gt", "n_gt_ignored", "tp", "fp", "dt_ignored")
        return {
            "detections": self.detections,
            "labels": self.labels,
            "protocol": self.protocol.name,
            **{rate: getattr(self, rate) if self.n_gt else None for rate in ("mr", "ap", "ap9")},
            "miss_rates": self.miss_rates.tolist() if self.n_gt else None,
            **{count: getattr(self, count) for count in counts},
            "hints": list(self.hints),
            "caveat": self.caveat,
        }

    def __repr__(self) -> str:
        return (
            f"<MR {self.mr if self.n_gt else math.nan:.2%} for {self.detections} under "
            f"{self.protocol.name} on {self.labels}: {self.n_images} frames, {self.n_gt} persons>"
        )

    @cached_property
    def _ranks(self) -> np.ndarray:
        """Each detection's place in its frame, from 0 for the best."""
        image = self.matches.dt_image
        return np.arange(len(image)) - image.searchsorted(image)
