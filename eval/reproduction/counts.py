"""The printed counts of the data sets and nets. Nothing here is a result of ours."""

from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True)
class Counts:
    """Printed whole numbers about the nets: the same `quantities` for each of the `rows`."""

    title: str
    quantities: str
    rows: dict[str, tuple[int, ...]]
    misprints: dict[str, str] = field(default_factory=dict)


class Tally(NamedTuple):
    """A printed number of `boxes` in so many `images` of a split.

    The `rule` is the lowest height and the highest occlusion level, or a training protocol. The
    labels are published ones, or else those of the user's download of this `kind`.
    """

    name: str
    boxes: int
    images: int
    rule: tuple[int, int] | str
    split: str = "test"
    labels: str = ""
    kind: str = ""


_ORIGINAL, _IMPROVED = "kaist-test-original-reconstructed", "kaist-test-improved"
_TRAIN = "kaist-train-xml"
_CALTECH = (
    Tally("Caltech test-Reasonable", 1_076, 4_024, (50, 1), labels="caltech-test"),
    Tally("Caltech test-All", 2_590, 4_024, (20, 1), labels="caltech-test"),
    Tally("Caltech train", 1_631, 4_250, (50, 0), "train", kind="caltech"),
    Tally("Caltech train10x", 16_376, 42_782, (50, 0), "train10x", kind="caltech"),
)
_CVC = (
    Tally("CVC-09 test-Reasonable", 1_018, 432, (50, 1), kind="cvc09"),
    Tally("CVC-09 test-All", 1_052, 432, (20, 1), kind="cvc09"),
    Tally("CVC-09 train", 1_482, 420, (50, 0), "train", kind="cvc09"),
)
# The thesis leaves heavy occlusion out of KAIST's counts, and Fritz et al. do not. They also
# disagree on the images of CVC-09 train10x.
CENSUSES = {
    "thesis-4.2": (
        "König 2017, Table 4.2: KAIST",
        (
            Tally("KAIST test-Reasonable", 1_639, 2_252, (50, 1), labels=_ORIGINAL),
            Tally("KAIST test-All", 2_019, 2_252, (20, 1), labels=_ORIGINAL),
            Tally("KAIST train", 1_394, 2_500, (50, 0), "train", _TRAIN),
            Tally("KAIST train10x", 13_853, 25_086, (50, 0), "train10x", _TRAIN),
        ),
    ),
    "thesis-4.3": ("König 2017, Table 4.3: Caltech", _CALTECH),
    "thesis-4.4": (
        "König 2017, Table 4.4: CVC-09",
        (*_CVC, Tally("CVC-09 train10x", 15_058, 8_418, (50, 0), "train10x", kind="cvc09")),
    ),
    "fritz-figure-1": (
        "Fritz et al. 2019, Figure 1: the data sets",
        (
            *_CALTECH,
            Tally("Caltech test-Reasonable-new", 912, 4_024, (50, 1)),
            Tally("Caltech test-All-new", 2_323, 4_024, (20, 1)),
            Tally("Caltech train-new", 1_619, 4_250, (50, 0), "train"),
            Tally("CityPersons val-Reasonable", 1_579, 500, (50, 1), labels="citypersons-val"),
            Tally("CityPersons val-All", 1_954, 500, (20, 1), labels="citypersons-val"),
            Tally(
                "CityPersons train", 7_891, 2_975, "citypersons-train", "train", "", "citypersons"
            ),
            *_CVC,
            Tally("CVC-09 train10x", 15_058, 4_209, (50, 0), "train10x", kind="cvc09"),
            Tally("KAIST test-Reasonable", 1_831, 2_252, (50, 2), labels=_ORIGINAL),
            Tally("KAIST test-All", 2_245, 2_252, (20, 2), labels=_ORIGINAL),
            Tally("KAIST test-Reasonable-new", 2_039, 2_252, (50, 2), labels=_IMPROVED),
            Tally("KAIST test-All-new", 3_390, 2_252, (20, 2), labels=_IMPROVED),
            Tally("KAIST train", 1_748, 2_500, (50, 2), "train", _TRAIN),
            Tally("KAIST train10x", 17_419, 25_086, (50, 2), "train10x", _TRAIN),
            Tally("KAIST train-new", 16_509, 7_601, (50, 2), "train"),
            Tally("OSU test-Reasonable", 234, 258, (50, 1)),
            Tally("OSU test-All", 234, 258, (20, 1)),
            Tally("OSU train", 527, 167, (50, 0), "train"),
            Tally("OSU train10x", 5_315, 1_667, (50, 0), "train10x"),
            Tally("Tokyo testval-Reasonable", 880, 785, (50, 1), "testval", kind="tokyo"),
            Tally("Tokyo testval-All", 1_561, 785, (20, 1), "testval", kind="tokyo"),
            Tally("Tokyo train", 1_093, 784, (50, 0), "train", kind="tokyo"),
        ),
    ),
}
_SHARED_LAYERS = {
    "conv1": (38_592, 128, 38_720),
    "conv2": (221_184, 256, 221_440),
    "conv3": (1_474_560, 768, 1_475_328),
    "conv4": (5_898_240, 1_536, 5_899_776),
    "conv5": (7_077_888, 1_536, 7_079_424),
}
COUNTS = {
    "thesis-6.1": Counts(
        "König 2017, Table 6.1: receptive fields",
        "Size / stride",
        {
            **{"conv1_1": (3, 1), "conv1_2": (5, 1), "pool1": (6, 2)},
            **{"conv2_1": (10, 2), "conv2_2": (14, 2), "pool2": (16, 4)},
            **{"conv3_1": (24, 4), "conv3_2": (32, 4), "conv3_3": (40, 4), "pool3": (44, 8)},
            **{"conv4_1": (60, 8), "conv4_2": (76, 8), "conv4_3": (92, 8), "pool4": (100, 16)},
            **{"conv5_1": (132, 16), "conv5_2": (164, 16), "conv5_3": (196, 16)},
            "conv-prop": (128, 16),
        },
        {"conv-prop": "a 3 x 3 layer after conv5_3 sees 196 + 2 x 16 pixels, not fewer than it."},
    ),
    "thesis-6.3": Counts(
        "König 2017, Table 6.3: the parameters of VGG-16",
        "Weights / biases / all",
        {
            **_SHARED_LAYERS,
            "fc6": (102_760_448, 4_096, 102_764_544),
            "fc7": (16_777_216, 4_096, 16_781_312),
            "fc8": (4_096_000, 1_000, 4_097_000),
            "total": (138_344_128, 13_416, 138_357_544),
        },
    ),
    "thesis-6.4": Counts(
        "König 2017, Table 6.4: the parameters of the RPN",
        "Weights / biases / all",
        {
            **_SHARED_LAYERS,
            "conv-prop": (2_359_296, 512, 2_359_808),
            "cls-score": (9_216, 18, 9_234),
            "bbox-pred": (18_432, 36, 18_468),
            "total": (17_097_408, 4_790, 17_102_198),
        },
    ),
    "thesis-features": Counts(
        "König 2017, section 6.5: the forest's features",
        "Length",
        {"conv3-fusion": (50_176,), "conv4-fusion": (75_264,), "conv5-fusion": (75_264,)},
    ),
}
