import json
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import msped_eval
from msped_core.files import write_arrays
from msped_eval import models
from msped_eval.datasets.thermal_range import eight_bits
from msped_eval.running import detect_frames
from msped_eval.streets import write_streets
from piotr_port.model_files import detector_arrays
from tests.damage import full_disk, kill_when
from tests.piotr.test_boosting import same
from tests.reference import OWN_DATA

SMALL = {"n_weak": [4, 16], "n_neg": 150, "n_acc_neg": 200, "n_per_neg": 12, "frac_ftrs": 0.01}
SET = [word for key, value in SMALL.items() for word in ("--set", f"{key}={value}")]


@pytest.fixture(scope="module")
def streets(tmp_path_factory):
    return write_streets(tmp_path_factory.mktemp("streets"), 20, 8, size=(160, 224))


def recall(detector, streets):
    frames = msped_eval.open_dataset(streets, "test")
    result = msped_eval.evaluate(list(detect_frames(detector, frames)), frames.annotations, "plain")
    return result.tp / result.n_gt


@pytest.mark.parametrize(
    "recipe",
    ["acf-t-tm-to", "acf-t-thog-config2", "ldcf", "checkerboards-t-thog", "acf-t-config1-big"],
)
def test_a_recipe_learns_to_find_persons_in_other_frames(streets, recipe):
    frames = msped_eval.open_dataset(streets, "train")
    folder = msped_eval.train(recipe, frames, "run", **SMALL, n_oct_up=int("big" in recipe))
    assert recall(msped_eval.load_detector(folder).modify(casc_cal=0.1), streets) >= 0.7


def test_twenty_labelled_images_are_enough_to_train_save_and_detect(run, streets):
    for frame in msped_eval.open_dataset(streets, "train"):
        name = frame.name.replace("/", "-").replace("set", "take")
        Path("own").mkdir(exist_ok=True)
        shutil.copy(frame.location, f"own/{name}.jpg")
        shutil.copy(streets / f"annotations/{frame.name}.txt", f"own/{name}.txt")
    printed = run("train", "acf", "--dataset", "own", *SET, "--set", "color_space=gray", "--json")
    assert json.loads(printed.out)["finished"]
    assert "Stage 2 of 2" in Path("runs/acf/log.txt").read_text()
    assert "seed = 0" in Path("runs/acf/recipe.toml").read_text()
    assert msped_eval.load_detector("runs/acf").n_features == 16 * 8 * 8
    run("convert", "runs/acf", "-o", "acf.mat")
    for model, file in (("runs/acf", "a.json"), ("acf.mat", "b.json")):
        run("detect", model, "--dataset", "own", "-o", file)
    first, second = (msped_eval.load_detections(file).boxes for file in ("a.json", "b.json"))
    assert len(first) >= 20
    np.testing.assert_array_equal(first, second)


def test_a_killed_run_resumes_to_the_same_forest(run, refused, streets):
    command = ["train", "acf-t", "--dataset", str(streets), *SET, "--set", "n_weak=4,8,16,32,32,32"]
    kill_when(Path("killed/checkpoints/stage.npz").exists, *command, "-o", "killed")
    assert "not finished" in refused("detect", "killed", "--dataset", streets, "-o", "a.json")
    resumed = run(*command, "-o", "killed").err
    assert "Resuming" in resumed
    assert "Stage 1 of" not in resumed
    run(*command, "-o", "whole", "--threads", "1")
    assert same(*(msped_eval.load_detector(name).forest for name in ("killed", "whole")))
    assert not Path("killed/checkpoints").exists()


