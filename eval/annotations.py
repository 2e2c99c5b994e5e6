"""Ground truth as it was labelled, before any protocol."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from msped_core.boxes import as_boxes
from msped_core.errors import InputError
from msped_eval.frames import frame_name

MOSTLY_VISIBLE = 0.65  # Down to this share, an occlusion is only partial.
OBJECT_COLUMNS = ("labels", "boxes", "occlusion", "visible", "ignore", "angle")


class Labelled(NamedTuple):
    """One object, with the fields of a row of bbGt text."""

    label: str
    box: Sequence[float]
    occlusion: float = 0
    visible: Sequence[float] = (0, 0, 0, 0)
    ignore: float = 0
    angle: float = 0


def occlusion_level(box: Sequence[float], visible: Sequence[float]) -> int:
    """0, 1 or 2 for none, partial or heavy, where labels give only the visible part."""
    area, seen = box[2] * box[3], visible[2] * visible[3]
    return (seen < area) + (seen < area and seen / area < MOSTLY_VISIBLE)


@dataclass(frozen=True, eq=False)
class Annotations:
    """The objects in a list of `frames`, as parallel arrays with one row for each object.

    `image` is the object's place in `frames`, and `name` is that of the label set. `prefiltered`
    marks labels to which a protocol has already been applied. `image_ids` are the frames' numbers
    in a COCO file. A data set adds each frame's `sizes` (width, height) and `times` (day or night),
    and the names of its usual `protocols`.
    """

    frames: tuple[str, ...]
    image: np.ndarray
    labels: np.ndarray
    boxes: np.ndarray
    occlusion: np.ndarray
    visible: np.ndarray
    ignore: np.ndarray
    angle: np.ndarray
    name: str = "labels in memory"
    prefiltered: bool = False
    image_ids: tuple[int | str, ...] | None = None
    sizes: np.ndarray | None = None
    times: tuple[str | None, ...] | None = None
    protocols: tuple[str, ...] = ()

    @classmethod
    def from_objects(cls, frames: Mapping[str, Sequence[Labelled]]) -> "Annotations":
        """From the objects of each frame, by the frame's name."""
        if not frames:
            raise InputError("The labels have no frames.")
        objects = [each for listed in frames.values() for each in listed]
        return cls(
            frames=tuple(frames),
            image=np.arange(len(frames)).repeat([len(listed) for listed in frames.values()]),
            labels=np.array([each.label for each in objects], object),
            boxes=as_boxes([each.box for each in objects], (4,), "Labelled boxes"),
            occlusion=np.array([each.occlusion for each in objects], float),
            visible=as_boxes([each.visible for each in objects], (4,), "Visible parts"),
            ignore=np.array([each.ignore for each in objects], float) != 0,
            angle=np.array([each.angle for each in objects], float),
        )

    @classmethod
    def from_arrays(cls, frames: Sequence[ArrayLike] | Mapping[str, ArrayLike]) -> "Annotations":
        """From one array of persons for each frame: ``x, y, w, h`` and perhaps an ignore flag.

        >>> Annotations.from_arrays([[[100, 100, 41, 100]], []]).frames
        ('1', '2')
        """
        if not isinstance(frames, Mapping):
            frames = {str(number): boxes for number, boxes in enumerate(frames, 1)}
        objects = {}
        for name, boxes in frames.items():
            rows = as_boxes(boxes, (4, 5), f"The labels of frame {name}")
            if not ((rows[:, 4:] == 0) | (rows[:, 4:] == 1)).all():
                raise InputError(
                    f"In the labels of frame {name}, the fifth column must be an ignore flag, "
                    "0 or 1. Are these detections?"
                )
            persons = [Labelled("person", row[:4], ignore=any(row[4:])) for row in rows.tolist()]
            objects[frame_name(str(name))] = persons
        return cls.from_objects(objects)

    def select(self, frames: Sequence[str]) -> "Annotations":
        """The labels of these frames, in this order."""
        if tuple(frames) == self.frames:
            return self
        places = {frame: place for place, frame in enumerate(self.frames)}
        if missing := [frame for frame in frames if frame not in places]:
            raise InputError(
                f"{self.name} has no labels for {missing[0]} ({len(missing)} such frames). "
                "Choose a split that these labels cover."
            )
        chosen = [places[frame] for frame in frames]
        renumbered = np.full(len(self.frames), -1)
        renumbered[chosen] = np.arange(len(chosen))
        rows = np.flatnonzero(renumbered[self.image] >= 0)
        rows = rows[np.argsort(renumbered[self.image[rows]], kind="stable")]
        return replace(
            self,
            frames=tuple(frames),
            image=renumbered[self.image[rows]],
            image_ids=self.image_ids and tuple(self.image_ids[place] for place in chosen),
            sizes=None if self.sizes is None else self.sizes[chosen],
            times=self.times and tuple(self.times[place] for place in chosen),
            **{column: getattr(self, column)[rows] for column in OBJECT_COLUMNS},
        )

    def per_frame(self) -> list[list[Labelled]]:
        """The objects of each frame."""
        frames: list[list[Labelled]] = [[] for _ in self.frames]
        columns = (getattr(self, column).tolist() for column in OBJECT_COLUMNS)
        for image, *fields in zip(self.image.tolist(), *columns, strict=True):
            frames[image].append(Labelled(*fields))
        return frames
