"""Loads a detector of any kind."""

import piotr_port
from msped_core.files import StrPath


def load_detector(source: StrPath, data: StrPath | None = None) -> piotr_port.Detector:
    """A model file, or a published model by name."""
    return piotr_port.load_detector(source, data)
