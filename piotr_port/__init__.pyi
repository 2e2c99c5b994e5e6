from .block_histograms import fhog, hog
from .boosting import Boosting, half_log_odds, train_forest
from .channels import Channels
from .checkerboards import Checkerboards, checkerboard_filters
from .color import rgb_convert
from .curves import Curve, log_average
from .decorrelation import filter_channels, ldcf
from .detector import Detector
from .forest import Forest
from .gradients import gradient, gradient_magnitude
from .histograms import gradient_histogram
from .matching import Matches, match
from .model_files import load_detector, save_detector
from .padding import pad
from .pyramid import Level, Pyramid
from .resampling import resample
from .smoothing import conv_tri
from .suppression import Nms, nms
from .thermal import (
    amplify,
    thermal_gradients,
    thermal_hog,
    thermal_intensity,
    thermal_magnitude,
)
from .training import Trainer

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
