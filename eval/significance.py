"""How far a miss rate, or the difference of two, could move on other videos of the same kind."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from msped_core.errors import InputError
from msped_eval.resampling import draw_videos, group_frames, persons_by_video, resampled_mr
from msped_eval.result import Result

ENOUGH_VIDEOS = 5  # Effective ones. Below this, an interval's coverage cannot be relied on.
_FEWEST_RESAMPLES, _MOST_RESAMPLES = 100, 100_000


@dataclass(frozen=True)
class Interval:
    """An `estimate` with its confidence interval at some `level`, all as fractions.

    ``value in interval`` tells whether a value is within noise of the estimate. `n_videos` were
    resampled, and `unit` says what they are. The persons are spread over them as if evenly over
    `effective_videos`. If the interval means little, `caveat` says why.
    """

    estimate: float
    low: float
    high: float
    level: float
    resamples: int
    seed: int
    n_videos: int
    unit: str
    effective_videos: float
    caveat: str | None

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high

    def summary(self) -> dict[str, Any]:
        """The numbers and their setting, ready for JSON."""
        return asdict(self)

    def __repr__(self) -> str:
        return (
            f"<{self.estimate:.2%}, {100 * self.level:g}% interval {self.low:.2%} to "
            f"{self.high:.2%}, from {self.n_videos} {self.unit}>"
        )


@dataclass(frozen=True)
class Comparison:
    """Two results, and the `difference` of their MRs. It is negative if `first` is better."""

    first: Result
    second: Result
    difference: Interval

    @property
    def better(self) -> Result | None:
        """The result with the lower MR, or None if the difference is within noise."""
        if 0 in self.difference:
            return None
        return self.first if self.difference.estimate < 0 else self.second

    def summary(self) -> dict[str, Any]:
        """Both results and the verdict, ready for JSON."""
        return {
            "first": self.first.summary(),
            "second": self.second.summary(),
            "difference": self.difference.summary(),
            "better": self.better and self.better.detections,
        }


def interval(
    result: Result,
    level: float = 0.95,
    *,
    resamples: int = 1000,
    seed: int = 0,
    run_length: int | None = None,
) -> Interval:
    """The confidence interval of a result's MR, by a bootstrap that resamples whole videos.

    Where the frames' names tell no videos, or with a `run_length`, runs of neighbouring frames
    are resampled. Two intervals may overlap although one detector is clearly better: use `compare`.
    """
    return _bootstrap([(1, result)], level, resamples, seed, run_length)


def compare(
    first: Result,
    second: Result,
    level: float = 0.95,
    *,
    resamples: int = 1000,
    seed: int = 0,
    run_length: int | None = None,
) -> Comparison:
    """The difference of two MRs on the same frames, with an interval as from `interval`.

    Both are scored on the same resamples, so what makes a video hard for both cancels out.
    """
    same_truth = all(
        np.array_equal(getattr(first.matches, column), getattr(second.matches, column))
        for column in ("gt_image", "gt")
    )
    if not (same_truth and first.protocol == second.protocol and first.frames == second.frames):
        raise InputError(
            f"{first} and {second} cannot be compared. Score both under one protocol, "
            "on the same frames and labels."
        )
    terms = [(1, first), (-1, second)]
    return Comparison(first, second, _bootstrap(terms, level, resamples, seed, run_length))


def _bootstrap(
    terms: Sequence[tuple[int, Result]],
    level: float,
    resamples: int,
    seed: int,
    run_length: int | None,
) -> Interval:
    """The interval of a signed sum of MRs: Student's t times its spread over the resamples.

    The resamples' own percentiles would be too narrow, because benchmarks have few videos and most
    persons are in a handful of them. The degrees of freedom are those of Kish's effective number.
    """
    from scipy.special import stdtrit

    one = terms[0][1]
    _check(one, level, resamples, seed)
    video, unit = group_frames(one.frames, run_length)
    persons = persons_by_video(one, video)
    effective = float(persons.sum() ** 2 / np.sum(persons**2))
    samples = np.zeros(resamples)
    for sign, each in terms:  # The same seed gives each of them the same draws.
        samples += sign * resampled_mr(each, video, draw_videos(len(persons), resamples, seed))
    estimate = sum(sign * each.mr for sign, each in terms)

    reach, caveat = math.inf, None
    if effective > 1:
        spread = float(np.nanstd(samples, ddof=1)) * math.sqrt(effective / (effective - 1))
        reach = float(stdtrit(effective - 1, (1 + level) / 2)) * spread
    if effective < ENOUGH_VIDEOS:
        caveat = (
            f"Too few {unit} for an interval to mean much: weighted by their persons, they count "
            f"as {effective:.1f} of {len(persons)}, and it takes {ENOUGH_VIDEOS}."
        )
    elif np.nanmin(samples) == np.nanmax(samples):
        caveat = "Every resample gives the same value, so the interval says nothing about noise."
    lowest = 0.0 if len(terms) == 1 else -1.0
    low, high = max(estimate - reach, lowest), min(estimate + reach, 1.0)
    return Interval(
        estimate, low, high, level, resamples, seed, len(persons), unit, effective, caveat
    )


def _check(result: Result, level: float, resamples: int, seed: int) -> None:
    result.check_persons()
    if not 0 < level < 1:
        raise InputError(f"The level must lie between 0 and 1, such as 0.95, not {level:g}.")
    if not _FEWEST_RESAMPLES <= resamples <= _MOST_RESAMPLES:
        raise InputError(
            f"It takes {_FEWEST_RESAMPLES} to {_MOST_RESAMPLES:,} resamples, not {resamples}."
        )
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
