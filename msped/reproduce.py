"""``msped reproduce``."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from msped import options, output
from msped_core.errors import CheckFailedError

if TYPE_CHECKING:
    from msped_eval.reproduction.outcome import Plan
    from msped_eval.reproduction.reports import Report

_HAVE, _TRAINING = "What you have (each may be repeated)", "Training"
_UNITS = {"days": 86_400, "h": 3_600, "min": 60}


def _option(panel: str, name: str, metavar: str | None, help: str, **more: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel=panel, **more)


def reproduce(
    tables: Annotated[
        list[str] | None,
        typer.Argument(
            help="Tables such as thesis-7.7, fritz-4 or thesis-summary; cells such as "
            "thesis-7.7/cvc/conv3; or patterns such as 'fritz-*'.",
            show_default="all",
        ),
    ] = None,
    datasets: Annotated[
        list[str] | None,
        _option(_HAVE, "--dataset", "DIR", "A download; or as kaist=DIR, a set to take its place."),
    ] = None,
    annotations: Annotated[
        list[str] | None,
        _option(
            _HAVE,
            "--annotations",
            "SUBSET=SOURCE",
            "Labels for a subset such as kaist-train-new. The default subset is kaist-test.",
        ),
    ] = None,
    splits: Annotated[
        list[str] | None, _option(_HAVE, "--split", "SUBSET=NAME", "Other frames for a subset.")
    ] = None,
    detections: Annotated[
        list[str] | None, _option(_HAVE, "--detections", "CELL=FILE", "Your detections for a cell.")
    ] = None,
    weights: Annotated[
        list[str] | None, _option(_HAVE, "--weights", "CELL=MODEL", "Your run or model for a cell.")
    ] = None,
    train: Annotated[
        bool, _option(_TRAINING, "--train", None, "Train the models that are missing.")
    ] = False,
    dry_run: Annotated[
        bool,
        _option(_TRAINING, "--dry-run", None, "Only print the steps of --train and their time."),
    ] = False,
    variants: Annotated[
        list[str] | None,
        _option(_TRAINING, "--variant", "NAME", "Such as short, for the recipes that have it."),
    ] = None,
    changes: Annotated[
        list[str] | None,
        _option(_TRAINING, "--set", "KEY=VALUE", "Such as seed=1, for the recipes that have it."),
    ] = None,
    no_pretraining: Annotated[
        bool, _option(_TRAINING, "--no-pretraining", None, "Leave out the auxiliary data sets.")
    ] = False,
    store: Annotated[
        Path | None,
        _option(_TRAINING, "--store", "DIR", "Where steps are kept.", show_default="OUTPUT/steps"),
    ] = None,
    scheduler: Annotated[
        str | None, _option(_TRAINING, "--scheduler", "ADDRESS", "Run the steps on a Dask cluster.")
    ] = None,
    protocol: Annotated[
        str | None, typer.Option(metavar="NAME", help="Other rules to score by than each table's.")
    ] = None,
    data: options.Data = None,
    folder: options.OutputFolder = Path("msped-reproduce"),
    as_json: options.Json = False,
) -> None:
    """Recompute the papers' tables, and set them beside the printed figures."""
    from msped_eval.reproduction.study import Study

    study = Study(
        tables or (),
        data,
        annotations,
        datasets,
        splits=splits,
        detections=detections,
        weights=weights,
        protocol=protocol,
        variants=[variant.lstrip("-") for variant in variants or ()],
        changes=options.settings(changes),
        pretraining=not no_pretraining,
        store=store or folder / "steps",
    )
    if dry_run:
        plan = study.plan()
        if as_json:
            output.print_json(plan.summary())
        else:
            _show_plan(plan)
        return
    folder.mkdir(parents=True, exist_ok=True)  # If this fails, then before the work.
    outcome = study.run(train, scheduler)
    if as_json:
        output.print_json([report.summary() for report in outcome.reports])
    else:
        for report in outcome.reports:
            _show(report)
    page = outcome.save(folder, shlex.join(["msped", *sys.argv[1:]]))
    output.notice(
        f"Wrote {page}, and each table as JSON, CSV, RST and LaTeX to {folder / 'tables'}"
    )
    if failed := outcome.failed:
        raise CheckFailedError(f"Cells that failed: {len(failed)}, such as {failed[0]}.")


def _show(report: "Report") -> None:
    print(f"{report.title} ({report.table})")
    headings, rows = report.as_text()
    output.print_table(headings, [rows])
    for note in report.all_notes:
        output.print_note(note)
    print()


def _show_plan(plan: "Plan") -> None:
    pending = set(plan.pending)
    rows = [
        [
            str(about["step"]),
            step.title,
            ", ".join(map(str, about["after"])),
            _duration(step.seconds) if step in pending else "done",
            "\n".join(about["cells"]),
        ]
        for step, about in zip(plan.steps, plan.summary()["steps"], strict=True)
    ]
    if rows:
        output.print_table([">#", "Step", "After", ">Time", "Cells"], [rows])
    if pending:
        output.print_note(
            f"Steps to do: {len(pending)}. They take about {_duration(plan.seconds)} on two CPU "
            f"cores, or {_duration(plan.longest_chain)} with such a worker for each. The estimate "
            "is rough, and does not hold for a GPU."
        )
    else:
        output.print_note("There is nothing to train or to detect.")
    for reason in plan.lacking:
        output.print_note(reason)


def _duration(seconds: float) -> str:
    unit = next((unit for unit, length in _UNITS.items() if seconds >= 2 * length), "s")
    return f"{seconds / _UNITS.get(unit, 1):,.0f} {unit}"
