"""The published label sets, recognised by their content whatever file they come in."""

import hashlib
from dataclasses import replace

import numpy as np

from msped_core.errors import InputError
from msped_eval.annotations import Annotations
from msped_eval.protocols import PROTOCOLS, Protocol

IMPROVED = "kaist-test-improved"
RECONSTRUCTED = "kaist-test-original-reconstructed"
ORIGINAL_REASONABLE = "kaist-test-original-reasonable"

_FINGERPRINTS = {
    "3656e3cb593afc33": IMPROVED,
    "91a1010c8ff70af6": RECONSTRUCTED,
    "fcd909195da3d6e5": ORIGINAL_REASONABLE,
    "a8af1be218a22401": "caltech-test",
    "f63c91ae6f46739e": "caltech-test-reasonable",
    "8d81f261a35a286b": "caltech-test-new-reasonable",
    "08c35bdd8a179598": "kaist-train-xml",
    "6523b869fef8a16e": "citypersons-val",
}
_FILTERED_FOR = {
    ORIGINAL_REASONABLE: "devkit-reasonable",
    "caltech-test-reasonable": "caltech-reasonable",
    "caltech-test-new-reasonable": "caltech-reasonable",
}
_USUAL_PROTOCOLS = {"citypersons-val": ("citypersons-reasonable",)}  # Its frames do not tell.
# What may differ between two protocols that count the same persons.
_NOT_ABOUT_PERSONS = ("name", "frames", "iou", "miss_floor")
_ABOUT_DETECTIONS = ("dt_aspect_ratio", "dt_min_height", "dt_max_height_exclusive")


def recognised(labels: Annotations) -> Annotations:
    """The `labels`, under the name of the published set that they equal, if any."""
    name = _FINGERPRINTS.get(fingerprint(labels), labels.name)
    return replace(labels, name=name, protocols=_USUAL_PROTOCOLS.get(name, labels.protocols))


def fingerprint(labels: Annotations) -> str:
    """A hash of what decides a score. JSON files fold the other labels into the ignore flag."""
    is_person = (labels.labels == "person") & ~labels.ignore
    table = np.column_stack(
        [labels.image, labels.boxes, labels.visible, labels.occlusion, is_person]
    )
    content = "\n".join(labels.frames).encode() + table.astype("<f8").tobytes()
    return hashlib.sha256(content).hexdigest()[:16]


def called(labels: Annotations, name: str) -> Annotations:
    """Labels under the user's own name. A known set keeps its name, and no other can take it."""
    if labels.name in _FINGERPRINTS.values():
        return labels
    if name.lower() in _FINGERPRINTS.values():
        raise InputError(f"{labels.name} is not the published {name}. Choose another name.")
    return replace(labels, name=name)


def own_protocol(labels: Annotations) -> Protocol | None:
    """The protocol that a published, prefiltered set was filtered for."""
    return PROTOCOLS[_FILTERED_FOR[labels.name]] if labels.name in _FILTERED_FOR else None


def check_protocol(labels: Annotations, protocol: Protocol) -> None:
    """Refuse to put a protocol's name on labels that were filtered for another."""
    if own := own_protocol(labels):
        free = {key: getattr(own, key) for key in (*_NOT_ABOUT_PERSONS, *_ABOUT_DETECTIONS)}
        if replace(protocol, **free) != own:
            raise InputError(
                f"{labels.name} is already filtered for {own.name}, so {protocol.name} cannot "
                "be applied to it. Use that protocol, or unfiltered labels."
            )
    elif labels.prefiltered:
        heights, (low, high) = labels.boxes[~labels.ignore, 3], protocol.height_range
        if ((heights < low) | (heights > high)).any():
            raise InputError(
                f"{labels.name} is already filtered, and counts persons of heights that "
                f"{protocol.name} does not. Use the protocol that it was saved for."
            )


def caveat(labels: Annotations) -> str | None:
    """What a reader of any number on these labels must know."""
    if labels.name == RECONSTRUCTED:
        return (
            "These labels are reconstructed: the boxes are the published ones, rounded, but labels "
            "and occlusion levels come from neighbouring frames. Only devkit-reasonable and "
            "hwang-2015 rest wholly on published ground truth."
        )
    if labels.name == "kaist-train-xml":
        return "The XML release cuts boxes to whole pixels, so a few persons fall below a limit."
    if labels.prefiltered and labels.name not in _FILTERED_FOR:
        return "These labels are already filtered: the file decides who counts, not the protocol."
    return None
