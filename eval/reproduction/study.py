"""The tables that a user asks for, from what the user has."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msped_core.errors import InputError
from msped_core.extras import require_extra
from msped_core.files import StrPath
from msped_eval.reproduction.architecture import count_report
from msped_eval.reproduction.catalogue import CELLS, MISS_RATES, select
from msped_eval.reproduction.cells import Cell
from msped_eval.reproduction.census import Census
from msped_eval.reproduction.counts import CENSUSES, COUNTS
from msped_eval.reproduction.judging import Judge
from msped_eval.reproduction.outcome import Plan, Reproduction
from msped_eval.reproduction.planning import Origin, Planner
from msped_eval.reproduction.recipes import Recipes
from msped_eval.reproduction.scheduling import in_order, run_steps
from msped_eval.reproduction.supplies import Assignments, Supplies

STORE = Path("msped-reproduce/steps")


class Study:
    """Some `tables` or cells, by name or shell pattern; by default all. Nothing is run yet.

    The arguments from `annotations` to `weights` take a dictionary, or texts as ``NAME=VALUE``.

    data:
        A folder to search for published files before they are downloaded.
    annotations, splits:
        Other labels or frames for a subset such as ``kaist-train-new``. Labels without a name are
        KAIST's official original test labels.
    datasets:
        Downloads. With a name, as in ``{"kaist": "MSRS"}``, a set stands in for one of the papers'.
    detections, weights:
        The user's own, for a cell. Weights also serve the models that start from that cell's.
    protocol:
        Other rules to score by.
    variants, changes:
        Such as ``["short"]`` and ``{"seed": 1}``, for every recipe that has them.
    pretraining:
        If false, the RPNs start from ImageNet, and need no auxiliary data set.
    store:
        The folder of the steps. Runs of `train` in it are used where they fit.
    """

    def __init__(
        self,
        tables: Sequence[str] = (),
        data: StrPath | None = None,
        annotations: Assignments = None,
        datasets: Assignments = None,
        *,
        splits: Assignments = None,
        detections: Assignments = None,
        weights: Assignments = None,
        protocol: StrPath | None = None,
        variants: Sequence[str] = (),
        changes: Mapping[str, Any] | None = None,
        pretraining: bool = True,
        store: StrPath = STORE,
    ) -> None:
        self.names = select([tables] if isinstance(tables, str) else tables)
        chosen = (CELLS[name] for name in self.names if name in CELLS)
        self.cells = list(dict.fromkeys(part for c in chosen for part in c.mean_of or [c]))
        self.supplies = Supplies(datasets, annotations, splits, protocol, data)
        self.recipes = Recipes(variants, changes or {}, pretraining)
        self.recipes.check(each for c in self.cells if c.model for each in c.model.chain())
        self._given = self.supplies, self.recipes, Path(store), detections, weights

    def plan(self) -> Plan:
        """The steps that training takes, with an estimate of their time. This needs no data."""
        planner = Planner(*self._given, dry=True)
        origins = self._origins(planner)
        lacking = [why for cell in self.cells for why in planner.lacking(cell)]
        lacking += [why for cell in self.cells if cell.model for why in origins[cell].missing]
        last = {cell: origin.step for cell, origin in origins.items() if origin.step}
        goals = {name: last[CELLS[name]] for name in self.names if CELLS.get(name) in last}
        steps = in_order(last.values(), stored=True)
        return Plan(steps, goals, list(dict.fromkeys(lacking)))

    def run(
        self, train: bool = False, scheduler: str | None = None, resamples: int = 1000
    ) -> Reproduction:
        """Compute what can be computed; only with `train` does that include training.

        A cell that fails, or whose files are missing, does not stop the others. `scheduler` is the
        address of a Dask cluster, and `resamples` are for the intervals.
        """
        if train and not self.supplies.roots:
            raise InputError(
                "Training needs data sets: pass them with --dataset. Or try --dry-run."
            )
        planner = Planner(*self._given, train=train)
        if scheduler:
            require_extra("cluster")
        elif train and any(map(planner.trains_a_net, self.cells)):
            require_extra("train")
        origins = self._origins(planner)
        goals = [origin.step for origin in origins.values() if origin.step]
        judge = Judge(self.supplies, origins, run_steps(goals, scheduler), resamples)
        census = Census(self.supplies.data, self.supplies.downloads)

        reports = []
        for name in dict.fromkeys(name.partition("/")[0] for name in self.names):
            if name in CENSUSES:
                reports.append(census.report(name))
            if name in COUNTS:
                reports.append(count_report(name))
            for table in (table for table in MISS_RATES if table.name == name):
                if cells := [cell for cell in table.cells if table.name_of(cell) in self.names]:
                    reports.append(judge.report(table, cells))
        steps = [step for step in in_order(goals, stored=True) if step not in judge.failures]
        return Reproduction(reports, steps, planner.inputs | judge.inputs | census.inputs)

    def _origins(self, planner: Planner) -> dict[Cell, Origin]:
        return {cell: planner.origin(cell) for cell in self.cells}
