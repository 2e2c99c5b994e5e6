"""The store of steps on bad days."""

import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import msped_eval
from tests.damage import damaged, full_disk
from tests.reproduction import tiny

CELL, COUNT = "thesis-7.6/kaist10x-train/normal", 6
STORE = Path("msped-reproduce/steps")


@pytest.fixture(scope="module")
def reproduce(streets):
    return lambda **options: tiny.reproduce(CELL, {"kaist": streets["kaist"]}, **options)


@pytest.fixture(scope="module")
def undisturbed(reproduce, tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MSPED_CACHE", str(tmp_path_factory.mktemp("cache")))
        return store, boxes(reproduce(store=store))


def boxes(outcome):
    return outcome.steps[-1].path.read_bytes()


def test_two_runs_share_a_store(reproduce, undisturbed):
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(lambda _: boxes(reproduce()), "ab")) == [undisturbed[1]] * 2
    (log,) = STORE.glob("*/log.txt")
    assert log.read_text().count("Finished") == 1


def test_a_full_disk_stops_all_steps_with_one_message(streets, refused, reproduce, undisturbed):
    options = "--train", "--variant=tiny", "--protocol=plain", "--dataset", streets["kaist"]
    with full_disk(2000):
        message = refused("reproduce", CELL, "thesis-7.5/kaist10x-train/normal", *options)
    assert "Step 2" not in message
    assert "train.prototxt" in message
    assert boxes(reproduce()) == undisturbed[1]


@pytest.mark.parametrize("pattern", ["*.json", "*.sha256"])
def test_damaged_detections_are_computed_again(reproduce, undisturbed, pattern):
    (file,) = Path(shutil.copytree(undisturbed[0], STORE), "detections").glob(pattern)
    for content in damaged(file.read_bytes(), COUNT):
        file.write_bytes(content)
        assert boxes(reproduce(train=False)) == undisturbed[1]


@pytest.mark.parametrize("name", ["run.json", "model.json", "weights.caffemodel"])
def test_a_damaged_run_is_mended_or_named(reproduce, undisturbed, name):
    (sound,) = undisturbed[0].glob(f"*/{name}")
    for content in damaged(sound.read_bytes(), COUNT):
        shutil.rmtree(STORE, ignore_errors=True)
        run = shutil.copytree(sound.parent, STORE / sound.parent.name)
        (run / name).write_bytes(content)
        outcome = reproduce()
        if outcome.failed:
            (reason,) = tiny.rows(outcome)[CELL].missing
            assert run.name in reason
            assert "Error" not in reason
        else:
            assert boxes(outcome) == undisturbed[1]


def test_another_nms_overlap_trains_nothing_again(reproduce, undisturbed):
    shutil.copytree(undisturbed[0], STORE)
    outcome = reproduce(train=False, changes={"nms_overlap": 0.1})
    assert boxes(outcome) != undisturbed[1]
    assert "detectors have nms_overlap=0.1" in outcome.reports[0].departure


@pytest.mark.parametrize(
    ("module", "option", "extra"),
    [("torch", "--train", "train"), ("distributed", "--scheduler=tcp://127.0.0.1:1", "cluster")],
)
def test_a_missing_extra_is_named_first(streets, refused, monkeypatch, module, option, extra):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delattr("msped_eval.reproduction.chains.image_digest")
    message = refused("reproduce", CELL, option, "--dataset", streets["kaist"])
    assert f"extra `{extra}`. Run: pip install" in message


def test_a_report_still_has_all_of_format_version_1():
    old = json.loads((Path(__file__).parents[1] / "data/report_v1.json").read_text())
    msped_eval.reproduce("thesis-features").save("out")
    new = json.loads(Path("out/report.json").read_text())
    assert new.keys() >= old.keys()
    for ours, theirs in zip(new["tables"][0]["rows"], old["tables"][0]["rows"], strict=True):
        assert ours == ours | theirs
