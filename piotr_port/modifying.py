"""Changes to a trained detector: the toolbox's ``acfModify``."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from msped_core.errors import InputError, check_choice
from msped_core.nms import Nms
from msped_core.rounding import round_half_away, round_to_multiple
from msped_core.settings import build

if TYPE_CHECKING:
    from piotr_port.detector import Detector

_LARGEST = 10**9  # No setting needs more, and integers would overflow not far beyond.
# The settings that are numbers: how many there are, and whether they are whole.
_NUMERIC_SETTINGS: dict[str, tuple[int | None, bool]] = {
    "n_per_oct": (1, True),
    "n_oct_up": (1, True),
    "n_approx": (1, True),
    "lambdas": (None, False),
    "pad": (2, False),
    "min_ds": (2, False),
    "stride": (1, False),
    "casc_thr": (1, False),
    "casc_cal": (1, False),
    "rescale": (1, False),
}


def modify(detector: "Detector", settings: dict[str, Any]) -> "Detector":
    """See `Detector.modify`."""
    for name in settings:
        check_choice("detector setting", name, [*_NUMERIC_SETTINGS, "nms"])
    nms = _changed_nms(detector.nms, settings.pop("nms", {}))
    values = {name: _numbers(name, value) for name, value in settings.items()}
    forest = detector.forest.calibrated(values.pop("casc_cal", 0))
    stride = _whole_cells(detector, values.pop("stride", detector.stride))
    casc_thr, rescale = values.pop("casc_thr", detector.casc_thr), values.pop("rescale", 1)
    if "pad" in values:
        shrink = detector.pyramid.channels.shrink
        values["pad"] = tuple(round_to_multiple(values["pad"], shrink).tolist())
    pyramid = replace(detector.pyramid, **values)
    modified = replace(
        detector, forest=forest, pyramid=pyramid, stride=stride, casc_thr=casc_thr, nms=nms
    )
    return modified if rescale == 1 else _rescaled(modified, rescale)


def _whole_cells(detector: "Detector", pixels: float) -> int:
    return max(detector.cell, int(round_to_multiple(pixels, detector.cell)))


def _rescaled(detector: "Detector", factor: float) -> "Detector":
    """Move each feature to its place in the new window, and scale its threshold to suit."""
    if detector.filters is not None or detector.checkerboards or not detector.pyramid.lambdas:
        raise InputError("rescale needs a model with lambdas and without filters.")
    if not 1 / 16 <= factor <= 16:
        raise InputError(f"rescale must be from 1/16 to 16, not {factor}.")
    height, width = (_whole_cells(detector, side * factor) for side in detector.model_ds_pad)
    stretch = np.divide((height, width), detector.model_ds_pad)
    rows, columns = height // detector.cell, width // detector.cell

    channels, splits = detector.pyramid.channels, detector.forest.child > 0
    channel, column, row = np.unravel_index(
        detector.forest.fids * splits, (channels.depth, *detector.window[::-1])
    )
    row = np.minimum(round_to_multiple(row * stretch[0], 1), rows - 1)
    column = np.minimum(round_to_multiple(column * stretch[1], 1), columns - 1)
    gains = channels.per_channel(np.sqrt(stretch.prod()) ** -np.array(detector.pyramid.lambdas))
    forest = replace(
        detector.forest,
        fids=row + rows * (column + columns * channel),
        thrs=detector.forest.thrs * gains[channel].astype(np.float32),
        length=None,
    )
    return replace(
        detector,
        forest=forest,
        model_ds=tuple(round_half_away(stretch * detector.model_ds).tolist()),
        model_ds_pad=(height, width),
        stride=_whole_cells(detector, detector.stride * factor),
    )


def _numbers(name: str, value: Any) -> Any:
    """The value of a numeric setting, as one number or a tuple."""
    count, whole = _NUMERIC_SETTINGS[name]
    lowest = -np.inf if name == "casc_thr" else -_LARGEST

    def is_fit(number: Any) -> bool:
        is_number = isinstance(number, Real) and not isinstance(number, bool)
        return is_number and lowest <= number <= _LARGEST and not (whole and number % 1)

    numbers = list(value) if np.iterable(value) and not isinstance(value, str) else [value]
    if len(numbers) != (count or len(numbers)) or not all(map(is_fit, numbers)):
        amount = {1: "a {}number", 2: "two {}numbers", None: "a list of {}numbers"}[count]
        raise InputError(f"{name} must be {amount.format('whole ' * whole)}, not {value!r}.")
    listed = tuple(map(int if whole else float, numbers))
    return listed[0] if count == 1 else listed


def _changed_nms(present: Nms, change: Nms | Mapping[str, Any]) -> Nms:
    if isinstance(change, Nms):
        return change
    if not isinstance(change, Mapping):
        raise InputError(f"nms must hold settings such as nms.type=none, not {change!r}.")
    return build(Nms, asdict(present) | dict(change), "NMS setting")
