import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import caffe_port
import fusion_rpn
import prototxt
from fusion_rpn import RpnSettings, anchors
from fusion_rpn.preprocessing import input_size, prepare
from fusion_rpn.proposals import candidates, survivors
from msped_core import InputError
from msped_core.nms import nms
from prototxt.generate import ARCHITECTURES, Architecture
from tests.rpn import narrow

DEFAULTS = RpnSettings()
seeds = st.integers(0, 2**32 - 1)


def test_anchors_are_those_of_the_code():
    boxes = anchors.anchors((48, 60), DEFAULTS)
    assert len(boxes) == 25_920
    assert_allclose(boxes[:9, 2:], np.outer(2.6 * 1.3 ** np.arange(9), (10, 24)))
    centres = boxes[:, :2] + (boxes[:, 2:] - 1) / 2
    assert_allclose(centres[[0, 8, 9, 9 * 48]], [[8.5, 8.5], [8.5, 8.5], [8.5, 24.5], [24.5, 8.5]])


@given(seeds)
def test_decoding_undoes_encoding_and_blobs_hold_rows(seed):
    random = np.random.default_rng(seed)
    grid = tuple(random.integers(1, 5, 2).tolist())
    reference = anchors.anchors(grid, DEFAULTS)
    boxes = random.uniform(1, 300, reference.shape)
    blob = anchors.to_blob(anchors.encode(boxes, reference), grid)
    assert blob.shape == (1, 36, *grid)
    assert_allclose(anchors.decode(anchors.to_rows(blob, 9), reference), boxes)


def test_the_image_is_bgr_without_its_mean_and_enlarged_between_pixel_centres():
    image = np.zeros((12, 16, 3), np.uint8)
    image[..., 0] = 9 * np.arange(16)
    blob = prepare(image, DEFAULTS)
    assert (blob.shape, blob.dtype) == ((1, 3, 18, 24), np.float32)
    assert_allclose(blob[0, :2, 5, 5], [-103.94, -116.78], atol=1e-4)
    ramp = 9 * ((np.arange(24) + 0.5) / 1.5 - 0.5).clip(0, 15)
    assert_allclose(blob[0, 2, 0], ramp - 123.68, atol=1e-4)
    assert_array_equal(prepare(image[..., 0], DEFAULTS), prepare(image[..., [0, 0, 0]], DEFAULTS))


@pytest.mark.parametrize(
    ("size", "changes", "expected"),
    [
        ((512, 640), {}, (768, 960)),
        ((33, 35), {}, (50, 53)),
        ((240, 320), {"short_side": 720}, (720, 960)),
        ((1024, 2048), {"short_side": 720}, (480, 960)),
    ],
)
def test_input_sizes(size, changes, expected):
    assert input_size(size, RpnSettings(**changes)) == expected


def test_one_anchor_worked_by_hand():
    probabilities, offsets = np.zeros((1, 2, 9 * 45, 60), "f4"), np.zeros((1, 36, 45, 60), "f4")
    probabilities[0, 1, 2 * 45 + 20, 30] = 0.75
    offsets[0, 8:12, 20, 30] = 0.5, -0.25, 0, np.log(2)
    width, height = 26 * 1.69, 62.4 * 1.69
    x, y = 8.5 + 30 * 16 + width / 2, 8.5 + 20 * 16 - height / 4
    corners = np.array([x, y] * 2) + np.outer((-0.5, 0.5), (width - 1, 2 * height - 1)).ravel()
    x1, y1, x2, y2 = (corners - 1) * ([639 / 959, 479 / 719] * 2) + 1
    boxes = candidates(probabilities, offsets, (480, 640), DEFAULTS)
    assert_allclose(boxes[0], [x1, y1, x2 - x1, y2 - y1, 0.75], rtol=1e-6)
    for excess, is_kept in ((0.99, True), (1.01, False)):  # Both ends count towards a size.
        for limit in ({"min_height": y2 - y1 + excess}, {"min_width": x2 - x1 + excess}):
            best = candidates(probabilities, offsets, (480, 640), RpnSettings(**limit))[0]
            assert (best[4] == 0.75) == is_kept
    assert boxes[:, :2].min() == 1
    assert_allclose((boxes[:, :2] + boxes[:, 2:4]).max(axis=0), (640, 480))


def test_a_huge_offset_gives_the_whole_image():
    offsets = np.zeros((1, 36, 9, 12), "f4")
    offsets[0, 2:4] = 1e6
    boxes = candidates(np.ones((1, 2, 81, 12), "f4"), offsets, (96, 128), DEFAULTS)
    assert boxes[0].tolist() == [1, 1, 127, 95, 1]


def test_nms_counts_both_ends_of_a_box():
    boxes = np.array([[1, 1, 9, 9, 0.9], [4.2, 1, 9, 9, 0.8]])
    assert len(nms(boxes, type="maxg")) == 2
    assert_array_equal(survivors(boxes, 0.5, 40), boxes[:1])


@given(seeds, st.integers(1, 30), st.sampled_from([0.1, 0.5, 0.7]))
def test_stopping_early_changes_nothing(seed, most, overlap):
    boxes = np.random.default_rng(seed).integers(10, 40, (300, 5)).astype(float)
    boxes[:, 4] = np.sort(boxes[:, 4])[::-1]
    everything = anchors.exclusive(nms(anchors.inclusive(boxes), type="maxg", overlap=overlap))
    assert_array_equal(survivors(boxes, overlap, most), everything[:most])


