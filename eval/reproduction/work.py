"""What the two kinds of step do. The arguments are small, so they can be sent to a worker."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from msped_core.errors import InputError
from msped_core.files import write_atomically
from msped_core.progress import track
from msped_eval.detections import Detections
from msped_eval.formats.detection_writing import save_detections
from msped_eval.frame_source import FrameSource
from msped_eval.hashes import file_digest
from msped_eval.jobs import Job
from msped_eval.resuming import journal
from msped_eval.training import Recipe, Training, runs
from msped_eval.training.steps import image_digest

FORMAT_VERSION = 1  # Of stored detections. It is part of their hash.
_CHECKSUM = ".sha256"
_CHANGED = "Its data is no longer what it was when the step was planned. Repeat the command."


@dataclass(frozen=True)
class Weights:
    """Where a model is or will be, and the hash that stands for it."""

    path: Path
    key: str


def train(recipe: Recipe, data: FrameSource, needs: Mapping[str, Weights], result: Weights) -> None:
    """Train a model, or resume its training."""
    if runs.is_finished(result.path, result.key):
        return
    training = Training(recipe, data.frames, needs)
    if training.key != result.key:
        raise InputError(_CHANGED)
    training.run(result.path, {role: weights.path for role, weights in needs.items()})


def detect(job: Job, weights: Weights, pixels: str, file: Path) -> None:
    """Write the detections of a job with these `weights`, whose images have the hash `pixels`.

    A pass that was stopped goes on at the frame where it was.
    """
    if has_detections(file):
        return
    frames = job.source.frames
    if image_digest(frames) != pixels:
        raise InputError(_CHANGED)
    runs.check_model(weights.path, weights.key)
    with journal(job.model, job.changes, job.loading, file) as folder:
        boxes = track(replace(job, journal=folder).here(), "Detecting", len(frames))
        save_detections(Detections.from_frames(dict(zip(frames.names, boxes, strict=True))), file)
        write_atomically(file.with_suffix(_CHECKSUM), file_digest(file))


def has_detections(file: Path) -> bool:
    """Whether `detect` has written this file, and nothing has happened to it since."""
    try:
        return file.with_suffix(_CHECKSUM).read_bytes() == file_digest(file).encode()
    except OSError:
        return False
