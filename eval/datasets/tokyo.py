"""Tokyo (MFNet) and its derivative MSRS, whose persons are regions in a mask (Fritz et al. 3.6)."""

import re
from dataclasses import replace
from functools import cached_property
from posixpath import basename

import numpy as np

from msped_core.errors import InputError
from msped_core.rounding import round_half_away
from msped_core.threads import parallel_map
from msped_eval.annotations import Annotations, Labelled
from msped_eval.datasets.dataset import Entry
from msped_eval.datasets.own import OwnData
from msped_eval.datasets.pairs import Pictures, by_key, pair_up
from msped_eval.datasets.tree import Tree

_ID = re.compile(r"\d{5}([DN])(_flip)?(?:\.\w+)?$")
_MASK = re.compile(r"(?:^|/)(?:segmentation_)?labels?/[^/]+$", re.IGNORECASE)
_PERSON_CLASS = 2
_UPRIGHT = (0.2, 0.6)  # Width over height. Other regions are occluded or several persons.


class Tokyo(OwnData):
    """Frames end in D or N, for day and night. Mirrored ``_flip`` copies are only for training."""

    kind, size, protocols = "tokyo", (640, 480), ("tokyo-reasonable",)
    label_choices = ("masks", "boxes")

    def recognises(self) -> bool:
        images = self.tree.images
        return sum(bool(_ID.search(path)) for path in images) > len(images) / 2

    def splits(self) -> list[str]:
        own = [split for split in super().splits() if split != "all"]
        return own + ["testval"] * ({"test", "val"} <= set(own)) or ["all"]

    def entries(self, split: str) -> list[Entry] | None:
        part, _, time = split.partition("-")
        if part not in (*self.splits(), "all") or time not in ("", "day", "night"):
            return None
        if part == "all":
            entries = list(map(self.entry, self.names))
        else:
            entries = []
            for each in ["val", "test"] if part == "testval" else [part]:
                entries += super().entries(each) or []
        return [
            entry
            for entry in entries
            if time in ("", entry.time) and (part == "train" or not entry.name.endswith("_flip"))
        ]

    def entry(self, name: str) -> Entry:
        found = _ID.search(name)
        time = {"D": "day", "N": "night"}[found[1]] if found else None
        return pair_up(name, *self.pictures, self.root, time=time)

    @property
    def image_paths(self) -> list[str]:
        return [path for path in self.tree.images if _ID.search(path) and not _MASK.search(path)]

    @property
    def has_labels(self) -> bool:
        return bool(self._masks or self.label_paths(self.tree))

    def label_paths(self, tree: Tree) -> list[str]:
        return [path for path in super().label_paths(tree) if _ID.search(path)]

    def labels(self, entries: list[Entry], choice: str | None) -> Annotations:
        """The box labels where there are any, unless the masks are chosen."""
        if choice == "boxes" or (choice is None and self.label_paths(self.tree)):
            if not self.label_paths(self.tree):
                raise InputError(f"{self.root} has no box labels. Its masks serve instead.")
            return replace(self.labels_by_image(self.tree, entries), name=f"{self.root}, boxes")
        names = [entry.name for entry in entries if entry.name in self._masks]
        regions = parallel_map(lambda name: person_regions(self._masks[name].read()), names)
        labels = Annotations.from_objects(dict(zip(names, regions, strict=True)))
        return replace(labels, name=f"{self.root}, masks")

    @cached_property
    def _masks(self) -> Pictures:
        return by_key(self.tree, filter(_MASK.search, self.tree.images))


class Msrs(Tokyo):
    """Tokyo without its misaligned pairs, in folders ``vi`` and ``ir``, perhaps with YOLO boxes."""

    kind, protocols = "msrs", ("msrs-reasonable",)
    classes = ("person", "bicycle", "car")

    def recognises(self) -> bool:
        return super().recognises() and any(
            basename(p[: p.rfind("/")]) == "vi" for p in self.image_paths
        )

    def from_yolo(self, objects: list[Labelled]) -> list[Labelled]:
        """The boxes were drawn on whole pixels, and the files keep six digits of them."""
        return [each._replace(box=round_half_away(each.box).tolist()) for each in objects]


def person_regions(mask: np.ndarray) -> list[Labelled]:
    """A 1-based box around each 8-connected region of persons. One not upright is ignored."""
    from skimage.measure import label, regionprops

    objects = []
    for region in regionprops(label(np.atleast_3d(mask)[..., 0] == _PERSON_CLASS, connectivity=2)):
        top, left, bottom, right = region.bbox
        width, height = right - left, bottom - top
        is_upright = _UPRIGHT[0] <= width / height <= _UPRIGHT[1]
        objects.append(
            Labelled("person", (left + 1, top + 1, width, height), ignore=not is_upright)
        )
    return objects
