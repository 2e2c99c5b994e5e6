"""The steps behind a cell: the trainings of its model, and a pass over its test set."""

from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from msped_eval.frame_source import FrameSource
from msped_eval.hashes import digest, label_hash
from msped_eval.jobs import Job
from msped_eval.reproduction import work
from msped_eval.reproduction.cells import Cell, Model, Subset
from msped_eval.reproduction.estimates import Extent, detection_seconds, training_seconds
from msped_eval.reproduction.recipes import Recipes
from msped_eval.reproduction.scheduling import Step
from msped_eval.reproduction.supplies import Supplies
from msped_eval.reproduction.work import Weights
from msped_eval.training import Training, runs
from msped_eval.training.steps import image_digest, place


class _Data(NamedTuple):
    """A subset as a step sees it. It has no `source` if a dry run is not to read its images."""

    source: FrameSource | None
    name: str
    extent: Extent


class Chains:
    """Makes steps that are kept in `store`. Cells share those that have one hash.

    A chain ends at the user's `weights`. `inputs` collects the hashes of the frames and labels.
    """

    def __init__(
        self,
        supplies: Supplies,
        recipes: Recipes,
        store: Path,
        weights: Mapping[Model, Weights],
        dry: bool,
    ) -> None:
        self.supplies, self.recipes, self.store = supplies, recipes, store
        self.weights, self.dry, self.has_runs = weights, dry, runs.holds_runs(store)
        self.inputs: dict[str, str] = {}
        self._steps: dict[str, Step] = {}
        self._data, self._training = cache(self._open), cache(self._new_training)

    def detection(self, cell: Cell) -> Step:
        """The step that leaves the cell's detections."""
        assert cell.model
        assert cell.test
        (weights, needs), (source, name, extent) = self._model(cell.model), self._data(cell.test)
        recipe = self.recipes.of(cell.model)
        changes = {"nms_overlap": cell.nms_overlap} if cell.nms_overlap else {}
        changes |= self.recipes.for_detection(cell.model)
        pixels, names = (image_digest(source.frames), source.frames.names) if source else (name, [])
        key = digest(work.FORMAT_VERSION, weights.key, changes, pixels, names)
        file = self.store / "detections" / f"{recipe.name}-{key[:12]}.json"
        job = Job(weights.path, source, changes) if source else None
        step = Step(
            f"detect with {recipe.name if needs else weights.path} on {name}",
            key,
            file,
            partial(work.detect, job, weights, pixels, file) if job else _never,
            needs,
            is_stored=work.has_detections(file),
            uses_gpu=recipe.common.kind != "channels",
            seconds=detection_seconds(self._settings(cell.model), extent),
        )
        return self._steps.setdefault(key, step)

    def _model(self, model: Model) -> tuple[Weights, tuple[Step, ...]]:
        """A model's weights, and the step that makes them unless they are the user's."""
        if model in self.weights:
            return self.weights[model], ()
        step = self._training(model)
        return Weights(step.path, step.key), (step,)

    def _new_training(self, model: Model) -> Step:
        recipe, (source, name, extent) = self.recipes.of(model), self._data(model.data)
        models = self.recipes.needs(model)
        earlier = {role: self._model(each) for role, each in models.items()}
        needs = {role: weights for role, (weights, _) in earlier.items()}
        if source:
            training = Training(recipe, source.frames, needs)
            training.check({role: self.recipes.of(each).settings for role, each in models.items()})
            result = Weights(place(training, self.store), training.key)
        else:
            result = Weights(self.store, digest(recipe.values, name, needs))
        step = Step(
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
        return self._steps.setdefault(step.key, step)

    def _open(self, subset: Subset) -> _Data:
        if self.supplies.absence(subset):
            return _Data(None, str(subset), Extent.printed(subset))
        source, name = self.supplies.source(subset), str(subset)
        frames = source.frames
        if self.supplies.stand_in(subset):
            name = f"{Path(source.root).name}-{frames.split}{name.removeprefix(subset.name)}"
        if self.dry and not self.has_runs:  # Hashing takes minutes, and could find nothing.
            return _Data(None, name, Extent.of(frames))
        self.inputs |= {f"images of {name}": image_digest(frames)} | label_hash(frames.annotations)
        return _Data(source, name, Extent.of(frames))

    def _settings(self, model: Model) -> dict[str, Any]:
        """The settings of a model's own recipe and, behind a forest, of its net; by kind."""
        return {each.common.kind: each.settings for each in map(self.recipes.of, model.chain())}


def _never() -> None:
    raise AssertionError("A step of a dry run has no work.")
