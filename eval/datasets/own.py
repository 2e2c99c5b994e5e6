"""A user's own data: images paired by name, with YOLO, COCO, Pascal VOC or bbGt labels."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from posixpath import basename, dirname, splitext

import numpy as np

from msped_core.errors import InputError, MissingFileError
from msped_eval.annotations import Annotations, Labelled
from msped_eval.datasets.dataset import Entry
from msped_eval.datasets.layout import Layout
from msped_eval.datasets.naming import (
    by_number,
    frame_key,
    match_names,
    part_in_path,
    part_of,
    part_of_frame,
    spectrum_of,
)
from msped_eval.datasets.own_coco import CocoFiles
from msped_eval.datasets.pairs import Pictures, by_key, pair_up
from msped_eval.datasets.tree import Tree
from msped_eval.formats import yolo
from msped_eval.formats.annotation_files import read_frame
from msped_eval.formats.sources import is_data
from msped_eval.frame_lists import read_list
from msped_eval.frames import in_file_order

_PARTS = ("train", "val", "test")
_LABEL_FOLDER = re.compile(r"(?:^|/)(?:label|annotation)s?/", re.IGNORECASE)
_PERSONS = {"person", "pedestrian", "human"}


class OwnData(Layout):
    """Splits are ``all``, and those of train, val and test that a folder, list or COCO file names.

    If none does, ``test`` is the last third by name, so that frames of one scene stay together.
    """

    kind = "own"
    classes: Sequence[str] = ("person",)

    def recognises(self) -> bool:
        return bool(self.tree.images)

    def splits(self) -> list[str]:
        return [part for part in _PARTS if part in self._parts or part in self.lists] + ["all"]

    def entries(self, split: str) -> list[Entry] | None:
        split = part_of(split) or split
        if split in self.lists:
            file = self.tree[self.lists[split]]
            return self.listed(read_list(file.read(), file.location))
        parts = {"all": self.names, **self._parts}
        if not (self._parts or self.lists):
            ordered, cut = sorted(self.names, key=by_number), math.ceil(len(self.names) * 2 / 3)
            parts |= {"train": in_file_order(ordered[:cut]), "test": in_file_order(ordered[cut:])}
        return list(map(self.entry, parts[split])) if split in parts else None

    @cached_property
    def _parts(self) -> dict[str, Sequence[str]]:
        """The frames of the splits that folders name, or failing that, COCO files."""
        in_folders: dict[str, list[str]] = {}
        for name in self.names:
            if part := part_of_frame(name):
                in_folders.setdefault(part, []).append(name)
        if in_folders or not any(map(part_in_path, self.tree.ending(".json"))):
            return dict(in_folders)
        return dict(self._coco.parts())

    @cached_property
    def _coco(self) -> CocoFiles:
        return CocoFiles(self.tree, self.names)

    def listed(self, names: list[str]) -> list[Entry]:
        found = match_names(names, self.names)
        is_header = names[0] not in found and not any(map(str.isdigit, names[0]))
        if is_header and len(found) == len(names) - 1:
            names = names[1:]
        return [self.entry(found.get(name, name)) for name in names]

    def entry(self, name: str) -> Entry:
        return pair_up(name, *self.pictures, self.root)

    @cached_property
    def pictures(self) -> tuple[Pictures, Pictures]:
        """Colour and thermal. Images that name no spectrum count as colour, if no others do."""
        paths: dict[str | None, list[str]] = {"visible": [], "thermal": [], None: []}
        for path in self.image_paths:
            paths[spectrum_of(path)].append(path)
        colors = paths["visible"] or paths[None]
        return by_key(self.tree, colors), by_key(self.tree, paths["thermal"])

    @property
    def image_paths(self) -> list[str]:
        return self.tree.images

    @cached_property
    def names(self) -> list[str]:
        return in_file_order(self.pictures[0] | self.pictures[1])

    @cached_property
    def lists(self) -> dict[str, str]:
        stems = {splitext(basename(path))[0].lower(): path for path in self.tree.ending(".txt")}
        return {
            part_of(stem) or stem: path
            for stem, path in stems.items()
            if part_of(stem) or (stem.startswith(_PARTS) and stem.isalpha())
        }

    @property
    def has_labels(self) -> bool:
        return bool(self.label_paths(self.tree) or self.tree.ending(".json"))

    def label_paths(self, tree: Tree) -> list[str]:
        lists = set(self.lists.values()) if tree is self.tree else set()
        return [path for path in tree.ending(".txt", ".xml") if is_data(path) and path not in lists]

    def labels(self, entries: list[Entry], choice: str | None) -> Annotations:
        keys = list(map(frame_key, self.label_paths(self.tree)))
        if match_names(self.names, keys) or not self.tree.ending(".json"):
            labels = self.labels_by_image(self.tree, entries)
        else:
            labels = self._in_our_pixels(self._coco.covering([entry.name for entry in entries]))
        return replace(labels, labels=np.array(_in_our_words(labels.labels), object))

    def labels_by_image(self, tree: Tree, entries: list[Entry]) -> Annotations:
        """One file for each image. As YOLO has it, an image may then go without a file."""
        paths, objects = self._label_files(tree), {}
        is_yolo, classes = holds_yolo(tree, list(paths.values())), class_names(tree) or self.classes
        for entry in entries:
            member = tree.member(paths[entry.name]) if entry.name in paths else None
            if member and is_yolo and (picture := entry.visible or entry.thermal):
                objects[entry.name] = self.from_yolo(
                    yolo.read_objects(member.read(), member.location, picture.size(), classes)
                )
            elif member or (is_yolo and not entry.missing):
                objects[entry.name] = read_frame(member) if member else []
        return replace(Annotations.from_objects(objects), name=str(tree.root))

    def _label_files(self, tree: Tree) -> dict[str, str]:
        """Each image's label file. Other text counts as a label only where labels are kept."""
        paths: dict[str, str] = {}
        for path in self.label_paths(tree):
            if paths.setdefault(frame_key(path), path) != path:
                both = f"{tree[paths[frame_key(path)]].location} and {tree[path].location}"
                raise InputError(f"{both} label one frame. Choose a folder with --annotations.")
        found = {name: paths[key] for name, key in match_names(self.names, list(paths)).items()}
        folders = set(map(dirname, found.values()))
        others = sorted({*paths.values()} - {*found.values()})
        if stray := [p for p in others if dirname(p) in folders or _LABEL_FOLDER.search(p)]:
            raise MissingFileError(
                f"{tree[stray[0]].location} labels no image in {self.root} "
                f"({len(stray):,} such files)."
            )
        if not found:
            raise InputError(f"No file in {tree.root} is named like an image in {self.root}.")
        return found

    def from_yolo(self, objects: list[Labelled]) -> list[Labelled]:
        return objects

    def adopt(self, labels: Annotations, entries: list[Entry]) -> Annotations:
        return self._in_our_pixels(super().adopt(labels, entries))

    def _in_our_pixels(self, labels: Annotations) -> Annotations:
        """Labels that were drawn on thermal images of another size move to the colour images."""
        if labels.sizes is None or self.size:
            return labels
        factors = np.ones((len(labels.frames), 2))
        for index, entry in enumerate(map(self.entry, labels.frames)):
            stated, first = tuple(labels.sizes[index].tolist()), entry.visible or entry.thermal
            if not first or first.size() == stated:
                continue
            if not (entry.thermal and entry.thermal.size() == stated):
                sizes = "is {}x{}, but it is {}x{}".format(*stated, *first.size())
                raise InputError(f"{labels.name} says that {first} {sizes}. Was it resized since?")
            factors[index] = np.divide(first.size(), stated)
        scale = np.tile(factors[labels.image], 2)
        return replace(labels, boxes=labels.boxes * scale, visible=labels.visible * scale)


def holds_yolo(tree: Tree, paths: list[str]) -> bool:
    """Whether the first label file that is not empty is YOLO's."""
    files = (tree[path] for path in paths)
    first = next((file for file in files if file.read().strip()), None)
    return first is None or yolo.is_yolo(first.read(), first.location)


def class_names(tree: Tree) -> list[str]:
    """YOLO's classes, if the tree names them."""
    for file in map(tree.__getitem__, tree.ending("classes.txt", ".names", ".yaml", ".yml")):
        if names := yolo.read_classes(file.read(), file.location):
            return _in_our_words(names)
    return []


def _in_our_words(labels: Iterable[str]) -> list[str]:
    return ["person" if label.lower() in _PERSONS else label for label in labels]
