"""``msped reproduce``."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from msped import options, output

if TYPE_CHECKING:
    from msped_eval.reports import Report


def reproduce(
    tables: Annotated[
        list[str] | None, typer.Argument(help="Tables, such as thesis-summary.", show_default="all")
    ] = None,
    annotations: Annotated[
        Path | None,
        typer.Option(
            metavar="SOURCE", help="KAIST's official original test labels, as .vbb or text files."
        ),
    ] = None,
    datasets: Annotated[
        list[Path] | None,
        typer.Option("--dataset", metavar="DIR", help="A download to count. May be repeated."),
    ] = None,
    data: options.Data = None,
    folder: options.OutputFolder = Path("msped-reproduce"),
    as_json: options.Json = False,
) -> None:
    """Recompute the papers' tables, and set them beside the printed figures."""
    import msped_eval
    from msped_core.files import write_atomically

    reports = msped_eval.reproduce(tables or (), data, annotations, datasets or ())
    if as_json:
        output.print_json([report.summary() for report in reports])
    else:
        for report in reports:
            _show(report)
    for table in dict.fromkeys(report.table for report in reports):
        parts = [report for report in reports if report.table == table]
        if results := [result for report in parts for result in report.results]:
            plot, record = folder / f"{table}.png", folder / f"{table}.json"
            msped_eval.plot(results, plot)
            write_atomically(
                record, json.dumps([part.summary() for part in parts], indent=2) + "\n"
            )
            output.notice(f"Wrote {plot} and {record}")


def _show(report: "Report") -> None:
    print(report.title)
    for result in report.results[:1]:
        print(
            f"Protocol {result.protocol.name}, labels {result.labels}, "
            f"{result.n_images:,} frames, {result.n_gt:,} persons"
        )
    headings = [report.quantity, ">Printed", ">Obtained", ">Difference", "Verdict"]
    output.print_table(headings, [[row.cells() for row in report.rows]])
    for note in report.notes:
        output.print_note(note)
    for reason, methods in report.missing.items():
        output.print_note(f"Not run: {'; '.join(methods)}. {reason}")
    print()
