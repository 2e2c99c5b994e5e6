"""The benchmarks: labels, detections, protocols, scores and the papers' tables.

::

    result = msped_eval.evaluate("detections.txt", "kaist-test-improved", "devkit-reasonable")
    print(result.mr)
"""

from msped_eval.annotations import Annotations
from msped_eval.checking import Outcome, check
from msped_eval.datasets import (
    Dataset,
    Frame,
    HistogramMatching,
    open_dataset,
    open_pairs,
    red_channel,
)
from msped_eval.datasets.images import read_pair
from msped_eval.detections import Detections
from msped_eval.diagnosis import Diagnosis, diagnose
from msped_eval.formats.detection_files import load_detections, save_detections
from msped_eval.formats.label_writing import save_annotations
from msped_eval.gallery import draw_gallery
from msped_eval.loading import load_annotations
from msped_eval.models import load_detector
from msped_eval.plots import figure, plot
from msped_eval.protocols import PROTOCOLS, Protocol, load_protocol
from msped_eval.ranking import Standing, leaderboard
from msped_eval.reproduction import reproduce
from msped_eval.result import Result
from msped_eval.scoring import evaluate
from msped_eval.significance import Comparison, Interval, compare, interval
from msped_eval.training import load_recipe, train

__all__ = [
    "PROTOCOLS",
    "Annotations",
    "Comparison",
    "Dataset",
    "Detections",
    "Diagnosis",
    "Frame",
    "HistogramMatching",
    "Interval",
    "Outcome",
    "Protocol",
    "Result",
    "Standing",
    "check",
    "compare",
    "diagnose",
    "draw_gallery",
    "evaluate",
    "figure",
    "interval",
    "leaderboard",
    "load_annotations",
    "load_detections",
    "load_detector",
    "load_protocol",
    "load_recipe",
    "open_dataset",
    "open_pairs",
    "plot",
    "read_pair",
    "red_channel",
    "reproduce",
    "save_annotations",
    "save_detections",
    "train",
]
