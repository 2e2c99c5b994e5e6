"""One picture of a detector's worst errors, cut out of the colour and the thermal image."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from msped_core.boxes import best_first
from msped_core.errors import InputError
from msped_core.files import StrPath, write_figure
from msped_eval.datasets import Dataset, Frame
from msped_eval.diagnosis import Diagnosis
from msped_eval.false_alarms import KINDS
from msped_eval.plots import check_plot
from piotr_port.matching import IGNORED, MATCHED

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEWEST_COLUMNS, _COLUMNS = 3, 6  # The title needs the width of three.
_SHAPE = np.array([0.7, 1])  # The width and height of a cut-out.
_MARGIN = 1.6  # A cut-out shows this many times the size of its box.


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
    columns = max([_FEWEST_COLUMNS, *map(len, cases.values())])
    figure = Figure((2.5 * columns, 0.8 + 2.2 * len(cases)), layout="constrained")
    figure.suptitle(
        f"{result.detections[-50:]} under {result.protocol.name} at {diagnosis.fppi:g} FPPI\n"
        f"{'The worst' if cases else 'No'} errors in {len(frames):,} of {result.n_images:,} frames"
        "\nDetections are green, persons red and ignore regions orange. The error is bold.",
        fontsize="medium",
        parse_math=False,
    )
    for row, (kind, listed) in enumerate(cases.items()):
        for column, case in enumerate(listed):
            axes = figure.add_subplot(len(cases), columns, row * columns + column + 1)
            _draw_case(axes, diagnosis, frames[case.image], case)
            axes.set_ylabel("" if column else kind)
            title = f"{result.frames[case.image][-32:]}\n{case.caption}"
            axes.set_title(title, fontsize="small", parse_math=False)
    write_figure(path, figure)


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


def _draw_case(axes: "Axes", diagnosis: Diagnosis, frame: Frame, case: Case) -> None:
    """The surroundings of the case in each of the frame's images, side by side."""
    from matplotlib.patches import Rectangle

    from msped_eval.drawing import DETECTION, IGNORE_REGION, PERSON

    m = diagnosis.result.matches
    found = m.dt[diagnosis.accepted[m.dt_image[diagnosis.accepted] == case.image], :4]
    here, ignore = m.gt_image == case.image, m.gt_match == IGNORED
    boxes = {IGNORE_REGION: m.gt[here & ignore], PERSON: m.gt[here & ~ignore], DETECTION: found}
    size = _SHAPE * (_MARGIN * np.maximum(case.box[2:], 1) / _SHAPE).max()
    left, top = corner = case.box[:2] + (case.box[2:] - size) / 2
    right, bottom = corner + size

    visible, thermal = frame.images()
    images = [visible] if thermal is None else [visible, np.atleast_3d(thermal).mean(axis=2)]
    for side, image in enumerate(images):
        panel = axes.inset_axes((side / 2 if len(images) > 1 else 0.25, 0, 0.5, 1))
        _show_part(panel, image, corner, size)
        panel.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[], facecolor="black")
        for color, own in boxes.items():
            for box in own:
                width = 2.2 if np.array_equal(box, case.box) else 0.7
                edge = np.divide(color, 255)
                panel.add_patch(Rectangle(box[:2], box[2], box[3], fill=False, ec=edge, lw=width))
    axes.set(xticks=[], yticks=[], frame_on=False, box_aspect=_SHAPE[1] / (2 * _SHAPE[0]))


def _show_part(panel: "Axes", image: np.ndarray, corner: np.ndarray, size: np.ndarray) -> None:
    """Boxes count pixels from 1. Grey values are stretched, since thermal ones lie close."""
    ends = np.array([np.floor(corner), np.ceil(corner + size)]) - 1
    (left, top), (right, bottom) = ends.clip(0, image.shape[1::-1]).astype(int).tolist()
    if (part := image[top:bottom, left:right]).size:
        panel.imshow(part, "gray", extent=(left + 1, right + 1, bottom + 1, top + 1))
    panel.set_aspect("equal")
