"""What a detector needs to know besides its net. docs/thesis-and-code.rst gives the sources."""

from dataclasses import dataclass

from msped_core.errors import InputError, check_choice
from msped_core.settings import check_range

SPECTRA = "visible", "thermal"
MAX_BOXES, MAX_PROPOSALS, MAX_ANCHORS, MAX_ROI_LAYERS = 10**6, 10**4, 256, 32


@dataclass(frozen=True)
class RpnSettings:
    """How an RPN sees images, and which of its boxes it keeps. The defaults are the RPN+BF code's.

    spectrum:
        The image that a net with one input gets, ``visible`` or ``thermal``.
    mean:
        Taken off red, green and blue, and off the three planes of a thermal image.
    scale:
        Images are enlarged by this factor.
    short_side, max_side:
        Unless `short_side` is 0, it replaces `scale`: the shorter side gets this length, or the
        longer one `max_side` if that makes a smaller image.
    anchor_heights, anchor_ratio:
        In pixels of the *enlarged* image, and width over height. The code rounds 0.41 to 10 / 24.
    min_width, min_height:
        Smaller boxes are dropped. These are pixels of the original image.
    pre_nms_top, nms_overlap, top:
        Of the best `pre_nms_top` boxes, the best `top` that survive NMS are the result.
    """

    spectrum: str = "visible"
    mean: tuple[float, float, float] = (123.68, 116.78, 103.94)
    scale: float = 1.5
    short_side: int = 0
    max_side: int = 960
    anchor_heights: tuple[float, ...] = tuple(round(62.4 * 1.3**k, 9) for k in range(9))
    anchor_ratio: float = 10 / 24
    min_width: float = 16
    min_height: float = 50
    pre_nms_top: int = 10_000
    nms_overlap: float = 0.5
    top: int = 40

    def __post_init__(self) -> None:
        check_choice("spectrum", self.spectrum, SPECTRA)
        if not 1 <= len(self.anchor_heights) <= MAX_ANCHORS:
            raise InputError(f"anchor_heights needs from 1 to {MAX_ANCHORS} heights.")
        pixels, boxes = (1, 2**14), (1, MAX_BOXES)
        check_range(self, mean=(0, 255), scale=(0.01, 16), short_side=(0, 2**14), max_side=pixels)
        check_range(self, anchor_heights=pixels, anchor_ratio=(0.01, 100), nms_overlap=(0, 1))
        check_range(self, min_width=(0, 2**14), min_height=(0, 2**14), pre_nms_top=boxes, top=boxes)


@dataclass(frozen=True)
class BdfSettings:
    """Which of an RPN's boxes a forest scores, and by what. The defaults are the code's demo's.

    roi_layers:
        The blobs that are pooled, in order. A name stands for both streams where a net has two,
        and one that ends in ``_atrous`` for the same blob at twice the resolution.
    proposal_overlap, max_proposals, min_probability:
        The proposals are the best boxes from `min_probability` up that survive NMS. An overlap of
        1 means no NMS.
    prior:
        Whether a score starts from half the log-odds of the RPN's probability.
    nms_overlap:
        For the NMS on the forest's scores.
    """

    roi_layers: tuple[str, ...] = ("conv3_3", "conv4_3_atrous")
    proposal_overlap: float = 0.7
    max_proposals: int = 100
    min_probability: float = 0
    prior: bool = True
    nms_overlap: float = 0.5

    def __post_init__(self) -> None:
        if not 1 <= len(self.roi_layers) <= MAX_ROI_LAYERS:
            raise InputError(f"roi_layers needs from 1 to {MAX_ROI_LAYERS} blobs, such as conv3_3.")
        check_range(self, proposal_overlap=(0, 1), min_probability=(0, 1), nms_overlap=(0, 1))
        check_range(self, max_proposals=(1, MAX_PROPOSALS))
