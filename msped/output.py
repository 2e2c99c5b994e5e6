"""Results go to standard output, and everything else to standard error."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any


def notice(message: str) -> None:
    """Tell the user something that is not a result."""
    print(message, file=sys.stderr, flush=True)


def print_json(content: Any) -> None:
    """Print results for a program to read."""
    print(json.dumps(content, indent=2, allow_nan=False))


def print_note(text: str) -> None:
    """Print a paragraph that belongs with a table. Paths and addresses stay in one piece."""
    width = min(shutil.get_terminal_size((100, 24)).columns, 100)
    bullet = textwrap.TextWrapper(width, "- ", "  ", break_long_words=False, break_on_hyphens=False)
    print(bullet.fill(text))


def print_table(headings: Sequence[str], sections: Iterable[Iterable[Sequence[str]]]) -> None:
    """Print groups of rows. A heading that starts with ``>`` aligns its column to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        table.add_column(heading.lstrip(">"), justify="right" if heading[0] == ">" else "left")
    for rows in sections:
        for row in rows:
            table.add_row(*row)
        table.add_section()
    # A table keeps its own width, so that no name or number is ever cut short.
    Console(width=10_000, markup=False, emoji=False, highlight=False).print(table)
