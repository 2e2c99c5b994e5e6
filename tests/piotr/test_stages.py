"""Each channel function against the toolbox's own output."""

from dataclasses import replace

import numpy as np
import pytest

import piotr_port as pp
from msped_core.matfile import read_mat
from tests.reference import golden, model


@pytest.fixture(params=["stages_small.npz", "stages_odd.npz"])
def z(request, data):
    return golden(request.param)


def close(ours, theirs, tolerance):
    assert ours.dtype == theirs.dtype
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, strict=True)


@pytest.mark.parametrize("space", ["luv", "gray", "hsv", "rgb"])
def test_colour(z, space):
    close(pp.rgb_convert(z["in_rgb"], space), z[f"rgbConvert_{space}"], 1e-6)


def test_colour_from_float(z):
    close(pp.rgb_convert(z["in_rgb"] / np.float32(255)), z["rgbConvert_luv_from_float"], 1e-6)


@pytest.mark.parametrize(
    ("key", "radius", "step"),
    [("r0p5", 0.5, 1), ("r1", 1, 1), ("r1_s2", 1, 2), ("r2", 2, 1), ("r5", 5, 1)],
)
def test_smoothing(z, key, radius, step):
    # Above radius 1 the toolbox keeps running sums, which gather rounding errors.
    tolerance = 1e-6 if radius <= 1 else 3e-5
    close(pp.conv_tri(z["rgbConvert_luv"], radius, step), z[f"convTri_{key}"], tolerance)


def test_smoothing_an_image_smaller_than_the_filter(z):
    close(pp.conv_tri(z["rgbConvert_luv"][:10, :9], 5), z["convTri_r5_tiny"], 1e-6)


def test_gradients(z):
    for ours, key in zip(pp.gradient(z["rgbConvert_luv"]), ["Gx", "Gy"], strict=True):
        close(ours, z[f"gradient2_{key}"], 0)


def test_magnitude_and_angle(z):
    thermal = z["in_rgbt"][..., 3] / np.float32(255)
    for key, ours, tolerance in [
        ("gradientMag_raw", pp.gradient_magnitude(z["rgbConvert_luv"]), 0),
        ("gradientMag", pp.gradient_magnitude(z["rgbConvert_luv"], 5), 1e-4),
        ("gradientMag_thermal_full", pp.gradient_magnitude(thermal, full=True), 0),
    ]:
        close(ours[0], z[f"{key}_M"], tolerance)
        close(ours[1], z[f"{key}_O"], 5e-7)


@pytest.mark.parametrize(
    ("size", "soft"), [(2, 0), (2, 1), (4, 0), (4, 1), (6, 0), (6, 1), (4, -1), (4, -2)]
)
def test_histograms(z, size, soft):
    ours = pp.gradient_histogram(z["gradientMag_M"], z["gradientMag_O"], size, 6, soft)
    close(ours, z[f"gradientHist_bin{size}_o6_soft{soft}".replace("-", "m")], 1e-5)


def test_full_circle_histogram(z):
    polar = z["gradientMag_thermal_full_M"], z["gradientMag_thermal_full_O"]
    ours = pp.gradient_histogram(*polar, 2, 18, -1, full=True)
    close(ours, z["gradientHist_thermal_bin2_o18_softm1_full"], 1e-7)


def test_hog(z):
    ours = pp.hog(z["gradientMag_M"], z["gradientMag_O"], 4, 6)
    close(ours, z["gradientHist_bin4_o6_soft1_hog1"], 1e-6)


def test_thermal_channels(z):
    thermal = z["in_rgbt"][..., 3]
    close(pp.amplify(np.arange(256, dtype=np.uint8)), z["thermal_gain_lut"], 0)
    close(pp.thermal_intensity(thermal), z["TRaw"], 0)
    close(pp.thermal_hog(thermal), z["THog"], 1e-6)
    close(pp.thermal_magnitude(thermal), z["TMag"], 1e-3)
    close(pp.thermal_gradients(thermal), z["TMagTOri"], 1e-3)


def test_resampling(z):
    sizes = [z[key].shape[:2] for key in z if key.startswith("imResample_u8")]
    assert len(sizes) >= 7
    luv = z["rgbConvert_luv"]
    for height, width in sizes:
        close(pp.resample(luv, (height, width)), z[f"imResample_f32_{height}x{width}"], 1e-6)
        close(pp.resample(z["in_rgbt"], (height, width)), z[f"imResample_u8_{height}x{width}"], 0)
    close(pp.resample(luv, 0.5), z["imResample_f32_scale0p5"], 1e-6)
    close(pp.resample(luv, (70, 40), 1.25), z["imResample_f32_70x40_norm1p25"], 1e-6)


@pytest.mark.parametrize(
    ("amount", "fill"),
    [((4, 3), "replicate"), ((2, 2), 0), ((1, 2, 3, 4), "symmetric"), ((3, 2), "circular")],
)
def test_padding(z, amount, fill):
    key = f"imPad_{'x'.join(map(str, amount))}_{fill or 'zero'}"
    close(pp.pad(z["imPad_in"], amount, fill), z[key], 0)


@pytest.mark.parametrize(
    "key",
    [
        "AcfInria",
        "AcfCaltech+",
        "AcfKAIST2015-RGB-T-THOG",
        "AcfKAIST2015-RGB-T-TM-TO",
        "AcfKAIST2015-RGB-T-THOG_shrink6",
    ],
)
def test_all_channels_of_a_model(z, key):
    channels = replace(model(key.split("_")[0]).pyramid.channels, thermal_gain=1)
    if key.endswith("shrink6"):
        channels = replace(channels, shrink=6)
    ours, theirs = channels.compute(z["in_rgb"], z["in_rgbt"][..., 3]), z[f"chnsCompute_{key}"]
    close(ours, theirs, 0.005)  # The noise floor of two exact builds of the toolbox.
    assert np.abs(ours - theirs).mean() < 7e-6


def test_filters_align_as_in_matlab(data):
    z = golden("checkerboards.npz")
    (bank,) = read_mat(
        (data / "piotr/models/Checkerboards_filters_4x3.mat").read_bytes(), ""
    ).values()
    filters = bank.reshape(*bank.shape[:2], -1, 39)[:, :, :1].repeat(2, axis=2)
    close(pp.filter_channels(z["same/input"], filters), z["same/output"], 1e-6)
