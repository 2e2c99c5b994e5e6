import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

import msped_eval
from msped_eval.reproduction import subsets, work
from msped_eval.reproduction.planning import Planner
from msped_eval.reproduction.study import Study
from msped_eval.reproduction.supplies import Supplies
from msped_eval.training.runs import read_record
from tests.reproduction import tiny

FUSION, THERMAL = "thesis-7.7/kaist/conv3", "thesis-7.6/kaist10x-train/normal"
FOREST = "thesis-7.1/kaist-train/original/acf-small"


def test_a_step_runs_once_and_again_only_if_an_input_changes(streets):
    kaist = {"kaist": shutil.copytree(streets["kaist"], "kaist")}
    first = tiny.stamps(tiny.reproduce(FUSION, kaist))
    assert len(first) == 4
    assert tiny.stamps(tiny.reproduce(FUSION, kaist, train=False)) == first
    study = Study(FUSION, datasets=kaist, variants=["tiny"])
    assert (study.plan().pending, study.plan().seconds) == ([], 0)

    one, other, *_ = sorted(Path("kaist").rglob("set06/*/lwir/*"))
    shutil.copy(other, one)
    tested = tiny.stamps(tiny.reproduce(FUSION, kaist))
    assert len(tested.items() & first.items()) == 3

    one, other, *_ = sorted(Path("kaist").rglob("set00/*/*.txt"))
    shutil.copy(other, one)
    untrained = tiny.rows(tiny.reproduce(FUSION, kaist, train=False))[FUSION]
    assert untrained.verdict == "not run"
    assert "--train" in untrained.missing[0]
    assert not tiny.stamps(tiny.reproduce(FUSION, kaist)).keys() & tested.keys()


def test_runs_of_msped_train_are_used_where_they_fit(streets):
    frames = msped_eval.open_dataset(streets["kaist"], "train")
    folder = msped_eval.train("rpn-ir-tiny", frames, "runs/mine")
    outcome = tiny.reproduce(THERMAL, {"kaist": streets["kaist"]}, store="runs", train=False)
    assert [step.path for step in outcome.steps if step.seed is not None] == [folder]


def test_the_users_weights_serve_their_cell_and_those_that_start_from_it(streets):
    frames = msped_eval.open_dataset(streets["tokyo"], "train")
    mine = msped_eval.train("rpn-ir-tiny", frames, "mine")
    options = {"datasets": {"kaist": streets["kaist"]}, "weights": {THERMAL: mine}}
    rows = tiny.rows(tiny.reproduce([THERMAL, FUSION], train=False, **options))
    assert [row.verdict for row in rows.values()] == ["not compared", "not run"]
    assert rows[THERMAL].origin.startswith("weights mine")

    outcome = tiny.reproduce(FUSION, **options)
    assert [step.title.split()[1] for step in outcome.steps[:-1]] == [
        "rpn-vis-tiny",
        "conv3-fusion-tiny",
    ]
    shutil.rmtree(mine)
    msped_eval.train("rpn-ir-tiny", frames, mine, seed=1)
    assert tiny.reproduce(FUSION, **options).steps[1].key != outcome.steps[1].key


def test_without_pretraining_the_options_of_a_table_are_one_chain(streets):
    outcome = tiny.reproduce("thesis-7.7/*/conv3", [streets["kaist"]], pretraining=False)
    assert len(outcome.steps) == 4
    assert len(outcome.reports[0].results) == 3
    assert "there is no pre-training" in outcome.reports[0].departure


def test_a_failure_stops_only_the_cells_that_need_it(streets, run, monkeypatch):
    train = work.train

    def failing(recipe, *rest):
        if recipe.name.startswith("rpn-ir"):
            raise MemoryError("out of memory")
        train(recipe, *rest)

    monkeypatch.setattr(work, "train", failing)
    cells = FUSION, "thesis-7.7/cvc/conv3", "thesis-7.5/kaist10x-train/normal"
    options = "--train", "--variant=tiny", "--protocol=plain", "--dataset", streets["kaist"]
    printed = run("reproduce", *cells, *options, status=1)
    text = " ".join(printed.out.split())
    assert "rpn-ir-tiny on kaist-train10x” failed. MemoryError: out of memory" in text
    assert "Pass the download of caltech" in text
    assert text.count("not compared") == 1
    assert f"Cells that failed: 1, such as {FUSION}." in printed.err
    assert Path("msped-reproduce/report.html").exists()


