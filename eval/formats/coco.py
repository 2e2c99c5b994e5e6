"""Labels as JSON in the manner of COCO, as MLPD publishes them. Boxes get no pixel shift."""

import json
from dataclasses import replace
from typing import TypeVar

import msgspec
import numpy as np

from msped_core.errors import InputError
from msped_core.files import parse_json
from msped_eval.annotations import Annotations, Labelled, occlusion_level
from msped_eval.frames import BENCHMARKS, frame_name

T = TypeVar("T")
Id = int | float | str
Box = tuple[float, float, float, float]
PERSON = 1
_PERSON_NAMES = ("person", "pedestrian")
_IGNORE_NAMES = ("__ignore__", "ignore region")
_LABELS = "an object with images and annotations"


class _Image(msgspec.Struct):
    id: Id
    im_name: str | None = None
    file_name: str | None = None
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct):
    id: Id
    name: Id


class _Object(msgspec.Struct, gc=False):
    image_id: Id
    bbox: Box
    category_id: Id | None = None
    ignore: bool | float | None = None
    iscrowd: bool | float | None = None
    occlusion: bool | float | None = None
    vis_bbox: Box | None = None


class Index(msgspec.Struct, kw_only=True):
    """The part of a COCO file that says what the ids of images and categories stand for."""

    images: list[_Image] = []
    categories: list[_Category] = []

    def frames(self, name: str) -> dict[int | str, str]:
        """Each image's frame, in the order of the ids. `name` is that of the file."""
        files = {plain_id(each.id): each.im_name or each.file_name for each in self.images}
        in_order = sorted(files, key=lambda id: (isinstance(id, str), id))
        frames = {id: frame_name(files[id] or str(id)) for id in in_order}
        if len(set(frames.values())) != len(self.images):
            raise InputError(
                f"{name}: two images have the same id, or are the same frame. "
                "List each frame once, by its colour or its thermal image."
            )
        return frames

    @property
    def person_id(self) -> int | str | None:
        """The id of the category of persons, if there is one."""
        return next((plain_id(each.id) for each in self.categories if is_person(each.name)), None)


class _Labels(Index):
    annotations: list[_Object]


def read_annotations(data: bytes, name: str) -> Annotations:
    """``ignore`` and ``iscrowd`` mark ignore regions.

    Frames come in the order of their ids, but a benchmark's test set has an order of its own.
    """
    content = read_as(_Labels, data, name, _LABELS)
    frames = content.frames(name)
    categories = {plain_id(each.id): _label(each.name) for each in content.categories}
    objects: dict[str, list[Labelled]] = {frame: [] for frame in frames.values()}
    for entry in content.annotations:
        if (frame := frames.get(plain_id(entry.image_id))) is None:
            raise InputError(f"{name}: image_id {entry.image_id} is not among its images.")
        label = categories.get(plain_id(entry.category_id)) if categories else "person"
        if label is None:
            raise InputError(f"{name}: category_id {entry.category_id} is not in its categories.")
        objects[frame].append(_labelled(entry, label))
    labels = replace(
        Annotations.from_objects(objects, name),
        image_ids=tuple(frames),
        person_id=content.person_id,
        sizes=_sizes(content.images, list(frames)),
    )
    whole = (each.test_frames for each in BENCHMARKS if objects.keys() == set(each.test_frames))
    return labels.select(next(whole, labels.frames))


def format_annotations(labels: Annotations) -> str:
    """The file that `read_annotations` reads. ``image_id`` is the frame's position, from 0."""
    images = [{"id": index, "file_name": frame} for index, frame in enumerate(labels.frames)]
    if labels.sizes is not None:
        for image, (width, height) in zip(images, labels.sizes.tolist(), strict=True):
            image |= {"width": width, "height": height}
    ids = {name: id for id, name in enumerate(dict.fromkeys(["person", *labels.labels]), PERSON)}
    objects = ((index, each) for index, own in enumerate(labels.per_frame()) for each in own)
    entries = [
        {"id": number, "image_id": index, "category_id": ids[label], "bbox": box}
        | {"area": box[2] * box[3], "iscrowd": int(ignore), "occlusion": int(occlusion)}
        | ({"vis_bbox": visible} if any(visible) else {})
        for number, (index, (label, box, occlusion, visible, ignore, _)) in enumerate(objects, 1)
    ]
    categories = [{"id": id, "name": name} for name, id in ids.items()]
    return json.dumps({"images": images, "annotations": entries, "categories": categories}) + "\n"


def read_as(kind: type[T], data: bytes, name: str, expected: str) -> T:
    """The JSON file called `name`, as the type `kind`. Fields that it lacks cost no memory."""
    try:
        try:
            return msgspec.json.decode(data, type=kind, strict=False)
        except msgspec.ValidationError:
            raise
        except (ValueError, RecursionError):  # Python's parser takes NaN, and tells the line.
            return msgspec.convert(parse_json(data, name), kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{name}: {error}. It must be {expected}, as in COCO.") from None


def plain_id(id: Id | None) -> int | str:
    """7, 7.0 and "007" are one id."""
    if isinstance(id, str):
        return int(id) if id.isdecimal() and len(id) < 19 else id
    return int(id) if id is not None and id % 1 == 0 else str(id)


def is_person(category: Id) -> bool:
    """Whether a category's name means a person."""
    return str(category).strip().lower() in _PERSON_NAMES


def _label(category: Id) -> str:
    if is_person(category):
        return "person"
    return "ignore" if category in _IGNORE_NAMES else str(category).strip()


def _labelled(entry: _Object, label: str) -> Labelled:
    occlusion = entry.occlusion
    if occlusion is None:
        occlusion = occlusion_level(entry.bbox, entry.vis_bbox) if entry.vis_bbox else 0
    ignore = bool(entry.ignore or entry.iscrowd)
    return Labelled(label, entry.bbox, occlusion, entry.vis_bbox or (0, 0, 0, 0), ignore)


def _sizes(images: list[_Image], ids: list[int | str]) -> np.ndarray | None:
    """The width and height of the images with these ids, if all tell theirs."""
    by_id = {plain_id(each.id): (each.width or 0, each.height or 0) for each in images}
    sizes = np.array([by_id[id] for id in ids], float)
    return sizes.astype(int) if ((sizes >= 1) & (sizes < 2**31)).all() else None
