"""``compare``, ``evaluate --interval``, ``diagnose`` and ``leaderboard``."""

import json
import shutil
from pathlib import Path

import pytest

from msped_eval import compare, evaluate, interval
from tests.made_up import bbgt


@pytest.fixture
def kaist(data):
    return ["--annotations", "kaist-test-improved", "--data", data]


def rows(printed):
    return [" ".join(line.split()) for line in printed.out.splitlines()]


def test_compare_tells_a_real_difference_from_noise(run, kaist):
    lines = rows(run("compare", "halfway-fusion", "fusion-rpn-bf", *kaist))
    assert lines[5].startswith("devkit-reasonable 2,252 1,455 25.75 18.29 +7.46 +")
    assert lines[5].endswith("B is better")
    assert lines[7].endswith("within noise (see below)")
    assert "resamples of 5 videos. Too few videos" in lines[10]
    close = json.loads(run("compare", "mlpd", "mbnet", *kaist, "--json").out)[0]
    assert (close["better"], close["difference"]["n_videos"]) == (None, 16)


def test_the_options_of_an_interval_reach_it(run, kaist, data):
    options = "--protocol hwang-2015 --level 0.8 --resamples 200 --seed 3 --run-length 50 --json"
    settings = {"level": 0.8, "resamples": 200, "seed": 3, "run_length": 50}
    a, b = (evaluate(n, "kaist-test-improved", "hwang-2015", data=data) for n in ("mlpd", "cfr"))
    paired = run("compare", "mlpd", "cfr", *kaist, *options.split())
    assert json.loads(paired.out) == [compare(a, b, **settings).summary()]
    (alone,) = json.loads(run("evaluate", "mlpd", "--interval", *kaist, *options.split()).out)
    assert alone["interval"] == interval(a, **settings).summary()


def test_a_night_without_persons_withholds_only_itself(run, refused, write):
    write("gt/set06_V000_I00019.txt", bbgt(("person", 100, 100, 41, 100)))
    write("gt/set09_V000_I00019.txt", bbgt())
    write("a.txt", "1,100,100,41,100,1\n")
    lines = rows(run("evaluate", "a.txt", "--annotations", "gt", "--interval"))
    assert "0.00 to 100.00" in lines[3]
    assert lines[7] == "devkit-reasonable-night 1 0 1 a.txt - - - 0 0"
    both = ["compare", "a.txt", "a.txt", "--annotations", "gt"]
    assert len(json.loads(run(*both, "--json").out)) == 2
    assert "No person" in refused(*both, "--protocol", "devkit-reasonable-night")
    assert "not 95" in refused(*both, "--level", "95")
    assert "to 100,000 resamples" in refused(*both, "--resamples", "1000000000")
    assert "--dataset, --annotations" in refused(*both[:3])


def test_diagnose_prints_both_tables_and_draws_from_a_few_images(run, kaist, data):
    gallery = ["--images", data / "rgbt/kaist", "--gallery", "worst.png"]
    lines = rows(run("diagnose", "fusion-rpn-bf", *kaist, *gallery))
    assert lines[0] == "fusion-rpn-bf: MR 18.29% under devkit-reasonable"
    assert Path("worst.png").read_bytes().startswith(b"\x89PNG")
    summary = json.loads(run("diagnose", "fusion-rpn-bf", *kaist, "--json").out)
    (everybody,), alarms = summary["misses"]["all"], summary["false_alarms"][-1]
    assert everybody["missed"] == round(1455 * summary["miss_rates"][4])
    assert lines[6].startswith(f"all 1,455 {everybody['missed']} ")
    assert alarms["number"] == 2252 // 10
    assert lines[-1].startswith(f"all 225 {100 * alarms['mended_mr']:.2f} ")


def test_a_gallery_that_cannot_be_drawn_is_refused_first(refused):
    assert "needs images" in refused("diagnose", "a.txt", "--gallery", "g.png")
    assert "must end in .png" in refused("diagnose", "a.txt", "--gallery", "g.doc")


def test_the_leaderboard_ranks_a_users_file_among_the_published(run, data):
    shutil.copy(data / "benchmarks/kaist/detections/mlpd.txt", "[b]mine.txt")
    lines = rows(run("leaderboard", "[b]mine.txt", "--data", data))
    assert lines[0].endswith("kaist-test-improved, 2,252 frames, 1,455 persons")
    assert [line.split()[:3] for line in lines[3:7]] == [
        ["1", "cfr", "5.96"],
        ["2", "mlpd", "7.58"],
        ["2", "[b]mine.txt", "7.58"],
        ["4", "mbnet", "8.13"],
    ]
    assert lines[5].startswith("2 [b]mine.txt 7.58 7.95 6.95 +1.62 ")
    assert [line.endswith("yours") for line in lines[3:12]] == [n == 2 for n in range(9)]


def test_the_leaderboard_names_what_it_lacks(run, refused, write, data):
    labels = ["--annotations", data / "benchmarks/kaist/annotations/test-improved.zip"]
    assert "None of the published" in run("leaderboard", *labels, status=2).err
    file = "benchmarks/kaist/detections/mlpd.txt"
    write(f"few/{file}", (data / file).read_bytes())
    printed = run("leaderboard", *labels, "--data", "few", "--json")
    assert [(row["place"], row["detections"]) for row in json.loads(printed.out)] == [(1, "mlpd")]
    assert "cfr is left out" in printed.err
    assert "not KAIST's test set" in refused("leaderboard", "--annotations", data / "rgbt/kaist")


@pytest.mark.parametrize(
    ("labels", "protocol", "persons", "mr"),
    [
        ("improved", "devkit-reasonable", 1455, 18.29),
        ("improved", "thesis-reasonable", 1762, 21.84),
        ("original-reconstructed", "devkit-reasonable", 1416, 29.73),
        ("original-reconstructed", "thesis-reasonable", 1565, 30.60),
    ],
)
def test_the_four_miss_rates_of_one_file_in_the_docs(data, labels, protocol, persons, mr):
    result = evaluate("fusion-rpn-bf", f"kaist-test-{labels}", protocol, data=data)
    assert (result.n_gt, round(100 * result.mr, 2)) == (persons, mr)
