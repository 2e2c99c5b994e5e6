"""The COCO files of a user's own data. There is often one for each split."""

from dataclasses import replace
from posixpath import basename

import numpy as np

from msped_core.errors import InputError, MissingFileError
from msped_eval.annotations import Annotations
from msped_eval.datasets.naming import frame_key, match_names, part_in_path, part_of_frame
from msped_eval.datasets.tree import Tree
from msped_eval.formats import coco


class CocoFiles:
    """The JSON files in `tree` that hold labels, with their frames called as in `names`."""

    def __init__(self, tree: Tree, names: list[str]) -> None:
        self.tree, self.names = tree, names
        self.by_path: dict[str, Annotations] = {}
        self._problems: list[InputError | MissingFileError] = []
        for path in tree.ending(".json"):
            try:
                self.by_path[path] = self._read(path)
            except (InputError, MissingFileError) as error:  # It may be a file of detections.
                self._problems.append(error)

    def parts(self) -> dict[str, tuple[str, ...]]:
        """The frames of the splits that files are named after, as ``instances_val.json`` is."""
        named = ((part_in_path(path), labels) for path, labels in self.by_path.items())
        return {part: labels.frames for part, labels in named if part}

    def covering(self, wanted: list[str]) -> Annotations:
        """The first file that labels all these frames, or else all files together."""
        for labels in self.by_path.values():
            if set(labels.frames) >= set(wanted):
                return labels
        objects = {
            frame: own
            for labels in reversed(self.by_path.values())
            for frame, own in zip(labels.frames, labels.per_frame(), strict=True)
        }
        if lacking := [name for name in wanted if name not in objects]:
            strays = [each for each in self._problems if isinstance(each, MissingFileError)]
            raise next(iter(strays or self._problems), None) or InputError(
                f"No COCO file in {self.tree.root} lists {lacking[0]} ({len(lacking):,} such "
                "frames). List it among the images even if it shows nobody."
            )
        sizes = {
            frame: size
            for labels in reversed(self.by_path.values())
            if labels.sizes is not None
            for frame, size in zip(labels.frames, labels.sizes.tolist(), strict=True)
        }
        known = (
            np.array([sizes[frame] for frame in objects]) if len(sizes) == len(objects) else None
        )
        return replace(Annotations.from_objects(objects), name=str(self.tree.root), sizes=known)

    def _read(self, path: str) -> Annotations:
        file = self.tree[path]
        labels = coco.read_annotations(file.read(), file.location)
        stems = set(map(basename, self.names))
        if stray := [name for name in labels.frames if basename(frame_key(name)) not in stems]:
            raise MissingFileError(f"{file.location} labels {stray[0]}, which has no image.")
        found = match_names(self.names, list(labels.frames))
        if len(found) < len(labels.frames) and (part := part_in_path(path)):
            # Each split may have an image of that name.
            own = [name for name in self.names if part_of_frame(name) == part]
            found = match_names(own, list(labels.frames)) or found
        if not found:
            raise InputError(f"{file.location} does not say in which folder its images are.")
        chosen = labels.select(list(found.values()))
        return replace(chosen, frames=tuple(found), name=file.location)
