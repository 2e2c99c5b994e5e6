"""RPN recipes, from the command line to a detector that finds persons."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import text_format

import caffe_port
import fusion_rpn
import msped_eval
import prototxt
from caffe_port.layers.base import TRAIN
from caffe_port.model import Model
from fusion_rpn.labelling import Normalisation
from fusion_rpn.starting_weights import averaged, folded, unfolded
from msped_eval.datasets.steps import red_channel
from msped_eval.streets import write_streets
from tests.rpn import narrow

STILL = {"base_lr": 0, "max_iter": 1}  # The result is what the training started from.


@pytest.fixture(scope="module")
def streets(tmp_path_factory):
    return write_streets(tmp_path_factory.mktemp("streets"), 48, 24, (128, 192))


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return write_streets(tmp_path_factory.mktemp("few"), 4, 0, (128, 192), seed=1)


@pytest.fixture
def frames(few):
    return msped_eval.open_dataset(few, "train")


def weights_of(folder):
    return caffe_port.read_weights(Path(folder, "weights.caffemodel"))


def same(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


def sibling(recipe):
    (folder,) = Path("runs").glob(f"{recipe}-????????")
    return folder


def test_the_whole_chain_finds_persons_in_frames_that_it_has_not_seen(streets, run):
    changes = ["max_iter=450", "rpn.visible.max_iter=100", "rpn.thermal.max_iter=250"]
    changes += ["scale=1", "anchor_heights=48,62,80", "crop=96", "crops=4", "box_loss_weight=0.1"]
    changes += ["base_lr=0.002", "snapshot=1000", "n_weak=8,32", "train_proposals=40"]
    options = [word for change in changes for word in ("--set", change)]
    run("train", "conv3-fusion-bdf-short-narrow", "--dataset", streets, "-o", "runs/all", *options)

    test, fusion = msped_eval.open_dataset(streets, "test"), sibling("conv3-fusion-short-narrow")
    for folder in (fusion, "runs/all"):
        detector = fusion_rpn.load_detector(folder)
        boxes = [detector.detect(*frame.images()) for frame in test]
        result = msped_eval.evaluate(boxes, test.annotations, protocol="plain")
        assert result.n_gt > 30
        assert result.miss_rates[4] < 0.4  # With one false alarm in ten frames,
        assert result.miss_rates[8] < 0.15  # and with one in each.

    losses = np.genfromtxt(fusion / "losses.csv", delimiter=",", names=True)
    assert losses["step"].tolist() == list(range(1, 451))
    assert losses["loss_cls"][-50:].mean() < losses["loss_cls"][:20].mean() / 2
    assert (fusion / "losses.png").read_bytes().startswith(b"\x89PNG")
    assert "Step 440 of 450: loss_cls" in (fusion / "log.txt").read_text()


@pytest.mark.parametrize("name", ["rpn-vis", "rpn-ir", *(f"conv{n}-fusion" for n in "12345")])
def test_the_papers_recipes_train_the_published_prototxts(name):
    settings = msped_eval.load_recipe(name).settings
    folder = "rpn" if name.startswith("rpn") else name
    train = text_format.MessageToString(settings.architecture.train(settings.box_loss_weight))
    assert train in prototxt.path(f"{folder}/train").read_text()
    assert settings.solver_parameter == caffe_port.read_solver(prototxt.path(f"{folder}/solver"))
    assert ('name: "nin"' in train) == (name[:5] in ("conv1", "conv2", "conv3", "conv4"))


@pytest.mark.parametrize("block", [3, 4, 5])
def test_each_forest_recipe_has_the_thesis_stages_and_runs_its_chain(frames, block):
    recipe = msped_eval.load_recipe(f"conv{block}-fusion-bdf")
    assert recipe.settings == fusion_rpn.BdfTraining()
    assert recipe.needs["rpn"].settings.net == f"conv{block}-fusion"
    folder = msped_eval.train(f"conv{block}-fusion-bdf-tiny", frames, "runs/forest")
    assert isinstance(fusion_rpn.load_detector(folder), fusion_rpn.BdfDetector)
    assert len(list(Path("runs").iterdir())) == 4


def test_conv1_and_conv2_stay_frozen_and_all_else_learns(frames):
    start = weights_of(msped_eval.train("rpn-vis-tiny", frames, "a", width=0.03, **STILL))
    end = weights_of(msped_eval.train("rpn-vis-tiny", frames, "b", width=0.03))
    frozen = [name for name in end if same(start[name], end[name])]
    assert frozen == ["conv1_1", "conv1_2", "conv2_1", "conv2_2"]


def test_a_fusion_net_takes_its_streams_from_the_two_rpns_and_the_rest_from_the_backbone(frames):
    backbone = narrow.random_weights(prototxt.generate.Architecture("", width=0.008).test())
    vgg = {name: blobs for name, blobs in backbone.items() if name[4].isdigit()}
    vgg |= {name: [np.ones((1, 1), "f4"), np.ones(1, "f4")] for name in ("fc6", "fc7", "fc8")}
    caffe_port.write_weights(vgg, "vgg.caffemodel")
    learning = {"base_lr": 0.01, "max_iter": 2}
    changes = {"backbone": "vgg.caffemodel", "visible": learning, "thermal": learning, **STILL}
    fusion = weights_of(msped_eval.train("conv3-fusion-tiny", frames, "runs/f", **changes))
    for stream in ("vis", "ir"):
        own = weights_of(sibling(f"rpn-{stream}-tiny"))
        assert same(fusion[f"conv3_3_{stream}"], own["conv3_3"])
        assert not same(own["conv3_3"], vgg["conv3_3"])
    assert same(fusion["conv4_1"], vgg["conv4_1"])
    assert 0 < np.abs(fusion["nin"][0]).max() < 0.005

    vgg["conv5_1"][1] += 1
    caffe_port.write_weights(vgg, "vgg.caffemodel")
    with pytest.raises(ValueError, match="another recipe, seed or data"):
        msped_eval.train("conv3-fusion-tiny", frames, "runs/f", **changes)


@pytest.mark.parametrize(("block", "nin"), [(1, True), (3, True), (5, True), (5, False)])
def test_the_average_of_two_equal_rpns_gives_their_boxes(block, nin):
    single, definition = narrow.rpn(None), narrow.rpn(block, nin).definition
    weights = averaged(Model(definition, TRAIN), single.net.weights, single.net.weights)
    grey = narrow.pair()[1]
    boxes = fusion_rpn.RpnDetector(definition, weights).detect(grey, grey)
    np.testing.assert_allclose(boxes, single.detect(grey), atol=1e-3)


def test_saved_weights_give_raw_offsets():
    rpn, scaling = narrow.rpn(None), Normalisation(np.arange(4) / 10, np.arange(1, 5) / 8)
    saved = folded(rpn.net.weights, scaling)
    scaled, raw = (
        detector.activations(*narrow.pair(), ["proposal_bbox_pred"])["proposal_bbox_pred"][0].T
        for detector in (rpn, fusion_rpn.RpnDetector(rpn.definition, saved))
    )
    expected = scaled.reshape(-1, 4) * scaling.deviation + scaling.mean
    np.testing.assert_allclose(raw.reshape(-1, 4), expected, atol=1e-6)
    restored = unfolded(saved, scaling)["proposal_bbox_pred"]
    for blob, original in zip(restored, rpn.net.weights["proposal_bbox_pred"], strict=True):
        np.testing.assert_allclose(blob, original, atol=1e-6)


def test_pre_finetuning_on_the_red_channel_is_where_the_thermal_rpn_starts(frames, streets):
    colour = msped_eval.open_dataset(streets, "test").then(lambda visible, _: (visible, None))
    with pytest.raises(ValueError, match="red_channel = true"):
        msped_eval.train("rpn-ir-tiny", frames, "refused/ir", [colour])

    changes = {"red_channel": True, "max_iter": 3}
    first = msped_eval.train("rpn-ir-tiny", colour, "a", **changes)
    second = msped_eval.train("rpn-ir-tiny", colour.then(red_channel), "b", max_iter=3)
    assert same(weights_of(first)["conv5_3"], weights_of(second)["conv5_3"])

    still = msped_eval.training.steps.Training(msped_eval.load_recipe("rpn-ir-tiny", STILL), frames)
    still.run(Path("c"), {"start": first})
    for name, blobs in weights_of("c").items():  # Other frames have another normalisation.
        for ours, theirs in zip(blobs, weights_of(first)[name], strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-6)

    msped_eval.train("rpn-ir-tiny", frames, "runs/ir", [colour], **changes)
    assert same(weights_of(sibling("rpn-ir-tiny"))["conv5_3"], weights_of(first)["conv5_3"])


def test_a_killed_run_resumes_to_the_same_weights(few, run):
    command = ["train", "rpn-ir-short-tiny", "--dataset", str(few), "--set", "max_iter=60"]
    command += ["--set", "snapshot=20", "--set", "crop=64", "--set", "width=0.03"]
    checkpoints = Path("killed/checkpoints")
    with subprocess.Popen([sys.executable, "-m", "msped", *command, "-o", "killed"]) as process:
        while process.poll() is None and not (checkpoints / "snapshot.caffemodel").exists():
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    snapshot = caffe_port.read_weights(checkpoints / "snapshot.caffemodel")

    run(*command, "-o", "killed")
    run(*command, "-o", "whole")
    assert "Going on from step" in Path("killed/log.txt").read_text()
    assert json.loads(Path("killed/run.json").read_text())["resumed"]
    assert snapshot.keys() == weights_of("whole").keys()
    files = [Path(folder, "weights.caffemodel").read_bytes() for folder in ("killed", "whole")]
    assert files[0] == files[1]
    assert len(Path("killed/losses.csv").read_text().splitlines()) == 61


def test_a_diverging_loss_stops_the_run_and_keeps_the_last_good_checkpoint(few, run, refused):
    command = ["train", "rpn-vis-short-tiny", "--dataset", few, "--set", "crop=64", "-o", "run"]
    for change in (
        "solver=SGD",
        "base_lr=2.5",
        "weight_decay=1",
        "warm_up=0",
        "max_iter=99",
        "snapshot=1",
        "lr_policy=fixed",
        "momentum=0",
    ):
        command += ["--set", change]
    message = run(*command, status=1).err
    assert "diverged: the loss of step" in message
    assert "last good checkpoint is in run/checkpoints" in message
    assert not Path("run/model.json").exists()
    snapshot = caffe_port.read_weights("run/checkpoints/snapshot.caffemodel")
    assert all(np.isfinite(blob).all() for blobs in snapshot.values() for blob in blobs)

    shutil.copy("run/losses.csv", "run/checkpoints/solver.npz")
    assert "solver.npz to start again" in refused(*command)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("net=conv6-fusion", "Unknown net"),
        ("width=0.5", "fits only a width of 1"),
        ("crop=100", "multiple of 16"),
        ("zoom=1.2", "need a crop"),
        ("solver=adam", "Did you mean Adam"),
        ("max_iter=0", "max_iter must be from 1"),
        ("backbone=vgg.caffemodel", "no file 'vgg.caffemodel'"),
    ],
)
def test_bad_settings_are_refused_before_a_folder_is_made(few, refused, change, message):
    assert message in refused("train", "rpn-vis", "--dataset", few, "--set", change)
    assert not Path("runs").exists()
