import json
import shutil
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import msped_eval
from msped_core.downloads import registry
from msped_eval.reproduction.counts import COUNTS
from tests.datasets.files import image

PUBLISHED = ["fusion-rpn-bf", "halfway-fusion", "acf-t-thog"]
PUBLIC_LABELS = ["kaist-test-improved", "kaist-test-original-reasonable"]


def publish(mirror, data, names):
    for entry in map(registry().get, names):
        mirror.files[urlsplit(entry.url).path] = (data / entry.file).read_bytes()


def figures(report):
    ran = [row for row in report["rows"] if row["result"]]
    return [(row["printed"], round(row["obtained"], 2), row["verdict"]) for row in ran]


def test_with_the_reconstructed_labels(run, data):
    text = run("reproduce", "thesis-summary", "--data", data, "-o", "out").out
    original, improved = json.loads(Path("out/tables/thesis-summary.json").read_text())
    assert figures(original) == [
        (29.83, 30.60, "differs"),
        (36.22, 36.19, "within noise"),
        (54.40, 54.47, "within noise"),
    ]
    assert figures(improved) == [(mr, mr, "exact") for mr in (18.29, 25.75, 47.32)]
    assert "These labels are reconstructed" in text
    assert "thesis-reasonable, labels kaist-test-original-reconstructed, 2,252 frames" in text
    assert "54.40 or 54.50" in text
    assert "43.80 (quoted)" in text
    assert Path("out/tables/thesis-summary.png").read_bytes().startswith(b"\x89PNG")
    inputs = json.loads(Path("out/report.json").read_text())["inputs"]
    assert inputs["fusion-rpn-bf"] == registry()["fusion-rpn-bf"].sha256
    assert original["rows"][2]["behind_best"]["low"] > 0


def test_from_downloads_alone_it_is_another_protocol(data, mirror):
    publish(mirror, data, PUBLISHED + PUBLIC_LABELS)
    outcome = msped_eval.reproduce("thesis-summary", resamples=100)
    original, improved = (report.summary() for report in outcome.reports)
    assert [row[1:] for row in figures(original)] == [
        (mr, "not compared") for mr in (29.73, 37.19, 54.80)
    ]
    assert all(row["difference"] is None for row in original["rows"])
    assert any("neither confirm" in note for note in original["notes"])
    assert len(figures(improved)) == 3


def test_a_missing_file_stops_only_its_rows(data, mirror):
    publish(mirror, data, PUBLISHED[1:] + PUBLIC_LABELS)
    reports = msped_eval.reproduce("thesis-summary", resamples=100).reports
    assert "Koenig_FusionRPNBF_Detections_KAIST_Reasonable.mat" in reports[0].all_notes[-3]
    assert [len(report.results) for report in reports] == [2, 2]


def test_the_users_own_labels_are_used_and_named(refused, data):
    zipfile.ZipFile(data / registry()["kaist-test-original-reconstructed"].file).extractall("mine")
    Path("mine/set06_V000_I00019.txt").write_text("person 100 100 41 100 0 0 0 0 0 0 0")
    shutil.copy("mine/set06_V000_I00019.txt", "mine/set00_V000_I00019.txt")
    outcome = msped_eval.reproduce("thesis-summary/halfway-fusion", data, "mine", resamples=100)
    original = outcome.reports[0].summary()
    result = original["rows"][0]["result"]
    assert (result["labels"], result["protocol"], result["n_images"]) == (
        "mine",
        "thesis-reasonable",
        2252,
    )
    assert not any("reconstructed" in note for note in original["notes"])

    improved = data / "benchmarks/kaist/annotations/test-improved.zip"
    assert "holds the improved labels" in refused("reproduce", "--annotations", improved)


def test_with_nothing_no_figure_is_obtained(run, refused):
    reports = json.loads(run("reproduce", "thesis-summary", "--json").out)
    assert {(row["obtained"], row["verdict"]) for r in reports for row in r["rows"]} == {
        (None, "not run")
    }
    assert not list(Path().rglob("*.png"))
    assert "Did you mean thesis-summary?" in refused("reproduce", "summary")


