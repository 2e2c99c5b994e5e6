from dataclasses import replace

import numpy as np
import pytest

import piotr_port as pp
from tests.made_up import warm_figure
from tests.reference import golden, model, pair

MODELS = ["AcfInria", "AcfCaltech+", "LdcfInria", "LdcfCaltech", "AcfKAIST-RGB-T-THOG"]
THOG = "AcfKAIST2015-RGB-T-THOG"


def _pyramid(config):
    if config == "AutoLambdas":
        return replace(model("AcfCaltech+").pyramid, lambdas=())
    if not config.startswith("Config"):
        return model(config).pyramid
    dense = replace(model(THOG).pyramid, n_per_oct=10, n_oct_up=1, n_approx=0, smooth=0)
    if config == "Config3":
        return dense
    return replace(dense, channels=replace(dense.channels, shrink=6), pad=(12, 12), min_ds=(50, 24))


@pytest.mark.parametrize("image", ["day_campus", "crowd_640x480", "odd_333x251"])
@pytest.mark.parametrize("config", [*MODELS, THOG, "Config2", "Config3", "AutoLambdas"])
def test_levels_match_the_toolbox(data, config, image):
    prefix = f"{config}/{image}/"
    z = {
        key.removeprefix(prefix): v
        for key, v in golden("pyramids.npz").items()
        if key.startswith(prefix)
    }
    levels = _pyramid(config).compute(*pair(image))
    channels = [level.channels for level in levels]
    if config.startswith("Ldcf"):
        channels = [pp.ldcf(level, model(config).filters) for level in channels]

    np.testing.assert_allclose([level.scale for level in levels], z["scales"], rtol=1e-14)
    np.testing.assert_allclose([level.scale_hw for level in levels], z["scaleshw"], rtol=1e-14)
    assert [list(level.shape) for level in channels] == z["shapes"].tolist()
    means = [level.mean(axis=(0, 1), dtype=float) for level in channels]
    np.testing.assert_allclose(means, z["means"], rtol=1e-4, atol=2e-5)
    for key in [key for key in z if key.startswith("level")]:
        errors = np.abs(channels[int(key.removeprefix("level"))] - z[key])
        assert errors.mean() < 1e-5  # Single pixels may change their bin.
        assert np.percentile(errors, 99) < 1e-4
    if config == "AutoLambdas":
        np.testing.assert_allclose(
            _pyramid(config).estimate_lambdas(*pair(image)), z["lambdas"], atol=1e-4
        )


def test_small_levels_come_from_the_half_size_image():
    image = np.random.default_rng(1).integers(0, 256, (128, 128, 3), dtype=np.uint8)
    pyramid = pp.Pyramid(n_per_oct=1, n_approx=0, smooth=0, convert_first=False)
    quarter = pyramid.compute(image)[2].channels
    assert np.array_equal(quarter, pp.Channels().compute(pp.resample(pp.resample(image, 0.5), 0.5)))
    assert not np.array_equal(quarter, pp.Channels().compute(pp.resample(image, 0.25)))


def test_colour_is_padded_by_replication_and_thermal_by_zero():
    pyramid = pp.Pyramid(pp.Channels(thermal=("T",)), n_approx=0, pad=(8, 4))
    level = pyramid.compute(*warm_figure())[0].channels
    assert level.shape == (36, 42, 11)
    assert np.array_equal(level[0, :, :3], level[2, :, :3])
    assert not level[:2, :, 3:].any()
    assert level[2:-2, 1:-1, 10].all()


def test_a_blank_image_gives_lambdas_that_are_numbers():
    levels = pp.Pyramid().compute(np.zeros((80, 80), np.uint8))
    assert all(np.isfinite(level.channels).all() for level in levels)
