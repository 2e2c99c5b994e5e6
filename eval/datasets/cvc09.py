"""CVC-09, which is thermal only. This reader rests on a description: no real file was at hand."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cached_property

from msped_eval.annotations import Annotations, Labelled
from msped_eval.datasets.dataset import Entry
from msped_eval.datasets.layout import Layout
from msped_eval.datasets.pairs import Pictures, pair_up
from msped_eval.datasets.pictures import ImageFile
from msped_eval.formats.text import read_rows
from msped_eval.frames import in_file_order

_PATH = re.compile(
    r"(day|night)time/(train|test)/(framespos|annotations)/([^/]+)\.(png|txt)$", re.I
)
_SPLIT = re.compile(r"(train|test)(10x)?(?:-(day|night))?")
_COLUMNS = ["centre x", "centre y", "w", "h", "required", *["?"] * 4, "track", "?"]


class Cvc09(Layout):
    """Frames are called ``day/test/000123``. Every 20th of each folder is taken, or every 2nd."""

    kind, size, protocols = "cvc09", (640, 480), ("cvc09-reasonable",)

    def recognises(self) -> bool:
        return any(self._files.values())

    def splits(self) -> list[str]:
        return ["train", "train10x", "test", "test-day", "test-night"]

    def entries(self, split: str) -> list[Entry] | None:
        if not (rule := _SPLIT.fullmatch(split)):
            return None
        images: Pictures = {n: ImageFile(self.tree[path]) for n, path in self._files["png"].items()}
        names, skip = in_file_order(images.keys() | self._files["txt"].keys()), 2 if rule[2] else 20
        return [
            pair_up(name, {}, images, self.root, f"{time}/{rule[1]}", time)
            for time in ([rule[3]] if rule[3] else ["day", "night"])
            for name in [n for n in names if n.startswith(f"{time}/{rule[1]}/")][skip - 1 :: skip]
        ]

    def labels(self, entries: list[Entry], choice: str | None) -> Annotations:
        objects = {entry.name: self._objects(entry.name) for entry in entries}
        return replace(Annotations.from_objects(objects), name=str(self.root))

    def _objects(self, name: str) -> list[Labelled]:
        if name not in self._files["txt"]:
            return []
        file = self.tree[self._files["txt"][name]]
        rows = read_rows(file.read(), file.location).numbers(_COLUMNS)[:, :5].tolist()
        return [
            Labelled("person", (x - w / 2, y - h / 2, w, h), ignore=not required)
            for x, y, w, h, required in rows
        ]

    @cached_property
    def _files(self) -> dict[str, dict[str, str]]:
        files: dict[str, dict[str, str]] = defaultdict(dict)
        for match in filter(None, map(_PATH.search, self.tree.ending(".png", ".txt"))):
            time, part, _, stem, kind = match.groups()
            files[kind.lower()][f"{time.lower()}/{part.lower()}/{stem}"] = match.string
        return files
