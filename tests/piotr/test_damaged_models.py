"""A model with any value in any place is refused with one message, or else detects."""

import json
import random
from copy import deepcopy
from dataclasses import replace

import cv2
import numpy as np
import pytest
import scipy.io

from msped_core import InputError
from piotr_port import Forest, load_detector
from piotr_port.model_files import detector_arrays
from tests.damage import capped
from tests.made_up import resave_as_7_3, warm_figure, warm_figure_model

NUMBERS = [0, 1, -1, 2, 3, 7, 0.5, 1e-40, 33, 4096, 10**6, 2**31, 2**63, 1e300, np.inf, np.nan]
OTHERS = ["", "none", "ms", "gray", "released", "intended", [], [1, 2, 3], {"a": 1}, True]
SETTINGS = "n_per_oct n_oct_up n_approx lambdas pad min_ds stride casc_thr casc_cal rescale nms"


@pytest.fixture
def warm():
    scipy.io.savemat("warm.mat", warm_figure_model())
    return load_detector("warm.mat")


def odd(value, chance):
    """Another value in place of `value`, or of one of its parts."""
    if isinstance(value, dict) and value and chance.random() < 0.95:
        key = chance.choices(list(value), [len(repr(part)) ** 0.7 for part in value.values()])[0]
        rest = {name: part for name, part in value.items() if name != key}
        return rest if chance.random() < 0.03 else rest | {key: odd(value[key], chance)}
    if isinstance(value, list | tuple) and value and chance.random() < 0.7:
        at = chance.randrange(len(value))
        return [*value[:at], odd(value[at], chance), *value[at + 1 :]]
    if isinstance(value, np.ndarray) and value.size and chance.random() < 0.9:
        return odd_array(value, chance)
    return chance.choice(NUMBERS * 3 + OTHERS)


def odd_array(array, chance):
    if array.dtype.names:
        array, field = deepcopy(array), chance.choice(array.dtype.names)
        array[field][0, 0] = odd(array[field][0, 0], chance)
        return array
    if chance.random() < 0.2:
        return chance.choice([array.T, array[:-1], array[0], array[None], array[:0], array + 1j])
    with np.errstate(all="ignore"):
        values = array.astype(float)
        values.flat[chance.randrange(array.size)] = chance.choice(NUMBERS)
        return values.astype(chance.choice([array.dtype] * 4 + [np.int8, np.uint64, float]))


def odd_mat(chance, detector):
    scipy.io.savemat("odd.mat", {"detector": odd(warm_figure_model()["detector"], chance)})
    if chance.random() < 0.8:
        return load_detector("odd.mat")
    resave_as_7_3("odd.mat", "odd-7.3.mat")
    return load_detector("odd-7.3.mat")


def odd_npz(chance, detector):
    if chance.random() < 0.3:
        detector = replace(detector, filters=np.ones((3, 3, 11, 4), np.float32) / 9)
    arrays = detector_arrays(detector)
    if chance.random() < 0.7:
        arrays["settings"] = json.dumps(odd(json.loads(arrays["settings"]), chance))
    else:
        name = chance.choice(list(arrays))
        arrays[name] = odd(arrays[name], chance)
    np.savez("odd.npz", **arrays)
    return load_detector("odd.npz")


def odd_setting(chance, detector):
    name = chance.choice(SETTINGS.split())
    usual = {"lambdas": [0, 0.1, 0.1, 0], "pad": [8, 8], "min_ds": [50, 20]}
    return detector.modify(**{name: odd((usual | {"nms": vars(detector.nms)}).get(name), chance)})


def refusal(damage, seed, detector):
    try:
        detector = damage(random.Random(seed), detector)
        boxes = detector.detect(*warm_figure(10, 10, size=(70, 45)))
    except InputError as error:
        return str(error)
    assert np.isfinite(boxes).all()
    return None


@pytest.mark.parametrize("damage", [odd_mat, odd_npz, odd_setting])
def test_odd_values_are_refused_or_harmless(warm, damage):
    refusals = [refusal(damage, seed, warm) for seed in range(60)]
    assert 20 < sum(map(bool, refusals)) < 60


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["n_oct_up=8", "n_per_oct=256"], "pyramid would be too large"),
        (["pad=1024,1024", "n_oct_up=2", "n_per_oct=256"], "pyramid would be too large"),
        (["stride=1e30"], "stride must be"),
        (["lambdas=0,0,0,1e6"], "lambdas must be"),
        (["nms.thr=x"], "setting thr"),
    ],
)
def test_a_setting_without_end_is_refused_quickly(warm, refused, write, settings, message):
    write("pair.png", cv2.imencode(".png", np.dstack(warm_figure()))[1].tobytes())
    changes = [word for setting in settings for word in ("--set", setting)]
    with capped(seconds=5):
        assert message in refused(
            "detect", "warm.mat", "--visible", "pair.png", "-o", "a", *changes
        )


def test_a_checked_forest_cannot_be_changed():
    child, zeros = np.array([[2], [0], [0]]), np.zeros((3, 1), int)
    forest = Forest(zeros, zeros, child, zeros + 1)
    child[0] = zeros[0] = 10**6
    assert forest.apply([[0]]).tolist() == [1]
    with pytest.raises(ValueError, match="read-only"):
        forest.child[0] = 10**6


def test_a_tree_without_end_is_refused_quickly():
    child = np.arange(2, 10**6 + 2)[:, None]
    child[-2:] = 0
    with capped(seconds=2), pytest.raises(InputError, match="may be 64 deep"):
        Forest(child * 0, child, child, child)