def test_after_a_kill_the_command_goes_on_to_the_same_result(streets):
    changes = tiny.FORESTS | {"n_weak": [2] * 12}
    options = {"datasets": {"kaist": str(streets["kaist"])}, "changes": changes, "variants": []}
    call = f"import msped_eval; msped_eval.reproduce({FOREST!r}, train=True, **{options!r})"
    with subprocess.Popen([sys.executable, "-c", call]) as process:
        while not list(Path().glob("msped-reproduce/steps/*/checkpoints/stage.npz")):
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
    training, detection = tiny.reproduce(FOREST, **options).steps
    assert read_record(training.path)["resumed"]
    _, undisturbed = tiny.reproduce(FOREST, store="other", **options).steps
    assert detection.path.read_text() == undisturbed.path.read_text() != "[]\n"


@pytest.fixture
def whole(streets, monkeypatch):
    """The papers' subsets, as if they had only the four frames of a synthetic split."""
    monkeypatch.setattr(Supplies, "stand_in", lambda self, subset: "")
    return streets["kaist"]


def test_a_sample_or_another_split_is_a_stand_in(streets):
    supplies, small = Supplies([streets["kaist"]]), replace(subsets.KAIST_TRAIN, frames=4)
    assert supplies.stand_in(subsets.KAIST_TRAIN).endswith("split train (4 frames)")
    assert not supplies.stand_in(small)
    assert not supplies.stand_in(replace(subsets.KAIST_TRAIN, frames=4.05))
    assert supplies.stand_in(replace(subsets.KAIST_TEST, frames=4.05))
    assert Supplies([streets["kaist"]], splits=["kaist-train=test"]).stand_in(small)
    assert Supplies({"tokyo": streets["kaist"]}).stand_in(replace(subsets.TOKYO_TRAIN, frames=4))


def test_the_papers_revised_labels_are_never_replaced_silently(whole):
    with pytest.raises(FileNotFoundError, match="--annotations kaist-train-new=SOURCE"):
        Supplies([whole]).source(subsets.KAIST_NEW)
    labels = shutil.copytree(whole / "annotations/set00", "revised/set00")
    source = Supplies([whole], {"kaist-train-new": Path(labels).parent}).source(subsets.KAIST_NEW)
    assert len(source.frames) == 2


@pytest.mark.parametrize(
    ("changes", "departures"),
    [
        ({"seed": 3}, ()),
        ({"n_weak": [2]}, ("recipes have n_weak=[2]",)),
        ({"channels": {"flip": False}}, ("recipes have flip=False",)),
    ],
)
def test_only_the_papers_recipe_is_set_against_the_printed_figure(whole, changes, departures):
    study = Study(FOREST, datasets=[whole], changes=changes)
    origin = Planner(study.supplies, study.recipes, Path("steps"), train=True).origin(*study.cells)
    assert origin.step.needs[0].seed == changes.get("seed", 0)
    assert origin.departures == departures


def test_weights_on_the_papers_test_set_are_scored_on_its_published_labels(data, monkeypatch):
    """The sample's 14 test frames pass for all 2,252, so their hits are all that there are."""
    monkeypatch.setattr(Supplies, "stand_in", lambda self, subset: "")
    sample, weights = data / "rgbt/kaist", {FOREST: "acf-t-thog-2015"}
    outcome = msped_eval.reproduce(FOREST, data, None, [sample], weights=weights, resamples=100)
    row = tiny.rows(outcome)[FOREST]
    assert (row.printed, row.verdict, row.result.n_gt) == (54.40, "differs", 1565)
    assert 20 < row.result.tp < 72
