"""What a detector needs to know besides its net. docs/thesis-and-code.rst gives the sources."""

from dataclasses import dataclass

from msped_core.errors import InputError, check_choice
from msped_core.settings import check_range

MOST_BOXES = 10**6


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
        check_choice("spectrum", self.spectrum, ["visible", "thermal"])
        if not self.anchor_heights:
            raise InputError("anchor_heights needs at least one height.")
        pixels, boxes = (1, 2**14), (1, MOST_BOXES)
        check_range(self, mean=(0, 255), scale=(0.01, 16), short_side=(0, 2**14), max_side=pixels)
        check_range(self, anchor_heights=pixels, anchor_ratio=(0.01, 100), nms_overlap=(0, 1))
        check_range(self, min_width=(0, 2**14), min_height=(0, 2**14), pre_nms_top=boxes, top=boxes)
