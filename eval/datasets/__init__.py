"""The data sets of the two papers, and users' own, behind one interface."""

from msped_eval.datasets.dataset import Dataset, Frame
from msped_eval.datasets.opening import find_dataset, open_dataset, open_splits, open_training_set
from msped_eval.datasets.pairs import open_pairs
from msped_eval.datasets.steps import HistogramMatching, red_channel

__all__ = [
    "Dataset",
    "Frame",
    "HistogramMatching",
    "find_dataset",
    "open_dataset",
    "open_pairs",
    "open_splits",
    "open_training_set",
    "red_channel",
]
