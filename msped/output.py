"""Results go to standard output, and everything else to standard error."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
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
    """Print groups of rows. A heading that starts with ``>`` aligns its column to the right.

    A cell may have several lines. None is ever cut short to fit the terminal.
    """
    from rich.cells import cell_len

    titles = _lines([[heading.lstrip(">") for heading in headings]])
    groups = [lines for rows in sections if (lines := _lines(rows))]
    columns = zip_longest(*chain(titles, *groups), fillvalue="")
    widths = [max(map(cell_len, column)) for column in columns]

    def padded(text: str, heading: str, width: int) -> str:
        gap = " " * (width - cell_len(text))
        return gap + text if heading[0] == ">" else text + gap

    def block(lines: list[tuple[str, ...]]) -> str:
        return "\n".join("  ".join(map(padded, line, headings, widths)).rstrip() for line in lines)

    print(block(titles), "-" * (sum(widths) + 2 * len(widths) - 2), sep="\n")
    print(*map(block, groups), sep="\n\n")


def _lines(rows: Iterable[Sequence[str]]) -> list[tuple[str, ...]]:
    split = ([cell.split("\n") for cell in row] for row in rows)
    return [line for cells in split for line in zip_longest(*cells, fillvalue="")]
