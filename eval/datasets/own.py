"""A user's own data: images paired by name, with YOLO, COCO, Pascal VOC or bbGt labels."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from posixpath import basename, dirname, splitext

import numpy as np

from msped_core.errors import InputError, MissingFileError
from msped_eval.annotations import Annotations, Labelled
from msped_eval.datasets.dataset import Entry
from msped_eval.datasets.layout import Layout, match_names
from msped_eval.datasets.naming import frame_key, spectrum_of
from msped_eval.datasets.pairs import Pictures, by_key, pair_up
from msped_eval.datasets.tree import Tree
from msped_eval.formats import coco, yolo
from msped_eval.formats.annotation_files import read_frame
from msped_eval.formats.sources import is_data
from msped_eval.frame_lists import read_list
from msped_eval.frames import in_file_order

_PARTS = ("train", "val", "valid", "test")
_LABEL_FOLDER = re.compile(r"(?:^|/)(?:label|annotation)s?/", re.IGNORECASE)
_PERSONS = {"person", "pedestrian"}


class OwnData(Layout):
    """Splits are ``all``, and those of train, val and test that exist as a folder or as a list.

    If none does, ``test`` is the last third by name, so that frames of one scene stay together.
    """

    kind = "own"
    classes: Sequence[str] = ("person",)

    def recognises(self) -> bool:
        return bool(self.tree.images)

    def splits(self) -> list[str]:
        folders = {part for name in self.names for part in name.split("/")[:-1]}
        return [part for part in _PARTS if part in folders or part in self.lists] + ["all"]

    def entries(self, split: str) -> list[Entry] | None:
        if split in self.lists:
            file = self.tree[self.lists[split]]
            return self.listed(read_list(file.read(), file.location))
        if split in ("train", "test") and self.splits() == ["all"]:
            cut = len(self.names) - len(self.names) // 3
            return list(map(self.entry, self.names[:cut] if split == "train" else self.names[cut:]))
        if split not in self.splits():
            return None
        return [self.entry(n) for n in self.names if split == "all" or split in n.split("/")[:-1]]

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
            stem: path for stem, path in stems.items() if stem.startswith(_PARTS) and stem.isalpha()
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
            labels = self._coco(entries)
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

    def _coco(self, entries: list[Entry]) -> Annotations:
        """The first JSON file that covers the frames. Sets often have one for each split."""
        problem = InputError(f"{self.root}: no COCO file has labels for all of the split's images.")
        for file in map(self.tree.__getitem__, self.tree.ending(".json")):
            try:
                labels = replace(
                    coco.read_annotations(file.read(), file.location), name=file.location
                )
            except InputError as error:
                problem = error
                continue
            if len((adopted := self.adopt(labels, entries)).frames) == len(entries):
                stems = {basename(name) for name in self.names}
                if stray := [
                    name for name in labels.frames if basename(frame_key(name)) not in stems
                ]:
                    raise MissingFileError(
                        f"{file.location} labels {stray[0]}, which has no image."
                    )
                return adopted
        raise problem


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
