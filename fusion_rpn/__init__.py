"""The detector of the thesis: a Fusion RPN, and a boosted forest on its features.

::

    boxes = fusion_rpn.load_detector("runs/conv3-fusion").detect(visible, thermal)
"""

from fusion_rpn.bdf import BdfDetector
from fusion_rpn.bdf_training import train_bdf
from fusion_rpn.bdf_training_settings import BdfTraining
from fusion_rpn.model_folder import load_detector, save_detector
from fusion_rpn.rpn import RpnDetector
from fusion_rpn.settings import BdfSettings, RpnSettings
from fusion_rpn.training_settings import TrainingSettings

__all__ = [
    "BdfDetector",
    "BdfSettings",
    "BdfTraining",
    "RpnDetector",
    "RpnSettings",
    "TrainingSettings",
    "load_detector",
    "save_detector",
    "train_bdf",
]
