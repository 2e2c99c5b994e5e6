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


def part_of_frame(name: str) -> str | None:
    """The split that the first such folder in a frame's name means."""
    return next(filter(None, map(part_of, name.split("/")[:-1])), None)


def part_in_path(path: str) -> str | None:
    """The split that the last such word in a path means, as in ``instances_val2017.json``."""
    return next(filter(None, map(part_of, reversed(re.split(r"[\W_]", path)))), None)


def by_number(name: str) -> list[str | int]:
    """A key that sorts ``frame 9`` before ``frame 10``."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"(\d+)", name))]


def frame_key(path: str) -> str:
    """The name that both images of a pair and their label file share."""
    if parse_frame(path):
        return frame_name(path)
    return frame_name(_CONTAINER.sub("", _SPECTRUM.sub("", path.replace("\\", "/"))))


def match_names(names: list[str], others: list[str]) -> dict[str, str]:
    """For each name, the other that ends most like it, apart from words such as ``visible``.

    A last part that several names share is no match on its own.
    """
    if set(names) <= set(others):
        return {name: name for name in names}
    found: dict[str, str] = {}
    keys = [{name: frame_key(name).split("/") for name in each} for each in (names, others)]
    for length in range(max(map(len, keys[0].values()), default=0), 0, -1):
        ours, theirs = (_unique_endings(each, length) for each in keys)
        taken = set(found.values())
        for ending in ours.keys() & theirs.keys():
            name, other = ours[ending], theirs[ending]
            shorter = min(len(keys[0][name]), len(keys[1][other]))
            if name not in found and other not in taken and length == shorter:
                found[name] = other
    return {name: found[name] for name in names if name in found}


def _unique_endings(keys: dict[str, list[str]], length: int) -> dict[tuple[str, ...], str]:
    owners: dict[tuple[str, ...], list[str]] = {}
    for name, parts in keys.items():
        owners.setdefault(tuple(parts[-length:]), []).append(name)
    return {ending: names[0] for ending, names in owners.items() if len(names) == 1}
