import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import msped_core
from piotr_port import half_log_odds, train_forest
from piotr_port.binning import StoredBins
from piotr_port.splits import best_splits
from tests.reference import golden


def classes(seed=0, count=300, length=20):
    random = np.random.default_rng(seed)
    negatives, positives = random.normal(size=(2, count, length)).astype(np.float32)
    return negatives, positives[: count // 2] + np.linspace(0, 1, length, dtype=np.float32)


def same(first, second):
    names = "fids", "thrs", "child", "hs"
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in names)


@pytest.mark.parametrize(
    "case", [f"{kind}_depth{d}" for kind in ("discrete", "real") for d in (1, 2, 4)]
)
def test_the_trees_are_the_toolboxs(data, case):
    expected = golden("boosting.npz")
    forest = train_forest(
        expected["X0"], expected["X1"], 8, max_depth=int(case[-1]), discrete=case[0] == "d"
    )
    for name in ("fids", "child"):
        np.testing.assert_array_equal(getattr(forest, name), expected[f"{case}/{name}"])
    np.testing.assert_allclose(forest.thrs, expected[f"{case}/thrs"], atol=1e-6)
    np.testing.assert_allclose(forest.hs, expected[f"{case}/hs"], atol=1e-4)
    scores = forest.apply(expected["Xtest"])
    np.testing.assert_allclose(scores, expected[f"{case}/scoresTest"].ravel(), atol=1e-4)


@pytest.mark.parametrize("depth", [2, 4])
def test_a_prior_gives_the_scores_of_rpn_bf(data, depth):
    expected = golden("boosting.npz")
    *prior, start = (half_log_odds(expected[f"score{k}"].ravel()) for k in (0, 1, "Test"))
    forest = train_forest(
        expected["X0"], expected["X1"], 8, prior=prior, max_depth=depth, discrete=False
    )
    wanted = expected[f"prior_real_depth{depth}/scoresTest"].ravel()
    np.testing.assert_allclose(forest.apply(expected["Xtest"]) + start, wanted, atol=1e-4)


@given(st.integers(0, 1000), st.sampled_from([3, 50, 3000]), st.integers(1, 20), st.floats(0, 6))
def test_the_pruned_search_finds_the_least_error(seed, count, length, spread):
    random = np.random.default_rng(seed)
    signs = np.where(np.arange(count) % 2, 1, -1)
    bins = StoredBins([random.normal(signs[:, None] * random.random(length), 1)])
    weights = signs * random.lognormal(0, spread, count)
    weights /= np.abs(weights).sum()
    negative, positive = -weights[signs < 0].sum(), weights[signs > 0].sum()
    left = np.array([np.bincount(row, weights, 256).cumsum() for row in bins.table])
    errors = np.minimum(positive - left, negative + left)
    (split,) = best_splits(bins, weights, [np.arange(count, dtype=np.uint32)], [np.arange(length)])
    found = errors[split.fid, split.last_bin] if split else min(negative, positive)
    assert found == pytest.approx(errors.min(), abs=1e-5)


def test_one_seed_gives_one_forest_on_any_number_of_threads():
    def trained(threads, seed):
        msped_core.set_threads(threads)
        samples = classes(count=2000, length=200)
        return train_forest(*samples, 24, seed=seed, max_depth=3, frac_ftrs=0.25, discrete=False)

    assert same(trained(1, 0), trained(3, 0))
    assert not same(trained(1, 0), trained(1, 1))


def test_samples_may_stay_in_a_file():
    negatives, positives = classes()
    with h5py.File("features.h5", "w") as file:
        file["negatives"] = negatives
        forest = train_forest(file["negatives"], positives, 4)
    assert same(forest, train_forest(negatives, positives, 4))


def test_calibration_adds_to_every_tree():
    samples = classes()
    plain, raised = (train_forest(*samples, 8, casc_cal=c).apply(samples[0]) for c in (0, 0.25))
    np.testing.assert_allclose(raised - plain, 2, atol=1e-5)


def test_boosting_stops_when_nothing_is_left_to_learn():
    forest = train_forest([[0], [1]], [[2], [3]], 1000)
    assert forest.n_trees == 19  # Each tree takes exp(-5) of the loss, down to 1e-40.
    assert (forest.apply([[1], [2]]) > 0).tolist() == [False, True]


def test_a_compact_forest_gives_the_same_scores():
    samples = classes(length=100)
    forest = train_forest(*samples, 5)
    used, compact = forest.compact()
    assert len(used) <= 15
    np.testing.assert_array_equal(compact.apply(samples[0][:, used]), forest.apply(samples[0]))


def test_features_of_another_length_are_refused():
    with pytest.raises(ValueError, match="trained on 20 features, not on 21"):
        train_forest(*classes(), 2).apply(np.zeros((1, 21)))


@pytest.mark.parametrize(
    ("negatives", "positives", "settings", "message"),
    [
        ([[0.0]], [], {}, "there are no positives"),
        ([], [[0.0]], {}, "there are no negatives"),
        ([[0, np.nan]], [[1, 1]], {}, "Feature 1 is NaN"),
        ([[0, 0]], [[np.inf, 1]], {}, "Feature 0 is NaN or infinite"),
        ([[0, 0]], [[1]], {}, "2 features and the positives 1"),
        ([[1]], [[1]], {}, "No feature tells"),
        ([[0]], [[1]], {"max_dept": 3}, "Did you mean max_depth"),
        ([[0]], [[1]], {"frac_ftrs": 2}, "frac_ftrs must be from 0 to 1"),
        ([[0]], [[1]], {"prior": ([0, 0], [0])}, "one for each sample"),
        ([[0]], [[1]], {"prior": ([np.nan], [0])}, "prior score must be a number"),
    ],
)
def test_unusable_input_is_named(negatives, positives, settings, message):
    with pytest.raises(ValueError, match=message):
        train_forest(negatives, positives, **settings)
