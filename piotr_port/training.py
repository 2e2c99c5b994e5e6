"""Bootstrapped training of a detector: the toolbox's ``acfTrain`` (thesis 5.2)."""

import logging
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from msped_core.boxes import best_first, with_aspect_ratio
from msped_core.errors import InputError, check_choice
from msped_core.examples import Example
from msped_core.nms import Nms
from msped_core.progress import heading, track
from msped_core.settings import check_range
from msped_core.threads import parallel_map
from piotr_port.boosting import Boosting
from piotr_port.decorrelation import cell_side
from piotr_port.detector import Detector
from piotr_port.fitting import fit_lambdas, fit_ldcf_filters
from piotr_port.forest import MAX_TREES
from piotr_port.pyramid import Pyramid
from piotr_port.samples import Features, Store, fit_units
from piotr_port.windows import Windows, away_from, grid

_BATCH = 64  # Frames are searched this many at a time, until there are enough negatives.
_log = logging.getLogger("msped.training")


class Stage(NamedTuple):
    """A finished stage, counted from 0, with all that the next one needs.

    `negatives` are the places of the windows that it learnt from; see `Windows`.
    """

    number: int
    detector: Detector
    negatives: np.ndarray


@dataclass(frozen=True)
class Trainer:
    """The settings of a training, under the toolbox's names. Sizes are (height, width).

    pyramid:
        Its `pad` and `min_ds` follow from the model's size. Without `lambdas`, they are fitted.
    model_ds, model_ds_pad, stride, casc_thr, nms:
        See `Detector`. `model_ds_pad` is raised to whole cells.
    filters:
        ``none``, ``checkerboards``, or ``ldcf`` with `ldcf_count` filters of side `ldcf_size`.
    n_weak:
        The number of trees in each stage. Every stage trains a new forest.
    n_neg, n_per_neg, n_acc_neg:
        The most new negatives in a stage and from a frame, and the most that are kept in all.
    flip:
        Whether each person is also learnt as a mirror image.
    """

    pyramid: Pyramid = field(default_factory=Pyramid)
    boosting: Boosting = field(default_factory=lambda: Boosting(casc_cal=0.005))
    model_ds: tuple[float, float] = (100, 41)
    model_ds_pad: tuple[int, int] = (128, 64)
    stride: int = 4
    casc_thr: float = -1
    nms: Nms = field(default_factory=lambda: Nms("maxg", 0.65, "min"))
    filters: str = "none"
    ldcf_size: int = 5
    ldcf_count: int = 4
    n_weak: tuple[int, ...] = (128,)
    n_neg: int = 5000
    n_per_neg: int = 25
    n_acc_neg: int = 10_000
    flip: bool = True

    def __post_init__(self) -> None:
        check_choice("kind of filters", self.filters, ["none", "ldcf", "checkerboards"])
        check_range(self, model_ds=(4, 1024), model_ds_pad=(4, 1024), stride=(1, 1024))
        check_range(self, n_weak=(1, MAX_TREES), n_neg=(1, 10**7), n_acc_neg=(0, 10**7))
        check_range(self, n_per_neg=(1, 10**5), casc_thr=(-np.inf, 10**6))
        check_range(self, ldcf_size=(1, 15), ldcf_count=(1, self.ldcf_size**2))
        if not self.n_weak:
            raise InputError("n_weak needs the number of trees of at least one stage.")
        if np.less(self.model_ds_pad, self.model_ds).any():
            raise InputError(f"model_ds_pad must be at least model_ds, which is {self.model_ds}.")
        shrink = self.pyramid.channels.shrink
        if self.filters == "ldcf" and min(self.model_ds_pad) < self.ldcf_size * shrink:
            raise InputError("ldcf_size must not be more than the cells of model_ds_pad.")

    def train(self, examples: Sequence[Example], seed: int = 0) -> Detector:
        """Run all stages. One seed gives one detector, on any number of threads."""
        *_, last = self.stages(examples, seed)
        return last.detector

    def stages(
        self, examples: Sequence[Example], seed: int = 0, after: Stage | None = None
    ) -> Iterator[Stage]:
        """Train stage by stage. Going on `after` a stage gives what one run would have given."""
        windows, persons = self.windows(examples), self.persons(examples)
        if after:
            pyramid, filters = after.detector.pyramid, after.detector.filters
        else:
            pyramid, filters = self._pyramid(windows, persons), self._filters(windows, persons)
        bank = "intended" if self.filters == "checkerboards" else None
        features = Features(windows, pyramid.smooth, filters, bank)
        units, views = fit_units(features, persons), 2 if self.flip else 1
        n_positives = views * len(persons)
        positives = Store(features, n_positives, units)
        positives.fill(np.arange(0, n_positives, views), persons, "Positives", self.flip)

        most_new = min(self.n_neg, self.n_per_neg * len(examples))
        room = min(max(self.n_neg, self.n_acc_neg), most_new * len(self.n_weak))
        negatives, places = Store(features, room, units), np.empty((0, 5))
        if after:
            places = after.negatives
            negatives.fill(np.arange(len(places)), places, "Earlier negatives")

        for number in range(after.number + 1 if after else 0, len(self.n_weak)):
            title, started = f"Stage {number + 1} of {len(self.n_weak)}", time.perf_counter()
            random = np.random.default_rng([seed, number])
            with heading(title):
                found = self.negatives(windows, after.detector if after else None, random)
                slots, places = _accumulate(places, found, room, random)
                negatives.fill(slots, found, "Negatives")
                samples = negatives.first(len(places)), positives.first(n_positives)
                forest = self.boosting.train(*samples, self.n_weak[number], random)
            window = self.model_ds, windows.model_ds_pad, self.stride, self.casc_thr
            detector = Detector(forest, pyramid, *window, self.nms, filters, bank)
            after = Stage(number, detector, places)
            _log.info(
                f"{title}: {forest.n_trees:,} trees on {forest.length:,} features of "
                f"{n_positives:,} positives and {len(places):,} negatives "
                f"({len(found):,} new), {time.perf_counter() - started:.1f} s."
            )
            yield after

    def windows(self, examples: Sequence[Example]) -> Windows:
        """What cuts this model's windows from the frames."""
        cell = cell_side(self.pyramid.channels.shrink, self.filters == "ldcf")
        height, width = (math.ceil(side / cell) * cell for side in self.model_ds_pad)
        return Windows(examples, self.pyramid.channels, self.model_ds, (height, width))

    def persons(self, examples: Sequence[Example]) -> np.ndarray:
        """The places of the positives. Each keeps its height and gets the model's shape."""
        places = _places(enumerate(example.persons for example in examples))
        if not len(places):
            raise InputError("There is no person to train on: no label, or only ignore regions.")
        places[:, 1:] = self._shaped(places[:, 1:])
        return places

    def negatives(
        self, windows: Windows, detector: Detector | None, random: np.random.Generator
    ) -> np.ndarray:
        """The places of a stage's new negatives: a grid at first, then the best false alarms."""

        def candidates(visible: np.ndarray, thermal: np.ndarray | None) -> np.ndarray:
            if detector is None:
                return grid(visible.shape, self.model_ds, self.n_per_neg)
            boxes = detector.detect(visible, thermal)
            return boxes[best_first(boxes[:, 4])[: self.n_per_neg], :4]

        def search(index: int) -> tuple[int, np.ndarray]:
            truth = windows.examples[index].truth
            truth = np.where(truth[:, 4:] > 0, truth, self._shaped(truth))
            return index, away_from(windows.read(index, candidates), truth)

        order, found, count = random.permutation(len(windows.examples)).tolist(), [], 0
        for index, boxes in track(parallel_map(search, order), "Searching", len(order)):
            found.append((index, boxes))
            count += len(boxes)
            if count >= self.n_neg and len(found) % _BATCH == 0:
                break
        return _places(found)[np.sort(random.permutation(count)[: self.n_neg])]

    def _shaped(self, boxes: np.ndarray) -> np.ndarray:
        return with_aspect_ratio(boxes, self.model_ds[1] / self.model_ds[0])

    def _pyramid(self, windows: Windows, persons: np.ndarray) -> Pyramid:
        shrink, pyramid = self.pyramid.channels.shrink, self.pyramid
        margins = np.subtract(windows.model_ds_pad, self.model_ds) / 2
        top, left = (math.ceil(margin / shrink) * shrink for margin in margins)
        lambdas = pyramid.lambdas or fit_lambdas(windows, persons, pyramid.convert_first)
        _log.info("Lambdas: %s.", ", ".join(map(str, lambdas)))
        return replace(pyramid, pad=(top, left), min_ds=self.model_ds, lambdas=lambdas)

    def _filters(self, windows: Windows, persons: np.ndarray) -> np.ndarray | None:
        if self.filters != "ldcf":
            return None
        plain = windows.map(
            Features(windows, self.pyramid.smooth).planes, persons, "Fitting filters"
        )
        planes = np.array([each for _, of_frame in plain for each in of_frame])
        return fit_ldcf_filters(planes, self.ldcf_size, self.ldcf_count)


def _places(frames: Iterable[tuple[int, np.ndarray]]) -> np.ndarray:
    return np.vstack([np.empty((0, 5)), *(np.insert(b, 0, index, axis=1) for index, b in frames)])


def _accumulate(
    old: np.ndarray, new: np.ndarray, room: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The slots for `new` negatives, and then all places. Old ones make room at random."""
    count = min(len(old) + len(new), room)
    given_up = random.permutation(len(old))[: len(old) + len(new) - count]
    slots = np.sort(np.concatenate([given_up, np.arange(len(old), count)]))
    places = np.pad(old, [(0, count - len(old)), (0, 0)])
    places[slots] = new
    return slots, places
