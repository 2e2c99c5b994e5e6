import json
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import scipy.io

from fusion_rpn import save_detector
from msped_eval import checking, evaluate, models, red_channel
from msped_eval.baselines import Baseline
from tests.damage import full_disk
from tests.made_up import bbgt, warm_figure, warm_figure_model
from tests.rpn import narrow

TOP = 'msped_format = 1\nannotations = "gt"\n'
CHECK = '[[check]]\ndetections = "found.txt"\n'
FILE = Path("ci/baseline.toml")


@pytest.fixture(autouse=True)
def half_found(write):
    """Two persons, of whom one is found: the MR and the AP are 50%."""
    write("ci/gt/a.txt", bbgt(("person", 100, 100, 41, 100), ("person", 300, 100, 41, 100)))
    write("ci/found.txt", "1,100,100,41,100,1\n")


@pytest.mark.parametrize(
    ("lines", "verdict", "status"),
    [
        ("mr_percent = 50", "ok", 0),
        ("mr_percent = 49.99", "worse", 1),
        ("mr_percent = 49.9\ntolerance = 0.1", "ok", 0),
        ("mr_percent = 49.89\ntolerance = 0.1", "worse", 1),
        ("mr_percent = 60", "better", 0),
        ("ap_percent = 60", "worse", 1),
        ("ap_percent = 40", "better", 0),
        ("persons = 3\ntolerance = 5", "changed", 1),
        ('persons = 2\nprotocol = { base = "plain", iou = 0.7 }', "ok", 0),
    ],
)
def test_verdicts_and_exit_status(run, write, lines, verdict, status):
    write(FILE, TOP + CHECK + lines)
    assert verdict in run("check", FILE, status=status).out.splitlines()[2].split()
    (outcome,) = json.loads(run("check", FILE, "--json", status=status).out)
    assert (outcome["verdict"], outcome["failed"]) == (verdict, bool(status))


def test_a_regression_says_what_moved_and_is_written_as_junit(run, write):
    write(FILE, TOP + CHECK + "name = \"<a> & 'b'\"\nmr_percent = 40\npersons = 2")
    printed = run("check", FILE, "--junit", "out/junit.xml", status=1)
    sentence = "<a> & 'b': mr_percent is 50.0, expected 40 within 0 (plain on ci/gt)"
    assert sentence in printed.err
    assert "+10.00" in printed.out
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    failed, passed = suite
    assert failed.find("failure").get("message") == sentence
    assert (passed.get("name"), passed.find("failure")) == ("<a> & 'b': persons", None)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_update_changes_only_what_moved(run, refused, write, end):
    def text(first, second):
        moved = f"{CHECK}mr_percent = {first}  # Why.\nap_percent = 50.5\ntolerance = 1\n"
        new = f'{CHECK}name = "new"\n{second}[check.protocol]\nbase = "plain"\n'
        return f"# Ours.\n{TOP}{moved}{new}".replace("\n", end).encode()

    write(FILE, text(10, ""))
    assert "check 2 expects nothing" in refused("check", FILE)
    assert "Updated 2 of 3 values" in run("check", FILE, "--update").err
    updated = FILE.read_bytes()
    assert updated.split() == text(50.0, "mr_percent = 50.0\n").split()
    assert updated.count(b"\n") == updated.count(end.encode())
    run("check", FILE)
    assert "Updated 0 of 3" in run("check", FILE, "--update").err
    assert FILE.read_bytes() == updated


def test_update_writes_nothing_if_a_check_cannot_run(refused, write):
    text = f'{TOP}{CHECK}mr_percent = 1\n[[check]]\ndetections = "gone.txt"\n'
    assert "check 2: ci/gone.txt" in refused("check", write(FILE, text), "--update")
    assert "is the baseline" in refused("check", FILE, "--junit", FILE)
    assert FILE.read_text() == text


def test_published_names_need_no_files_of_ones_own(run, write, data):
    checks = [("mlpd", "devkit-reasonable", 7.58), ("mlpd", "devkit-reasonable-night", 6.95)]
    form = '[[check]]\ndetections = "{}"\nprotocol = "{}"\nmr_percent = {}\n'
    text = TOP.replace("gt", "kaist-test-improved") + "".join(form.format(*c) for c in checks)
    outcomes = json.loads(run("check", write(FILE, "\ufeff" + text), "--data", data, "--json").out)
    assert [(each["check"], each["change"]) for each in outcomes] == [
        (f"mlpd under {protocol}", 0) for _, protocol, _ in checks
    ]


