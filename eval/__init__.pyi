from .annotations import Annotations
from .checking import Outcome, check
from .datasets import (
    Dataset,
    Frame,
    HistogramMatching,
    open_dataset,
    open_pairs,
    red_channel,
)
from .datasets.images import read_pair
from .datasets.thermal_range import eight_bits
from .detections import Detections
from .diagnosis import Diagnosis, diagnose
from .formats.detection_files import load_detections
from .formats.detection_writing import save_detections
from .formats.label_writing import save_annotations
from .gallery import draw_gallery
from .loading import load_annotations
from .models import detect, load_detector
from .plots import figure, plot
from .preparation import Preparation
from .protocols import PROTOCOLS, Protocol, load_protocol
from .ranking import Standing, leaderboard
from .reproduction import reproduce
from .result import Result
from .scoring import evaluate
from .significance import Comparison, Interval, compare, interval
from .training import load_recipe, train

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
    "Preparation",
    "Protocol",
    "Result",
    "Standing",
    "check",
    "compare",
    "detect",
    "diagnose",
    "draw_gallery",
    "eight_bits",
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
