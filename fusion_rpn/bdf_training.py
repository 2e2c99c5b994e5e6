"""Trains the forest on an RPN's proposals, in stages that mine hard negatives (thesis 6.5)."""

import hashlib
import logging
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from caffe_port import buffers
from fusion_rpn.bdf import BdfDetector
from fusion_rpn.bdf_frames import Frames
from fusion_rpn.bdf_samples import Sampler
from fusion_rpn.bdf_training_settings import BdfTraining
from fusion_rpn.model_folder import load_detector, rpn_of, save_detector
from fusion_rpn.rpn import RpnDetector
from fusion_rpn.sample_files import Batch, StoredSamples, count_samples, is_sound, write_samples
from fusion_rpn.work_files import FORMAT_VERSION, kept
from msped_core.errors import InputError
from msped_core.examples import Example
from msped_core.files import StrPath
from msped_core.progress import heading, track
from msped_core.threads import parallel_map
from piotr_port import Forest
from piotr_port.model_files import forest_arrays, forest_from_arrays

WORK = "forest-in-progress"
_PROPOSING, _MINING, _DROPPING, _BOOSTING = range(4)  # Each has random numbers of its own.
_log = logging.getLogger("msped.training")


def train_bdf(
    rpn: StrPath | RpnDetector,
    examples: Sequence[Example],
    folder: StrPath,
    settings: BdfTraining | None = None,
    seed: int = 0,
    *,
    work: Path | None = None,
) -> BdfDetector:
    """Train a forest for `rpn`, a detector or its folder, and save the two in `folder`.

    Each finished step is kept inside that folder until the end, under a hash of all inputs. A call
    that repeats an interrupted one goes on from there, to the same forest. A caller that tells
    trainings apart by itself can spare that hash: it gives each a `work` folder, and deletes it.
    """
    settings = settings or BdfTraining()
    rpn = rpn if isinstance(rpn, RpnDetector) else rpn_of(load_detector(rpn))
    if not any(len(example.persons) for example in examples):
        raise InputError("No frame has a person to learn from. Check the labels and the protocol.")
    steps = work or _work_folder(Path(folder), _key(rpn, examples, settings, seed))
    random = np.random.default_rng([seed, _PROPOSING])
    frames = Frames(examples, rpn, settings, steps / f"version-{FORMAT_VERSION}", random)
    forest = _Stages(frames, seed).run()
    detector = BdfDetector(rpn, forest, settings.detection(frames.test_threshold))
    save_detector(detector, folder)
    if not work:
        shutil.rmtree(steps.parent)
    return detector


@dataclass
class _Stages:
    frames: Frames
    seed: int

    def run(self) -> Forest:
        """Each stage adds a file of negatives. `chosen` are the rows of all that are still used."""
        settings, sampler = self.frames.settings, Sampler(self.frames)
        positives = self._stored("positives", sampler.positives())
        negatives: list[Path] = []
        chosen, n_stored, forest = np.empty(0, int), 0, None
        for stage in range(len(settings.n_weak)):
            with heading(f"Stage {stage + 1} of {len(settings.n_weak)}"):
                mined = sampler.negatives(self._random(_MINING, stage), forest)
                negatives.append(self._stored(f"negatives-{stage}", mined))
                n_new = count_samples(negatives[-1])
                room = max(settings.n_acc_neg - n_new, 0)
                old = np.sort(self._random(_DROPPING, stage).permutation(chosen)[:room])
                chosen, n_stored = np.append(old, n_stored + np.arange(n_new)), n_stored + n_new
                boost = partial(self._boost, stage, negatives, chosen, positives)
                forest = forest_from_arrays(kept(self.frames.work / f"forest-{stage}.npz", boost))
        assert forest is not None
        return forest

    def _boost(
        self, stage: int, negatives: list[Path], chosen: np.ndarray, positives: Path
    ) -> dict[str, Any]:
        settings, length = self.frames.settings, self.frames.extractor.length
        n_weak, random = settings.n_weak[stage], self._random(_BOOSTING, stage)
        _log.info(
            f"Stage {stage + 1}: {n_weak:,} trees on {count_samples(positives):,} positives and "
            f"{len(chosen):,} negatives, {count_samples(negatives[-1]):,} of them new."
        )
        self.frames.rpn.net.forget()  # The samples, at a byte for each feature, need the room.
        buffers.give_back()
        with (
            StoredSamples(negatives, length, chosen) as others,
            StoredSamples([positives], length) as persons,
        ):
            prior = others.prior, persons.prior
            return forest_arrays(settings.boosting.train(others, persons, n_weak, random, prior))

    def _stored(self, name: str, batches: Iterator[Batch]) -> Path:
        """The `batches` are computed only if the file has to be written."""
        if not is_sound(path := self.frames.work / f"{name}.zip"):
            write_samples(path, batches, self.frames.extractor.length)
        return path

    def _random(self, purpose: int, stage: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose, stage])


def _key(rpn: RpnDetector, examples: Sequence[Example], settings: BdfTraining, seed: int) -> str:
    """Changes with anything that the stored steps depend on."""
    about = replace(settings, cache_gb=0), seed, rpn.settings, str(rpn.definition)
    digest = hashlib.sha256(repr(about).encode())
    for arrays in rpn.net.weights.values():
        for array in arrays:
            digest.update(array.data)
    for own in track(parallel_map(_frame_key, examples), "Reading images", len(examples)):
        digest.update(own)
    return digest.hexdigest()[:16]


def _frame_key(example: Example) -> bytes:
    digest = hashlib.sha256(repr(example.truth.tolist()).encode())
    for image in example.images():
        digest.update(b"" if image is None else image.tobytes())
    return digest.digest()


def _work_folder(folder: Path, key: str) -> Path:
    """The folder for steps with this `key`. Those of another training are deleted."""
    if not (work := folder / WORK / key).is_dir() and work.parent.is_dir():
        shutil.rmtree(work.parent)
    return work
