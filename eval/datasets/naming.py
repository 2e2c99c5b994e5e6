"""What the words in a path say: its spectrum, and which frame it is about."""

import re

from msped_eval.frames import frame_name, parse_frame

_VISIBLE, _THERMAL = "visible|vis|vi|rgb|color|colour", "lwir|thermal|infrared|ir|t8"
_CONTAINERS = (
    r"images|jpegimages|labels?|annotations?|segmentation_labels|.*\.(?:zip|tar|tgz|gz|xz)"
)
# A spectrum is a folder, or the end of a file's name.
_MARK = r"(?:^|(?<=/))({0})/|[_-]({0})(?=(?:\.\w+)?$)"
_SPECTRUM = re.compile(_MARK.format(f"{_VISIBLE}|{_THERMAL}"), re.IGNORECASE)
_IS_THERMAL = re.compile(_THERMAL, re.IGNORECASE)
_CONTAINER = re.compile(rf"(?:^|(?<=/))(?:{_CONTAINERS})/", re.IGNORECASE)


def spectrum_of(path: str) -> str | None:
    """``visible`` or ``thermal``, by the last word in `path` that tells; otherwise None."""
    marks = _SPECTRUM.findall(path)
    if not marks:
        return None
    return "thermal" if _IS_THERMAL.fullmatch("".join(marks[-1])) else "visible"


def frame_key(path: str) -> str:
    """The name that both images of a pair and their label file share."""
    if parse_frame(path):
        return frame_name(path)
    return frame_name(_CONTAINER.sub("", _SPECTRUM.sub("", path.replace("\\", "/"))))
