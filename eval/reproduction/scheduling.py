"""Runs steps in order, here or on a cluster. One that fails stops only those that need it."""

import errno
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from msped_core.errors import InputError
from msped_core.progress import heading
from msped_eval.cluster import DeadlyTaskError, connect

_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_log = logging.getLogger("msped")


@dataclass(frozen=True, eq=False)
class Step:
    """Some `work` that leaves its result at `path`, after the steps that it `needs`.

    `key` is a hash of all that decides the result, and `is_stored` says that it is there already.
    `seconds` is an estimate. Only a training has a `seed`. The work may be done twice, or be killed
    and done again, and gives the same result.
    """

    title: str
    key: str
    path: Path
    work: Callable[[], object]
    needs: tuple["Step", ...] = ()
    is_stored: bool = False
    uses_gpu: bool = False
    seconds: float = 0.0
    seed: int | None = None

    @property
    def is_training(self) -> bool:
        """If not, it is a pass over a test set."""
        return self.seed is not None


class StepError(Exception):
    """A step has failed. The message names it."""


def in_order(goals: Iterable[Step], stored: bool = False) -> list[Step]:
    """The steps that are left to do, each once and after its needs; with `stored`, all of them."""
    steps: dict[Step, None] = {}

    def add(step: Step) -> None:
        if step not in steps and (stored or not step.is_stored):
            for earlier in step.needs:
                add(earlier)
            steps[step] = None

    for goal in goals:
        add(goal)
    return list(steps)


def run_steps(goals: Iterable[Step], scheduler: str | None = None) -> dict[Step, str]:
    """Run what the `goals` need, and return the reason for each step that did not finish."""
    if not (steps := in_order(goals)):
        return {}
    return _on_cluster(steps, scheduler) if scheduler else _here(steps)


def _here(steps: list[Step]) -> dict[Step, str]:
    failures: dict[Step, str] = {}
    for number, step in enumerate(steps, 1):
        if blocked := [failures[earlier] for earlier in step.needs if earlier in failures]:
            failures[step] = blocked[0]
            continue
        _log.info("Step %d of %d: %s", number, len(steps), step.title)
        try:
            with heading(f"Step {number} of {len(steps)}"):
                _attempt(step.title, step.work)
        except StepError as error:
            failures[step] = str(error)
            _log.warning("%s", error)
    return failures


def _on_cluster(steps: list[Step], scheduler: str) -> dict[Step, str]:
    """Dask gives the step of a lost worker to another, which resumes it."""
    failures: dict[Step, str] = {}
    with connect(scheduler) as cluster:
        futures: dict[Step, Any] = {}
        for step in steps:
            after = [futures[earlier] for earlier in step.needs if earlier in futures]
            work = partial(_attempt, step.title, step.work)
            futures[step] = cluster.submit(step.path.stem, work, after, step.uses_gpu)
        by_future = {future: step for step, future in futures.items()}
        for number, future in enumerate(cluster.as_completed(by_future), 1):
            step = by_future[future]
            try:
                cluster.result(future)
            except StepError as error:
                failures[step] = str(error)
            except DeadlyTaskError as error:
                failures[step] = _reason(step.title, error)
            outcome = failures.get(step, f"Finished: {step.title}")
            _log.info("Step %d of %d: %s", number, len(steps), outcome)
    return failures


def _attempt(title: str, work: Callable[[], object]) -> None:
    try:
        work()
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            raise  # Every other step would fail in the same way, perhaps after hours.
        raise StepError(_reason(title, error)) from error


def _reason(title: str, error: Exception) -> str:
    kind = "" if isinstance(error, InputError | OSError) else f"{type(error).__name__}: "
    return f"The step “{title}” failed. {kind}{error}"
