"""How an RPN is trained, apart from what its train and solver prototxt say."""

from dataclasses import dataclass, fields

from fusion_rpn.anchors import STRIDE
from fusion_rpn.settings import RpnSettings
from msped_core.errors import InputError
from msped_core.settings import check_range


@dataclass(frozen=True)
class TrainingSettings(RpnSettings):
    """The detector's settings and those of its training. The defaults are the RPN+BF code's.

    flip:
        Train on the mirror images too.
    foreground_overlap, background_overlap:
        An anchor is positive from the first IoU with a person, and negative below the second with
        every box. One between the two learns only its box.
    best_anchors, cross_border:
        Whether each person's best anchors are positive whatever their IoU, and whether an anchor
        that sticks out of the image may be positive.
    respect_ignored:
        An anchor that lies half or more on an ignore region is never negative. The code tests only
        the IoU, and in a frame without persons not even that.
    positives, negatives, hard_share:
        The anchors drawn from each image, and the share of the negatives that are not drawn but
        are the ones which the net scores highest.
    normalise_targets:
        The net learns offsets without their mean and divided by their standard deviation.
    crop, crops, person_share:
        Unless `crop` is 0, a step sees `crops` squares of this many enlarged pixels in place of one
        whole image. This share of them is placed on a person, and the rest on busy spots.
    zoom, contrast:
        A crop is enlarged, and its grey levels multiplied, by up to these factors either way.
    warm_up:
        The steps over which the rate rises from 0.
    """

    flip: bool = False
    foreground_overlap: float = 0.5
    background_overlap: float = 0.5
    best_anchors: bool = True
    cross_border: bool = False
    respect_ignored: bool = False
    positives: int = 20
    negatives: int = 100
    hard_share: float = 0
    normalise_targets: bool = True
    crop: int = 0
    crops: int = 1
    person_share: float = 0.5
    zoom: float = 1
    contrast: float = 1
    warm_up: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        share, count, factor = (0, 1), (1, 10**6), (1, 4)
        check_range(self, foreground_overlap=(0.01, 1), hard_share=share, person_share=share)
        check_range(self, background_overlap=(0.01, self.foreground_overlap), warm_up=(0, 10**9))
        check_range(self, positives=count, negatives=count, zoom=factor, contrast=factor)
        check_range(self, crop=(0, 4096), crops=(1, 256))
        if self.crop % STRIDE:
            raise InputError(f"crop must be a multiple of {STRIDE}, not {self.crop}.")
        if not self.crop and (self.crops, self.zoom, self.contrast) != (1, 1, 1):
            raise InputError("crops, zoom and contrast need a crop. Set one, or set them to 1.")

    @property
    def for_detection(self) -> RpnSettings:
        """The part that the trained detector keeps."""
        return RpnSettings(**{each.name: getattr(self, each.name) for each in fields(RpnSettings)})
