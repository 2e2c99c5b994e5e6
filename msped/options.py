"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="A folder to search for published files before downloading them.",
        show_default="$MSPED_DATA",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]
Split = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The frames to use: one of the data set's splits, or a list file.",
    ),
]
OutputFolder = Annotated[
    Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")
]
