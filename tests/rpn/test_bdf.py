from dataclasses import replace

import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import caffe_port
import fusion_rpn
from fusion_rpn import BdfTraining
from fusion_rpn.a_trous import ATrous, merged
from fusion_rpn.bdf_training_settings import Quota
from fusion_rpn.preprocessing import net_inputs
from fusion_rpn.proposals import survivors
from fusion_rpn.roi_features import RoiFeatures, to_rois
from fusion_rpn.sample_files import StoredSamples, shortened, write_samples
from msped_core import InputError
from msped_core.boxes import largest_overlap, overlap
from msped_core.nms import nms
from piotr_port import Boosting, half_log_odds
from prototxt.generate import Architecture
from tests.rpn import narrow

EXAMPLES = [narrow.example(seed) for seed in range(8)]
TINY = BdfTraining(
    n_weak=(2, 4, 8),
    train_proposals=40,
    n_first_neg=60,
    n_neg=30,
    n_acc_neg=70,
    n_per_neg=10,
    hard_above=-100,
    boosting=Boosting(2, frac_ftrs=0.1, discrete=False),
)
seeds = st.integers(0, 2**32 - 1)


def _features(detector, layers, boxes, pair):
    extractor = RoiFeatures(detector.net, layers)
    maps = detector.activations(*pair, extractor.blobs)
    return extractor(maps, to_rois(boxes, pair[0].shape[:2], 1.5))


def _whole_net(definition, detector, boxes, pair):
    net = caffe_port.Net(definition, backend="numpy")
    net.copy_from(detector.net.weights)
    inputs = net_inputs(list(detector.spectra), *pair, detector.settings)
    rois = to_rois(boxes, pair[0].shape[:2], 1.5)[:, :, None, None]
    (features,) = net.forward(**inputs, rois=rois).values()
    return features


@pytest.mark.parametrize("backend", ["numpy", "onnx"])
@pytest.mark.parametrize("block", [3, 4, 5])
def test_features_are_those_of_figures_6_9_and_6_10(block, backend):
    detector, pair = narrow.rpn(block, block != 5, backend), narrow.pair(size=(141, 230))
    boxes = np.array([[1, 1, 20, 50], [200, 80, 30, 61], [90.3, 40, 22, 55.5], [95, 42, 20, 50]])
    definition = Architecture("narrow", block, width=1 / 16).features()
    assert_allclose(
        _features(detector, ["conv3_3", "conv4_3_atrous"], boxes, pair),
        _whole_net(definition, detector, boxes, pair),
        atol=1e-4,
    )


def test_features_are_those_of_the_original_codes_net(data):
    folder, pair = data / "caffe/prototxts", narrow.pair(size=(80, 48))
    weights = narrow.random_weights(folder / "rpn_bf_test.prototxt")
    detector = fusion_rpn.RpnDetector(folder / "rpn_bf_test.prototxt", weights, backend="numpy")
    boxes = np.array([[3, 5, 25, 60.0]])
    ours = _features(detector, ["conv3_3", "conv4_3_atrous"], boxes, pair)
    theirs = _whole_net(folder / "rpn_bf_atrous_features.prototxt", detector, boxes, pair)
    assert ours.shape == (1, 37_632)
    assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("block", [4, 5])
def test_every_second_a_trous_value_is_the_plain_one(block):
    detector, blob = narrow.rpn(), f"conv{block}_3"
    a_trous = ATrous(detector.net, blob)
    maps = detector.activations(*narrow.pair(), [blob, a_trous.source])
    dense = a_trous(maps[a_trous.source], np.array([[0, 0, 999, 999]]))
    assert_allclose(dense[..., ::2, ::2], maps[blob], atol=1e-4)


