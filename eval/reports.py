"""Printed figures beside ours, with a verdict on each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msped_eval.result import Result
from msped_eval.tables import Printed

NEAR = 0.1  # In points of miss rate.
NEAR_SHARE = 0.01  # Of a count.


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
    obtained: tuple[int, ...] | None
    misprinted: bool = False
    missing: tuple[str, ...] = ()

    @property
    def difference(self) -> tuple[int, ...] | None:
        """Obtained minus printed."""
        if self.obtained is None:
            return None
        return tuple(
            ours - theirs for ours, theirs in zip(self.obtained, self.printed, strict=True)
        )

    @property
    def verdict(self) -> str:
        """``exact``, ``misprint``, ``near`` within `NEAR_SHARE`, or else ``not reproduced``."""
        if self.difference is None:
            return "not run"
        if self.misprinted or not any(self.difference):
            return "misprint" if any(self.difference) else "exact"
        gaps = zip(self.difference, self.printed, strict=True)
        is_near = all(abs(gap) <= NEAR_SHARE * printed for gap, printed in gaps)
        return "near, not exact" if is_near else "not reproduced"

    def cells(self) -> list[str]:
        """Name, printed, obtained, difference and verdict, as text."""
        columns = self.printed, self.obtained, self.difference
        texts = (" / ".join(f"{n:,}" for n in each) if each else "-" for each in columns)
        return [self.name, *texts, self.verdict]

    def summary(self) -> dict[str, Any]:
        """The row, ready for JSON."""
        keys = "name", "printed", "obtained", "difference", "verdict", "missing"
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
        return [row.result for row in self.rows if isinstance(row, MissRateRow) and row.result]

    @property
    def missing(self) -> dict[str, list[str]]:
        """For each reason why rows did not run, their methods."""
        methods: dict[str, list[str]] = {}
        for row in self.rows:
            for reason in row.missing:
                methods.setdefault(reason, []).append(row.cells()[0])
        return methods

    def summary(self) -> dict[str, Any]:
        """The report, ready for JSON."""
        about = {"table": self.table, "title": self.title, "quantity": self.quantity}
        return about | {"rows": [row.summary() for row in self.rows], "notes": self.notes}
