"""CityPersons: Zhang et al.'s labels, on the ``leftImg8bit`` images of Cityscapes."""

import re
from functools import cached_property
from posixpath import basename

from msped_eval.annotations import Annotations
from msped_eval.datasets.dataset import Entry
from msped_eval.datasets.layout import Layout
from msped_eval.datasets.pairs import Pictures, pair_up
from msped_eval.datasets.pictures import ImageFile
from msped_eval.datasets.tree import Tree
from msped_eval.formats.annotation_files import read_files
from msped_eval.formats.citypersons import SIZE
from msped_eval.frames import frame_name

_LABEL_FILE = re.compile(r"anno_(train|val)\.mat|(train|val)_gt\.json", re.IGNORECASE)


class CityPersons(Layout):
    """Its test labels are not public, so `val` is the test split."""

    kind, size = "citypersons", SIZE
    protocols, training_protocol = ("citypersons-reasonable",), "citypersons-train"

    def __init__(self, tree: Tree) -> None:
        super().__init__(tree)
        self._labels: dict[str, Annotations] = {}

    def recognises(self) -> bool:
        return bool(self._label_files)

    def splits(self) -> list[str]:
        return sorted(self._label_files)

    def entries(self, split: str) -> list[Entry] | None:
        if split not in self._label_files:
            return None
        names = self._read(split).frames
        return [pair_up(name, self._images, {}, self.root, name.split("_")[0]) for name in names]

    def labels(self, entries: list[Entry], choice: str | None) -> Annotations:
        splits = list(map(self._read, self.splits()))
        return next((labels for labels in splits if entries[0].name in labels.frames), splits[0])

    @cached_property
    def _label_files(self) -> dict[str, str]:
        """The MAT file of each split, or failing that its JSON, which has no classes."""
        paths = self.tree.ending(".json") + self.tree.ending(".mat")
        matches = ((_LABEL_FILE.fullmatch(basename(path)), path) for path in paths)
        return {(match[1] or match[2]).lower(): path for match, path in matches if match}

    @cached_property
    def _images(self) -> Pictures:
        return {frame_name(basename(path)): ImageFile(self.tree[path]) for path in self.tree.images}

    def _read(self, split: str) -> Annotations:
        if split not in self._labels:
            path = self._label_files[split]
            member, files = self.tree.member(path), self.tree.on_disk([path])
            self._labels[split] = read_files(lambda: [member], files, member.location, None)
        return self._labels[split]
