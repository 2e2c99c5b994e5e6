"""Decides where each cell's detections come from, and which steps that takes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from msped_core.downloads import fetch, locate, registry
from msped_core.errors import InputError, MissingFileError
from msped_eval.detections import Detections
from msped_eval.formats.detection_files import load_detections
from msped_eval.frame_source import FrameSource
from msped_eval.hashes import digest, file_digest, label_hash
from msped_eval.jobs import Job
from msped_eval.reproduction import work
from msped_eval.reproduction.catalogue import CELLS
from msped_eval.reproduction.cells import Cell, Model, Subset
from msped_eval.reproduction.estimates import Extent, detection_seconds, training_seconds
from msped_eval.reproduction.recipes import Recipes
from msped_eval.reproduction.scheduling import Step, in_order
from msped_eval.reproduction.supplies import Assignments, Supplies, assignments, matching
from msped_eval.reproduction.work import Weights
from msped_eval.training import Training, runs
from msped_eval.training.steps import image_digest, place

FORMAT_VERSION = 1  # Of stored detections. It is part of their hash.
_UNPUBLISHED = ("No detections were published for these frames.",)
_NOT_TRAINED = ("There is no model. Give --detections or --weights, or --train with --dataset.",)


@dataclass(frozen=True)
class Origin:
    """Where a cell's detections come from, `described` for a reader; or what is `missing`.

    They are those of a `file`, or those that a `step` will leave. `departures` say how the
    experiment is not the papers'. If it has `failed`, the data is there but cannot be used.
    """

    described: str = ""
    file: Detections | None = None
    step: Step | None = None
    is_published: bool = False
    departures: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    failed: bool = False


class Planner:
    """Cells share the steps that have one hash. `inputs` collects the hashes of what was used.

    A `dry` planner assumes that all data is there and may be trained on.
    """

    def __init__(
        self,
        supplies: Supplies,
        recipes: Recipes,
        store: Path,
        detections: Assignments = None,
        weights: Assignments = None,
        train: bool = False,
        dry: bool = False,
    ) -> None:
        self.supplies, self.recipes, self.store = supplies, recipes, store
        self.train, self.dry = train or dry, dry
        self.inputs: dict[str, str] = {}
        self._has_runs = any(store.glob("*/run.json"))
        self._steps: dict[str, Step] = {}
        self._trainings: dict[Model, Step] = {}
        self._files = {cell.experiment: self._file(path) for cell, path in _given(detections)}
        self._weights: dict[Model, Weights] = {}
        for cell, source in _given(weights):
            if cell.model is None:
                raise InputError(f"No recipe stands behind {cell.label}. Give its --detections.")
            path = locate(source, "models", supplies.data)
            self._weights[cell.model] = Weights(path, self._hash(source, path))

    def origin(self, cell: Cell) -> Origin:
        """The user's detections, else a model's, else the published ones."""
        assert cell.test
        tested = self._departures(cell.test)
        if given := self._files.get(cell.experiment):
            return replace(given, departures=tested)
        origin = self._from_model(cell.model, cell) if cell.model else Origin(missing=_UNPUBLISHED)
        is_other = tested or (self.train and origin.departures)
        if cell.published and origin.missing and not (is_other or origin.failed):
            try:
                return Origin() if self.dry else self._file(cell.published)
            except MissingFileError as error:
                return Origin(missing=(str(error),))
        return replace(origin, departures=tested + origin.departures)

    def lacking(self, cell: Cell) -> tuple[str, ...]:
        """The data that is missing for running the cell's model. A dry planner passes over it."""
        if not (cell.model and cell.test) or cell.experiment in self._files:
            return ()
        return self._absent([*(model.data for model in self._to_train(cell.model)), cell.test])

    def _from_model(self, model: Model, cell: Cell) -> Origin:
        only_stored = bool(self._to_train(model)) and not self.train
        if only_stored and (not self._has_runs or self.lacking(cell)):
            return Origin(missing=_NOT_TRAINED)
        origin = Origin(departures=self._departures_of(model))
        if not self.dry and (lacking := self.lacking(cell)):
            return replace(origin, missing=lacking)
        try:
            step = self._detection(model, cell)
        except (InputError, OSError) as error:  # Such as a damaged image, or no person to learn.
            return replace(origin, missing=(str(error),), failed=True)
        if only_stored and any(each.seed is not None for each in in_order([step])):
            return Origin(missing=_NOT_TRAINED)
        maker = f"weights {self._weights[model].path}" if model in self._weights else "trained"
        return replace(origin, described=f"{maker}: {step.path}", step=step)

    def _file(self, source: str) -> Origin:
        data = self.supplies.data
        path = fetch(source, data) if source in registry() else locate(source, "detections", data)
        is_published = self._hash(source, path) in (file.sha256 for file in registry().values())
        described = f"published detections {source}" if is_published else f"detections {source}"
        return Origin(described, load_detections(path), is_published=is_published)

    def _hash(self, name: str, path: Path) -> str:
        self.inputs[name] = file_digest(path)
        return self.inputs[name]

    def _to_train(self, model: Model) -> list[Model]:
        """A model and those that it rests on, as far back as the user's weights."""
        if model in self._weights:
            return []
        needs = self.recipes.needs(model).values()
        return [*(each for earlier in needs for each in self._to_train(earlier)), model]

    def _absent(self, subsets: Iterable[Subset]) -> tuple[str, ...]:
        reasons = []
        for subset in subsets:
            try:
                self.supplies.source(subset)
            except MissingFileError as error:
                reasons.append(str(error))
        return tuple(dict.fromkeys(reasons))

    def _departures(self, subset: Subset) -> tuple[str, ...]:
        found = ((s.name, self.supplies.stand_in(s)) for s in (subset, subset.matched_to) if s)
        return tuple(f"{name} is {other}" for name, other in found if other)

    def _departures_of(self, model: Model) -> tuple[str, ...]:
        found: list[str] = []
        for each in self._to_train(model):
            found += *self._departures(each.data), *self.recipes.departures(each)
        return tuple(dict.fromkeys(found))

    def _settings(self, model: Model) -> dict[str, Any]:
        """The settings of a model's own recipe and, behind a forest, of its net; by kind."""
        return {each.common.kind: each.settings for each in map(self.recipes.of, model.chain())}

    def _frames(self, subset: Subset) -> tuple[FrameSource | None, str, Extent]:
        """A subset's source if its images are to be read; its name; and its extent."""
        if self._absent([subset]):
            return None, str(subset), Extent.printed(subset)
        source, name = self.supplies.source(subset), str(subset)
        frames = source.frames
        if self.supplies.stand_in(subset):
            name = f"{Path(source.root).name}-{frames.split}{name.removeprefix(subset.name)}"
        if self.dry and not self._has_runs:  # Hashing takes minutes, and could find nothing.
            return None, name, Extent.of(frames)
        self.inputs |= {f"images of {name}": image_digest(frames)} | label_hash(frames.annotations)
        return source, name, Extent.of(frames)

    def _model(self, model: Model) -> tuple[Weights, tuple[Step, ...]]:
        """A model's weights, and the step that makes them unless they are the user's."""
        if model in self._weights:
            return self._weights[model], ()
        if model not in self._trainings:
            step = self._training(model)
            self._trainings[model] = self._steps.setdefault(step.key, step)
        step = self._trainings[model]
        return Weights(step.path, step.key), (step,)

    def _training(self, model: Model) -> Step:
        recipe, (source, name, extent) = self.recipes.of(model), self._frames(model.data)
        earlier = {role: self._model(each) for role, each in self.recipes.needs(model).items()}
        needs = {role: weights for role, (weights, _) in earlier.items()}
        if source:
            training = Training(recipe, source.frames, needs)
            result = Weights(place(training, self.store), training.key)
        else:
            result = Weights(self.store, digest(recipe.text, name, needs))
        return Step(
            f"train {recipe.name} on {name}" + " with flipping" * bool(model.flip),
            result.key,
            result.path,
            partial(work.train, recipe, source, needs, result) if source else _never,
            tuple(step for _, steps in earlier.values() for step in steps),
            is_stored=bool(source) and runs.is_finished(result.path, result.key),
            uses_gpu=recipe.common.kind != "channels",
            seconds=training_seconds(self._settings(model), extent),
            seed=recipe.common.seed,
        )

    def _detection(self, model: Model, cell: Cell) -> Step:
        assert cell.test
        (weights, needs), (source, name, extent) = self._model(model), self._frames(cell.test)
        recipe = self.recipes.of(model)
        changes = {"nms_overlap": cell.nms_overlap} if cell.nms_overlap else {}
        pixels, names = (image_digest(source.frames), source.frames.names) if source else (name, [])
        key = digest(FORMAT_VERSION, weights.key, changes, pixels, names)
        file = self.store / "detections" / f"{recipe.name}-{key[:12]}.json"
        step = Step(
            f"detect with {recipe.name if needs else weights.path} on {name}",
            key,
            file,
            partial(work.detect, Job(weights.path, source, changes), pixels, file)
            if source
            else _never,
            needs,
            is_stored=file.is_file(),
            uses_gpu=recipe.common.kind != "channels",
            seconds=detection_seconds(self._settings(model), extent),
        )
        return self._steps.setdefault(key, step)


def _never() -> None:
    raise AssertionError("A step of a dry run has no work.")


def _given(files: Assignments) -> Iterable[tuple[Cell, str]]:
    for name, value in assignments(files):
        if not name:
            raise InputError(f"Say which cell this is for, as in thesis-7.7/cvc/conv3={value}.")
        cells: Mapping[str, Cell] = {each: CELLS[each] for each in matching("cell", name, CELLS)}
        if len(cells) > 1 or next(iter(cells.values())).mean_of:
            raise InputError(f"{name} is not one measured cell. Name one, such as {min(cells)}.")
        yield next(iter(cells.values())), value
