"""OSU Color-Thermal, at twice its size. The papers' labels were not found: users bring theirs."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cached_property

from msped_core.errors import InputError
from msped_eval.annotations import Annotations
from msped_eval.datasets.dataset import Entry
from msped_eval.datasets.layout import Layout
from msped_eval.datasets.pictures import ImageFile
from msped_eval.datasets.steps import scale_2x

_PATH = re.compile(r"(?:^|/)([1-6])([ab])/([^/]+)\.\w+$", re.IGNORECASE)
_SPLITS = {"train": ("123", 20), "train10x": ("123", 2), "test": ("456", 20)}


class Osu(Layout):
    """Folders 1a to 6a are thermal and 1b to 6b colour. Their images pair by position.

    A frame is called after its colour image, such as ``4b/img_00039``.
    """

    kind, size, protocols, steps = "osu", (640, 480), ("osu-reasonable",), (scale_2x,)

    def recognises(self) -> bool:
        return any(
            f"{number}a" in self._folders and f"{number}b" in self._folders for number in "123456"
        )

    def splits(self) -> list[str]:
        return list(_SPLITS)

    def entries(self, split: str) -> list[Entry] | None:
        if (split := split.removeprefix("scale2x-")) not in _SPLITS:
            return None
        numbers, skip = _SPLITS[split]
        entries = []
        for number in numbers:
            heats, colors = (self._folders.get(number + side, {}) for side in "ab")
            if len(heats) != len(colors):
                counts = f"{number}a has {len(heats):,} images, but {number}b has {len(colors):,}"
                raise InputError(f"{self.root}: {counts}. They pair by position, so none may lack.")
            for stem, partner in list(zip(colors, heats, strict=True))[skip - 1 :: skip]:
                visible, thermal = self.tree[colors[stem]], self.tree[heats[partner]]
                name = f"{number}b/{stem}"
                entries.append(Entry(name, ImageFile(visible), ImageFile(thermal), number))
        return entries

    @property
    def has_labels(self) -> bool:
        return False

    def adopt(self, labels: Annotations, entries: list[Entry]) -> Annotations:
        """Labels are in the pixels of the stored images, and grow with them."""
        labels = super().adopt(labels, entries)
        boxes, visible = (2 * each - (1, 1, 0, 0) for each in (labels.boxes, labels.visible))
        visible[~labels.visible.any(axis=1)] = 0
        return replace(labels, boxes=boxes, visible=visible)

    @cached_property
    def _folders(self) -> dict[str, dict[str, str]]:
        folders: dict[str, dict[str, str]] = defaultdict(dict)
        for match in filter(None, map(_PATH.search, sorted(self.tree.images))):
            folders[match[1] + match[2].lower()][match[3]] = match.string
        return dict(folders)
