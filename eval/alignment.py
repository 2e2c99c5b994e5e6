"""Finds the labelled frame of each detection."""

import re
from dataclasses import replace
from itertools import compress

import numpy as np

from msped_core.errors import InputError
from msped_eval.annotations import Annotations
from msped_eval.detections import Detections
from msped_eval.frames import benchmark_of, parse_frame
from msped_eval.miscounting import check_numbering, ends_early, remedy

# With fewer frames than this, the last frame number says too little about what a file covers.
_ENOUGH_TO_TELL = 100
# As converters rename a video's frames: set06V000I00019, set06_V000_I00019_rgb and the like.
_RENAMED = re.compile(r"set(\d\d)\D?v(\d{3})\D{0,12}?i(\d{5})(?!\d)", re.IGNORECASE)


def align(
    detections: Detections, labels: Annotations, scored: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Each detection's place among the frames marked in `scored`, or -1; and notes for the user."""
    if detections.keyed_by in ("name", "row"):
        image, notes = _by_name(_as_labelled(detections, labels), labels, scored)
    elif detections.record and _names_agree(detections, labels):
        _check_record(detections, labels, scored)
        image, notes = _by_name(detections, labels, scored)
    elif detections.keyed_by == "id" and _has_own_ids(labels):
        image, notes = _by_id(detections, labels), []
    else:
        image, notes = _by_position(detections, labels, scored)
    places = np.where(scored, scored.cumsum() - 1, -1)
    return np.append(places, -1)[image], notes


def on_frames(detections: Detections, labels: Annotations) -> tuple[Detections, list[str]]:
    """The detections of the labelled frames, by those frames' names; and notes for the user."""
    image, notes = align(detections, labels, np.ones(len(labels.frames), bool))
    if skipped := int(np.sum(image < 0)):
        notes.append(f"{skipped:,} detections are on other frames, and are left out.")
    kept = image >= 0
    return Detections(
        image[kept], detections.boxes[kept], detections.name, "name", labels.frames
    ), notes


def _has_own_ids(labels: Annotations) -> bool:
    """A benchmark's usual ids are positions, and get the same checks as any position."""
    are_positions = labels.image_ids == tuple(range(len(labels.frames)))
    return labels.image_ids is not None and not (are_positions and benchmark_of(labels.frames))


def _as_labelled(detections: Detections, labels: Annotations) -> Detections:
    """The detections with their frames called as in the labels, if none is called so yet."""
    names = list(detections.frames)
    if not names or not set(names).isdisjoint(labels.frames):
        return detections
    if not set(names).isdisjoint(labels.image_ids or ()):
        found = dict(zip(map(str, labels.image_ids or ()), labels.frames, strict=True))
    elif parse_frame(labels.frames[0]):
        parts = {name: _RENAMED.search(name) for name in names}
        found = {name: each.expand(r"set\1/V\2/I\3") for name, each in parts.items() if each}
    else:
        from msped_eval.datasets.naming import match_names

        found = match_names(names, list(labels.frames))
    return replace(detections, frames=tuple(found.get(name, name) for name in names))


def _names_agree(detections: Detections, labels: Annotations) -> bool:
    """Whether both call frames in the same way. Labels from arrays or cells only number them."""
    if labels.frames == tuple(map(str, range(1, len(labels.frames) + 1))):
        return False
    of_videos = all(parse_frame(each.frames[0]) for each in (detections, labels))
    return of_videos or not set(detections.frames).isdisjoint(labels.frames)


def _check_record(detections: Detections, labels: Annotations, scored: np.ndarray) -> None:
    """A miss rate over frames that the detector never saw would say nothing about it."""
    seen = set(detections.frames)
    if unseen := [frame for frame in compress(labels.frames, scored) if frame not in seen]:
        raise InputError(
            f"{detections.name} was made from {len(seen):,} frames, and lacks {len(unseen):,} of "
            f"those to score in {labels.name}, such as {unseen[0]}. To score only its own, pass "
            f"--split {detections.record}."
        )


def _by_name(
    detections: Detections, labels: Annotations, scored: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Frames without labels are skipped. Unlike in the devkit, a missing file shifts nothing."""
    places = {frame: place for place, frame in enumerate(labels.frames)}
    found = np.array([places.get(frame, -1) for frame in detections.frames], np.int64)
    if len(found) and found.max() < 0:
        advice = "Check the labels and the split."
        if re.fullmatch(r"I\d{5}", detections.frames[0]):
            advice = "Every video has such a frame, so name the images like set06_V000_I00019."
        raise InputError(
            f"{detections.name}: none of its frames, such as {detections.frames[0]}, is in "
            f"{labels.name}, whose first is {labels.frames[0]}. {advice}"
        )
    wanted = [frame for frame, is_scored in zip(labels.frames, scored, strict=True) if is_scored]
    if detections.keyed_by != "row":
        unit, missing = "frames", set(wanted) - set(detections.frames)
    else:
        unit, missing = "videos", _videos(wanted) - _videos(list(detections.frames))
    note = (
        f"It has nothing for {len(missing)} of the {unit}, such as {min(missing, default='')}. "
        "Their persons count as missed."
    )
    notes = [note] if missing else []
    # Results for all frames of a video are usual. Other strangers may be misspelt.
    if strangers := [
        each for each in compress(detections.frames, found < 0) if not parse_frame(each)
    ]:
        notes.append(f"{len(strangers):,} of its frames, such as {strangers[0]}, have no labels.")
    return found[detections.image], notes


def _videos(frames: list[str]) -> set[str]:
    return {parsed[0] for parsed in map(parse_frame, frames) if parsed}


def _by_id(detections: Detections, labels: Annotations) -> np.ndarray:
    places = {image_id: place for place, image_id in enumerate(labels.image_ids or ())}
    ids, image = np.unique(detections.image, return_inverse=True)
    if unknown := [image_id for image_id in ids.tolist() if image_id not in places]:
        raise InputError(
            f"{detections.name}: image_id {unknown[0]} is not in {labels.name}, whose first id is "
            f"{next(iter(places))}. {remedy(detections)}"
        )
    return np.array([places[image_id] for image_id in ids.tolist()], np.int64)[image]


def _by_position(
    detections: Detections, labels: Annotations, scored: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Numbers count all labelled frames, unless the file plainly holds only the scored ones."""
    n_all, subset = len(scored), np.flatnonzero(scored)
    last = int(detections.image.max(initial=-1)) + 1
    if detections.n_frames is not None:
        if detections.n_frames not in (n_all, len(subset)):
            raise InputError(
                f"{detections.name} has {detections.n_frames:,} frames, but {labels.name} has "
                f"{n_all:,}. Pass the labels, the split and the protocol that it was made for."
            )
        return detections.image if detections.n_frames == n_all else subset[detections.image], []
    if last > n_all or detections.image.min(initial=0) < 0:
        number = last if last > n_all else int(detections.image.min()) + 1
        what = f"image_id {number - 1}" if detections.keyed_by == "id" else f"frame {number}"
        raise InputError(
            f"{detections.name}: {what} is outside the {n_all:,} frames of {labels.name}. "
            + remedy(detections)
        )

    could_restart = 0 < last <= len(subset) and subset[last - 1] != last - 1
    if could_restart and len(subset) >= _ENOUGH_TO_TELL and last > 0.9 * len(subset):
        note = f"Its numbers end at {last:,}, so they are taken to count the scored frames only."
        return subset[detections.image], [note]
    check_numbering(detections, labels, int(subset[-1]) + 1)
    if could_restart or (ends_early(last, n_all) and subset[-1] >= last):
        return detections.image, [
            f"Its numbers end at {last:,}, but are taken to count all {n_all:,} labelled frames. "
            "If the file covers only some, name those with --split."
        ]
    return detections.image, []
