"""KAIST's XML: one file for each frame. It looks like Pascal VOC, but boxes are x, y, w, h."""

import math
from xml.etree import ElementTree

from msped_core.errors import InputError
from msped_eval.annotations import Labelled


def read_objects(data: bytes, name: str) -> list[Labelled]:
    """The objects of one frame."""
    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{name}: not valid XML ({error}). Is the file complete?") from None
    if root.tag != "annotation":
        raise InputError(f"{name}: expected KAIST's <annotation>, not <{root.tag}>.")
    objects = []
    for number, element in enumerate(root.iterfind("object"), 1):
        try:
            label = element.findtext("name", "").strip()
            box = [float(element.findtext(f"bndbox/{side}", "")) for side in "xywh"]
            occlusion = float(element.findtext("occlusion") or 0)
            if not (label and math.isfinite(sum(box) + occlusion)):
                raise ValueError
        except ValueError:
            raise InputError(
                f"{name}, object {number}: expected a <name>, and a <bndbox> with the numbers "
                "<x>, <y>, <w> and <h>."
            ) from None
        objects.append(Labelled(label, box, occlusion))
    return objects
