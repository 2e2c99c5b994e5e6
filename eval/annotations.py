"""Ground truth as it was labelled, before any protocol."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from msped_core.boxes import as_boxes
from msped_core.errors import InputError
from msped_eval.frames import check_names, frame_name

MAX_PIXELS = 10**7  # For any coordinate or side of a box.
MOSTLY_VISIBLE = 0.65  # Down to this share, an occlusion is only partial.
IN_MEMORY = "labels in memory"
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
    if not seen < area:
        return 0
    return 2 if area > 0 and seen / area < MOSTLY_VISIBLE else 1


def check_pixels(boxes: np.ndarray, name: str) -> None:
    """Refuse boxes that no image could hold. Their areas would overflow."""
    if boxes.size and not -MAX_PIXELS <= boxes.min() <= boxes.max() <= MAX_PIXELS:
        box = boxes[(np.abs(boxes) <= MAX_PIXELS).all(axis=1).argmin()].tolist()
        raise InputError(f"{name}: the box {box} is over the limit of {MAX_PIXELS:,} pixels.")


@dataclass(frozen=True, eq=False)
class Annotations:
    """The objects in a list of `frames`, as parallel arrays with one row for each object.

    `image` is the object's place in `frames`, and `name` is that of the label set. `prefiltered`
    marks labels to which a protocol has already been applied. A COCO file gives the frames'
    `image_ids`, and the `person_id` among its categories. A data set adds each frame's `sizes`
    (width, height) and `times` (day or night), and the names of its usual `protocols`.
    """

    frames: tuple[str, ...]
    image: np.ndarray
    labels: np.ndarray
    boxes: np.ndarray
    occlusion: np.ndarray
    visible: np.ndarray
    ignore: np.ndarray
    angle: np.ndarray
    name: str = IN_MEMORY
    prefiltered: bool = False
    image_ids: tuple[int | str, ...] | None = None
    person_id: int | str | None = None
    sizes: np.ndarray | None = None
    times: tuple[str | None, ...] | None = None
    protocols: tuple[str, ...] = ()

    @classmethod
    def from_objects(
        cls, frames: Mapping[str, Sequence[Labelled]], name: str = IN_MEMORY
    ) -> "Annotations":
        """From the objects of each frame, by the frame's name."""
        if not frames:
            raise InputError(f"{name}: there are no frames.")
        objects = [each for listed in frames.values() for each in listed]
        labels = cls(
            frames=tuple(frames),
            image=np.arange(len(frames)).repeat([len(listed) for listed in frames.values()]),
            labels=np.array([each.label for each in objects], object),
            boxes=as_boxes([each.box for each in objects], (4,), f"{name}: the boxes"),
            occlusion=np.array([each.occlusion for each in objects], float),
            visible=as_boxes([each.visible for each in objects], (4,), f"{name}: visible parts"),
            ignore=np.array([each.ignore for each in objects], float) != 0,
            angle=np.array([each.angle for each in objects], float),
            name=name,
        )
        check_names([*frames, *set(labels.labels)], name)
        check_pixels(np.vstack([labels.boxes, labels.visible]), name)
        if not np.isfinite([labels.occlusion, labels.angle]).all():
            raise InputError(f"{name}: an occlusion level or an angle is not finite.")
        return labels

    @classmethod
    def from_arrays(
        cls, frames: Sequence[ArrayLike] | Mapping[str, ArrayLike], name: str = IN_MEMORY
    ) -> "Annotations":
        """From one array of persons for each frame: ``x, y, w, h`` and perhaps an ignore flag.

        >>> Annotations.from_arrays([[[100, 100, 41, 100]], []]).frames
        ('1', '2')
        """
        if not isinstance(frames, Mapping):
            frames = {str(number): boxes for number, boxes in enumerate(frames, 1)}
        objects = {}
        for frame, boxes in frames.items():
            rows = as_boxes(boxes, (4, 5), f"{name}, frame {frame}: the labels")
            if not ((rows[:, 4:] == 0) | (rows[:, 4:] == 1)).all():
                raise InputError(
                    f"{name}, frame {frame}: the fifth column must be an ignore flag, "
                    "0 or 1. Are these detections?"
                )
            persons = [Labelled("person", row[:4], ignore=any(row[4:])) for row in rows.tolist()]
            objects[frame_name(str(frame))] = persons
        return cls.from_objects(objects, name)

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