@settings(max_examples=25)
@given(seeds)
def test_crops_give_the_values_of_the_whole_map(seed):
    random, a_trous = np.random.default_rng(seed), ATrous(narrow.rpn().net, "conv4_3")
    source = random.random((1, 16, 61, 90), np.float32)
    corners = random.integers(-12, (95, 66), (random.integers(1, 5), 2))
    needed = np.hstack([corners, corners + random.integers(1, 15, corners.shape)])
    whole, cropped = a_trous(source, np.array([[0, 0, 90, 61]])), a_trous(source, needed)
    for left, top, right, bottom in needed.clip(0):
        area = ..., slice(top, bottom), slice(left, right)
        assert_allclose(cropped[area], whole[area], atol=1e-4)


def test_near_areas_merge_and_far_ones_do_not():
    areas = [(0, 0, 20, 40), (100, 0, 120, 40), (5, 2, 25, 44)]
    assert sorted(merged(areas)) == [(0, 0, 25, 44), (100, 0, 120, 40)]


def test_rois_are_rounded_away_from_zero_and_cut_on_two_sides():
    boxes = np.array([[2, 4, 10, 20], [-9, -9, 200, 200.0]])
    assert to_rois(boxes, (96, 128), 1.5).tolist() == [[0, 2, 5, 17, 35], [0, 0, -15, 285, 143]]
    left = np.linspace(1, 30, 50)
    at_the_border = np.column_stack([left, left, 100 - left, left])
    assert set(to_rois(at_the_border, (96, 100), 1.5)[:, 3]) == {149}


@pytest.mark.parametrize(
    ("layers", "length"),
    [(["conv3_3"], 32), (["conv3_3_ir", "nin"], 32), (["conv4_3", "conv5_3_atrous"], 64)],
)
def test_any_layers_can_be_pooled(layers, length):
    features = _features(narrow.rpn(), layers, EXAMPLES[0].truth, narrow.pair())
    assert features.shape == (1, 49 * length)
    assert features.std() > 0


@pytest.mark.parametrize(
    ("layer", "message"),
    [("conv33", "Did you mean"), ("nin_atrous", "no à trous form"), ("conv1_2_atrous", "no à")],
)
def test_impossible_layers_are_refused(layer, message):
    with pytest.raises(InputError, match=message):
        RoiFeatures(narrow.rpn().net, [layer])


@pytest.mark.parametrize("prior", [True, False])
def test_a_score_is_the_forests_on_top_of_the_rpns_log_odds(prior):
    detector, pair = narrow.bdf().modify(prior=prior), narrow.pair()
    proposals = detector.rpn.modify(nms_overlap=0.7, top=100).detect(*pair)
    scores = detector.forest.apply(_features(detector.rpn, TINY.roi_layers, proposals, pair))
    proposals[:, 4] = scores + prior * half_log_odds(proposals[:, 4])
    expected = nms(proposals + np.array([0, 0, 1, 1, 0]), type="maxg") - (0, 0, 1, 1, 0)
    assert 1 < len(expected) < len(proposals)
    assert_allclose(detector.detect(*pair), expected)


def test_no_proposal_gives_no_box():
    assert narrow.bdf().modify(min_probability=1).detect(*narrow.pair()).shape == (0, 5)


def test_settings_go_to_the_stage_that_has_them():
    changed = narrow.bdf().modify(nms_overlap=0.7, min_height=30)
    assert (changed.settings.nms_overlap, changed.rpn.settings.min_height) == (0.7, 30)
    for changes, message in [({"top": 5}, "Unknown setting"), ({"roi_layers": ["nin"]}, "keeps")]:
        with pytest.raises(InputError, match=message):
            narrow.bdf().modify(**changes)


def test_a_forest_in_the_original_codes_file_loads(tmp_path):
    detector = narrow.bdf()
    fusion_rpn.save_detector(detector, tmp_path)
    files = tmp_path / "test.prototxt", tmp_path / "weights.caffemodel"
    trees = {name: getattr(detector.forest, name) for name in ("fids", "thrs", "child", "hs")}
    scipy.io.savemat(tmp_path / "f.mat", {"detector": {"opts": {"ratio": 1}, "clf": trees}})
    loaded = fusion_rpn.load_detector(*files, forest=tmp_path / "f.mat", backend="numpy")
    assert_array_equal(loaded.detect(*narrow.pair()), detector.detect(*narrow.pair()))
    scipy.io.savemat(tmp_path / "f.mat", {"detector": {"opts": {"pPyramid": 1}, "clf": trees}})
    with pytest.raises(InputError, match="channel features"):
        fusion_rpn.load_detector(*files, forest=tmp_path / "f.mat")


