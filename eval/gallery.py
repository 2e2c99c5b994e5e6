"""One picture of a detector's worst errors, cut out of the colour and the thermal image."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from msped_core.boxes import best_first
from msped_core.errors import InputError
from msped_core.files import StrPath, atomic
from msped_eval.datasets import Dataset, Frame
from msped_eval.diagnosis import Diagnosis
from msped_eval.false_alarms import KINDS
from msped_eval.plots import check_plot
from piotr_port.matching import IGNORED, MATCHED

_COLUMNS = 6
_TILE = np.array([140, 200])  # Width and height, in pixels.
_MARGIN = 1.6  # A tile shows this many times the size of its box.


class Case(NamedTuple):
    """An error: the number of its frame, its box, and what to write above it."""

    image: int
    box: np.ndarray
    caption: str


def worst_cases(diagnosis: Diagnosis, images: Iterable[int]) -> dict[str, list[Case]]:
    """The tallest persons missed and the most confident false alarms, in the frames `images`.

    Each kind takes at most one case from a frame. Kinds without a case are left out.
    """
    m, usable = diagnosis.result.matches, set(images)
    missed = np.flatnonzero(diagnosis.missed)
    why = np.where(m.gt_match == MATCHED, "low score", "never found")
    cases = {
        "missed": [
            Case(int(m.gt_image[row]), m.gt[row], f"{m.gt[row, 3]:.0f} px, {why[row]}")
            for row in missed[best_first(m.gt[missed, 3])]
        ]
    }
    for kind in KINDS:
        rows = diagnosis.accepted[diagnosis.false_alarms.kinds[diagnosis.accepted] == kind]
        cases[kind] = [
            Case(int(m.dt_image[row]), m.dt[row, :4], f"score {m.dt[row, 4]:.3g}") for row in rows
        ]
    chosen = {kind: _one_a_frame(listed, usable)[:_COLUMNS] for kind, listed in cases.items()}
    return {kind: listed for kind, listed in chosen.items() if listed}


def draw_gallery(diagnosis: Diagnosis, dataset: Dataset, path: StrPath) -> None:
    """Write a row of the worst cases of each kind, from those frames that `dataset` has."""
    from matplotlib.figure import Figure

    check_plot(path, [])
    result = diagnosis.result
    frames = _with_images(result.frames, dataset)
    cases = worst_cases(diagnosis, frames)
    figure = Figure((2.5 * _COLUMNS, 0.6 + 2.3 * len(cases)), layout="constrained")
    figure.suptitle(
        f"{result.detections} under {result.protocol.name} at {diagnosis.fppi:g} FPPI: "
        f"{'the worst' if cases else 'no'} errors in {len(frames):,} of {result.n_images:,} frames\n"
        "Detections are green, persons red and ignore regions orange.",
        parse_math=False,
    )
    for row, (kind, listed) in enumerate(cases.items()):
        for column, case in enumerate(listed):
            axes = figure.add_subplot(len(cases), _COLUMNS, row * _COLUMNS + column + 1)
            axes.imshow(_tile(diagnosis, frames[case.image], case))
            axes.set(xticks=[], yticks=[], ylabel="" if column else kind)
            title = f"{result.frames[case.image][-32:]}\n{case.caption}"
            axes.set_title(title, fontsize="small", parse_math=False)
    with atomic(path) as draft:
        figure.savefig(draft, format=Path(path).suffix[1:].lower(), dpi=110)


def _with_images(names: tuple[str, ...], dataset: Dataset) -> Mapping[int, Frame]:
    present = {e.name: dataset[n] for n, e in enumerate(dataset.entries) if not e.missing}
    if frames := {image: present[name] for image, name in enumerate(names) if name in present}:
        return frames
    raise InputError(
        f"The {dataset.kind} data has no image of any scored frame, such as {names[0]}, in its "
        f"split {dataset.split}. A gallery needs the images."
    )


def _one_a_frame(cases: list[Case], usable: set[int]) -> list[Case]:
    first: dict[int, Case] = {}
    for case in cases:
        if case.image in usable:
            first.setdefault(case.image, case)
    return list(first.values())


def _tile(diagnosis: Diagnosis, frame: Frame, case: Case) -> np.ndarray:
    """The surroundings of the case, scaled first so that all outlines are equally thick."""
    import cv2

    from msped_eval.drawing import draw_pair

    zoom = (_TILE / (_MARGIN * np.maximum(case.box[2:], 1))).min()
    shift = _TILE / 2 - zoom * (case.box[:2] - 1 + case.box[2:] / 2)
    # Boxes count pixels from 1 and run along their edges; OpenCV counts their centres from 0.
    transform = np.column_stack([zoom * np.eye(2), shift + (zoom - 1) / 2])

    def cut(image: np.ndarray) -> np.ndarray:
        return cv2.warpAffine(image, transform, _TILE.tolist())

    def placed(boxes: np.ndarray) -> np.ndarray:
        corner = zoom * (boxes[:, :2] - 1) + shift + 1
        moved = np.hstack([corner, zoom * boxes[:, 2:4], boxes[:, 4:]])
        return moved[((corner < _TILE) & (corner + moved[:, 2:4] > 0)).all(axis=1)]

    m, (visible, thermal) = diagnosis.result.matches, frame.images()
    found = m.dt[diagnosis.accepted[m.dt_image[diagnosis.accepted] == case.image]]
    truth = np.column_stack([m.gt, m.gt_match == IGNORED])[m.gt_image == case.image]
    heat = None if thermal is None else cut(thermal)
    return draw_pair(cut(visible), heat, placed(found), placed(truth))
