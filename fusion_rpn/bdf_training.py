"""Trains the forest on an RPN's proposals, in stages that mine hard negatives (thesis 6.5)."""

import hashlib
import logging
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from caffe_port import buffers
from fusion_rpn.bdf import BdfDetector
from fusion_rpn.bdf_frames import Frames, Quota, write_proposals
from fusion_rpn.forest_file import read_forest, write_forest
from fusion_rpn.model_folder import load_detector, rpn_of, save_detector
from fusion_rpn.roi_features import RoiFeatures
from fusion_rpn.rpn import RpnDetector
from fusion_rpn.sample_files import StoredSamples, count_samples, write_samples
from fusion_rpn.settings import BdfSettings
from msped_core.boxes import largest_overlap
from msped_core.errors import InputError
from msped_core.examples import Example
from msped_core.files import StrPath
from msped_core.progress import heading, track
from msped_core.settings import check_range
from msped_core.threads import parallel_map
from piotr_port import Boosting, Forest, half_log_odds

WORK = "forest-in-progress"
_WORK_VERSION = 1
_PROPOSING, _MINING, _DROPPING, _BOOSTING = range(4)  # Each has random numbers of its own.

Batches = Iterator[tuple[np.ndarray, np.ndarray]]
_log = logging.getLogger("msped.training")


@dataclass(frozen=True)
class BdfTraining:
    """How the forest is trained. The defaults are those of the thesis and the RPN+BF code.

    roi_layers, prior, nms_overlap:
        See `BdfSettings`.
    train_proposals, train_overlap, test_proposals, test_overlap:
        The proposals in a frame, and the overlap of the NMS before them; 1 means none.
    averaged:
        Whether those counts are averages, which one threshold over the training frames gives.
    positive_overlap, negative_overlap:
        Positives are the persons, and proposals that overlap one this much. Negatives overlap
        all persons and ignore regions less than that.
    n_weak:
        The trees of each stage. Each stage grows a new forest.
    n_first_neg, n_neg, n_acc_neg, n_per_neg:
        The negatives that the first stage draws, that a later one adds, that are kept in all,
        and that one frame may give.
    hard_above:
        A later stage draws among the negatives that the last forest scores above this.
    cache_gb:
        Disk for the features of whole frames, so that later stages need not run the net on them.
    """

    roi_layers: tuple[str, ...] = BdfSettings.roi_layers
    prior: bool = True
    nms_overlap: float = 0.5
    train_proposals: int = 1000
    train_overlap: float = 0.7
    test_proposals: int = 40
    test_overlap: float = 1
    averaged: bool = True
    positive_overlap: float = 0.8
    negative_overlap: float = 0.5
    n_weak: tuple[int, ...] = (64, 128, 256, 512, 1024, 1536, 2048)
    n_first_neg: int = 30_000
    n_neg: int = 5000
    n_acc_neg: int = 50_000
    n_per_neg: int = 25
    hard_above: float = -1
    cache_gb: float = 20
    boosting: Boosting = field(default_factory=lambda: Boosting(5, 0.01, 1 / 4, False, 0.005))

    def __post_init__(self) -> None:
        if not self.n_weak:
            raise InputError("n_weak needs the trees of at least one stage.")
        counts, share = (1, 10**6), (0, 1)
        check_range(self, n_weak=counts, n_first_neg=counts, n_neg=counts, n_per_neg=counts)
        check_range(self, n_acc_neg=counts, train_proposals=(1, 4000), test_proposals=(1, 4000))
        check_range(self, train_overlap=share, test_overlap=share, positive_overlap=share)
        check_range(self, negative_overlap=(0, self.positive_overlap), cache_gb=(0, 10**6))
        check_range(self, hard_above=(-(10**6), 10**6))
        self.detection(0)

    @property
    def quotas(self) -> tuple[Quota, Quota]:
        """The proposals for training and for testing."""
        return (
            Quota(self.train_proposals, self.train_overlap, self.averaged),
            Quota(self.test_proposals, self.test_overlap, self.averaged),
        )

    def detection(self, threshold: float) -> BdfSettings:
        """The settings of the finished detector."""
        proposals = self.test_overlap, self.quotas[1].most, threshold
        return BdfSettings(tuple(self.roi_layers), *proposals, self.prior, self.nms_overlap)


