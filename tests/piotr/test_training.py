from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from msped_core.examples import Example
from msped_eval import load_recipe
from msped_eval.training.channels import trainer_of
from piotr_port import Trainer
from piotr_port.fitting import fit_lambdas, fit_ldcf_filters
from piotr_port.samples import Features, Store, fit_units
from piotr_port.training import _accumulate
from piotr_port.windows import away_from, grid
from tests.made_up import warm_figure
from tests.reference import golden, pair


@pytest.fixture
def first_stage(data):
    """The golden, the trainer that made it, its windows, and the places of its positives."""
    expected = golden("training_stage0.npz")
    names = ["day_campus", "day_street", "night_street"]
    examples = [Example(partial(pair, name), expected[f"gt/{name}"]) for name in names]
    trainer = trainer_of(load_recipe("acf-t-thog", {"n_per_neg": 6}).settings_on("kaist"))
    return expected, trainer, trainer.windows(examples), trainer.persons(examples)


def cut(windows, places):
    return np.array([w for _, of_frame in windows.map(np.array, places, "") for w in of_frame])


def test_the_first_stage_cuts_the_toolboxs_windows(first_stage):
    expected, trainer, windows, persons = first_stage
    np.testing.assert_array_equal(cut(windows, persons), expected["pos_windows"][::2])
    negatives = trainer.negatives(windows, None, np.random.default_rng(0))
    ours, theirs = cut(windows, negatives), expected["neg_windows"]
    assert sorted(map(bytes, ours)) == sorted(map(bytes, theirs))


def test_the_positives_and_their_flips_have_the_toolboxs_features(first_stage):
    expected, _, windows, persons = first_stage
    store = Store(Features(windows, smooth=0.5), 18, None)
    store.fill(2 * np.arange(9), persons, "", flip=True)
    np.testing.assert_allclose(store.first(18), expected["pos_features_rgbt"], atol=1e-4)


def test_lambdas_are_the_toolboxs_but_thermal_ones_come_from_thermal(first_stage):
    expected, _, windows, persons = first_stage
    visible_only = replace(windows, channels=replace(windows.channels, thermal=()))
    ours = fit_lambdas(visible_only, persons, convert_first=True)
    np.testing.assert_allclose(ours, expected["lambdas_rgb"], atol=1e-5)

    def flat(example):
        visible, thermal = example.images()
        return example._replace(images=lambda: (visible, np.full_like(thermal, 50)))

    blank = replace(windows, examples=list(map(flat, windows.examples)), _kept={})
    assert fit_lambdas(blank, persons, False)[4] != fit_lambdas(windows, persons, False)[4]


def test_checkerboards_are_stored_far_finer_than_a_bin(first_stage):
    _, _, windows, persons = first_stage
    features = Features(windows, 0.5, checkerboards="intended")
    store = Store(features, 9, fit_units(features, persons))
    store.fill(np.arange(9), persons, "")
    assert store.first(9).shape == (9, 214_656)
    cells = store.first(9)[:, ::39].reshape(9, 43, 8, 16)  # The first filter is the next column.
    exact = golden("training_stage0.npz")["pos_features_rgbt"][::2].reshape(cells.shape)
    errors = np.abs(cells[:, :, :-1] - exact[:, :, 1:]).max(axis=(0, 2, 3))
    assert (errors <= 1e-4 * exact.max(axis=(0, 2, 3))).all()


def test_the_grid_is_cut_short():
    boxes = grid((512, 640), (50, 20.5), 25)
    assert len(boxes) == 25
    np.testing.assert_allclose(np.unique(boxes[:, 0]), np.linspace(1, 619.5, 6)[:5])


def test_an_ignore_region_counts_by_the_share_of_the_candidate():
    candidate, large = np.array([[10.0, 10, 10, 10]]), [0, 0, 100, 100]
    assert len(away_from(candidate, np.array([[*large, 0]]))) == 1
    assert len(away_from(candidate, np.array([[*large, 1]]))) == 0


def test_ldcf_filters_are_the_main_components_of_patches():
    along_x = np.random.default_rng(0).random((200, 1, 16, 1)).repeat(32, axis=3)
    filters = fit_ldcf_filters(along_x, 3, 3)[:, :, 0]
    np.testing.assert_allclose(filters, filters[:1].repeat(3, axis=0), atol=1e-6)
    flat = filters.reshape(9, 3)
    np.testing.assert_allclose(flat.T @ flat, np.eye(3), atol=1e-6)


@given(st.integers(0, 20), st.integers(0, 20), st.integers(20, 30))
def test_new_negatives_are_all_kept_and_old_ones_fill_the_room(n_old, n_new, room):
    old, new = np.arange(n_old * 5.0).reshape(-1, 5), -1 - np.arange(n_new * 5.0).reshape(-1, 5)
    slots, places = _accumulate(old, new, room, np.random.default_rng(0))
    assert len(places) == min(n_old + n_new, room)
    np.testing.assert_array_equal(places[slots], new)
    kept = np.setdiff1d(np.arange(len(places)), slots)
    np.testing.assert_array_equal(places[kept], old[kept])


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (np.empty((0, 5)), "no person to train on"),
        ([[1, 1, 40, 100, 1]], "no person to train on"),
        ([[1, 1, 40, 100, 0], [1, 1, 200, 200, 1]], "there are no negatives"),
        ([[1, 1, 4e6, 1e7, 0]], "a.png: A label is over four times as large"),
    ],
)
def test_frames_that_teach_nothing_are_named(truth, message):
    image = np.random.default_rng(0).integers(256, size=(160, 160, 3), dtype=np.uint8)
    with pytest.raises(ValueError, match=message):
        Trainer(n_weak=(1,)).train(
            [Example(lambda: (image, None), np.array(truth, float), "a.png")]
        )


def test_a_label_far_outside_its_image_is_refused():
    stray = Example(warm_figure, np.array([[400.0, 11, 20, 56, 0]]), "a.png")
    with pytest.raises(ValueError, match=r"a\.png: A label lies far outside"):
        Trainer(model_ds=(50, 20.5), model_ds_pad=(64, 32)).train([stray])
