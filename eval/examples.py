"""Made-up labels and detections in KAIST's formats, to try msped without any download."""

from pathlib import Path

import numpy as np

from msped_core.files import write_atomically
from msped_eval.annotations import Labelled
from msped_eval.formats.bbgt import format_objects
from msped_eval.formats.detection_files import save_detections
from msped_eval.frames import sampled_frames

_DAY_VIDEO, _NIGHT_VIDEO = "set06/V900", "set09/V900"  # No real video has these numbers.
# How far a person's score stands out from the clutter, by day and by night.
_DETECTORS = {"synthetic-colour": (2.8, 1.4), "synthetic-fusion": (3.4, 3.1)}


def write_examples(folder: Path, seed: int = 0) -> tuple[Path, list[Path]]:
    """Write a folder of labels and the files of two imaginary detectors, and return their paths."""
    random = np.random.default_rng(seed)
    frames = sampled_frames(_DAY_VIDEO, 4000, 20) + sampled_frames(_NIGHT_VIDEO, 2000, 20)
    truth = {frame: _people(random, random.poisson(1.6)).round() for frame in frames}
    labels = folder / "synthetic-labels"
    for frame, boxes in truth.items():
        levels = random.choice(3, len(boxes), p=[0.8, 0.12, 0.08])
        objects = [Labelled("person", box, level) for box, level in zip(boxes, levels, strict=True)]
        write_atomically(labels / f"{frame.replace('/', '_')}.txt", format_objects(objects))

    files = []
    for name, (by_day, by_night) in _DETECTORS.items():
        found = [
            _detect(random, boxes, by_day if frame.startswith(_DAY_VIDEO) else by_night)
            for frame, boxes in truth.items()
        ]
        files.append(folder / f"{name}.txt")
        save_detections(found, files[-1])
    return labels, files


def _people(random: np.random.Generator, count: int) -> np.ndarray:
    heights = random.lognormal(np.log(75), 0.35, count)
    return np.column_stack(
        [random.uniform(5, 580, count), 250 - heights / 3, 0.41 * heights, heights]
    )


def _detect(random: np.random.Generator, persons: np.ndarray, contrast: float) -> np.ndarray:
    persons = persons[random.random(len(persons)) < 0.95]  # Some are never found.
    hits = persons + random.normal(0, 0.04, persons.shape) * persons[:, 3:]
    clutter = _people(random, random.poisson(4))
    scores = random.normal([contrast] * len(hits) + [0] * len(clutter))
    return np.column_stack([np.vstack([hits, clutter]), scores]).round(3)
