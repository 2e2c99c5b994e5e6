"""Options that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from msped_core.errors import InputError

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


def settings(changes: list[str] | None) -> dict[str, Any]:
    """What ``--set`` says: numbers, words, or lists such as ``8,8``. ``nms.KEY`` is nested."""
    found: dict[str, Any] = {}
    for change in changes or []:
        key, equals, text = change.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as casc_cal=0.025, not {change!r}.")
        *groups, name = key.strip().replace("-", "_").split(".")
        group = found
        for part in groups:
            if not isinstance(group := group.setdefault(part, {}), dict):
                raise InputError(f"--set gives {part} both a value and settings of its own.")
        values = [_value(part.strip(" '\"")) for part in text.strip("[]() ").split(",") if part]
        group[name] = values[0] if len(values) == 1 else tuple(values)
    return found


def _value(text: str) -> Any:
    for parse in (json.loads, float):
        try:
            return parse(text.lower())
        except (ValueError, RecursionError):
            continue
    return text