def test_a_model_runs_once_for_each_of_its_settings(run, refused, write, monkeypatch):
    scipy.io.savemat("ci/warm.mat", warm_figure_model())
    visible, thermal = warm_figure()
    for folder, image in [("visible", visible), ("thermal", thermal.astype("u2") + 7000)]:
        write(f"ci/own/{folder}/a.png", cv2.imencode(".png", image)[1].tobytes())
    write("ci/own/labels/a.txt", bbgt(("person", 61, 41, 20, 48)))
    runs, detect = [], models.detect_frames
    monkeypatch.setattr(models, "detect_frames", lambda *given: runs.append(1) or detect(*given))
    checks = [
        'name = "as it is"\nmr_percent = 0',
        'name = "other rules"\nprotocol = { base = "plain", iou = 0.99 }\nmr_percent = 100',
        'name = "deaf"\nsettings = { casc_thr = 99, pad = [8, 8] }\nmr_percent = 0',
    ]
    text = 'msped_format = 1\ndataset = "own"\nprotocol = "plain"\nthermal_range = [7000, 7255]\n'
    text += "".join(f'[[check]]\nmodel = "warm.mat"\n{check}\n' for check in checks)
    outcomes = json.loads(run("check", write(FILE, text), "--json", status=1).out)
    assert ([each["verdict"] for each in outcomes], len(runs)) == (["ok", "ok", "worse"], 2)
    write(FILE, text.replace("casc_thr", "casc_th"))
    assert "check 3: Unknown detector setting 'casc_th'" in refused("check", FILE)


def test_a_net_runs_on_frames_with_thermal_steps(write):
    save_detector(narrow.rpn(), "ci/net")
    visible, thermal = narrow.pair()
    for folder, image in [("visible", visible[..., ::-1]), ("thermal", thermal)]:
        write(f"ci/own/{folder}/a.png", cv2.imencode(".png", image)[1].tobytes())
    write("ci/own/labels/a.txt", bbgt(("person", 10, 10, 20, 50)))
    write("ci/black.json", json.dumps({"msped_format": 1, "histogram": [1] + [0] * 255}))
    text = 'msped_format = 1\ndataset = "own"\nprotocol = "plain"\nred = true\n'
    text += '[[check]]\nmodel = "net"\nmr_percent = 100\n'
    color, red = red_channel(visible, None)
    for line, expected in [("", red), ('match_histogram = "black.json"', 0 * red)]:
        (outcome,) = checking.check(write(FILE, text + line))
        np.testing.assert_allclose(
            outcome.result.matches.dt, narrow.rpn().detect(color, expected), atol=0.01
        )


def test_update_loses_nothing(refused, write, monkeypatch):
    write(FILE, text := TOP + CHECK)
    with full_disk(len(text) + 3):
        assert "File too large" in refused("check", FILE, "--update")
    assert (FILE.read_text(), len(list(FILE.parent.iterdir()))) == (text, 3)

    def edit_meanwhile(*arguments):
        write(FILE, text + "# Typed during a long run.")
        return evaluate(*arguments)

    monkeypatch.setattr(checking, "evaluate", edit_meanwhile)
    assert "was edited while" in refused("check", FILE, "--update")
    assert FILE.read_text().endswith("long run.")


def test_the_example_for_a_missing_baseline_is_one(refused, write):
    example = refused("check", FILE).partition("\n")[2]
    assert Baseline.load(write(FILE, example)).checks[0].name == "results.json"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no format version"),
        ("msped_format = 2\nnovel = 1", "has format version 2"),
        (TOP, "lists no checks"),
        (TOP + '[check]\ndetections = "a"', "Start each with a line [[check]]"),
        (TOP + "mr_percent = 5", "belongs to one check"),
        (TOP + CHECK + "mr_percent = 7,5", "not valid TOML"),
        (TOP + CHECK + "mr_percent = 1\nmr_percent = 2", "not valid TOML"),
        (TOP + CHECK + 'mr_percent = "7.5"', "check 1: Key mr_percent: Expected `float"),
        (TOP + CHECK + "mr_percent = nan", "from 0 to 100"),
        (TOP + CHECK + "tolerence = 1", "Did you mean tolerance?"),
        (TOP + CHECK + "persons = 1.5", "persons: Expected `int"),
        (TOP + CHECK + "thermal_range = [1]", "of length 2"),
        (TOP + CHECK + 'protocol = "resonable"', "Did you mean reasonable?"),
        (TOP + CHECK + 'model = "m.mat"', "either detections or a model"),
        (TOP + CHECK + "settings = { pad = 1 }", "Only a model"),
        (TOP + CHECK + CHECK, "2 checks are called 'found.txt'"),
        (TOP + '[[check]]\ndetections = "runs\\new.txt"', "with / in paths"),
        (TOP + '[[check]]\nmodel = "m.mat"', "needs images"),
        ("msped_format = 1\n" + CHECK, "what to score against"),
        (TOP + CHECK + 'protocol = "devkit-scale-near"\nmr_percent = 1', "No person"),
    ],
)
def test_a_faulty_baseline_gets_one_message(refused, write, text, message):
    said = refused("check", write(FILE, text))
    assert said.startswith(f"Error: {FILE}")
    assert message in said
