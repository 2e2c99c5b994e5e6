"""What the words in a path say: its spectrum, its split, and which frame it is about."""

import re

from msped_eval.frames import frame_name, parse_frame

_VISIBLE, _THERMAL = "visible|vis|vi|rgb|color|colour", "lwir|thermal|infrared|tir|ir|t8"
_CONTAINERS = (
    r"images|jpegimages|labels?|annotations?|segmentation_labels|.*\.(?:zip|tar|tgz|gz|xz)"
)
_MARKS = (
    r"(?:^|(?<=/))(?:images[ _-])?({0})(?:[ _-]images)?/",  # A folder.
    r"(?:^|(?<=/))({0})[ _-](?=\d[^/]*$)",  # The start of a file's name, before a number.
    r"[ _-]({0})(?=(?:\.\w+)?$)",  # The end of a file's name.
)
_SPECTRUM = re.compile("|".join(_MARKS).format(f"{_VISIBLE}|{_THERMAL}"), re.IGNORECASE)
_IS_THERMAL = re.compile(_THERMAL, re.IGNORECASE)
_CONTAINER = re.compile(rf"(?:^|(?<=/))(?:{_CONTAINERS})/", re.IGNORECASE)
_PART = re.compile(
    r"(?:(?P<train>train(?:ing)?)|(?P<val>val(?:id|idation)?)|(?P<test>test(?:ing)?))(?:20\d\d)?"
)


def spectrum_of(path: str) -> str | None:
    """``visible`` or ``thermal``, by the last word in `path` that tells; otherwise None."""
    marks = _SPECTRUM.findall(path)
    if not marks:
        return None
    return "thermal" if _IS_THERMAL.fullmatch("".join(marks[-1])) else "visible"


def part_of(word: str) -> str | None:
    """``train``, ``val`` or ``test``, if the name of a folder means one of them."""
    found = _PART.fullmatch(word.lower())
    return found.lastgroup if found else None


def by_number(name: str) -> list[str | int]:
    """A key that sorts ``frame 9`` before ``frame 10``."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"(\d+)", name))]


def frame_key(path: str) -> str:
    """The name that both images of a pair and their label file share."""
    if parse_frame(path):
        return frame_name(path)
    return frame_name(_CONTAINER.sub("", _SPECTRUM.sub("", path.replace("\\", "/"))))
