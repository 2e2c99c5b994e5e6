"""The list of frames beside a result file that holds only their positions.

``x.txt`` stays as other tools read it, and ``x.txt.frames`` says what its numbers count. The list
also serves as a ``--split``.
"""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from msped_core.files import decode, write_atomically
from msped_eval.detections import Detections
from msped_eval.formats.archives import read_file
from msped_eval.frames import BENCHMARKS

_HEADING = "# The frames of the detections whose fingerprint is "


def is_needed(detections: Detections) -> bool:
    """Whether the frames are known, and are not a whole test set, which everybody assumes."""
    return bool(detections.frames) and all(detections.frames != b.test_frames for b in BENCHMARKS)


def write(detections: Detections, file: Path) -> None:
    """Write the list for the result `file`, or remove an earlier one if it needs none."""
    record = _beside(file)
    if is_needed(detections):
        lines = [_HEADING + _fingerprint(detections), *detections.frames]
        write_atomically(record, "\n".join(lines) + "\n")
    elif _lines(record):
        record.unlink()


def attach(detections: Detections, file: Path) -> Detections:
    """The detections that were read from `file`, with their frames if a list names them."""
    record = _beside(file)
    if detections.keyed_by != "position" or not (lines := _lines(record)):
        return detections
    heading, *frames = lines
    if heading != _HEADING + _fingerprint(detections):
        note = f"{record.name} lists the frames of other detections, and is not used."
    elif len(set(frames)) < len(frames):
        note = f"{record.name} lists a frame twice, and is not used."
    elif detections.image.max(initial=0) >= len(frames):
        note = f"{record.name} lists fewer frames than the file has, and is not used."
    else:
        return replace(detections, frames=tuple(frames), n_frames=len(frames), record=str(record))
    return replace(detections, notes=(*detections.notes, note))


def _beside(file: Path) -> Path:
    real = file.resolve() if file.is_symlink() else file
    return real.with_name(f"{real.name}.frames")


def _lines(record: Path) -> list[str]:
    """The lines of a list of ours. Any other file has none."""
    text = decode(read_file(record), record) if record.is_file() else ""
    lines = filter(None, map(str.rstrip, text.splitlines()))
    return list(lines) if text.startswith(_HEADING) else []


def _fingerprint(detections: Detections) -> str:
    """It covers only the frames' numbers, so it survives other line ends and rescaled scores."""
    return hashlib.sha256(np.sort(detections.image).astype("<i8").tobytes()).hexdigest()[:16]