@settings(max_examples=8)
@given(seeds)
def test_stored_samples_read_back(tmp_path_factory, seed):
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("samples")
    features, prior = shortened(random.normal(0, 5e4, (5000, 70))), random.random(5000)
    cuts = np.sort(random.integers(5001, size=5))
    batches = list(zip(np.split(features, cuts), np.split(prior, cuts), strict=True))
    paths = [folder / name for name in "abc"]
    for path, own in zip(paths, (batches[:3], [], batches[3:]), strict=True):
        write_samples(path, own, 70)
    chosen = np.flatnonzero(random.random(5000) < 0.5)
    with StoredSamples(paths, 70, chosen) as samples:
        assert np.isfinite(features).all()
        assert samples.shape == (len(chosen), 70)
        assert_array_equal(samples[:, 60:], features[chosen, 60:])
        assert_array_equal(samples.prior, prior[chosen])


def test_a_threshold_gives_the_count_on_average():
    frames = [np.array([0.9, 0.8, 0.7, 0.1]), np.array([0.6, 0.2])]
    assert [Quota(count, 1, True).threshold(frames) for count in (1, 2, 3)] == [0.8, 0.6, 0]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bdf")
    return fusion_rpn.train_bdf(narrow.rpn(), EXAMPLES, folder, TINY), folder


def test_the_forest_finds_persons_that_the_random_rpn_does_not(tmp_path):
    plan = replace(TINY, n_weak=(8, 16), train_proposals=150, positive_overlap=0.65, n_acc_neg=999)
    plan = replace(plan, n_first_neg=200, n_per_neg=25, test_proposals=150, test_overlap=0.7)
    detector = fusion_rpn.train_bdf(narrow.rpn(), EXAMPLES, tmp_path, plan)
    unseen = [narrow.example(seed) for seed in range(100, 110)]
    before, after = (
        sum(overlap(each.detect(*frame.images())[0], frame.truth[0]) > 0.5 for frame in unseen)
        for each in (detector.rpn, detector)
    )
    assert before <= 4
    assert after >= 8


def test_training_leaves_a_model_and_nothing_else(trained):
    detector, folder = trained
    names = {"model.json", "test.prototxt", "weights.caffemodel", "forest.npz"}
    assert {path.name for path in folder.iterdir()} == names
    loaded = fusion_rpn.load_detector(folder, backend="numpy")
    assert (loaded.forest.n_trees, loaded.settings) == (8, detector.settings)
    assert_array_equal(loaded.detect(*narrow.pair()), detector.detect(*narrow.pair()))
    scores = np.concatenate([loaded.rpn.scan(*each.images())[0][:, 4] for each in EXAMPLES])
    assert (scores >= loaded.settings.min_probability).sum() == 40 * len(EXAMPLES)


@pytest.fixture
def boostings(monkeypatch):
    """What each stage was given. The stage numbered `stop_at` is interrupted."""

    class Record(list):
        stop_at = None

    def train(self, negatives, positives, n_weak, random, prior):
        if len(record) == record.stop_at:
            record.stop_at = None
            raise KeyboardInterrupt
        record.append((negatives[:, :], positives[:, :], prior))
        return original(self, negatives, positives, n_weak, random, prior)

    record, original = Record(), Boosting.train
    monkeypatch.setattr(Boosting, "train", train)
    return record


def test_stages_add_negatives_up_to_the_limit(tmp_path, boostings):
    fusion_rpn.train_bdf(narrow.rpn(), EXAMPLES, tmp_path, replace(TINY, positive_overlap=1))
    assert [len(negatives) for negatives, _, _ in boostings] == [60, 70, 70]
    (first, positives, (priors, certain)), (second, _, _) = boostings[:2]
    assert {row.tobytes() for row in second[:40]} < {row.tobytes() for row in first}
    truth = _features(narrow.rpn(), TINY.roi_layers, EXAMPLES[0].truth, EXAMPLES[0].images())
    assert_allclose(positives[:1], truth, rtol=2e-3, atol=1e-4)
    assert_allclose(certain, [np.log(9999) / 2] * 8)
    assert len(set(priors)) == 60


