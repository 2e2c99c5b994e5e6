"""A chain of nets and a forest is stopped, starved of disk and damaged, and ends the same."""

import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import msped_eval
from caffe_port.solver import Solver
from fusion_rpn import checkpoints
from msped_core import InputError
from msped_core.files import read_arrays, write_arrays
from msped_eval.streets import write_streets
from msped_eval.training import runs
from tests.damage import damaged, full_disk, kill_when

RECIPE, CHANGES = "conv3-fusion-bdf-tiny", {"max_iter": 3, "snapshot": 1, "n_weak": [2, 2]}
OPTIONS = "--set=max_iter=3", "--set=snapshot=1", "--set=n_weak=2,2", "-o", "runs/forest"
COUNT = 20


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return write_streets(tmp_path_factory.mktemp("few"), 4, 0, (128, 192), seed=1)


@pytest.fixture(scope="module")
def train(few):
    frames = msped_eval.open_dataset(few, "train")
    return lambda to="runs/forest", **more: msped_eval.train(RECIPE, frames, to, **CHANGES | more)


@pytest.fixture(scope="module")
def undisturbed(train, tmp_path_factory):
    return train(tmp_path_factory.mktemp("runs") / "forest").parent


@pytest.fixture
def nets(undisturbed):
    """Only the forest is left to do."""
    shutil.copytree(undisturbed, "runs", ignore=shutil.ignore_patterns("forest"))


def results(parent):
    """The names of all files, and the hashes of the models."""
    files = {path.relative_to(parent) for path in Path(parent).rglob("[!.]*") if path.is_file()}
    return files, {run.name: runs.read_record(run)["files"] for run in Path(parent).iterdir()}


def test_it_goes_on_after_every_file_that_it_writes(train, undisturbed, monkeypatch):
    written, replace = [], Path.replace

    def replace_and_stop(draft, target):
        replace(draft, target)
        if target.name != "recipe.toml" and target not in written:
            written.append(target)
            raise KeyboardInterrupt
        assert target.name != "model.json", "A finished model was made again."

    monkeypatch.setattr(Path, "replace", replace_and_stop)
    for _ in range(100):
        with suppress(KeyboardInterrupt):
            train()
            break
    assert len(written) > 40
    assert results("runs") == results(undisturbed)


@pytest.mark.usefixtures("nets")
@pytest.mark.parametrize("sign", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_a_killed_forest_goes_on(few, train, undisturbed, sign):
    has_begun = Path("runs/forest/checkpoints").exists
    assert "Traceback" not in kill_when(
        has_begun, "train", RECIPE, "--dataset", few, *OPTIONS, sign=sign
    )
    assert runs.read_record(train())["resumed"]
    assert results("runs") == results(undisturbed)


def test_a_full_disk_gets_one_message_and_loses_nothing(few, run, refused, undisturbed):
    command, failed = ("train", RECIPE, "--dataset", few, *OPTIONS), []
    for size in (100, 2000, 20_000, 70_000):
        with full_disk(size):
            failed.append(Path(refused(*command).split("Error: ")[1].split(":")[0]).name)
    assert len(set(failed)) == 4
    assert failed[-1].endswith(".zip")
    run(*command, "--set=cache_gb=1", "--set=snapshot=2")
    assert results("runs") == results(undisturbed)


def test_two_runs_into_one_folder_take_turns(train, undisturbed):
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(train, ["runs/forest"] * 2))
    assert results("runs") == results(undisturbed)
    assert all(log.read_text().count("Finished") == 1 for log in Path("runs").glob("*/log.txt"))


@pytest.mark.usefixtures("nets")
def test_the_forests_damaged_steps_are_done_again(train, undisturbed, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    for seed in range(COUNT // 10):
        shutil.rmtree("runs/forest", ignore_errors=True)
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr("fusion_rpn.bdf_training.save_detector", stop)
            train()
        steps = sorted(Path("runs/forest/checkpoints").glob("*/*"))
        assert len(steps) == 2 * 4 + 3 + 2
        for number, path in enumerate(steps):
            path.write_bytes(*damaged(path.read_bytes(), 1, 100 * seed + number))
        train()
        assert results("runs") == results(undisturbed)


@pytest.mark.usefixtures("nets")
def test_a_net_that_was_changed_is_not_built_upon(train):
    (weights,) = Path("runs").glob("conv3-*/weights.caffemodel")
    weights.write_bytes(weights.read_bytes()[:-1] + b"\1")
    with pytest.raises(InputError, match=f"{weights.parent.name} was changed or damaged"):
        train()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"roi_layers": ["conv4_3_atros"]}, "Unknown blob"),
        ({"thermal": {"width": 0.02}}, "role thermal must be rpn with width 0.008"),
        ({"thermal": {"scale": 0.05}}, "Set another scale"),
        ({"rpn": {"needs": {"colour": "rpn-vis"}}}, "Unknown role"),
    ],
)
def test_a_fault_late_in_the_chain_is_refused_before_the_first_training(train, changes, message):
    with pytest.raises(InputError, match=message):
        train(**changes)
    assert not Path("runs").exists()


def test_only_the_nets_need_pytorch(train, undisturbed, monkeypatch, request):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="Run: pip install"):
        train()
    assert not Path("runs").exists()
    request.getfixturevalue("nets")
    train()
    assert results("runs") == results(undisturbed)


@pytest.fixture
def solver(write):
    write(
        "line.prototxt",
        """input: "x" input_shape { dim: 3 dim: 1 }  input: "y" input_shape { dim: 3 dim: 1 }
        layer { name: "line" type: "InnerProduct" bottom: "x" top: "line"
                inner_product_param { num_output: 1 } }
        layer { name: "loss" type: "EuclideanLoss" bottom: "line" bottom: "y" top: "loss" }""",
    )
    write(
        checkpoints.path(Path()),
        (Path(__file__).parents[1] / "data/checkpoint_v1.npz").read_bytes(),
    )
    rules = 'net: "line.prototxt" type: "Adam" base_lr: 0.5 lr_policy: "fixed" max_iter: 9'
    return lambda: Solver(write("solver.prototxt", rules))


def test_a_checkpoint_of_format_version_1_still_opens(solver):
    resumed, whole, x = solver(), solver(), np.array([[-1.0], [0], [1]])
    assert [row["rate"] for row in checkpoints.restore(resumed, Path())] == [0.5] * 3
    for each in (resumed, whole):
        while each.iter < 5:
            each.step(lambda net=each.net: net.forward({"x": x, "y": 2 * x + 1}))
    for name, array in whole.state().items():
        np.testing.assert_allclose(resumed.state()[name], array, rtol=1e-5)


def test_a_damaged_checkpoint_is_refused_or_unharmed(solver):
    file, resumed = checkpoints.path(Path()), solver()
    sound, history = read_arrays(file), checkpoints.restore(resumed, Path())
    for content in damaged(file.read_bytes(), COUNT):
        file.write_bytes(content)
        with suppress(InputError):
            assert checkpoints.restore(resumed, Path()) == history
            assert all(np.array_equal(sound[name], a) for name, a in resumed.state().items())
    for name, array in sound.items():
        for other in (np.array("x"), np.full(array.shape, np.nan), np.array(-1), array[None]):
            write_arrays(file, sound | {name: other})
            with pytest.raises(InputError, match="to start again"):
                checkpoints.restore(resumed, Path())
