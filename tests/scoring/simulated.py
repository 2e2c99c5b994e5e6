"""Imaginary detectors on imaginary videos, whose frames are far from independent."""

import numpy as np
from hypothesis import strategies as st

from msped_eval import PROTOCOLS, Result
from piotr_port.matching import match


def simulate(random, lengths, crowds, skills, spread=0.5):
    """A result for each of the `skills`, on videos of `lengths` frames with `crowds` persons.

    Each video is harder or easier for all detectors, suits each one more or less, and has its own
    amount of clutter. `spread` is the size of these effects, where a single score varies by 1.
    """
    n_videos, video = len(lengths), np.arange(len(lengths)).repeat(lengths)
    frames = tuple(f"{each}/I{index:05d}" for index, each in enumerate(video.tolist()))
    home = np.arange(n_videos).repeat(crowds)
    image = np.sort(video.searchsorted(home) + random.integers(np.asarray(lengths)[home]))
    persons = _boxes(100.0 * np.arange(len(image)))
    ease = random.normal(0, spread, n_videos)[home] + random.normal(0, 0.7, len(home))
    clutter = random.lognormal(0, spread, n_videos)

    results = []
    for number, skill in enumerate(skills):
        own = random.normal(0, spread / 2, n_videos)[home] + random.normal(0, 0.7, len(home))
        alarms = np.arange(len(frames)).repeat(random.poisson(1.5 * clutter[video]))
        boxes = np.vstack([persons, _boxes(np.full(len(alarms), -100.0))])
        found = np.column_stack(
            [boxes, np.append(skill + ease + own, random.normal(size=len(alarms)))]
        )
        truth = image, persons, np.zeros(len(image), bool)
        matches = match(len(frames), *truth, np.append(image, alarms), found)
        results.append(
            Result(f"detector {number}", "simulated", PROTOCOLS["plain"], frames, matches)
        )
    return results


def _boxes(x):
    return np.column_stack([x, np.tile([0, 41, 100], (len(x), 1))])


@st.composite
def scenes(draw):
    """Labels and detections of a few frames, close enough to meet in every way. No scores tie."""
    box = st.tuples(st.integers(0, 12).map(lambda x: 8 * x), *map(st.just, (0, 41, 100)))
    count = draw(st.integers(1, 8))
    labelled = st.lists(st.tuples(box, st.sampled_from([0, 0, 0, 1])), max_size=3)
    truth = [[[*each, flag] for each, flag in draw(labelled)] for _ in range(count)]
    scores = iter(draw(st.permutations(range(5 * count))))
    found = [[[*each, next(scores)] for each in draw(st.lists(box, max_size=5))] for _ in truth]
    return truth, found
