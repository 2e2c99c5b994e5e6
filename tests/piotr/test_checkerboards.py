from dataclasses import replace

import numpy as np
import pytest

import piotr_port
from piotr_port import Checkerboards, Forest, Level, checkerboard_filters, filter_channels
from piotr_port.checkerboards import Filtered, patterns
from tests.piotr.test_boosting import same
from tests.reference import golden, model, pair


def responses(bank, window):
    """All features of one window of H x W x C cells, with zeros around it."""
    layout = Checkerboards(bank, *window.shape)
    cells = piotr_port.pad(window, layout.margin).ravel(order="F")[:, None]
    return Filtered(layout, cells, 1, np.ones(layout.depth, np.float32))[:, :][0]


@pytest.mark.parametrize("bank", ["intended", "released"])
def test_the_patterns_are_the_published_ones(data, bank):
    published = [entry[bank] for entry in golden("checkerboards_bank.json")]
    ours = [signs.tolist() for signs in patterns(bank)]
    assert len(ours) == 39
    assert sorted(ours) == sorted(published)
    assert bank == "intended" or ours == published


def test_the_intended_bank_convolves_as_matlab_does(data):
    expected = golden("checkerboards.npz")
    features = responses("intended", expected["same/input"]).reshape(2, 16, 24, 39)
    ours = features.transpose(2, 1, 3, 0).reshape(24, 16, 78)
    np.testing.assert_allclose(ours, expected["same/output"], atol=1e-6)


def test_the_released_model_gives_its_own_channels_features_and_boxes(data):
    expected, image = golden("checkerboards.npz"), pair("odd_333x251")[0]
    detector = model("Checkerboards").modify(casc_cal=-0.2)
    levels = detector.pyramid.compute(image)
    np.testing.assert_allclose([level.scale for level in levels], expected["release/scales"])
    np.testing.assert_allclose(levels[10].channels, expected["release/level10"], atol=3e-4)
    features = responses("released", expected["release/window"])
    np.testing.assert_allclose(features, expected["release/window_features"], atol=1e-5)
    windows = detector.scan(image)
    np.testing.assert_allclose(windows[:, :4], expected["release/raw"][:, :4])
    assert np.median(np.abs(windows[:, 4] - expected["release/raw"][:, 4])) < 0.01
    np.testing.assert_allclose(detector.detect(image), expected["release/nms"], atol=1e-3)


def test_the_cascade_reads_what_filtering_everything_would_give():
    random = np.random.default_rng(0)
    channels = random.random((12, 9, 10), np.float32)
    child = np.repeat([[2], [0], [0]], 20, axis=1)
    fids = random.integers(4 * 3 * 10 * 39, size=child.shape)
    forest = Forest(fids, np.zeros(child.shape), child, random.normal(size=child.shape))
    detector = piotr_port.Detector(
        forest, piotr_port.Pyramid(), (16, 12), (16, 12), casc_thr=-np.inf, checkerboards="intended"
    )
    bank = checkerboard_filters()[:, :, None].repeat(10, axis=2)
    filtered = filter_channels(channels, bank).reshape(12, 9, 39, 10).transpose(3, 1, 0, 2)
    windows = [filtered[:, x : x + 3, y : y + 4].ravel() for x in range(7) for y in range(9)]
    scores = detector.scan_level(Level(channels, 1, (1, 1)))[:, 4]
    np.testing.assert_array_equal(scores, forest.apply(windows))
    with pytest.raises(ValueError, match="Did you mean intended"):
        replace(detector, checkerboards="intendet")


def test_filtering_on_demand_grows_the_same_forest(monkeypatch):
    random, layout = np.random.default_rng(0), Checkerboards("intended", 4, 3, 2)
    cells = random.integers(1000, size=(2, 6 * 6 * 2, 1520), dtype=np.uint16)
    samples = [Filtered(layout, own, 1500, np.float32([0.5, 2])) for own in cells]
    prior = random.normal(0, 2, (2, 1500))  # Uneven weights, so that there are several tiers.
    settings = {"frac_ftrs": 0.5, "max_depth": 3, "prior": prior}
    stored = piotr_port.train_forest(*(each[:, :] for each in samples), 6, **settings)
    monkeypatch.setattr("piotr_port.boosting.MAX_STORED_BYTES", 0)
    assert same(stored, piotr_port.train_forest(*samples, 6, **settings))
