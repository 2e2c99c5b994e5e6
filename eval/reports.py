"""Printed figures beside ours, with a verdict on each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msped_eval.result import Result
from msped_eval.tables import Printed

NEAR = 0.1  # In points of miss rate.


@dataclass(frozen=True)
class MissRateRow:
    """A printed miss rate beside our `result`, or beside the reasons why that is `missing`."""

    printed: Printed
    result: Result | None = None
    comparable: bool = True
    missing: tuple[str, ...] = ()

    @property
    def obtained(self) -> float | None:
        """Our miss rate, in percent."""
        return 100 * self.result.mr if self.result else None

    @property
    def difference(self) -> float | None:
        """Obtained minus printed, if both were measured in the same way."""
        if self.obtained is None or not self.comparable:
            return None
        return self.obtained - self.printed.mr

    @property
    def verdict(self) -> str:
        """``exact`` to the printed digits, ``near`` within `NEAR`, or else ``not reproduced``."""
        if self.difference is None:
            return "other protocol" if self.result else "not run"
        if abs(self.difference) <= 0.005:
            return "exact"
        return "near, not exact" if abs(self.difference) <= NEAR else "not reproduced"

    def cells(self) -> list[str]:
        """Name, printed, obtained, difference and verdict, as text."""
        obtained = "-" if self.obtained is None else f"{self.obtained:.2f}"
        difference = "-" if self.difference is None else f"{self.difference:+z.2f}"
        return [self.printed.method, f"{self.printed.mr:.2f}", obtained, difference, self.verdict]

    def summary(self) -> dict[str, Any]:
        """The row, ready for JSON. Printed and obtained figures are in percent."""
        figures = {key: getattr(self, key) for key in ("obtained", "difference", "verdict")}
        details = {"missing": list(self.missing), "result": self.result and self.result.summary()}
        return {"name": self.printed.method, "printed": self.printed.mr, **figures, **details}


@dataclass(frozen=True)
class CountRow:
    """Printed whole numbers beside ours. `misprinted` says that the thesis is known to be wrong."""

    name: str
    printed: tuple[int, ...]
    obtained: tuple[int, ...]
    misprinted: bool = False

    @property
    def difference(self) -> tuple[int, ...]:
        """Obtained minus printed."""
        return tuple(
            ours - theirs for ours, theirs in zip(self.obtained, self.printed, strict=True)
        )

    @property
    def verdict(self) -> str:
        """``exact``, ``misprint`` or ``not reproduced``."""
        if self.obtained == self.printed:
            return "exact"
        return "misprint" if self.misprinted else "not reproduced"

    def cells(self) -> list[str]:
        """Name, printed, obtained, difference and verdict, as text."""
        columns = self.printed, self.obtained, self.difference
        return [self.name, *(" / ".join(f"{n:,}" for n in each) for each in columns), self.verdict]

    def summary(self) -> dict[str, Any]:
        """The row, ready for JSON."""
        keys = "name", "printed", "obtained", "difference", "verdict"
        return {key: getattr(self, key) for key in keys}


@dataclass(frozen=True)
class Report:
    """The rows of one part of a `table`, which are all one `quantity`, and what to know of them."""

    table: str
    title: str
    quantity: str
    rows: Sequence[MissRateRow | CountRow]
    notes: list[str]

    @property
    def results(self) -> list[Result]:
        """The results of the miss rates that were computed."""
        return [row.result for row in self._miss_rates if row.result]

    @property
    def missing(self) -> dict[str, list[str]]:
        """For each reason why rows did not run, their methods."""
        methods: dict[str, list[str]] = {}
        for row in self._miss_rates:
            for reason in row.missing:
                methods.setdefault(reason, []).append(row.printed.method)
        return methods

    def summary(self) -> dict[str, Any]:
        """The report, ready for JSON."""
        about = {"table": self.table, "title": self.title, "quantity": self.quantity}
        return about | {"rows": [row.summary() for row in self.rows], "notes": self.notes}

    @property
    def _miss_rates(self) -> list[MissRateRow]:
        return [row for row in self.rows if isinstance(row, MissRateRow)]
