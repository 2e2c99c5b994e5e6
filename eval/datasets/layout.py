"""What a reader of one kind of download provides."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from msped_core.errors import InputError
from msped_eval.annotations import Annotations
from msped_eval.datasets.dataset import Entry, Step
from msped_eval.datasets.naming import match_names
from msped_eval.datasets.pictures import Size
from msped_eval.datasets.tree import Tree


class Layout:
    """A reader. Splits with labels of another size, or other rules, override what is here."""

    kind: ClassVar[str]
    size: ClassVar[Size | None] = None
    protocols: ClassVar[tuple[str, ...]] = ("reasonable",)
    training_protocol: ClassVar[str] = "thesis-train"
    steps: ClassVar[tuple[Step, ...]] = ()
    label_choices: ClassVar[tuple[str, ...]] = ()

    def __init__(self, tree: Tree) -> None:
        self.tree, self.root = tree, tree.root

    def recognises(self) -> bool:
        """Whether the tree is a download of this kind."""
        raise NotImplementedError

    def splits(self) -> list[str]:
        """The names of the splits. One may turn out to have no frames here."""
        raise NotImplementedError

    def entries(self, split: str) -> list[Entry] | None:
        """The frames of a split, or None if the name is not known."""
        raise NotImplementedError

    def listed(self, names: list[str]) -> list[Entry]:
        """The frames that a list file names."""
        known = {e.name: e for split in self.splits() for e in self.entries(split) or ()}
        found = match_names(names, list(known))
        if lost := [name for name in names if name not in found]:
            raise InputError(f"{self.root} has no frame {lost[0]} ({len(lost):,} such frames).")
        return [known[found[name]] for name in names]

    @property
    def has_labels(self) -> bool:
        """Whether the download has labels of its own."""
        return True

    def labels(self, entries: list[Entry], choice: str | None) -> Annotations:
        """The download's own labels, for at least these frames."""
        raise NotImplementedError

    def adopt(self, labels: Annotations, entries: list[Entry]) -> Annotations:
        """Labels from anywhere, under the names of those `entries` that they cover."""
        names = [entry.name for entry in entries]
        found = match_names(names, list(labels.frames))
        is_numbered = labels.frames == tuple(map(str, range(1, len(names) + 1)))
        if is_numbered and not found:  # Cells without names, unless the images are numbered too.
            return replace(labels, frames=tuple(names))
        return replace(labels.select(list(found.values())), frames=tuple(found))

    def sizes(self, entries: list[Entry]) -> np.ndarray | None:
        """Each frame's width and height, if they can be known."""
        if self.size:
            return np.tile(self.size, (len(entries), 1))
        pictures = [entry.visible or entry.thermal for entry in entries]
        return np.array([each.size() for each in pictures if each]) if all(pictures) else None
