"""Piotr Dollár's channel-feature detectors, with the thermal channels of Hwang et al.

::

    detector = piotr_port.load_detector("acf-t-thog-2015").modify(casc_cal=0.025)
    boxes = detector.detect(visible, thermal)  # rows of x, y, w, h, score
"""

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
