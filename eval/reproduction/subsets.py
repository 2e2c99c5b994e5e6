"""The papers' training and test sets (thesis Tables 4.2 to 4.4, Fritz et al. Figure 1)."""

from msped_eval.label_sets import IMPROVED, ORIGINAL_REASONABLE, RECONSTRUCTED
from msped_eval.reproduction.cells import Subset

_ZHANG, _OSU = "the revised labels of Zhang et al. 2016", "the person labels of 2017"

KAIST_TRAIN = Subset("kaist-train", "train", 2_500)
KAIST_10X = Subset("kaist-train10x", "train10x", 25_086)
KAIST_NEW = Subset("kaist-train-new", "train10x", 7_601, labels="the revised labels of Li et al.")
KAIST_TEST = Subset(
    "kaist-test", "test", 2_252, "thesis-reasonable", (RECONSTRUCTED, ORIGINAL_REASONABLE)
)
KAIST_TEST_NEW = Subset("kaist-test-new", "test", 2_252, "fritz-reasonable", (IMPROVED,))

CALTECH_TRAIN = Subset("caltech-train", "train", 4_250)
CALTECH_10X = Subset("caltech-train10x", "train10x", 42_782)
CALTECH_NEW = Subset("caltech-train-new", "train", 4_250, labels=_ZHANG)
CALTECH_10X_NEW = Subset("caltech-train10x-new", "train10x", 42_782, labels=_ZHANG)
CALTECH_TEST = Subset("caltech-test", "test", 4_024, "caltech-reasonable", ("caltech-test",))

CITYPERSONS = Subset("citypersons-train", "train", 2_975)

CVC_TRAIN = Subset("cvc09-train", "train", 420)
CVC_10X = Subset("cvc09-train10x", "train10x", 4_209)
CVC_TEST = Subset("cvc09-test", "test", 432, "cvc09-reasonable")

OSU_TRAIN = Subset("osu-train", "train", 167, "osu-reasonable", labels=_OSU)
OSU_10X = Subset("osu-train10x", "train10x", 1_667, labels=_OSU)
OSU_TEST = Subset("osu-test", "test", 258, "osu-reasonable", labels=_OSU)

TOKYO_TRAIN = Subset("tokyo-train", "train", 784)
TOKYO_TEST = Subset("tokyo-testval", "testval", 785, "tokyo-reasonable")

SUBSETS = {each.name: each for each in list(vars().values()) if isinstance(each, Subset)}
DATASETS = list(dict.fromkeys(each.dataset for each in SUBSETS.values()))