def test_later_stages_take_only_hard_negatives(tmp_path, boostings):
    plan = replace(TINY, n_weak=(2, 2), hard_above=-3, n_acc_neg=999)
    first = fusion_rpn.train_bdf(narrow.rpn(), EXAMPLES, tmp_path, replace(plan, n_weak=(2,)))
    fusion_rpn.train_bdf(narrow.rpn(), EXAMPLES, tmp_path, plan)
    negatives, _, (prior, _) = boostings[-1]
    is_hard = first.forest.apply(negatives) + prior > -3
    assert len(negatives) > 60
    assert is_hard[60:].all()
    assert not is_hard[:60].all()


def test_a_box_inside_an_ignore_region_is_no_negative():
    truth = np.array([[1, 1, 100, 100, 1], [200, 1, 100, 100, 0]], float)
    boxes = np.array([[10, 10, 10, 10, 1], [210, 10, 10, 10, 1]], float)
    assert_allclose(largest_overlap(boxes, truth), [1, 0.01])


@pytest.mark.parametrize("stage", [0, 2])
def test_an_interrupted_training_goes_on_to_the_same_forest(tmp_path, trained, boostings, stage):
    boostings.stop_at = stage
    with pytest.raises(KeyboardInterrupt):
        fusion_rpn.train_bdf(narrow.rpn(), EXAMPLES, tmp_path, TINY)
    assert not (tmp_path / "model.json").exists()
    resumed = fusion_rpn.train_bdf(narrow.rpn(), EXAMPLES, tmp_path, TINY)
    assert len(boostings) == 3
    assert_array_equal(resumed.forest.hs, trained[0].forest.hs)


def test_changed_images_start_the_training_anew(tmp_path, boostings):
    boostings.stop_at = 1
    with pytest.raises(KeyboardInterrupt):
        fusion_rpn.train_bdf(narrow.rpn(), EXAMPLES[:3], tmp_path, TINY)
    changed = [*EXAMPLES[:2], EXAMPLES[2]._replace(images=EXAMPLES[3].images)]
    fusion_rpn.train_bdf(narrow.rpn(), changed, tmp_path, TINY)
    assert len(boostings) == 1 + 3


def test_the_cache_changes_no_sample(tmp_path, boostings):
    for gigabytes in (0, 1e-3, 1):
        plan = replace(TINY, n_weak=(1,), cache_gb=gigabytes)
        fusion_rpn.train_bdf(narrow.rpn(), EXAMPLES, tmp_path, plan)
    for negatives, _, _ in boostings[1:]:
        assert_allclose(negatives, boostings[0][0], rtol=2e-3, atol=1e-4)


def test_without_an_average_each_frame_gives_its_best(tmp_path):
    plan = replace(TINY, n_weak=(1,), averaged=False, nms_overlap=1)
    detector = fusion_rpn.train_bdf(narrow.rpn(), EXAMPLES[:2], tmp_path, plan)
    best = survivors(detector.rpn.scan(*narrow.pair(50))[0], 1, 40)
    assert sorted(detector.detect(*narrow.pair(50))[:, :4].tolist()) == sorted(best[:, :4].tolist())


def test_frames_that_cannot_teach_are_refused(tmp_path):
    with pytest.raises(InputError, match="No frame has a person"):
        fusion_rpn.train_bdf(narrow.rpn(), [EXAMPLES[0]._replace(truth=np.empty((0, 5)))], tmp_path)
    colour_only = EXAMPLES[0]._replace(images=lambda: (narrow.pair()[0], None))
    with pytest.raises(InputError, match="Frame f0: This model needs a thermal"):
        fusion_rpn.train_bdf(narrow.rpn(), [colour_only], tmp_path)