def test_the_tables_about_nets_need_no_download(run):
    reports = {
        report["table"]: report["rows"] for report in json.loads(run("reproduce", "--json").out)
    }
    assert reports["thesis-6.3"][-1]["obtained"][-1] == 138_357_544
    assert reports["thesis-6.4"][-1]["obtained"][-1] == 17_102_198
    assert [row["obtained"] for row in reports["thesis-features"]] == [[50_176], [75_264], [75_264]]
    others = [row for table in COUNTS for row in reports[table] if row["verdict"] != "exact"]
    assert [(row["name"], row["obtained"], row["verdict"]) for row in others] == [
        ("conv-prop", [228, 16], "differs")
    ]
    assert "conv-prop is misprinted" in run("reproduce", "thesis-6.1").out


def test_the_users_detections_serve_every_cell_that_prints_them(data):
    labels = msped_eval.load_annotations("kaist-test-improved", data=data)
    found = msped_eval.load_detections("halfway-fusion", data)
    msped_eval.save_detections(found, "mine.json")
    mine = {"fritz-3/none/none/kaist": "mine.json", "thesis-7.7/cvc/conv3": "mine.json"}
    cells = ["fritz-ablation", "thesis-summary/fusion-rpn"]
    ablation, summary = msped_eval.reproduce(cells, data, detections=mine, resamples=100).reports
    expected = 100 * msped_eval.evaluate(found, labels, "fritz-reasonable").mr
    assert [row.obtained for row in ablation.rows] == [None, expected]
    assert (summary.rows[0].printed, summary.rows[0].verdict) == (35.50, "within noise")
    assert summary.rows[0].origin == "detections mine.json"


def test_a_published_file_is_held_to_the_same_noise_under_any_name(data):
    shutil.copy(data / registry()["fusion-rpn-bf"].file, "mine.mat")
    cell = "thesis-7.8/cvc/conv3"
    outcome = msped_eval.reproduce(cell, data, detections={cell: "mine.mat"}, resamples=100)
    assert outcome.reports[0].rows[0].verdict == "differs"


def test_a_dry_run_needs_no_data_and_writes_nothing(run, mirror):
    plan = json.loads(run("reproduce", "thesis-7.7", "--dry-run", "--json").out)
    trainings = [step for step in plan["steps"] if step["title"].startswith("train")]
    assert len(trainings) == 3 + 5 + 15  # Pre-finetuned, finetuned and fused.
    assert sum(len(step["cells"]) for step in plan["steps"]) == 15
    assert plan["seconds"] > plan["longest_chain_seconds"] > 86_400
    assert [reason.split()[4] for reason in plan["lacking"]] == ["kaist", "caltech", "cvc09"]

    short = json.loads(run("reproduce", "thesis-7.7", "--dry-run", "--json", "--variant=short").out)
    assert short["seconds"] < plan["seconds"] / 10
    assert "days on two CPU cores" in run("reproduce", "--dry-run").out
    assert not mirror.requests
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["thesis-7.7/cvc/conv6"], "Did you mean thesis-7.7/cvc/conv"),
        (["thesis-7.7", "--train"], "Training needs data sets"),
        (["--dataset", "nowhere"], "nowhere: no such file"),
        (["--dataset", "mine"], "as in --dataset kaist=mine"),
        (["--dataset", "kasit=mine"], "Did you mean kaist?"),
        (["--dataset", "kaist=mine", "--split", "kaist-train=tain"], "has no split tain"),
        (["--split", "kaist-train=train"], "needs its data set"),
        (["--split", "train"], "Say which subset"),
        (["--annotations", "kaist-new=mine"], "Unknown subset"),
        (["--detections", "mine"], "Say which cell"),
        (["--detections", "thesis-7.7=mine"], "is not one measured cell"),
        (["--detections", "fritz-4/average/trained-on-osu=mine"], "is not one measured cell"),
        (["--detections", "thesis-7.7/cvc/conv3=lost.txt"], "lost.txt: no such file"),
        (["--weights", "thesis-summary/late-fusion-cnn=mine"], "No recipe stands behind"),
        (["thesis-7.4", "--variant", "shrt"], "has the variant 'shrt'"),
        (["thesis-7.4", "--set", "max_itr=3"], "Did you mean max_iter?"),
        (["thesis-7.4", "--set", "max_iter=-3"], "max_iter must be from 1"),
        (["thesis-7.4", "--set", "rpn=3"], "rpn.seed=1"),
        (["thesis-7.4", "--protocol", "plane"], "Did you mean plain?"),
    ],
)
def test_bad_input_is_refused_before_any_work(refused, write, arguments, message):
    write("mine/visible/a.png", image())
    assert message in refused("reproduce", *arguments)
