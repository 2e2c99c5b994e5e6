import json
import os
import subprocess
import sys

from tests.made_up import bbgt


def test_several_files_are_ranked_for_all_day_and_night(run, data):
    arguments = [
        "evaluate",
        "msds-rcnn",
        "mlpd",
        "--annotations",
        "kaist-test-improved",
        "--data",
        data,
    ]
    rows = json.loads(run(*arguments, "--json").out)
    assert [(row["detections"], row["n_images"], round(100 * row["mr"], 2)) for row in rows] == [
        ("mlpd", 2252, 7.58),
        ("msds-rcnn", 2252, 11.34),
        ("mlpd", 1455, 7.95),
        ("msds-rcnn", 1455, 10.53),
        ("mlpd", 797, 6.95),
        ("msds-rcnn", 797, 12.94),
    ]
    lines = [line.split() for line in run(*arguments).out.splitlines()]
    assert lines[0] == ["Labels:", "kaist-test-improved"]
    assert lines[3][:6] == ["devkit-reasonable", "2,252", "1,455", "1", "mlpd", "7.58"]


def test_caltech_labels_get_caltechs_protocol(run, data):
    found = data / "benchmarks/caltech/detections/ccf.zip"
    out = run("evaluate", found, "--annotations", "caltech-test-new-reasonable", "--data", data).out
    assert out.splitlines()[3].split()[:3] == ["caltech-reasonable", "4,024", "847"]


def test_names_stay_text_and_recall_curves_are_printed(run, write):
    write("gt/a.txt", bbgt(("person", 100, 100, 40, 100)))
    name = write("[bold]:smile:" + "long" * 40 + ".txt", "1,100,100,40,60,1\n")
    arguments = [
        "evaluate",
        name,
        "--annotations",
        "gt",
        "--curve",
        "recall-iou",
        "--curve",
        "recall-proposals",
    ]
    assert run(*arguments).out.count(str(name)) == 3
    (row,) = json.loads(run(*arguments, "--json").out)
    assert (row["protocol"], row["recall_by_proposals"]) == ("plain", {"1": 1})
    assert [row["recall_by_iou"][iou] for iou in ("0.6", "0.65")] == [1, 0]


def test_no_miss_rate_is_shown_without_persons(run, write):
    write("gt/a.txt", bbgt())
    arguments = write("dt.txt", "1,9,9,9,9,1"), "--annotations", "gt", "--protocol", "hwang-2015"
    printed = run("evaluate", *arguments, "--json")
    assert json.loads(printed.out)[0]["mr"] is None
    assert "Hint: No person counts" in printed.err


def test_bad_input_gets_one_message(refused, write):
    write("gt/a.txt", bbgt())
    start = "evaluate", write("dt.txt", ""), "--annotations"
    assert "Did you mean kaist-test-improved?" in refused(*start, "kaist-improved")
    assert "Did you mean thesis-all?" in refused(*start, "gt", "--protocol", "thesis-al")
    assert "mine.json: No such file" in refused(*start, "gt", "--protocol", "mine.json")
    assert "must end in .png" in refused(*start, "gt", "--plot", "curve.bmp")
    assert "KAIST_annotation.json" in refused(*start, "kaist-test-improved")


def test_every_name_is_listed(run):
    listed = json.loads(run("list", "--json").out)
    text = run("list").out
    assert "devkit-reasonable" in listed.pop("protocols")
    assert "conv3-fusion/test" in listed.pop("nets")
    assert all(entry["name"] in text for entries in listed.values() for entry in entries)


def test_a_users_eval_py_is_never_imported(write):
    write("eval.py", "raise SystemExit('the wrong eval')")
    write("gt/a.txt", bbgt())
    write("dt.json", "[]")
    command = [
        sys.executable,
        "-m",
        "msped",
        "evaluate",
        "dt.json",
        "--annotations",
        "gt",
        "--json",
    ]
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)[0]["n_images"] == 1


def test_help_and_scoring_load_no_heavy_library(write):
    write("gt/a.txt", bbgt())

    def imported(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "msped", *map(os.fspath, arguments)]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        return {line.rpartition("|")[2].strip() for line in log.splitlines()}

    assert "numpy" not in imported("--help")
    scoring = imported("evaluate", write("dt.txt", ""), "--annotations", "gt")
    assert "numpy" in scoring
    assert not scoring & {"numba", "cv2", "matplotlib", "scipy"}
