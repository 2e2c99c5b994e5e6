"""The options that choose frames and say how to read them."""

from pathlib import Path
from typing import Annotated

import typer

Root = Annotated[
    Path, typer.Argument(help="A data set as it was downloaded, or a folder of your own.")
]
Labels = Annotated[
    str | None,
    typer.Option(
        metavar="SOURCE",
        help="Other labels than the data set's own, perhaps as NAME=PATH; or masks, or boxes.",
    ),
]
ThermalRange = Annotated[
    tuple[float, float] | None,
    typer.Option(metavar="LOW HIGH", help="The thermal values that become 0 and 255, for 16 bits."),
]
ResizeThermal = Annotated[
    bool,
    typer.Option("--resize-thermal", help="Give each thermal image the size of its colour image."),
]
Red = Annotated[
    bool, typer.Option("--red", help="Use the red channel as thermal, as CaltechR does.")
]
MatchHistogram = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Match thermal images to this `msped data histogram`."),
]
