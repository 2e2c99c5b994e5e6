import json
import shutil
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

from msped_core.downloads import registry
from msped_eval.tables import COUNTS

PUBLISHED = ["fusion-rpn-bf", "halfway-fusion", "acf-t-thog"]
PUBLIC_LABELS = ["kaist-test-improved", "kaist-test-original-reasonable"]


def publish(mirror, data, names):
    for entry in map(registry().get, names):
        mirror.files[urlsplit(entry.url).path] = (data / entry.file).read_bytes()


def figures(report):
    ran = [row for row in report["rows"] if row["result"]]
    return [(row["printed"], round(row["obtained"], 2), row["verdict"]) for row in ran]


def test_with_the_reconstructed_labels(run, data):
    original, improved = json.loads(
        run("reproduce", "thesis-summary", "--data", data, "--json").out
    )
    assert figures(original) == [
        (29.83, 30.60, "not reproduced"),
        (36.22, 36.19, "near, not exact"),
        (54.40, 54.47, "near, not exact"),
    ]
    assert figures(improved) == [(mr, mr, "exact") for mr in (18.29, 25.75, 47.32)]

    text = run("reproduce", "thesis-summary", "--data", data, "-o", "out").out
    assert "These labels are reconstructed" in text
    assert (
        "thesis-reasonable, labels kaist-test-original-reconstructed, 2,252 frames, 1,565" in text
    )
    assert Path("out/thesis-summary.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads(Path("out/thesis-summary.json").read_text()) == [original, improved]


def test_from_downloads_alone_it_is_another_protocol(run, data, mirror):
    publish(mirror, data, PUBLISHED + PUBLIC_LABELS)
    original, improved = json.loads(run("reproduce", "thesis-summary", "--json").out)
    assert [row[1:] for row in figures(original)] == [
        (mr, "other protocol") for mr in (29.73, 37.19, 54.80)
    ]
    assert all(row["difference"] is None for row in original["rows"])
    assert "neither confirm" in original["notes"][-1]
    assert len(figures(improved)) == 3


def test_a_missing_file_stops_only_its_rows(run, data, mirror):
    publish(mirror, data, PUBLISHED[1:] + PUBLIC_LABELS)
    text = run("reproduce", "thesis-summary").out
    assert "CVPR2017_Koenig_FusionRPNBF_Detections_KAIST_Reasonable.mat" in text
    assert [
        len(figures(report))
        for report in json.loads(run("reproduce", "thesis-summary", "--json").out)
    ] == [2, 2]


def test_the_users_own_labels_are_used_and_named(run, refused, data):
    zipfile.ZipFile(data / registry()["kaist-test-original-reconstructed"].file).extractall("mine")
    Path("mine/set06_V000_I00019.txt").write_text("person 100 100 41 100 0 0 0 0 0 0 0")
    shutil.copy("mine/set06_V000_I00019.txt", "mine/set00_V000_I00019.txt")
    original, _ = json.loads(
        run("reproduce", "thesis-summary", "--data", data, "--annotations", "mine", "--json").out
    )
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
    assert not Path("msped-reproduce").exists()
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
        ("conv-prop", [228, 16], "misprint")
    ]
    assert "conv-prop is misprinted" in run("reproduce", "thesis-6.1").out
