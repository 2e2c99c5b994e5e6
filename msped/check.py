"""``msped check``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from msped import options, output
from msped_core.errors import CheckFailedError, InputError

if TYPE_CHECKING:
    from msped_eval.checking import Outcome


def check(
    baseline: Annotated[
        Path, typer.Argument(help="A TOML file of detections or models, and values to expect.")
    ],
    update: Annotated[
        bool, typer.Option("--update", help="Accept the values that moved, and write them down.")
    ] = False,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the outcome as JUnit XML.")
    ] = None,
    data: options.Data = None,
    as_json: options.Json = False,
) -> None:
    """Score what a baseline file lists, and exit with status 1 if anything got worse."""
    from msped import scores
    from msped_eval import checking

    if junit and junit.resolve() == baseline.resolve():
        raise InputError(f"{junit} is the baseline. Choose another name for --junit.")
    outcomes = checking.check(baseline, update=update, data=data)
    results = [outcome.result for outcome in outcomes]
    if as_json:
        output.print_json([outcome.summary() for outcome in outcomes])
    else:
        headings = ["Check", "Measure", ">Expected", ">Obtained", ">Change", ">Tolerance"]
        output.print_table([*headings, "Verdict", "Protocol", "Labels"], [map(_row, outcomes)])
        scores.print_caveats(results)
    scores.tell_hints(results)
    if junit:
        checking.write_junit(outcomes, junit)
        output.notice(f"Wrote {junit}")

    moved = [outcome for outcome in outcomes if outcome.verdict != "ok"]
    if update:
        output.notice(f"Updated {len(moved)} of {len(outcomes)} values in {baseline}")
    elif failed := [outcome.sentence for outcome in moved if outcome.failed]:
        heading = f"{len(failed)} of {len(outcomes)} values regressed. --update accepts them."
        raise CheckFailedError("\n  ".join([heading, *failed]))
    elif moved:
        output.notice(f"{len(moved)} of {len(outcomes)} values got better. --update records them.")


def _row(outcome: "Outcome") -> list[str]:
    digits = 0 if outcome.measure == "persons" else 2
    return [
        outcome.check,
        outcome.measure,
        "-" if outcome.expected is None else f"{outcome.expected:,.{digits}f}",
        f"{outcome.obtained:,.{digits}f}",
        "-" if outcome.change is None else f"{outcome.change:+,.{digits}f}",
        f"{outcome.tolerance:g}",
        outcome.verdict,
        outcome.result.protocol.name,
        outcome.result.labels,
    ]
