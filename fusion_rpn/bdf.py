"""An RPN whose proposals a boosted decision forest scores anew (thesis 6.5)."""

import copy
from dataclasses import asdict
from typing import Any

import numpy as np

from fusion_rpn.preprocessing import scale_of
from fusion_rpn.proposals import survivors
from fusion_rpn.roi_features import RoiFeatures, to_rois
from fusion_rpn.rpn import RpnDetector
from fusion_rpn.settings import BdfSettings, RpnSettings
from msped_core.boxes import best_first
from msped_core.errors import InputError, check_choice
from msped_core.settings import build, names_of
from piotr_port import Forest, half_log_odds

_WITHOUT_EFFECT = ("pre_nms_top", "top")  # Of an RPN's settings; `BdfSettings` has its own.


class BdfDetector:
    """`rpn` proposes boxes, and `forest` scores their `RoiFeatures`."""

    one_frame_at_a_time = RpnDetector.one_frame_at_a_time

    def __init__(
        self, rpn: RpnDetector, forest: Forest, settings: BdfSettings | None = None
    ) -> None:
        self.rpn, self.forest, self.settings = rpn, forest, settings or BdfSettings()
        self.features = RoiFeatures(rpn.net, self.settings.roi_layers)
        length = self.features.length
        if forest.n_features > length or forest.length not in (None, length):
            raise InputError(
                f"The forest needs {forest.length or forest.n_features:,} features, but this net's "
                f"{' and '.join(self.settings.roi_layers)} give {length:,}."
            )

    @property
    def needs_thermal(self) -> bool:
        """Whether `detect` needs a thermal image."""
        return self.rpn.needs_thermal

    def modify(self, /, **changes: Any) -> "BdfDetector":
        """The same net and forest with other `BdfSettings`, or `RpnSettings` such as `scale`."""
        own = names_of(BdfSettings)
        inherited = [name for name in names_of(RpnSettings) if name not in (*own, *_WITHOUT_EFFECT)]
        for name in changes:
            check_choice("setting", name, own + inherited)
        changed = copy.copy(self)
        changed.rpn = self.rpn.modify(**{k: v for k, v in changes.items() if k in inherited})
        values = asdict(self.settings) | {k: v for k, v in changes.items() if k in own}
        changed.settings = build(BdfSettings, values)
        if changed.settings.roi_layers != self.settings.roi_layers:
            raise InputError("A forest keeps the roi_layers that it was trained on.")
        return changed

    def detect(self, visible: np.ndarray, thermal: np.ndarray | None = None) -> np.ndarray:
        """As `RpnDetector.detect`, with the forest's score in place of a probability."""
        settings, size = self.settings, np.shape(visible)[:2]
        boxes, maps = self.rpn.scan(visible, thermal, self.features.blobs)
        boxes = boxes[boxes[:, 4] >= settings.min_probability]
        boxes = survivors(boxes, settings.proposal_overlap, settings.max_proposals)
        features = self.features(maps, to_rois(boxes, size, scale_of(size, self.rpn.settings)))
        prior = half_log_odds(boxes[:, 4]) if settings.prior else 0
        boxes[:, 4] = self.forest.apply(features) + prior
        return survivors(boxes[best_first(boxes[:, 4])], settings.nms_overlap, len(boxes))