def train_bdf(
    rpn: StrPath | RpnDetector,
    examples: Sequence[Example],
    folder: StrPath,
    settings: BdfTraining | None = None,
    seed: int = 0,
) -> BdfDetector:
    """Train a forest for `rpn`, a detector or its folder, and save the two in `folder`.

    Each finished step is kept in a folder inside that one until the end. A call that repeats an
    interrupted one goes on from there, to the same forest.
    """
    settings = settings or BdfTraining()
    rpn = rpn if isinstance(rpn, RpnDetector) else rpn_of(load_detector(rpn))
    extractor = RoiFeatures(rpn.net, settings.roi_layers)
    if not any(len(example.persons) for example in examples):
        raise InputError("No frame has a person to learn from. Check the labels and the protocol.")
    work = _work_folder(Path(folder), _key(rpn, examples, settings, seed))
    if not (proposals := work / "proposals.h5").exists():
        random = np.random.default_rng([seed, _PROPOSING])
        write_proposals(proposals, rpn, examples, settings.quotas, random)
    frames = Frames(examples, rpn, extractor, proposals, settings.cache_gb * 1e9)
    forest = _Stages(frames, settings, work, seed).run()
    detector = BdfDetector(rpn, forest, settings.detection(frames.test_threshold))
    save_detector(detector, folder)
    shutil.rmtree(work.parent)
    return detector


@dataclass
class _Stages:
    frames: Frames
    settings: BdfTraining
    work: Path
    seed: int

    def run(self) -> Forest:
        positives = self._stored("positives", self._positives())
        files: list[Path] = []
        chosen, n_stored, forest = np.empty(0, int), 0, None
        for stage, n_weak in enumerate(self.settings.n_weak):
            with heading(f"Stage {stage + 1} of {len(self.settings.n_weak)}"):
                files.append(self._stored(f"negatives-{stage}", self._negatives(stage, forest)))
                n_new = count_samples(files[-1])
                room = max(self.settings.n_acc_neg - n_new, 0)
                old = np.sort(self._random(_DROPPING, stage).permutation(chosen)[:room])
                chosen, n_stored = np.append(old, n_stored + np.arange(n_new)), n_stored + n_new
                if not (path := self.work / f"forest-{stage}.npz").exists():
                    _log.info(
                        f"Stage {stage + 1}: {n_weak:,} trees on {count_samples(positives):,} "
                        f"positives and {len(chosen):,} negatives, {n_new:,} of them new."
                    )
                    with StoredSamples(files, chosen) as neg, StoredSamples([positives]) as pos:
                        write_forest(self._boost(neg, pos, stage), path)
                forest = read_forest(path)
        assert forest is not None
        return forest

    def _boost(self, negatives: StoredSamples, positives: StoredSamples, stage: int) -> Forest:
        self.frames.rpn.net.forget()  # The samples, at a byte for each feature, need the room.
        buffers.give_back()
        random, prior = self._random(_BOOSTING, stage), (negatives.prior, positives.prior)
        n_weak = self.settings.n_weak[stage]
        return self.settings.boosting.train(negatives, positives, n_weak, random, prior)

    def _positives(self) -> Batches:
        for index, example in enumerate(track(self.frames.examples, "Positives")):
            if len(example.persons):
                boxes = self.frames.boxes(index)
                is_person = largest_overlap(boxes, example.truth[example.truth[:, 4] == 0])
                is_person = is_person >= self.settings.positive_overlap
                is_person[: len(example.persons)] = True
                rows = np.flatnonzero(is_person)
                yield self.frames.features(index, rows), self._prior(boxes[rows])

    def _negatives(self, stage: int, forest: Forest | None) -> Batches:
        """Random ones, from frames in random order. With a `forest`, only those it finds hard."""
        settings, random = self.settings, self._random(_MINING, stage)
        left = settings.n_neg if forest else settings.n_first_neg
        if forest:
            used, compact = forest.compact()
        for index in track(random.permutation(len(self.frames.examples)).tolist(), "Negatives"):
            boxes, truth = self.frames.boxes(index), self.frames.examples[index].truth
            rows = np.flatnonzero(largest_overlap(boxes, truth) < settings.negative_overlap)
            rows, most = random.permutation(rows), min(settings.n_per_neg, left)
            rows = rows if forest else rows[:most]
            if not len(rows):
                continue
            features, prior = self.frames.features(index, rows), self._prior(boxes[rows])
            if forest:
                scores = compact.apply(features.take(used, axis=1)) + prior
                hard = np.flatnonzero(scores > settings.hard_above)
                features, prior = features[hard[:most]], prior[hard[:most]]
            yield features, prior
            if not (left := left - len(prior)):
                return

    def _prior(self, boxes: np.ndarray) -> np.ndarray:
        return half_log_odds(boxes[:, 4]) * self.settings.prior

    def _stored(self, name: str, batches: Batches) -> Path:
        if not (path := self.work / f"{name}.h5").exists():
            write_samples(path, batches, self.frames.extractor.length)
        return path

    def _random(self, purpose: int, stage: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose, stage])


def _key(rpn: RpnDetector, examples: Sequence[Example], settings: BdfTraining, seed: int) -> str:
    """Changes with anything that the stored steps depend on."""
    about = _WORK_VERSION, settings, seed, rpn.settings, str(rpn.definition)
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
    work.mkdir(parents=True, exist_ok=True)
    return work
