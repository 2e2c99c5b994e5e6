"""The arguments that name a Caffe net and say how to open it."""

from pathlib import Path
from typing import Annotated, Any

import typer

from msped_core.errors import InputError, MissingFileError

Prototxt = Annotated[
    str, typer.Argument(help="A prototxt, or one of ours, such as vgg16 or conv3-fusion/features.")
]
Weights = Annotated[
    Path | None, typer.Argument(help="A caffemodel, HDF5 or npz file.", show_default="the fillers")
]
Outputs = Annotated[
    str | None, typer.Option(metavar="BLOBS", help="Cut the net at these blobs, such as pool5,fc7.")
]
Shapes = Annotated[
    list[str] | None,
    typer.Option("--shape", metavar="INPUT=N,C,H,W", help="Another shape for an input."),
]
Partial = Annotated[
    bool, typer.Option("--partial", help="Leave layers without weights to their fillers.")
]
Forest = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The RPN+BF code's .mat forest for this net.")
]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A detector's setting, such as scale=2."),
]
Train = Annotated[bool, typer.Option("--train", help="Use the TRAIN phase, not TEST.")]
Backend = Annotated[str, typer.Option(metavar="NAME", help="auto, numpy or onnx.")]
Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="cpu or cuda.", show_default="a GPU if usable")
]


def find_prototxt(name: str) -> Path:
    """The file `name`, or else the thesis's net of that name."""
    import prototxt

    if Path(name).exists():
        return Path(name)
    if Path(name).suffix:
        raise MissingFileError(f"{name}: no such file. Check the path.")
    return prototxt.path(name)


def cut(outputs: str | None, shapes: list[str] | None) -> dict[str, Any]:
    """`outputs` and `input_shapes`, as `caffe_port.Net` takes them."""
    sizes = {}
    for shape in shapes or ():
        name, _, numbers = shape.rpartition("=")
        parts = numbers.replace("x", ",").split(",")
        if not name or not all(part.strip().isdecimal() for part in parts):
            raise InputError(f"--shape takes INPUT=SIZES, such as data=1,3,224,224, not {shape!r}.")
        sizes[name] = tuple(map(int, parts))
    return {"outputs": outputs.split(",") if outputs else None, "input_shapes": sizes}
