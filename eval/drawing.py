"""Pictures of a pair with its boxes, in the colours of the thesis."""

from pathlib import Path

import cv2
import numpy as np

from msped_core.files import write_atomically

DETECTION, PERSON, IGNORE_REGION = (0, 255, 0), (255, 0, 0), (255, 165, 0)
_FAR = 2**20  # OpenCV takes 32-bit coordinates.


def draw_pair(
    visible: np.ndarray,
    thermal: np.ndarray | None,
    detections: np.ndarray,
    truth: np.ndarray | None = None,
) -> np.ndarray:
    """An RGB picture of both images side by side.

    `detections` (x, y, w, h, score) are green. `truth` (x, y, w, h, ignore) is red, or orange for
    an ignore region.
    """
    panels = []
    for image in (visible,) if thermal is None else (visible, thermal):
        panel = np.broadcast_to(np.atleast_3d(image), (*image.shape[:2], 3)).copy()
        for *box, ignore in [] if truth is None else truth.tolist():
            _outline(panel, box, IGNORE_REGION if ignore else PERSON, 2)
        for *box, score in detections.tolist():
            left, top = _outline(panel, box, DETECTION, 1)
            place = left, max(top - 4, 10)
            cv2.putText(panel, f"{score:.3g}", place, cv2.FONT_HERSHEY_SIMPLEX, 0.4, DETECTION)
        panels.append(panel)
    return np.hstack(panels)


def save_picture(path: Path, picture: np.ndarray) -> None:
    """Write an RGB picture as PNG."""
    write_atomically(path, cv2.imencode(".png", picture[..., ::-1])[1].tobytes())


def _outline(
    panel: np.ndarray, box: list[float], color: tuple[int, ...], thickness: int
) -> tuple[int, int]:
    x, y, width, height = box
    corners = np.rint([x - 1, y - 1, x + width - 2, y + height - 2]).clip(-_FAR, _FAR)
    left, top, right, bottom = corners.astype(int).tolist()
    cv2.rectangle(panel, (left, top), (right, bottom), color, thickness)
    return left, top
