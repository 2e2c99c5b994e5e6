"""Recognises a download, and opens one of its splits."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from msped_core.errors import InputError, suggest
from msped_core.files import StrPath
from msped_eval.annotations import Annotations
from msped_eval.datasets.citypersons import CityPersons
from msped_eval.datasets.cvc09 import Cvc09
from msped_eval.datasets.dataset import Dataset, Entry
from msped_eval.datasets.layout import Layout
from msped_eval.datasets.osu import Osu
from msped_eval.datasets.own import OwnData, holds_yolo
from msped_eval.datasets.thermal_range import Limits
from msped_eval.datasets.tokyo import Msrs, Tokyo
from msped_eval.datasets.tree import Tree
from msped_eval.datasets.video_sets import Caltech, Kaist
from msped_eval.formats.annotation_files import read_source
from msped_eval.frame_lists import read_list

LAYOUTS = (CityPersons, Cvc09, Osu, Kaist, Caltech, Msrs, Tokyo, OwnData)
_TEST_SPLITS = ("testval", "test", "val", "all")
_log = logging.getLogger("msped")


def open_dataset(
    root: StrPath,
    split: StrPath | None = None,
    annotations: StrPath | None = None,
    *,
    thermal_range: Limits | None = None,
    resize_thermal: bool = False,
    data: StrPath | None = None,
    layout: type[Layout] | None = None,
) -> Dataset:
    """Open a download of any known kind, or a folder of your own, as a sequence of frames.

    `split` is one of the set's splits or a list file, and by default the test split. `annotations`
    replace the set's own labels: anything that `load_annotations` reads, or for Tokyo and MSRS
    ``masks`` or ``boxes``. If they cover only part of a training split, that part is taken.
    `thermal_range` and `resize_thermal` are those of `read_pair`. `layout` is a reader of your own.
    """
    reader = layout(Tree(Path(root))) if layout else recognise(root)
    dataset = _open(reader, split, annotations, data)
    return replace(dataset, thermal_range=thermal_range, resize_thermal=resize_thermal)


def open_training_set(
    root: StrPath,
    split: StrPath | None = None,
    annotations: StrPath | None = None,
    *,
    data: StrPath | None = None,
) -> Dataset:
    """`open_dataset`, but by default the training split, or all frames of a set with no splits."""
    layout = recognise(root)
    if not split and layout.splits() == ["all"]:
        _log.info("Training on all frames. --split train would keep a third for --split test.")
        split = "all"
    return _open(layout, split or "train", annotations, data)


def open_splits(
    root: StrPath, annotations: StrPath | None = None, data: StrPath | None = None
) -> list[Dataset]:
    """Every split that has frames in this download."""
    layout = recognise(root)
    return [
        _open(layout, name, annotations, data) for name in layout.splits() if layout.entries(name)
    ]


def find_dataset(
    root: StrPath, split: StrPath | None, paths: list[str] | None = None
) -> Dataset | None:
    """The data set in a folder, or None if the folder is one of label files; see `Tree`."""
    children = [child.name.lower() for child in Path(root).iterdir()]
    tree = Tree(Path(root), paths)
    has_folders = any(name.startswith(("imagesets", "annotations")) for name in children)
    if not (has_folders or tree.images or tree.ending(".seq")):
        return None
    layout = _layout_of(tree)
    return _open(layout, split, None, None) if layout else None


def recognise(root: StrPath) -> Layout:
    """The reader for the download in a folder or an archive."""
    if layout := _layout_of(Tree(Path(root))):
        return layout
    raise InputError(f"{root} holds no images, .seq videos or labels of a known data set.")


def _layout_of(tree: Tree) -> Layout | None:
    return next((layout for kind in LAYOUTS if (layout := kind(tree)).recognises()), None)


def _open(
    layout: Layout, split: StrPath | None, annotations: StrPath | None, data: StrPath | None
) -> Dataset:
    name, entries = _split(layout, split)
    read: Callable[[], Annotations] | None = None
    if annotations is not None and str(annotations) not in layout.label_choices:
        read = cache(partial(_other_labels, layout, entries, annotations, data))
        if name.startswith("train") and len(covered := set(read().frames)) < len(entries):
            _log.info(
                "These labels cover %d of the %d frames of %s.", len(covered), len(entries), name
            )
            entries = [entry for entry in entries if entry.name in covered]
    elif annotations is not None or layout.has_labels:
        read = partial(layout.labels, entries, str(annotations) if annotations else None)

    def read_labels(read: Callable[[], Annotations]) -> Annotations:
        labels = read().select([entry.name for entry in entries])
        return replace(labels, sizes=layout.sizes(entries), protocols=layout.protocols)

    reader = cache(partial(read_labels, read)) if read else None
    return Dataset(layout.kind, name, entries, reader, layout.training_protocol, steps=layout.steps)


def _split(layout: Layout, split: StrPath | None) -> tuple[str, list[Entry]]:
    if split is not None and Path(split).is_file():
        return Path(split).stem, layout.listed(read_list(Path(split).read_bytes(), str(split)))
    splits = layout.splits()
    name = (
        str(split).lower() if split else next((n for n in _TEST_SPLITS if n in splits), splits[0])
    )
    entries = layout.entries(name.removesuffix(".txt"))
    if entries is None:
        raise InputError(
            f"{layout.root} ({layout.kind}) has no split {name}. {suggest(name, splits)}"
        )
    if not entries:
        others = ", ".join(other for other in splits if layout.entries(other)) or "none"
        raise InputError(
            f"{layout.root} has no frames of the split {name}. It has these: {others}."
        )
    return name, entries


def _other_labels(
    layout: Layout, entries: list[Entry], source: StrPath, data: StrPath | None
) -> Annotations:
    if Path(source).is_dir():  # YOLO's boxes are fractions, so they need the images beside them.
        tree = Tree(Path(source))
        own = layout if isinstance(layout, OwnData) else OwnData(layout.tree)
        paths = own.label_paths(tree)
        if paths and holds_yolo(tree, paths):
            return layout.adopt(own.labels_by_image(tree, entries), entries)
    wanted = [entry.name for entry in entries]
    labels = layout.adopt(read_source(source, wanted, data, partial=True), entries)
    if not labels.frames:
        raise InputError(f"{source} has labels for none of these frames, such as {wanted[0]}.")
    return labels
