"""Changes to each pair of a data set: the red channel, twice the size, and histogram matching."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from msped_core.errors import InputError, check_version
from msped_core.files import StrPath, parse_json, write_atomically
from msped_core.threads import parallel_map
from msped_eval.datasets.dataset import Frame
from msped_eval.datasets.images import Pair
from piotr_port.images import gray_image

FORMAT_VERSION = 1
_LEVELS = 256


def red_channel(visible: np.ndarray, thermal: np.ndarray | None) -> Pair:
    """CaltechR and CityPersonsR: the red channel, three times, stands in for a thermal image."""
    red = np.ascontiguousarray(np.atleast_3d(visible)[..., 0])
    return np.dstack([red] * 3), red


def scale_2x(visible: np.ndarray, thermal: np.ndarray | None) -> Pair:
    """OSU's scale2x. Fritz et al. do not name their method; this one is bilinear."""
    import cv2

    def doubled(image: np.ndarray) -> np.ndarray:
        return cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_LINEAR)

    return doubled(visible), None if thermal is None else doubled(thermal)


@dataclass(frozen=True, eq=False)
class HistogramMatching:
    """Gives each thermal image the `histogram` of a reference set (Fritz et al. 4.3).

    A level becomes the reference level with the same share of pixels below its middle.
    """

    histogram: np.ndarray
    source: str = ""

    @classmethod
    def fit(
        cls, frames: Sequence[Frame], source: str = "", most: int = 1000
    ) -> "HistogramMatching":
        """Average the histograms of up to `most` evenly spaced frames. Each weighs the same."""
        chosen = np.unique(np.linspace(0, len(frames) - 1, most).round().astype(int))
        shares = parallel_map(lambda i: _shares(_thermal(frames[int(i)].images()[1])), chosen)
        return cls(np.sum(list(shares), axis=0) / len(chosen), source)

    @classmethod
    def load(cls, path: StrPath) -> "HistogramMatching":
        """Read a file that `save` wrote."""
        content = parse_json(Path(path).read_bytes(), path)
        content = content if isinstance(content, dict) else {}
        check_version(content.get("msped_format"), FORMAT_VERSION, path)
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            histogram = np.array(content["histogram"], float)
            is_counts = histogram.shape == (_LEVELS,) and histogram.min() >= 0
            if is_counts and 0 < histogram.max() < 1e300:
                return cls(histogram / histogram.sum(), str(content.get("source", "")))
        raise InputError(f"{path} is no reference histogram. Make one with `msped data histogram`.")

    def save(self, path: StrPath) -> None:
        """Write the reference as JSON."""
        about = {"msped_format": FORMAT_VERSION, "source": self.source}
        write_atomically(path, json.dumps(about | {"histogram": self.histogram.tolist()}) + "\n")

    def __call__(self, visible: np.ndarray, thermal: np.ndarray | None) -> Pair:
        gray = _thermal(thermal)
        shares = _shares(gray)
        table = np.searchsorted(self.histogram.cumsum(), shares.cumsum() - shares / 2)
        matched = table.clip(0, _LEVELS - 1).astype(np.uint8)[gray]
        return matched if visible is thermal else visible, matched


def _thermal(image: np.ndarray | None) -> np.ndarray:
    if image is None:
        raise InputError("Histogram matching needs thermal images, and these frames have none.")
    return gray_image(image)


def _shares(gray: np.ndarray) -> np.ndarray:
    return np.bincount(gray.ravel(order="K"), minlength=_LEVELS) / gray.size
