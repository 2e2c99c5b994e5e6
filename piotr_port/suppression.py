"""The toolbox's ``bbNms``. It lives in `msped_core`, since the nets need it too."""

from msped_core.nms import Nms, nms

__all__ = ["Nms", "nms"]
