"""Labelled frames, as trainers take them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Example(NamedTuple):
    """One frame to learn from.

    images:
        Reads the uint8 visible image and the thermal one, which may be None.
    truth:
        Rows of ``x, y, w, h, ignore``, where the first pixel is at 1, 1.
    """

    images: Callable[[], tuple[np.ndarray, np.ndarray | None]]
    truth: np.ndarray
    name: str = ""

    @property
    def persons(self) -> np.ndarray:
        """The boxes that are not ignore regions."""
        return self.truth[self.truth[:, 4] == 0, :4]
