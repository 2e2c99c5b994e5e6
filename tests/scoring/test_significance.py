import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from msped_core.errors import InputError
from msped_eval import compare, evaluate, interval, open_dataset
from msped_eval.resampling import group_frames, resampled_mr
from tests.scoring.simulated import scenes, simulate

SKILLS = (2, 2.3)
# Sixteen videos as uneven as KAIST's: half of the persons are in three of them.
LENGTHS = [80, 130, 80, 210, 140, 130, 200, 80, 130, 150, 120, 170, 230, 210, 100, 80]
CROWDS = [30, 100, 20, 100, 30, 30, 20, 30, 190, 260, 180, 70, 60, 40, 250, 40]
PERSON, HIT = [100, 100, 41, 100], [100, 100, 41, 100, 1]


def coverage(trials, lengths=LENGTHS, crowds=CROWDS, **settings):
    """How often an MR's interval, and a difference's, hold what a vast test set gives."""
    random = np.random.default_rng(0)
    first, second = (each.mr for each in simulate(random, [20] * 10_000, [13] * 10_000, SKILLS))
    covered = []
    for seed in range(trials):
        results = simulate(random, lengths, crowds, SKILLS)
        settings |= {"resamples": 100, "seed": seed}
        alone, paired = interval(results[0], **settings), compare(*results, **settings).difference
        covered.append([first in alone, first - second in paired])
    return np.mean(covered, axis=0)


def test_intervals_cover_the_truth_as_often_as_they_say():
    # Over 300 trials, a true 95% comes out within three standard errors, 3.8 points.
    np.testing.assert_allclose(coverage(300), 0.95, atol=0.038)


def test_resampling_single_frames_would_not():
    assert coverage(40, run_length=1).max() < 0.8


@given(scenes(), st.data())
def test_a_resample_scores_like_the_test_set_that_it_stands_for(scene, data):
    truth, found = scene
    result = evaluate(found, truth, "plain")
    video, _ = group_frames(result.frames, run_length=2)
    copies = np.array([data.draw(st.integers(0, 3)) for _ in range(video.max() + 1)])
    (quick,) = resampled_mr(result, video, copies[None])
    frames = np.arange(len(truth)).repeat(copies[video])
    if any(not row[4] for frame in frames for row in truth[frame]):
        assert quick == evaluate([found[f] for f in frames], [truth[f] for f in frames], "plain").mr
    else:
        assert np.isnan(quick)


@given(st.integers(0, 1000))
def test_a_comparison_is_repeatable_and_symmetric(seed):
    a, b = simulate(np.random.default_rng(seed), [10] * 8, [6] * 8, (1, 2))
    there, back = compare(a, b, resamples=100), compare(b, a, resamples=100)
    assert there == compare(a, b, resamples=100)
    assert there.difference.estimate == a.mr - b.mr
    assert (there.difference.low, there.better) == (-back.difference.high, back.better)


def test_pairing_finds_a_difference_that_two_intervals_hide():
    a, b = simulate(np.random.default_rng(1), [100] * 16, [100] * 16, (2, 2.4), spread=0.6)
    assert interval(a).low < interval(b).high
    assert compare(a, b).better is b
    assert compare(a, a).better is None
    assert interval(a, 0.99).low < interval(a).low < interval(a, 0.5).low < a.mr


@pytest.mark.parametrize(
    ("frames", "videos", "unit"),
    [
        (["set06/V000/I00019", "set06/V000/I00039", "set06/V001/I00019"], [0, 0, 1], "videos"),
        (["day/test/000019", "night/test/000019", "night/test/000039"], [0, 1, 1], "videos"),
        (["4b/img_00039", "5b/img_00039"], [0, 1], "videos"),
        (
            ["ulm_000000_000294_leftImg8bit", "ulm_000001_000019", "zurich_000000_000019"],
            [0, 0, 1],
            "videos",
        ),
        ([f"test/0035{n}D" for n in range(5)], [0, 0, 1, 1, 2], "runs of 2 frames"),
        (["1", "2", "3"], [0, 1, 2], "frames"),
    ],
)
def test_what_a_video_is(frames, videos, unit):
    found = group_frames(frames)
    assert (found[0].tolist(), found[1]) == (videos, unit)


def test_videos_are_those_of_the_data_set(data):
    frames = open_dataset(data / "rgbt/kaist", "sample-test-all")
    expected = np.unique([frame.video for frame in frames], return_inverse=True)[1]
    assert group_frames(frames.names)[0].tolist() == expected.tolist()


def test_too_few_videos_are_named():
    random = np.random.default_rng(0)
    assert interval(*simulate(random, [50] * 6, [30] * 6, [2])).caveat is None
    lopsided = interval(*simulate(random, [50] * 6, [100, 100, 2, 2, 2, 2], [2]))
    assert "Too few videos" in lopsided.caveat
    assert "2.2 of 6" in lopsided.caveat
    lonely = interval(*simulate(random, [50] * 6, [100, 0, 0, 0, 0, 0], [2]))
    assert (lonely.low, lonely.high) == (0, 1)


def test_a_flawless_result_is_not_taken_for_certainty():
    assert "says nothing" in interval(evaluate([[HIT]] * 36, [[PERSON]] * 36, "plain")).caveat


def test_bad_input_is_refused():
    result = evaluate([[HIT]], [[PERSON]], "plain")
    for other in (evaluate([[HIT]], [[PERSON]]), evaluate([[HIT]], [[[9, 9, 9, 9]]], "plain")):
        with pytest.raises(InputError, match="cannot be compared"):
            compare(result, other)
    for settings in ({"level": 95}, {"resamples": 5}, {"seed": -1}, {"run_length": 0}):
        with pytest.raises(InputError, match=f"not {next(iter(settings.values()))}"):
            interval(result, **settings)
    with pytest.raises(InputError, match="No person"):
        interval(evaluate([[HIT]], [[]], "plain"))
