"""What the two kinds of step do. The arguments are small, so they can be sent to a worker."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from msped_core.errors import InputError
from msped_core.progress import track
from msped_eval.detections import Detections
from msped_eval.formats.detection_files import save_detections
from msped_eval.frame_source import FrameSource
from msped_eval.jobs import Job
from msped_eval.training import Recipe, Training, runs
from msped_eval.training.steps import image_digest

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


def detect(job: Job, digest: str, file: Path) -> None:
    """Write the detections of a job whose images have this `digest`."""
    if file.exists():
        return
    frames = job.source.frames
    if image_digest(frames) != digest:
        raise InputError(_CHANGED)
    boxes = track(job.here(), "Detecting", len(frames))
    save_detections(Detections.from_frames(dict(zip(frames.names, boxes, strict=True))), file)
