"""Decides where each cell's detections come from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from msped_core.downloads import fetch, locate, registry
from msped_core.errors import InputError, MissingFileError
from msped_eval.detections import Detections
from msped_eval.formats.detection_files import load_detections
from msped_eval.hashes import file_digest
from msped_eval.reproduction.catalogue import CELLS
from msped_eval.reproduction.cells import Cell, Model, Subset
from msped_eval.reproduction.chains import Chains
from msped_eval.reproduction.recipes import Recipes
from msped_eval.reproduction.scheduling import Step, in_order
from msped_eval.reproduction.supplies import Assignments, Supplies, assignments, matching
from msped_eval.reproduction.work import Weights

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
    """Knows the user's `detections` and `weights`, and the steps that are in the `store`.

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
        self.supplies, self.recipes, self.train, self.dry = supplies, recipes, train or dry, dry
        self._hashes: dict[str, str] = {}
        self._files = {cell.experiment: self._file(path) for cell, path in _given(detections)}
        self._weights: dict[Model, Weights] = {}
        for cell, source in _given(weights):
            if cell.model is None:
                raise InputError(f"No recipe stands behind {cell.label}. Give its --detections.")
            path = locate(source, "models", supplies.data)
            self._weights[cell.model] = Weights(path, self._hash(source, path))
        self._chains = Chains(supplies, recipes, store, self._weights, dry)

    @property
    def inputs(self) -> dict[str, str]:
        """The hashes of what was used so far."""
        return self._hashes | self._chains.inputs

    def origin(self, cell: Cell) -> Origin:
        """The user's detections, else a model's, else the published ones."""
        assert cell.test
        tested = self._departures(cell.test)
        if given := self._files.get(cell.experiment):
            return replace(given, departures=tested)
        origin = self._from_model(cell.model, cell) if cell.model else Origin(missing=_UNPUBLISHED)
        is_other_experiment = tested or (self.train and origin.departures)
        if cell.published and origin.missing and not (is_other_experiment or origin.failed):
            try:
                return Origin() if self.dry else self._file(cell.published)
            except MissingFileError as error:
                return Origin(missing=(str(error),))
        return replace(origin, departures=tested + origin.departures)

    def lacking(self, cell: Cell) -> tuple[str, ...]:
        """The data that is missing for running the cell's model. A dry planner passes over it."""
        if not (cell.model and cell.test) or cell.experiment in self._files:
            return ()
        subsets = [*(model.data for model in self._to_train(cell.model)), cell.test]
        return tuple(dict.fromkeys(filter(None, map(self.supplies.absence, subsets))))

    def trains_a_net(self, cell: Cell) -> bool:
        """Whether the cell rests on a net that the user has the data for, but not the weights."""
        if not cell.model or cell.experiment in self._files or self.lacking(cell):
            return False
        return any(self.recipes.of(m).common.kind == "rpn" for m in self._to_train(cell.model))

    def _from_model(self, model: Model, cell: Cell) -> Origin:
        must_be_stored = model not in self._weights and not self.train
        if must_be_stored and (not self._chains.has_runs or self.lacking(cell)):
            return Origin(missing=_NOT_TRAINED)
        origin = Origin(departures=self._departures_of(model))
        if not self.dry and (lacking := self.lacking(cell)):
            return replace(origin, missing=lacking)
        try:
            step = self._chains.detection(cell)
        except (InputError, OSError) as error:  # Such as a damaged image, or no person to learn.
            return replace(origin, missing=(str(error),), failed=True)
        if must_be_stored and any(each.is_training for each in in_order([step])):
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
        self._hashes[name] = file_digest(path)
        return self._hashes[name]

    def _to_train(self, model: Model) -> list[Model]:
        """A model and those that it rests on, as far back as the user's weights."""
        if model in self._weights:
            return []
        needs = self.recipes.needs(model).values()
        return [*(each for earlier in needs for each in self._to_train(earlier)), model]

    def _departures(self, subset: Subset) -> tuple[str, ...]:
        found = ((s.name, self.supplies.stand_in(s)) for s in (subset, subset.matched_to) if s)
        return tuple(f"{name} is {other}" for name, other in found if other)

    def _departures_of(self, model: Model) -> tuple[str, ...]:
        found: list[str] = []
        for each in self._to_train(model):
            found += *self._departures(each.data), *self.recipes.departures(each)
        found += (f"detectors have {k}={v}" for k, v in self.recipes.for_detection(model).items())
        return tuple(dict.fromkeys(found))


def _given(files: Assignments) -> Iterable[tuple[Cell, str]]:
    for name, value in assignments(files):
        if not name:
            raise InputError(f"Say which cell this is for, as in thesis-7.7/cvc/conv3={value}.")
        first, *others = matching("cell", name, CELLS)
        if others or CELLS[first].mean_of:
            raise InputError(f"{name} is not one measured cell. Name one, such as {first}.")
        yield CELLS[first], value
