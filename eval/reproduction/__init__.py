"""Recomputes the tables of both papers, and sets the results beside the printed figures.

::

    outcome = msped_eval.reproduce(["thesis-7.7"], datasets=["KAIST", "Caltech"], train=True)
    outcome.save("msped-reproduce")
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from msped_eval.reproduction.outcome import Reproduction


def reproduce(
    *arguments: Any,
    train: bool = False,
    scheduler: str | None = None,
    resamples: int = 1000,
    **options: Any,
) -> Reproduction:
    """Run a `msped_eval.reproduction.study.Study`, which describes the other arguments."""
    from msped_eval.reproduction.study import Study

    return Study(*arguments, **options).run(train, scheduler, resamples)