@pytest.mark.parametrize("net", ARCHITECTURES, ids=lambda net: net.name)
def test_every_net_detects_alike_on_both_backends(net):
    first, second = (
        narrow.rpn(net.fuse_after, net.nin, backend).modify(top=10).detect(*narrow.pair())
        for backend in ("numpy", "onnx")
    )
    assert first.shape == (10, 5)
    assert (np.diff(first[:, 4]) <= 0).all()
    assert_allclose(first, second, atol=2e-3)


def test_the_spectrum_chooses_the_image():
    visible, thermal = narrow.pair()
    on_visible = narrow.rpn(None)
    on_thermal = on_visible.modify(spectrum="thermal")
    assert (on_visible.needs_thermal, on_thermal.needs_thermal) == (False, True)
    assert_array_equal(on_thermal.detect(visible, thermal), on_visible.detect(thermal))
    assert_array_equal(on_visible.detect(visible, thermal), on_visible.detect(visible))


def test_a_fusion_net_gives_each_stream_its_own_image():
    (visible, thermal), detector = narrow.pair(), narrow.rpn()
    maps = detector.activations(visible, thermal, ["data_vis", "data_ir"])
    assert_array_equal(maps["data_vis"], prepare(visible, DEFAULTS))
    assert_array_equal(maps["data_ir"], prepare(thermal, DEFAULTS))


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (lambda v, t: (v, None), "needs a thermal image"),
        (lambda v, t: (v, t[1:]), "128x96 but the thermal image is 128x95"),
        (lambda v, t: (v, t.astype("u2")), "must be uint8"),
        (lambda v, t: (v[:8], t[:8]), "would reach the net as 192x12"),
        (lambda v, t: [np.broadcast_to(t[0, 0], (3000, 3000))] * 2, "Set another scale"),
    ],
)
def test_bad_images_are_refused(images, message):
    with pytest.raises(InputError, match=message):
        narrow.rpn().detect(*images(*narrow.pair()))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"anchor_heights": (60, 90)}, "do not fit 2 anchors"),
        ({"nms_overlap": 2}, "from 0 to 1"),
        ({"scale": float("nan")}, "scale must be"),
        ({"overlap": 0.7}, "Did you mean nms_overlap"),
        ({"spectrum": "ir"}, "Unknown spectrum"),
    ],
)
def test_bad_settings_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        narrow.rpn().modify(**changes)


@pytest.mark.parametrize("name", ["vgg16", "rpn/train", "conv3-fusion/features"])
def test_other_nets_are_refused(name):
    with pytest.raises(InputError, match="not the test net of an RPN"):
        fusion_rpn.RpnDetector(prototxt.path(name), {})


def test_a_backbone_is_not_a_detector():
    weights = {k: v for k, v in narrow.rpn().net.weights.items() if "proposal" not in k}
    with pytest.raises(InputError, match="no weights for conv_proposal1, proposal_cls_score"):
        fusion_rpn.RpnDetector(narrow.rpn().definition, weights)


def test_diverged_weights_are_named():
    weights = narrow.random_weights(narrow.rpn().definition)
    weights["proposal_bbox_pred"][1][0] = np.nan
    with pytest.raises(InputError, match="diverge"):
        fusion_rpn.RpnDetector(narrow.rpn().definition, weights).detect(*narrow.pair())


def test_a_saved_detector_gives_the_same_boxes(tmp_path):
    definition = Architecture("two", n_anchors=2, width=1 / 16).test()
    settings = RpnSettings("thermal", scale=1, anchor_heights=(55, 70), nms_overlap=0.7)
    detector = fusion_rpn.RpnDetector(definition, narrow.random_weights(definition), settings)
    fusion_rpn.save_detector(detector, tmp_path)
    boxes = detector.detect(*narrow.pair())
    assert len(boxes) == 40
    assert_array_equal(fusion_rpn.load_detector(tmp_path).detect(*narrow.pair()), boxes)
    files = tmp_path / "test.prototxt", tmp_path / "weights.caffemodel"
    assert_array_equal(
        fusion_rpn.load_detector(*files, changes=vars(settings)).detect(*narrow.pair()), boxes
    )


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda index: index | {"msped_format": 2}, "format version 2"),
        (lambda index: [], "has no format version"),
        (lambda index: index | {"rpn": {"scael": 1}}, "model.json: .*Did you mean scale"),
        (lambda index: index | {"bdf": {"piror": False}}, "Did you mean prior"),
        (lambda index: index | {"bdf": {"roi_layers": ["conv3_3"]}}, "needs 3,136 features"),
    ],
)
def test_a_damaged_folder_is_refused(tmp_path, edit, message):
    fusion_rpn.save_detector(narrow.bdf(), tmp_path)
    path = tmp_path / "model.json"
    path.write_text(json.dumps(edit(json.loads(path.read_text()))))
    with pytest.raises(InputError, match=message):
        fusion_rpn.load_detector(tmp_path)


def test_the_net_of_the_original_code_loads(data, tmp_path):
    theirs = data / "caffe/prototxts/rpn_bf_test.prototxt"
    caffe_port.write_weights(weights := narrow.random_weights(theirs), tmp_path / "final")
    image = narrow.pair(size=(80, 48))[0]
    boxes = fusion_rpn.load_detector(theirs, tmp_path / "final", backend="numpy").detect(image)
    ours = fusion_rpn.RpnDetector(prototxt.path("rpn"), weights, backend="numpy")
    assert len(boxes) > 0
    assert_array_equal(boxes, ours.detect(image))
