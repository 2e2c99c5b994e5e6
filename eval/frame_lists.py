"""Lists of frames: from a file, or by the rule that a name such as ``test-day-20`` stands for."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import compress
from pathlib import Path

from msped_core.errors import InputError, MissingFileError, suggest
from msped_core.files import StrPath, decode
from msped_eval.formats.archives import read_file
from msped_eval.frames import KAIST, Benchmark, frame_name, in_subset, parse_frame

_RULE = re.compile(r"(train|test)(10x)?(?:-(all|day|night))?(?:-(\d+))?")
_FIRST_TEST_SET = "set06"
_TEST_SPLITS = ("test-all-20", "test-day-20", "test-night-20")


def listed_frames(split: StrPath) -> list[str]:
    """The frames of a list file, or of one of KAIST's three test splits."""
    if Path(split).is_file():
        return read_list(read_file(split), str(split))
    name = str(split).lower().removesuffix(".txt")
    if name not in _TEST_SPLITS:
        remedy = suggest(name, _TEST_SPLITS)
        raise MissingFileError(f"{split}: no such list of frames, and no such split. {remedy}")
    return frames_by_rule(name, KAIST.test_frames, KAIST) or []


def frames_by_rule(split: str, frames: Iterable[str], benchmark: Benchmark) -> list[str] | None:
    """Those of the video `frames` that a name selects, or None if the name is no rule.

    A name is ``train`` or ``test``, then perhaps ``10x`` for a tenth of the benchmark's skip,
    ``-day`` or ``-night``, and a skip of its own. ``day`` and ``night`` alone mean the test set.
    """
    if not (rule := _RULE.fullmatch(f"test-{split}" if split in ("day", "night") else split)):
        return None
    part, tenfold, time, skip = rule.groups()
    step = max(int(skip or benchmark.skip // (10 if tenfold else 1)), 1)
    chosen = sorted(
        frame
        for frame in frames
        if (frame < _FIRST_TEST_SET) == (part == "train") and int(frame[-5:]) % step == step - 1
    )
    return list(compress(chosen, in_subset(chosen, time or "all")))


def read_list(data: bytes, name: str) -> list[str]:
    """One frame on each line. In a list of video frames, titles above the first are skipped."""
    lines = [line.strip(' \t",;') for line in decode(data, name).splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    titles = next((number for number, line in enumerate(lines) if parse_frame(line)), 0)
    frames = [frame_name(line) for line in lines[titles:]]
    if not frames:
        raise InputError(f"{name} lists no frames. It needs one name on each line.")
    frame, count = Counter(frames).most_common(1)[0]
    if count > 1:
        raise InputError(f"{name} lists {frame} {count} times. Keep one.")
    return frames
