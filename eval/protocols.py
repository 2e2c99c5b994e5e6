"""Protocols: the rules that say which persons count and how detections are treated."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from msped_core.errors import InputError, check_choice
from msped_core.files import StrPath, parse_json

Range = tuple[float, float]
UNLIMITED = (-math.inf, math.inf)
OCCLUSION_LEVELS = ("none", "partial", "heavy")


@dataclass(frozen=True)
class Protocol:
    """The rules of one evaluation. A rule that is not given is switched off.

    labels, ignore_labels:
        Objects with any other label are deleted, so a detection on one is a false positive.
    height_range, x_range, y_range, visible_range, occlusion:
        A person who fails one of these becomes an ignore region. Ranges include both ends.
    border, image_size:
        A person must keep this distance from every edge of the image. `image_size` (width, height)
        serves where the labels do not know theirs.
    height_upper_exclusive:
        The rules of the Caltech driver: the upper height limit is exclusive, and the visible
        share is the plain ratio of areas, or infinite if there is no visible box.
    gt_aspect_ratio, dt_aspect_ratio:
        Counted persons, and detections, get this width over height.
    dt_min_height, dt_max_height_exclusive:
        Detections outside these heights are dropped.
    iou, miss_floor:
        The overlap that a match needs, and the lowest miss rate that enters the average.
    frames:
        ``all``, ``day`` or ``night``.
    inferred:
        The papers do not print these rules in full.
    """

    name: str = "custom"
    labels: tuple[str, ...] = ("person",)
    ignore_labels: tuple[str, ...] = ()
    height_range: Range = UNLIMITED
    height_upper_exclusive: bool = False
    x_range: Range = UNLIMITED
    y_range: Range = UNLIMITED
    border: float | None = None
    image_size: tuple[int, int] | None = None
    visible_range: Range | None = None
    occlusion: tuple[str, ...] | None = None
    gt_aspect_ratio: float | None = None
    dt_aspect_ratio: float | None = None
    dt_min_height: float | None = None
    dt_max_height_exclusive: float | None = None
    iou: float = 0.5
    miss_floor: float = 0
    frames: str = "all"
    inferred: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        check_choice("subset of frames", self.frames, ["all", "day", "night"])
        for level in self.occlusion or ():
            check_choice("occlusion level", level, OCCLUSION_LEVELS)
        if not 0 < self.iou <= 1:
            raise InputError(f"iou must be above 0 and at most 1, not {self.iou}.")
        if not 0 <= self.miss_floor < 1:
            raise InputError(f"miss_floor must be from 0 to below 1, not {self.miss_floor}.")
        if any(ratio <= 0 for ratio in (self.gt_aspect_ratio or 1, self.dt_aspect_ratio or 1)):
            raise InputError("An aspect ratio must be positive.")

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any], name: str = "custom") -> "Protocol":
        """From the keys of a protocol file. ``base`` names a protocol to start from."""
        defaults = {setting.name: setting.default for setting in fields(cls)}
        for key in settings:
            check_choice("protocol setting", key, ["base", *defaults])
        start = _named(str(settings["base"])) if "base" in settings else cls()
        values: dict[str, Any] = {
            key: defaults[key] if value is None else _read_setting(key, value)
            for key, value in settings.items()
            if key != "base"
        }
        protocol = replace(replace(start, name=name), **values)
        if PROTOCOLS.get(protocol.name, protocol) != protocol:  # Other rules under a known name.
            return replace(protocol, name=f"{protocol.name} (modified)")
        return protocol


def load_protocol(source: Protocol | StrPath | Mapping[str, Any]) -> Protocol:
    """A protocol by its name, from a JSON file, or from a dictionary with the same keys."""
    if isinstance(source, Protocol):
        return source
    if isinstance(source, Mapping):
        return Protocol.from_settings(source)
    path = Path(source)
    if str(source).lower() in PROTOCOLS or not (path.suffix or path.is_file()):
        return _named(str(source))
    settings = parse_json(path.read_bytes(), path)
    if not isinstance(settings, dict):
        raise InputError(f'{path}: a protocol is a JSON object such as {{"base": "plain"}}.')
    try:
        return Protocol.from_settings(settings, path.stem)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _named(name: str) -> Protocol:
    """Any protocol may end in -day or -night."""
    base, _, subset = (name := name.lower()).rpartition("-")
    if subset in ("day", "night") and base in PROTOCOLS:
        return replace(PROTOCOLS[base], name=name, frames=subset)
    check_choice("protocol", name, PROTOCOLS)
    return PROTOCOLS[name]


def _read_setting(key: str, value: Any) -> Any:
    if key in ("name", "frames"):
        expected, is_valid = "a word", isinstance(value, str)
    elif key in ("height_upper_exclusive", "inferred"):
        expected, is_valid = "true or false", isinstance(value, bool)
    elif key in ("labels", "ignore_labels", "occlusion"):
        expected = "a list of words"
        is_valid = isinstance(value, list | tuple) and all(isinstance(word, str) for word in value)
    elif key == "image_size":
        expected = "[width, height]"
        is_valid = isinstance(value, list | tuple) and [*map(_is_number, value)] == [True, True]
    elif key.endswith("_range"):
        expected = "[low, high], with null for no limit"
        if is_valid := isinstance(value, list | tuple) and len(value) == 2:
            ends = [math.inf if end == "inf" else end for end in value]
            ends = [
                limit if end is None else end for end, limit in zip(ends, UNLIMITED, strict=True)
            ]
            if is_valid := all(map(_is_number, ends)) and ends[0] <= ends[1]:
                value = ends
    else:
        expected, is_valid = "a number", _is_number(value)
    if not is_valid:
        raise InputError(f"{key} must be {expected}, not {value!r}.")
    return tuple(value) if isinstance(value, list) else value


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and value == value


def _built_in() -> dict[str, Protocol]:
    inf = math.inf
    plain = Protocol("plain", ignore_labels=("people", "person?", "cyclist", "ignore"))
    kaist = Protocol(
        ignore_labels=("people", "person?", "cyclist"),
        x_range=(5, 635),
        y_range=(5, 507),
        occlusion=("none", "partial"),
    )
    devkit = replace(kaist, miss_floor=1e-10)
    unoccluded = replace(devkit, occlusion=("none",))
    # The thesis prints no protocol. These are the rules of the Caltech driver that it used.
    thesis = replace(kaist, y_range=(5, 475), gt_aspect_ratio=0.41, dt_aspect_ratio=0.41)
    thesis = replace(thesis, inferred=True)
    thesis_50 = replace(thesis, height_range=(50, inf), dt_min_height=40)
    caltech = replace(
        thesis_50,
        ignore_labels=("person?", "people", "ignore"),
        occlusion=None,
        height_upper_exclusive=True,
        inferred=False,
    )
    rules = {
        "devkit-reasonable": replace(devkit, height_range=(55, inf)),
        "devkit-scale-near": replace(unoccluded, height_range=(115, inf)),
        "devkit-scale-medium": replace(unoccluded, height_range=(45, 115)),
        "devkit-scale-far": replace(unoccluded, height_range=(1, 45)),
        **{
            f"devkit-occ-{level}": replace(devkit, height_range=(1, inf), occlusion=(level,))
            for level in OCCLUSION_LEVELS
        },
        "hwang-2015": replace(devkit, height_range=(55, inf), y_range=(5, 475)),
        "thesis-reasonable": thesis_50,
        "thesis-reasonable-y507": replace(thesis_50, y_range=(5, 507)),
        "thesis-all": replace(thesis, height_range=(20, inf), dt_min_height=16),
        "caltech-reasonable": replace(caltech, visible_range=(0.65, inf)),
        "caltech-all": replace(
            caltech, height_range=(20, inf), visible_range=(0.2, inf), dt_min_height=16
        ),
        "caltech-occ-partial": replace(caltech, visible_range=(0.65, 1)),
        "caltech-occ-heavy": replace(caltech, visible_range=(0.2, 0.65)),
        "caltech-scale-medium": replace(
            caltech,
            height_range=(30, 80),
            visible_range=(inf, inf),
            dt_min_height=24,
            dt_max_height_exclusive=100,
        ),
        "plain": plain,
    }
    # Fritz et al. print only 50 pixels and 35% occlusion. The rest is the thesis's, at any size.
    anywhere = {
        "x_range": UNLIMITED,
        "y_range": UNLIMITED,
        "border": 5,
        "visible_range": (0.65, inf),
    }
    for subset in ("reasonable", "all"):
        general = replace(rules[f"thesis-{subset}"], ignore_labels=plain.ignore_labels, **anywhere)  # type: ignore[arg-type]
        rules |= {f"fritz-{subset}": general, subset: replace(general, inferred=False)}
        for kind in ("citypersons", "cvc09", "msrs", "osu", "tokyo"):
            size = (2048, 1024) if kind == "citypersons" else (640, 480)
            rules[f"{kind}-{subset}"] = replace(general, image_size=size)
    training = replace(plain, height_range=(50, inf), gt_aspect_ratio=0.41)
    rules["thesis-train"] = replace(training, occlusion=("none",))
    rules["citypersons-train"] = replace(training, visible_range=(0.7, inf))
    for name in ("devkit-reasonable", "hwang-2015", "thesis-reasonable"):
        for subset in ("day", "night"):
            rules[f"{name}-{subset}"] = replace(rules[name], frames=subset)
    return {name: replace(rules[name], name=name) for name in sorted(rules)}


PROTOCOLS = _built_in()
