"""The Region Proposal Network as a detector of its own (thesis 6.4)."""

import copy
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from caffe_port.caffemodel import Weights
from caffe_port.definition import read_definition
from caffe_port.model import Model
from caffe_port.proto.schema import Message
from caffe_port.weight_files import read_weights
from fusion_rpn.anchors import STRIDE
from fusion_rpn.preprocessing import net_inputs, spectra
from fusion_rpn.proposals import candidates, survivors
from fusion_rpn.runner import Runner
from fusion_rpn.settings import RpnSettings
from msped_core.errors import InputError
from msped_core.files import StrPath
from msped_core.settings import build

PROBABILITIES, OFFSETS = OUTPUTS = "proposal_cls_prob", "proposal_bbox_pred"
STREAMS = "_vis", "_ir"  # The endings of a fusion net's layers, up to the fusion.


class RpnDetector:
    """An RPN for one spectrum or for both, from its test prototxt and its weights.

    The net has one image input, or a visible and a thermal one, and the blobs ``proposal_cls_prob``
    and ``proposal_bbox_pred`` of the RPN+BF code. `backend` and `device` are `caffe_port.Net`'s.
    """

    one_frame_at_a_time = True
    """A pass uses all threads. Frames side by side would only multiply its memory."""

    def __init__(
        self,
        prototxt: StrPath | Message,
        weights: StrPath | Weights,
        settings: RpnSettings | None = None,
        *,
        backend: str = "auto",
        device: str | None = None,
    ) -> None:
        self.definition = read_definition(prototxt).net
        self.settings = settings or RpnSettings()
        model = Model(prototxt)
        _check_net(model, self.settings)
        source = "The dictionary" if isinstance(weights, Mapping) else os.fspath(weights)
        arrays = weights if isinstance(weights, Mapping) else read_weights(weights)
        self.net = Runner(model, arrays, source, backend, device)

    @property
    def spectra(self) -> dict[str, str]:
        """The image that each input of the net gets: ``visible`` or ``thermal``."""
        return spectra(list(self.net.model.inputs), self.settings)

    @property
    def needs_thermal(self) -> bool:
        """Whether `detect` needs a thermal image."""
        return "thermal" in self.spectra.values()

    def modify(self, /, **changes: Any) -> "RpnDetector":
        """The same net with other `RpnSettings`."""
        changed = copy.copy(self)
        changed.settings = build(RpnSettings, asdict(self.settings) | changes)
        _check_net(self.net.model, changed.settings)
        return changed

    def detect(self, visible: np.ndarray, thermal: np.ndarray | None = None) -> np.ndarray:
        """Find persons in uint8 images, as stored: RGB or grey, and an aligned thermal image.

        Returns rows of ``x, y, w, h, probability``, best first. The first pixel is at 1, 1.
        """
        boxes = self.scan(visible, thermal)[0][: self.settings.pre_nms_top]
        return survivors(boxes, self.settings.nms_overlap, self.settings.top)

    def scan(
        self, visible: np.ndarray, thermal: np.ndarray | None = None, blobs: Iterable[str] = ()
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """All boxes before NMS, best first, and any inner `blobs` of the same pass."""
        found = self.activations(visible, thermal, [*OUTPUTS, *blobs])
        if not all(np.isfinite(found[name]).all() for name in OUTPUTS):
            raise InputError("The net's outputs are not finite. Did its training diverge?")
        size = np.shape(visible)[:2]
        return candidates(found[PROBABILITIES], found[OFFSETS], size, self.settings), found

    def activations(
        self, visible: np.ndarray, thermal: np.ndarray | None, blobs: Iterable[str]
    ) -> dict[str, np.ndarray]:
        """The values of some blobs for a pair of images, each 1 x C x H x W."""
        return self.net(net_inputs(list(self.spectra), visible, thermal, self.settings), blobs)


def strides(model: Model) -> dict[str, int]:
    """The input pixels from one cell of each blob to the next."""
    found: dict[str, int] = {}
    for layer in model.layers:
        stride = max((found[bottom] for bottom in layer.bottoms), default=1)
        found |= dict.fromkeys(layer.tops, stride * (layer.window.stride[0] if layer.window else 1))
    return found


def _check_net(model: Model, settings: RpnSettings) -> None:
    takes_images = all(len(shape) == 4 and shape[1] == 3 for shape in model.inputs.values())
    if not (len(model.inputs) in (1, 2) and takes_images and set(OUTPUTS) <= set(model.shapes)):
        raise InputError(
            f"{model.source} is not the test net of an RPN. That takes one or two colour images "
            f"and gives {PROBABILITIES} and {OFFSETS}."
        )
    probabilities, offsets = (model.shapes[name] for name in OUTPUTS)
    count = len(settings.anchor_heights)
    if offsets[1:2] != (4 * count,) or 2 * np.prod(probabilities) != np.prod(offsets):
        raise InputError(
            f"{model.source} gives probabilities of shape {probabilities} and offsets of shape "
            f"{offsets}, which do not fit {count} anchors. Set anchor_heights."
        )
    if (stride := strides(model)[OFFSETS]) != STRIDE:
        raise InputError(f"{model.source} has a feature stride of {stride}, and not {STRIDE}.")