def test_a_run_is_reused_only_for_the_same_inputs(run, refused, write, streets):
    shutil.copytree(streets, "copy")
    command = ["train", "acf", *SET, "-o", "run", "--dataset"]
    run(*command, streets)
    assert run(*command, "copy").err == ""
    assert "another recipe, seed or data" in refused(*command, "copy", "--set", "seed=1")
    image = next(Path("copy/images/set00").glob("*/visible/*.jpg"))
    cv2.imwrite(str(image), cv2.imread(str(image)) // 2)
    assert "another recipe, seed or data" in refused(*command, "copy")
    write("notes/thesis.tex", "mine")
    assert "is not empty" in refused(*command, streets, "-o", "notes")


@pytest.mark.parametrize(("kind", "gain"), [("kaist", 255 / 141), ("msrs", 1)])
def test_only_kaist_gets_kaists_thermal_gain(streets, kind, gain):
    frames = replace(msped_eval.open_dataset(streets, "train"), kind=kind)
    folder = msped_eval.train("acf-t", frames, "run", n_weak=1, n_neg=20, lambdas=[0] * 4)
    assert msped_eval.load_detector(folder).pyramid.channels.thermal_gain == gain


def test_unusable_frames_are_named(refused, streets):
    message = refused("train", "acf", "--dataset", streets, "--set", "min_height=500")
    assert "no person to train on" in message
    assert not Path("runs").exists()
    shutil.copytree(streets, "colour", ignore=shutil.ignore_patterns("lwir"))
    assert "needs a thermal image" in refused("train", "acf-t", "--dataset", "colour")


def test_the_demo_shows_the_whole_product(run):
    demo = run("demo", "-o", "my demo", "--json")
    assert "synthetic" in demo.err
    assert "every blob matches" in demo.err
    assert "msped train acf-t-thog --dataset KAIST" in demo.err
    assert Path("my demo/miss-rate.png").read_bytes().startswith(b"\x89PNG")
    assert len(list(Path("my demo/pictures/acf-t-thog").glob("*.png"))) == 24
    assert all(result["mr"] < 0.5 for result in json.loads(demo.out))
    command = next(line for line in demo.err.splitlines() if "$ msped evaluate" in line)
    assert run(*shlex.split(command)[2:]).out == demo.out


def test_a_run_reads_later_frames_as_it_read_its_own(run, streets):
    for number, frame in enumerate(msped_eval.open_dataset(streets, "train")):
        visible, thermal = frame.images()
        counts = 7000 + 8 * thermal[::2, ::2].astype(np.uint16)
        for root, heat in (
            ("raw", counts),
            ("scaled", eight_bits(counts, (7000, 9040))),
        ):
            Path(root).mkdir(exist_ok=True)
            cv2.imwrite(f"{root}/{number} rgb.png", visible)
            cv2.imwrite(f"{root}/{number} ir.png", heat)
            shutil.copy(streets / f"annotations/{frame.name}.txt", f"{root}/{number}.txt")
    reading = "--thermal-range", "7000", "9040", "--resize-thermal"
    run("train", "acf-t", "--dataset", "raw", "--split", "train", *reading, *SET, "-o", "run")

    def detect(root, *options):
        said = run("detect", "run", "--dataset", root, *options, "-o", "a.json").err
        return said, msped_eval.load_detections("a.json").boxes.tolist()

    said, boxes = detect("raw", "--split", "test", *reading)
    assert boxes
    assert "train" not in said
    assert detect("raw", "--split", "test")[1] == detect("scaled", "--split", "test")[1] == boxes
    frames = msped_eval.open_dataset("raw", "test")
    assert models.detect("run/model.npz", frames).boxes.tolist() == boxes
    assert "another range: --thermal-range 7000 9040" in detect("raw", *reading[:2], "9000")[0]
    assert "trained on some of these frames" in detect("raw")[0]


def test_a_full_disk_costs_only_the_stage_at_hand(run, refused, streets):
    command = "train", "acf", "--dataset", streets, *SET, "--set", "n_weak=4,400"
    run(*command, "-o", "whole")
    with full_disk(Path("whole/model.npz").stat().st_size - 1):
        assert "stage.npz" in refused(*command, "-o", "full")
    assert "Stage 1 of" not in run(*command, "-o", "full").err
    assert same(*(msped_eval.load_detector(name).forest for name in ("full", "whole")))


@pytest.mark.parametrize(
    "change",
    [{"stage": 7}, {"stage": -1}, {"negatives": np.full((3, 5), 99.0)}, {"negatives": np.ones(3)}],
)
def test_a_damaged_checkpoint_is_named(streets, change):
    recipe, frames = msped_eval.load_recipe("acf", SMALL), msped_eval.open_dataset(streets, "train")
    detector = msped_eval.load_detector(OWN_DATA / "channels_v1.npz")
    state = {"stage": 0, "negatives": np.ones((3, 5))} | change
    write_arrays("checkpoints/stage.npz", detector_arrays(detector) | state)
    with pytest.raises(ValueError, match=r"stage\.npz is damaged. Delete it"):
        recipe.trainer.train(recipe.settings, frames, Path(), {}, 0)
