"""Miss rates on test sets that are drawn anew from the scored one, a whole video at a time."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from posixpath import dirname

import numpy as np

from msped_core.boxes import best_first
from msped_core.errors import InputError
from msped_eval.result import Result
from piotr_port.curves import Curve, log_average
from piotr_port.matching import IGNORED, MATCHED

_CITYSCAPES = re.compile(r"([a-z-]+)_\d{6}_\d{6}")


def video_name(frame: str) -> str:
    """What neighbouring frames share: the folder in their name, or in Cityscapes the city."""
    city = _CITYSCAPES.match(frame)
    return city[1] if city else dirname(frame)


def group_frames(frames: Sequence[str], run_length: int | None = None) -> tuple[np.ndarray, str]:
    """The number of each frame's video, and what such videos are to be called.

    With a `run_length`, runs of that many frames stand in for videos. They also do where the names
    tell no videos apart, and are then about as long as they are many.
    """
    names, video = np.unique([video_name(frame) for frame in frames], return_inverse=True)
    if run_length is None and len(names) > 1:
        return video, "videos"
    length = math.isqrt(len(frames)) if run_length is None else run_length
    if length < 1:
        raise InputError(f"A run must be at least 1 frame long, not {length}.")
    run = np.arange(len(frames)) // min(length, len(frames))
    return run, f"runs of {length} frames" if length > 1 else "frames"


def persons_by_video(result: Result, video: np.ndarray) -> np.ndarray:
    """The number of persons who count, in each video."""
    matches = result.matches
    owners = video[matches.gt_image[matches.gt_match != IGNORED]]
    return np.bincount(owners, minlength=video.max() + 1)


def draw_videos(n_videos: int, resamples: int, seed: int) -> Iterator[np.ndarray]:
    """For each resample, how often each video is drawn."""
    random, chances = np.random.default_rng(seed), np.full(n_videos, 1 / n_videos)
    return (random.multinomial(n_videos, chances) for _ in range(resamples))


def resampled_mr(result: Result, video: np.ndarray, draws: Iterable[np.ndarray]) -> np.ndarray:
    """The MR with each video repeated as often as one of `draws` says; NaN without persons.

    Nothing is matched again, since frames are matched on their own. Recall rises only at hits, so
    the curve needs no other points, and the false alarms between two hits are counted by video.
    """
    matches, n_videos = result.matches, video.max() + 1
    counted = np.flatnonzero(matches.dt_match != IGNORED)
    ranked = counted[best_first(matches.dt[counted, 4])]
    hit, owner = matches.dt_match[ranked] == MATCHED, video[matches.dt_image[ranked]]
    scores, hit_owner = matches.dt[ranked[hit], 4], owner[hit]
    groups, alarms = np.unique((hit.cumsum() * n_videos + owner)[~hit], return_counts=True)
    next_hit, alarm_owner = np.divmod(groups, n_videos)
    persons, frames = persons_by_video(result, video), np.bincount(video)

    def mr(copies: np.ndarray) -> float:
        if not (n_gt := int(copies @ persons)):
            return math.nan
        fp = np.bincount(next_hit, alarms * copies[alarm_owner], len(scores) + 1).cumsum()[:-1]
        curve = Curve(scores, copies[hit_owner].cumsum(), fp, n_gt, int(copies @ frames))
        return log_average(curve.miss_rates(), result.protocol.miss_floor)

    return np.array([mr(copies) for copies in draws])
