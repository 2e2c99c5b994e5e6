"""Each kernel against a slow and obvious twin, and the quirks that are kept for fidelity."""

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

import piotr_port as pp
from msped_core import InputError

sides = st.integers(1, 40)


def noise(*shape):
    return np.random.default_rng(shape).random(shape, np.float32)


@given(sides, sides, st.integers(1, 7))
def test_smoothing_is_a_mirrored_triangle(height, width, radius):
    image = slow = noise(height, width, 2)
    taps = np.convolve(np.ones(radius + 1), np.ones(radius + 1)) / (radius + 1) ** 2
    for axis in (0, 1):
        slow = scipy.ndimage.convolve1d(slow, taps, axis, mode="reflect")
    np.testing.assert_allclose(pp.conv_tri(image, radius), slow, atol=1e-6)


def _resampling_matrix(old, new):
    if new < old:
        return np.eye(old).repeat(new, axis=0).reshape(new, old, old).mean(axis=1)
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    return np.array([np.interp(centres, np.arange(old), unit) for unit in np.eye(old)]).T


@given(sides, sides, sides, sides)
def test_resampling_averages_or_interpolates(height, width, new_height, new_width):
    image = noise(height, width)
    slow = _resampling_matrix(height, new_height) @ image @ _resampling_matrix(width, new_width).T
    np.testing.assert_allclose(pp.resample(image, (new_height, new_width)), slow, atol=2e-5)


@given(sides, sides, st.tuples(*[st.integers(0, 50)] * 4), st.sampled_from(["symmetric", 7]))
def test_padding_is_numpys(height, width, amount, fill):
    image = noise(height, width)
    mode = {"mode": "symmetric"} if fill == "symmetric" else {"constant_values": 7}
    assert np.array_equal(
        pp.pad(image, amount, fill), np.pad(image, [amount[:2], amount[2:]], **mode)
    )


@given(sides, sides, st.integers(1, 7), st.integers(1, 7))
def test_filtering_is_the_centre_of_a_convolution(height, width, rows, columns):
    channels, filters = noise(height, width, 2), noise(rows, columns, 2, 3)
    ours = pp.filter_channels(channels, filters)
    for f, c in np.ndindex(3, 2):
        full = scipy.signal.convolve2d(channels[..., c], filters[..., c, f])
        centre = full[rows // 2 :, columns // 2 :][:height, :width]
        np.testing.assert_allclose(ours[..., f * 2 + c], centre, atol=1e-5)


@given(st.integers(6, 30), st.integers(6, 30), st.integers(1, 6), st.integers(1, 9))
def test_histograms_share_out_each_cells_mean(height, width, size, n_orients):
    magnitude, angle = pp.gradient_magnitude(noise(height, width, 3))
    rows, columns = height // size, width // size
    cells = magnitude[: rows * size, : columns * size].reshape(rows, size, columns, size)
    histograms = pp.gradient_histogram(magnitude, angle, size, n_orients, soft_bin=0)
    np.testing.assert_allclose(histograms.sum(axis=2), cells.mean(axis=(1, 3)), atol=1e-5)


def test_an_exact_half_rounds_down():
    assert pp.resample(np.array([[10, 11], [10, 11]], np.uint8), 0.5).item() == 10


def test_angles_come_from_a_table():
    ramp = np.arange(8, dtype=np.float32) + 0.003 * np.arange(8, dtype=np.float32)[:, None]
    assert pp.gradient_magnitude(ramp)[1][4, 4] == pytest.approx(np.arccos(0.9999), rel=1e-3)


@pytest.mark.parametrize(("slope", "expected"), [(1, 5), (-1, 14)])
def test_vertical_gradients_go_to_the_upper_bin(slope, expected):
    ramp = (100 + slope * np.arange(16)).astype(np.uint8)[:, None].repeat(16, axis=1)
    features = pp.thermal_hog(ramp)
    assert np.flatnonzero(features[4, 4, :18]).tolist() == [expected]
    assert not features[..., 31].any()


def test_border_cells_get_eight_sevenths():
    flat = pp.gradient_histogram(np.ones((12, 12)), np.zeros((12, 12)), 3, 1)[..., 0]
    short = 8 / 9  # What interpolation leaves of a border cell of three pixels.
    assert flat[1, 1] == pytest.approx(1)
    assert flat[0, 1] == pytest.approx(short * 8 / 7)
    assert flat[0, 0] == pytest.approx((short * 8 / 7) ** 2)


def test_the_thermal_gain_rounds_and_saturates():
    assert pp.amplify(np.array([0, 1, 141, 200], np.uint8)).tolist() == [0, 2, 255, 255]


def test_grey_has_eight_channels_and_is_accepted_as_colour():
    grey = (noise(32, 24) * 255).astype(np.uint8)
    color = np.dstack([grey] * 3)
    assert pp.Channels(color_space="gray").compute(color).shape == (8, 6, 8)
    assert np.array_equal(pp.Channels().compute(grey), pp.Channels().compute(color))


@pytest.mark.parametrize(("use_hog", "depth"), [(0, 10), (1, 28), (2, 27)])
def test_the_depth_follows_the_kind_of_histogram(use_hog, depth):
    image = (noise(32, 24, 3) * 255).astype(np.uint8)
    assert pp.Channels(use_hog=use_hog, color_chn=1).compute(image).shape == (8, 6, depth)


def test_values_that_are_no_numbers_stay_inside_the_arrays():
    image = noise(16, 16)
    image[3, 3], image[9, 9] = np.nan, np.inf
    magnitude, angle = pp.gradient_magnitude(image)
    assert ((angle >= 0) & (angle < np.pi)).all()
    assert pp.gradient_histogram(magnitude, image * 1e30, 4, 6).shape == (4, 4, 6)
    with pytest.raises(InputError, match=r"must lie in 0\.\.1"):
        pp.rgb_convert(np.dstack([image] * 3))
