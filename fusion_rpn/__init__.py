"""The detector of the thesis: a Fusion RPN, and a boosted forest on its features.

::

    boxes = fusion_rpn.load_detector("runs/conv3-fusion").detect(visible, thermal)
"""

from fusion_rpn.model_folder import load_detector, save_detector
from fusion_rpn.rpn import RpnDetector
from fusion_rpn.settings import RpnSettings

__all__ = ["RpnDetector", "RpnSettings", "load_detector", "save_detector"]
