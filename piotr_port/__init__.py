"""Piotr Dollár's channel-feature detectors, with the thermal channels of Hwang et al.

::

    detector = piotr_port.load_detector("acf-t-thog-2015").modify(casc_cal=0.025)
    boxes = detector.detect(visible, thermal)  # rows of x, y, w, h, score
"""

from msped_core.nms import Nms, nms
from piotr_port.boosting import Boosting, half_log_odds, train_forest
from piotr_port.channels import Channels
from piotr_port.checkerboards import Checkerboards, checkerboard_filters
from piotr_port.color import rgb_convert
from piotr_port.curves import Curve, log_average
from piotr_port.detector import Detector
from piotr_port.forest import Forest
from piotr_port.gradients import gradient, gradient_magnitude
from piotr_port.histograms import gradient_histogram
from piotr_port.hog import fhog, hog
from piotr_port.ldcf import filter_channels, ldcf
from piotr_port.matching import Matches, match
from piotr_port.model_files import load_detector, save_detector
from piotr_port.padding import pad
from piotr_port.pyramid import Level, Pyramid
from piotr_port.resampling import resample
from piotr_port.smoothing import conv_tri
from piotr_port.thermal import (
    amplify,
    thermal_gradients,
    thermal_hog,
    thermal_intensity,
    thermal_magnitude,
)
from piotr_port.training import Trainer

__all__ = [
    "Boosting",
    "Channels",
    "Checkerboards",
    "Curve",
    "Detector",
    "Forest",
    "Level",
    "Matches",
    "Nms",
    "Pyramid",
    "Trainer",
    "amplify",
    "checkerboard_filters",
    "conv_tri",
    "fhog",
    "filter_channels",
    "gradient",
    "gradient_histogram",
    "gradient_magnitude",
    "half_log_odds",
    "hog",
    "ldcf",
    "load_detector",
    "log_average",
    "match",
    "nms",
    "pad",
    "resample",
    "rgb_convert",
    "save_detector",
    "thermal_gradients",
    "thermal_hog",
    "thermal_intensity",
    "thermal_magnitude",
    "train_forest",
]
