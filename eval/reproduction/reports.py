"""One part of a table, recomputed: its rows, and the notes that belong under it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msped_eval.reproduction.rows import NOTHING, CountRow, MissRateRow
from msped_eval.result import Result


@dataclass(frozen=True)
class Report:
    """The rows of one part of a `table`, which are all one `quantity`, and what to know of them.

    In a table of miss rates, `row_headings` stand above the labels of its rows, and the note
    `departure` says how it is not the paper's experiment.
    """

    table: str
    title: str
    quantity: str
    rows: Sequence[MissRateRow | CountRow]
    notes: list[str]
    row_headings: tuple[str, ...] = ()
    departure: str = ""

    @property
    def miss_rates(self) -> list[MissRateRow]:
        """The rows, if they are miss rates."""
        return [row for row in self.rows if isinstance(row, MissRateRow)]

    @property
    def results(self) -> list[Result]:
        """The results of the miss rates that were computed."""
        return [row.result for row in self.miss_rates if row.result]

    @property
    def all_notes(self) -> list[str]:
        """The notes, and then a line on each reason why rows did not run."""
        labels: dict[str, list[str]] = {}
        for row in self.rows:
            for reason in row.missing:
                labels.setdefault(reason, []).append(row.label)
        return self.notes + [
            f"Not run: {'; '.join(rows) if len(rows) < 5 else f'{len(rows)} cells'}. {reason}"
            for reason, rows in labels.items()
        ]

    def as_text(self) -> tuple[list[str], list[list[str]]]:
        """Headings and rows, without empty columns. ``>`` starts the heading of numbers."""
        headings, rows = [self.quantity, *self.rows[0].HEADINGS], [r.cells() for r in self.rows]
        kept = [
            index
            for index, heading in enumerate(headings)
            if not index or heading == ">Obtained" or any(row[index] != NOTHING for row in rows)
        ]
        return [headings[i] for i in kept], [[row[i] for i in kept] for row in rows]

    def summary(self) -> dict[str, Any]:
        """The report, ready for JSON."""
        about = {"table": self.table, "title": self.title, "quantity": self.quantity}
        return about | {"rows": [row.summary() for row in self.rows], "notes": self.notes}
