"""Protocols: the rules that say which persons count and how detections are treated."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from msped_core.errors import InputError, check_choice
from msped_core.files import StrPath, parse_json
from msped_core.settings import build
from msped_eval.annotations import MAX_PIXELS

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
        if not (self.name and self.name.isprintable()):
            raise InputError(f"name must be one line of text, not {self.name!r}.")
        for key, value in vars(self).items():
            if value is not None and (expected := _unmet(key, value)):
                raise InputError(f"{key} must be {expected}, not {value}.")

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any], name: str = "custom") -> "Protocol":
        """From the keys of a protocol file. ``base`` names a protocol to start from."""
        changes = dict(settings)
        start = _named(str(changes.pop("base"))) if "base" in changes else cls()
        switched_off = asdict(cls())
        for key, value in changes.items():
            if value is None:
                changes[key] = switched_off.get(key)
            elif (
                str(key).endswith("_range") and isinstance(value, list | tuple) and len(value) == 2
            ):
                changes[key] = list(map(_limit, value, UNLIMITED))
        protocol = build(cls, asdict(start) | {"name": name} | changes, "protocol setting")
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


def _limit(end: Any, unlimited: float) -> Any:
    """JSON has no infinity, so one end of a range may be null or "inf"."""
    return unlimited if end is None else math.inf if end == "inf" else end


def _unmet(key: str, value: Any) -> str | None:
    """What a setting must be, if it is not. NaN fails every one of these tests."""
    if key.endswith("_range") and not value[0] <= value[1]:
        return "[low, high], with null for no limit"
    if key.endswith("_aspect_ratio") and not 0 < value <= 100:
        return "above 0 and at most 100"
    if key == "image_size" and not all(1 <= side <= MAX_PIXELS for side in value):
        return "[width, height] in pixels"
    if key in ("border", "dt_min_height", "dt_max_height_exclusive") and not value >= 0:
        return "0 or more pixels"
    return None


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
    for subset in ("reasonable", "all"):
        general = replace(
            rules[f"thesis-{subset}"],
            ignore_labels=plain.ignore_labels,
            x_range=UNLIMITED,
            y_range=UNLIMITED,
            border=5,
            visible_range=(0.65, inf),
        )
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
