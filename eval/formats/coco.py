"""JSON in the manner of COCO, as MLPD uses it. Boxes are read with no pixel shift."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from msped_core.boxes import as_boxes
from msped_core.errors import InputError
from msped_core.files import parse_json
from msped_eval.annotations import Annotations, Labelled, occlusion_level
from msped_eval.detections import Detections
from msped_eval.formats.text import opens_with
from msped_eval.frames import frame_name

_PERSON = 1
_SYNONYMS = {"pedestrian": "person", "__ignore__": "ignore", "ignore region": "ignore"}
_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError)


def is_json(data: bytes) -> bool:
    """Whether `data` starts as a JSON object or list does."""
    return opens_with(data[:1024], b"{", b"[")


def read_annotations(data: bytes, name: str) -> Annotations:
    """Frames come in the order of their ids. ``ignore`` and ``iscrowd`` mark ignore regions."""
    content = parse_json(data, name)
    try:
        images = sorted(content["images"], key=lambda image: image["id"])
        frames = {
            image["id"]: frame_name(str(_file_name(image) or image["id"])) for image in images
        }
        categories = {each["id"]: each["name"] for each in content.get("categories", [])}
        objects: dict[str, list[Labelled]] = {frame: [] for frame in frames.values()}
        if len(objects) != len(images):
            raise ValueError("two images have the same id or name")
        for entry in content["annotations"]:
            if entry["image_id"] not in frames:
                raise ValueError(f"image_id {entry['image_id']} is not among the images")
            label = str(categories[entry["category_id"]]) if categories else "person"
            objects[frames[entry["image_id"]]].append(_object(entry, _SYNONYMS.get(label, label)))
        sizes = [(image.get("width"), image.get("height")) for image in images]
        known = np.array(sizes, int) if all(map(all, sizes)) else None
        return replace(Annotations.from_objects(objects), image_ids=tuple(frames), sizes=known)
    except _MALFORMED as error:
        raise _malformed(name, error, "an object with images and annotations") from None


def read_detections(data: bytes, name: str) -> Detections:
    """A frame is given by its ``image_id``, or by ``im_name`` if every detection has one."""
    content = parse_json(data, name)
    try:
        entries = content["annotations"] if isinstance(content, dict) else content
        persons, notes = _persons(entries)
        boxes = as_boxes([[*entry["bbox"], entry["score"]] for entry in persons], (5,))
        keys = [_file_name(entry) or entry["image_id"] for entry in persons]
        if keys and all(isinstance(key, str) and not key.isdecimal() for key in keys):
            places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
            image = np.array([places[key] for key in keys])
            return Detections(
                image, boxes, name, "row", tuple(map(frame_name, places)), notes=notes
            )
        ids = np.array([entry["image_id"] for entry in persons], float)
        if not (np.abs(ids) < 2**53).all() or (ids % 1).any():
            raise ValueError("an image_id is not a whole number")
        return Detections(ids.astype(np.int64), boxes, name, "id", notes=notes)
    except _MALFORMED as error:
        raise _malformed(name, error, "a list of objects with image_id, bbox and score") from None


def format_annotations(labels: Annotations) -> str:
    """The file that `read_annotations` reads. ``image_id`` is the frame's position, from 0."""
    images = [{"id": index, "file_name": frame} for index, frame in enumerate(labels.frames)]
    for image, (width, height) in zip(
        images, [] if labels.sizes is None else labels.sizes.tolist(), strict=False
    ):
        image |= {"width": width, "height": height}
    names = list(dict.fromkeys(["person", *labels.labels]))
    objects = ((index, each) for index, own in enumerate(labels.per_frame()) for each in own)
    entries = [
        {"id": number, "image_id": index, "category_id": names.index(label) + _PERSON, "bbox": box}
        | {"area": box[2] * box[3], "iscrowd": int(ignore), "occlusion": int(occlusion)}
        | ({"vis_bbox": visible} if any(visible) else {})
        for number, (index, (label, box, occlusion, visible, ignore, _)) in enumerate(objects, 1)
    ]
    categories = [{"id": number, "name": name} for number, name in enumerate(names, _PERSON)]
    return json.dumps({"images": images, "annotations": entries, "categories": categories}) + "\n"


def format_detections(frames: list[np.ndarray], names: tuple[str, ...]) -> str:
    """One object for each detection. ``image_id`` is the frame's position, from 0."""
    entries = [
        {"image_id": index, "category_id": _PERSON, "bbox": row[:4], "score": row[4]}
        | ({"im_name": names[index]} if names else {})
        for index, boxes in enumerate(frames)
        for row in boxes.tolist()
    ]
    return json.dumps(entries) + "\n"


def _object(entry: dict[str, Any], label: str) -> Labelled:
    ignore = bool(float(entry.get("ignore") or entry.get("iscrowd") or 0))
    visible = entry.get("vis_bbox", (0, 0, 0, 0))
    derived = occlusion_level(entry["bbox"], visible) if "vis_bbox" in entry else 0
    return Labelled(label, entry["bbox"], entry.get("occlusion", derived) or 0, visible, ignore)


def _persons(entries: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], tuple[str, ...]]:
    """A detector with one class may call it 0 or 1. Among several, the person is 1, as in COCO."""
    categories = [float(entry.get("category_id", _PERSON)) for entry in entries]
    if set(categories) <= {0} or set(categories) == {_PERSON}:
        return entries, ()
    if 0 in categories:
        raise ValueError("with category_id 0 among others, it is unclear which are persons")
    persons = [entry for entry, kind in zip(entries, categories, strict=True) if kind == _PERSON]
    return persons, (f"{len(entries) - len(persons):,} boxes are not of category 1 and left out.",)


def _file_name(entry: dict[str, Any]) -> str | None:
    return entry.get("im_name") or entry.get("file_name")


def _malformed(name: str, error: Exception, expected: str) -> InputError:
    cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
    return InputError(f"{name}: {cause}. Expected {expected}, as in COCO.")
