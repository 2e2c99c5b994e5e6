"""How the forest is trained."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fusion_rpn.settings import BdfSettings
from msped_core.errors import InputError
from msped_core.settings import check_range
from piotr_port import Boosting
from piotr_port.forest import MAX_TREES

MAX_STAGES = 100


class Quota(NamedTuple):
    """`n` proposals a frame after NMS at `overlap`: in each frame, or else `averaged`."""

    n: int
    overlap: float
    averaged: bool

    @property
    def most(self) -> int:
        """The limit for one frame. The RPN+BF code has none on an averaged count."""
        return 2 * self.n + 1000 if self.averaged else self.n

    def threshold(self, probabilities: list[np.ndarray]) -> float:
        """The least probability that gives frames with these `probabilities` their `n`."""
        everything, wanted = np.concatenate(probabilities), self.n * len(probabilities)
        return float(np.partition(everything, -wanted)[-wanted]) if len(everything) > wanted else 0


@dataclass(frozen=True)
class BdfTraining:
    """How the forest is trained. The defaults are those of the thesis and the RPN+BF code.

    roi_layers, prior, nms_overlap:
        See `BdfSettings`.
    train_proposals, train_overlap, test_proposals, test_overlap:
        The proposals in a frame, and the overlap of the NMS before them; 1 means none.
    averaged:
        Whether those counts are averages, which one threshold over the training frames gives.
    positive_overlap, negative_overlap:
        Positives are the persons, and proposals that overlap one this much. Negatives overlap
        all persons and ignore regions less than that.
    n_weak:
        The trees of each stage. Each stage grows a new forest.
    n_first_neg, n_neg, n_acc_neg, n_per_neg:
        The negatives that the first stage draws, that a later one adds, that are kept in all,
        and that one frame may give.
    hard_above:
        A later stage draws among the negatives that the last forest scores above this.
    cache_gb:
        Disk for the features of whole frames, so that later stages need not run the net on them.
    """

    roi_layers: tuple[str, ...] = BdfSettings.roi_layers
    prior: bool = True
    nms_overlap: float = 0.5
    train_proposals: int = 1000
    train_overlap: float = 0.7
    test_proposals: int = 40
    test_overlap: float = 1
    averaged: bool = True
    positive_overlap: float = 0.8
    negative_overlap: float = 0.5
    n_weak: tuple[int, ...] = (64, 128, 256, 512, 1024, 1536, 2048)
    n_first_neg: int = 30_000
    n_neg: int = 5000
    n_acc_neg: int = 50_000
    n_per_neg: int = 25
    hard_above: float = -1
    cache_gb: float = 20
    boosting: Boosting = field(default_factory=lambda: Boosting(5, 0.01, 1 / 4, False, 0.005))

    def __post_init__(self) -> None:
        if not 1 <= len(self.n_weak) <= MAX_STAGES:
            raise InputError(f"n_weak needs the trees of 1 to {MAX_STAGES} stages.")
        counts, share = (1, 10**6), (0, 1)
        check_range(self, n_weak=(1, MAX_TREES), n_first_neg=counts, n_neg=counts, n_per_neg=counts)
        check_range(self, n_acc_neg=counts, train_proposals=(1, 4000), test_proposals=(1, 4000))
        check_range(self, train_overlap=share, test_overlap=share, positive_overlap=share)
        check_range(self, negative_overlap=(0, self.positive_overlap), cache_gb=(0, 10**6))
        check_range(self, hard_above=(-(10**6), 10**6))
        self.detection(0)  # It checks the settings that the detector keeps.

    @property
    def quotas(self) -> tuple[Quota, Quota]:
        """The proposals for training and for testing."""
        return (
            Quota(self.train_proposals, self.train_overlap, self.averaged),
            Quota(self.test_proposals, self.test_overlap, self.averaged),
        )

    def detection(self, threshold: float) -> BdfSettings:
        """The settings of the finished detector."""
        proposals = self.test_overlap, self.quotas[1].most, threshold
        return BdfSettings(tuple(self.roi_layers), *proposals, self.prior, self.nms_overlap)
