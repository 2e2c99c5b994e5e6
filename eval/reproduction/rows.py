"""Printed figures beside ours, with a verdict on each."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

from msped_eval.reproduction.cells import Cell
from msped_eval.result import Result
from msped_eval.significance import Interval

EXACT, WITHIN_NOISE, DIFFERS, NOT_RUN = "exact", "within noise", "differs", "not run"
NOT_COMPARED = "not compared"  # No verdict: the experiment or the protocol is not the papers'.
# The papers' frames are ours too, so drawing other frames is no source of noise. In points:
SCORING_NOISE = 0.1  # The same detections, on labels that were rounded.
TRAINING_NOISE = 1.5  # Another training. The thesis puts 1.4 in Table 7.7 down to chance.
COUNTING_NOISE = 0.01  # As a share of a count.
NOTHING = "-"


@dataclass(frozen=True)
class MissRateRow:
    """A `cell` with our `result`, or the rows that it averages, or the reasons why it is `missing`.

    With `departures`, the experiment is not the papers', and the printed figure is withheld.
    `behind_best` is the paired difference from the table's best result on the same frames.
    """

    name: str
    cell: Cell
    result: Result | None = None
    origin: str = ""
    noise: float = TRAINING_NOISE
    departures: tuple[str, ...] = ()
    other_protocol: bool = False
    missing: tuple[str, ...] = ()
    failed: bool = False
    parts: tuple["MissRateRow", ...] = ()
    interval: Interval | None = None
    behind_best: Interval | None = None

    HEADINGS = (
        ">Printed",
        ">Obtained",
        ">Difference",
        "Verdict",
        ">95% interval",
        ">Behind the best",
    )

    @property
    def label(self) -> str:
        """Its row and column in words."""
        return self.cell.label

    @property
    def printed(self) -> float | None:
        """The paper's miss rate, in percent."""
        return None if self.departures else self.cell.printed

    @property
    def obtained(self) -> float | None:
        """Our miss rate, in percent."""
        if self.parts and not self.missing:
            return fmean(part.obtained or 0 for part in self.parts)
        return 100 * self.result.mr if self.result else None

    @property
    def difference(self) -> float | None:
        """Obtained minus printed, if both were measured in the same way."""
        if self.obtained is None or self.printed is None or self.other_protocol:
            return None
        return self.obtained - self.printed

    @property
    def verdict(self) -> str:
        """Where a paper prints two values for a cell, the nearer one counts."""
        if self.obtained is None or self.difference is None:
            return NOT_RUN if self.obtained is None else NOT_COMPARED
        also = self.cell.also[:1] if self.cell.also else ()
        gap = min(abs(self.obtained - printed) for printed in (self.cell.printed, *also))
        return EXACT if gap <= 0.005 else WITHIN_NOISE if gap <= self.noise else DIFFERS

    def cells(self) -> list[str]:
        """The label, and a text for each of the `HEADINGS`."""
        printed = _text(self.printed, ".2f")
        if self.printed is not None:
            printed += f" or {self.cell.also[0]:.2f}" if self.cell.also else ""
            printed += " (quoted)" if self.cell.quoted else ""
        figures = printed, _text(self.obtained, ".2f"), _text(self.difference, "+z.2f")
        spans = _span(self.interval, ".2f"), _span(self.behind_best, "+z.2f")
        return [self.label, *figures, self.verdict, *spans]

    def records(self, quantity: str) -> list[dict[str, Any]]:
        """The row as flat records, for CSV."""
        figures = {key: getattr(self, key) for key in ("printed", "obtained", "difference")}
        record = {"cell": self.name, "quantity": quantity, **figures, "verdict": self.verdict}
        if self.printed is not None:
            record |= {"also_printed": self.cell.also and self.cell.also[0]}
            record |= {"quoted_from": self.cell.quoted}
        if self.result and (spread := self.interval):
            record |= {"low": 100 * spread.low, "high": 100 * spread.high}
            record |= {"labels": self.result.labels, "protocol": self.result.protocol.name}
        return [record | {"origin": self.origin, "missing": " ".join(self.missing)}]

    def summary(self) -> dict[str, Any]:
        """The row, ready for JSON. Printed and obtained figures are in percent."""
        cell, keys = self.cell, ("printed", "obtained", "difference", "verdict", "origin")
        also = cell.also if self.printed is not None else None
        nested = {key: getattr(self, key) for key in ("result", "interval", "behind_best")}
        return {
            "name": self.label,
            "cell": self.name,
            **{key: getattr(self, key) for key in keys},
            "also_printed": also and {"value": also[0], "where": also[1]},
            "quoted_from": cell.quoted or None,
            "recipe": cell.model and str(cell.model),
            "test_set": cell.test and str(cell.test),
            "departures": list(self.departures),
            "missing": list(self.missing),
            **{key: value and value.summary() for key, value in nested.items()},
        }


@dataclass(frozen=True)
class CountRow:
    """Printed whole numbers beside ours."""

    label: str
    printed: tuple[int, ...]
    obtained: tuple[int, ...] | None
    missing: tuple[str, ...] = ()

    HEADINGS = ">Printed", ">Obtained", ">Difference", "Verdict"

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
        """The worst of its numbers decides."""
        if self.difference is None:
            return NOT_RUN
        gap = max(abs(gap) / n for gap, n in zip(self.difference, self.printed, strict=True))
        return EXACT if not gap else WITHIN_NOISE if gap <= COUNTING_NOISE else DIFFERS

    def cells(self) -> list[str]:
        """The label, and a text for each of the `HEADINGS`."""
        columns = self.printed, self.obtained, self.difference
        texts = (" / ".join(f"{n:,}" for n in each) if each else NOTHING for each in columns)
        return [self.label, *texts, self.verdict]

    def records(self, quantity: str) -> list[dict[str, Any]]:
        """One flat record for each number, for CSV."""
        columns = {key: getattr(self, key) for key in ("printed", "obtained", "difference")}
        return [
            {"cell": self.label, "quantity": name.lower(), "verdict": self.verdict}
            | {key: numbers and numbers[index] for key, numbers in columns.items()}
            | {"missing": " ".join(self.missing)}
            for index, name in enumerate(quantity.split(" / "))
        ]

    def summary(self) -> dict[str, Any]:
        """The row, ready for JSON."""
        keys = "printed", "obtained", "difference", "verdict", "missing"
        return {"name": self.label} | {key: getattr(self, key) for key in keys}


def _text(value: float | None, form: str) -> str:
    return NOTHING if value is None else format(value, form)


def _span(interval: Interval | None, form: str) -> str:
    if interval is None:
        return NOTHING
    return f"{100 * interval.low:{form}} to {100 * interval.high:{form}}"
