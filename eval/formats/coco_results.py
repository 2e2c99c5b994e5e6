"""Detections as JSON in the manner of COCO, as the training frameworks write them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, compress
from operator import attrgetter

import msgspec
import numpy as np

from msped_core.boxes import as_boxes
from msped_core.errors import InputError
from msped_core.files import StrPath
from msped_eval.detections import Detections
from msped_eval.formats.archives import read_file
from msped_eval.formats.coco import PERSON, Box, Id, Index, is_person, plain_id, read_as
from msped_eval.formats.text import opens_with
from msped_eval.frames import frame_name

_EXPECTED = "a list of objects with image_id, bbox and score"


class _Entry(msgspec.Struct, gc=False, omit_defaults=True, kw_only=True):
    image_id: Id | None = None
    category_id: Id | None = None
    bbox: Box
    score: float
    im_name: str | None = None
    file_name: str | None = None
    image_name: str | None = None


class _Results(Index):
    annotations: list[_Entry]


def read_detections(
    data: bytes,
    name: str,
    ids: StrPath | int | None = None,
    category: int | str | None = None,
    person_id: int | str | None = None,
) -> Detections:
    """The persons in a result file. `ids` and `category` are those of `load_detections`.

    `person_id` is the labels' category of persons. It counts if no COCO file tells the detector's.
    """
    if opens_with(data, b"["):
        content = _Results(annotations=read_as(list[_Entry], data, name, _EXPECTED))
    else:
        content = read_as(_Results, data, name, _EXPECTED)
    index: Index = content
    index_name, first_id = name, None
    match None if ids is None else plain_id(str(ids)):
        case int(number):
            first_id = number
        case str(path):
            index, index_name = _read_index(path), path
    if index.person_id is not None:
        person_id = index.person_id

    entries, notes = _persons(content.annotations, name, category, person_id)
    files = [each.im_name or each.file_name or each.image_name for each in entries]
    keys, image = _numbered(files if all(files) else [each.image_id for each in entries])
    if None in keys:
        raise InputError(f"{name}: a detection has no image_id. It must be {_EXPECTED}.")
    found = Detections(image, _boxes(entries, name), name, notes=notes)  # `image` counts `keys`.

    if not (entries and all(files)):
        if index.images:
            return _by_index(found, keys, index.frames(index_name), index_name)
        if not any(isinstance(key, str) and not key.isdecimal() for key in keys):
            return _by_number(found, keys, first_id)
    return replace(found, keyed_by="row", frames=tuple(frame_name(str(key)) for key in keys))


def format_detections(detections: Detections) -> bytes:
    """One object for each detection. ``image_id`` is the frame's position, from 0."""
    encoder, parts = msgspec.json.Encoder(), []
    for image, boxes in detections.by_image():
        frame = detections.frames[image] if detections.frames else None
        entries = [
            _Entry(image_id=image, category_id=PERSON, bbox=row[:4], score=row[4], im_name=frame)
            for row in boxes.tolist()
        ]
        parts.append(encoder.encode(entries)[1:-1])
    return b"[%b]\n" % b",\n".join(parts)


def _read_index(path: str) -> Index:
    index = read_as(Index, read_file(path), path, "an object with images")
    if not index.images:
        raise InputError(f"{path} lists no images. --ids takes the COCO file of the test set.")
    return index


def _numbered(values: Sequence[Id | None]) -> tuple[list[Id | None], np.ndarray]:
    """The distinct `values`, and the place of each value among those."""
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return list(places), np.fromiter(map(places.__getitem__, values), np.int64, len(values))


def _boxes(entries: list[_Entry], name: str) -> np.ndarray:
    sides = np.fromiter(chain.from_iterable(map(attrgetter("bbox"), entries)), float)
    scores = np.fromiter(map(attrgetter("score"), entries), float)
    return as_boxes(np.column_stack([sides.reshape(-1, 4), scores]), (5,), f"{name}: the boxes")


def _persons(
    entries: list[_Entry], name: str, category: int | str | None, person_id: int | str | None
) -> tuple[list[_Entry], tuple[str, ...]]:
    """The entries of the category of persons, and a note if that had to be assumed."""
    written, places = _numbered([each.category_id for each in entries])
    kinds = [PERSON if kind is None else plain_id(kind) for kind in written]
    has_one_class = set(kinds) in ({0}, {PERSON})  # Frameworks call it either.
    if not entries or (has_one_class and category is None):
        return entries, ()
    chosen = plain_id(category) if category is not None else _usual_category(kinds, person_id)
    if chosen not in kinds:
        listed = ", ".join(sorted(set(map(str, kinds)), key=lambda kind: (len(kind), kind))[:20])
        problem = "which are persons is unclear" if category is None else f"not {category}"
        raise InputError(
            f"{name} has the categories {listed}, but {problem}. Name theirs with --category."
        )
    kept = np.array([kind == chosen for kind in kinds])[places]
    if kept.all():
        return entries, ()
    note = (
        f"Category {chosen} is taken for the persons, and {np.sum(~kept):,} other boxes are left "
        "out. --category names another."
    )
    return list(compress(entries, kept.tolist())), (note,) if category is None else ()


def _usual_category(kinds: list[int | str], person_id: int | str | None) -> int | str | None:
    """Where categories count from 0, 1 is more likely the cyclist than the person."""
    if named := [kind for kind in kinds if is_person(kind)]:
        return named[0]
    usual = PERSON if person_id is None else person_id
    return None if 0 in kinds and usual != 0 else usual


def _by_index(
    found: Detections, ids: list[Id | None], frames: dict[int | str, str], index_name: str
) -> Detections:
    places = {id: place for place, id in enumerate(frames)}
    if unknown := [id for id in ids if plain_id(id) not in places]:
        raise InputError(f"{found.name}: image_id {unknown[0]} is no image of {index_name}.")
    image = np.array([places[plain_id(id)] for id in ids], np.int64)[found.image]
    return replace(found, image=image, keyed_by="name", frames=tuple(frames.values()))


def _by_number(found: Detections, ids: list[Id | None], first_id: int | None) -> Detections:
    numbers = list(map(plain_id, ids))
    if wrong := [each for each in numbers if isinstance(each, str) or abs(each) > 2**62]:
        raise InputError(f"{found.name}: image_id {wrong[0]} is no whole number, or is too large.")
    image = np.array(numbers, np.int64)[found.image]
    if first_id is None:
        return replace(found, image=image, keyed_by="id")
    if (image < first_id).any():
        raise InputError(f"{found.name} has image_id {image.min()}, but --ids is {first_id}.")
    return replace(found, image=image - first_id)
