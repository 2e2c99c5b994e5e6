"""One XML file for each frame: Pascal VOC's corners, or KAIST's x, y, w, h in the same tags."""

import math
from collections.abc import Sequence
from xml.etree import ElementTree

from msped_core.errors import InputError
from msped_eval.annotations import Labelled

_KAIST, _VOC = ("x", "y", "w", "h"), ("xmin", "ymin", "xmax", "ymax")


def read_objects(data: bytes, name: str) -> list[Labelled]:
    """One frame's objects. As in the toolbox, VOC's w is xmax - xmin and difficult is ignore."""
    if b"<!ENTITY" in data:  # A few lines of these can stand for gigabytes, or for other files.
        raise InputError(f"{name} declares XML entities, which label files may not.")
    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{name}: not valid XML ({error}). Is the file complete?") from None
    if root.tag != "annotation":
        raise InputError(f"{name}: expected KAIST's or VOC's <annotation>, not <{root.tag}>.")
    objects = []
    for number, element in enumerate(root.iterfind("object"), 1):
        try:
            objects.append(_object(element))
        except (KeyError, ValueError):
            raise InputError(
                f"{name}, object {number}: expected a <name>, and a <bndbox> with the numbers "
                "x, y, w and h, or xmin, ymin, xmax and ymax."
            ) from None
    return objects


def format_objects(objects: list[Labelled], size: Sequence[int] | None, voc: bool) -> str:
    """The text of one frame, as Pascal VOC or as KAIST has it."""
    root = ElementTree.Element("annotation")
    if size is not None:
        _add(ElementTree.SubElement(root, "size"), {"width": size[0], "height": size[1]})
    for label, (x, y, width, height), occlusion, _, ignore, _ in objects:
        element = ElementTree.SubElement(root, "object")
        flags = {"difficult": int(ignore)} if voc else {"occlusion": int(occlusion)}
        _add(element, {"name": label, **flags})
        box = (x, y, x + width, y + height) if voc else (x, y, width, height)
        numbers = (int(value) if value % 1 == 0 else value for value in box)
        _add(
            ElementTree.SubElement(element, "bndbox"),
            dict(zip(_VOC if voc else _KAIST, numbers, strict=True)),
        )
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _object(element: ElementTree.Element) -> Labelled:
    label = element.findtext("name", "").strip()
    sides = {side.tag: side.text or "" for box in element.findall("bndbox") for side in box}
    if "xmin" in sides:
        left, top, right, bottom = (float(sides[tag]) for tag in _VOC)
        box = [left, top, right - left, bottom - top]
        ignore = float(element.findtext("difficult") or 0)
    else:
        box, ignore = [float(sides[tag]) for tag in _KAIST], 0
    occlusion = float(element.findtext("occlusion") or 0)
    if not (label and math.isfinite(sum(box) + occlusion)):
        raise ValueError
    return Labelled(label, box, occlusion, ignore=ignore)


def _add(parent: ElementTree.Element, values: dict[str, object]) -> None:
    for tag, value in values.items():
        ElementTree.SubElement(parent, tag).text = str(value)
