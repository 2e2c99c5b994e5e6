"""Scores the cells of a table, and writes the notes that belong under it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from msped_core.errors import InputError, MissingFileError
from msped_eval.formats.detection_files import load_detections
from msped_eval.hashes import label_hash
from msped_eval.plots import setting_of
from msped_eval.reproduction.cells import Cell, Table
from msped_eval.reproduction.planning import Origin
from msped_eval.reproduction.reports import Report
from msped_eval.reproduction.rows import SCORING_NOISE, TRAINING_NOISE, MissRateRow
from msped_eval.reproduction.scheduling import Step
from msped_eval.reproduction.supplies import Supplies
from msped_eval.scoring import evaluate
from msped_eval.significance import compare, interval

_OTHER_EXPERIMENT = "This is not the paper's experiment, so the printed figures are not shown"


class Judge:
    """Knows each cell's origin and the steps that failed. `inputs` collects the labels' hashes."""

    def __init__(
        self,
        supplies: Supplies,
        origins: Mapping[Cell, Origin],
        failures: Mapping[Step, str],
        resamples: int,
    ) -> None:
        self.supplies, self.origins, self.failures = supplies, origins, failures
        self.resamples = resamples
        self.inputs: dict[str, str] = {}

    def report(self, table: Table, cells: list[Cell]) -> Report:
        """These `cells` of the `table`."""
        rows = [self._row(table, cell) for cell in cells]
        departures = tuple(dict.fromkeys(each for row in rows for each in row.departures))
        rows = [
            replace(r, departures=departures) if r.missing else _ranked(r, rows, self.resamples)
            for r in rows
        ]
        title, departure = f"{table.source}: {table.subject}", ""
        if departures:
            title = f"The design of {title}"
            departure = f"{_OTHER_EXPERIMENT}: {'; '.join(departures)}."
        notes = dict.fromkeys(filter(None, [departure or table.remark, *self._notes(rows)]))
        return Report(table.name, title, "MR %", rows, list(notes), table.headings, departure)

    def _row(self, table: Table, cell: Cell) -> MissRateRow:
        row = MissRateRow(table.name_of(cell), cell)
        if cell.test is None:
            return _mean(row, tuple(self._row(table, part) for part in cell.mean_of))
        origin = self.origins[cell]
        row = replace(
            row, departures=origin.departures, missing=origin.missing, failed=origin.failed
        )
        if origin.step and origin.step in self.failures:
            return replace(row, missing=(self.failures[origin.step],), failed=True)
        if row.missing:
            return row
        try:
            truth = self.supplies.truth(cell.test)
        except MissingFileError as error:
            return replace(row, missing=(str(error),))
        try:
            boxes = load_detections(origin.step.path) if origin.step else origin.file
            assert boxes
            result = evaluate(replace(boxes, name=cell.label), truth.labels, truth.protocol)
            spread = interval(result, resamples=self.resamples)
        except (InputError, OSError) as error:
            return replace(
                row, missing=(f"Scoring {origin.described} failed. {error}",), failed=True
            )
        self.inputs |= label_hash(truth.labels)
        return replace(
            row,
            result=result,
            origin=origin.described,
            noise=SCORING_NOISE if origin.is_published else TRAINING_NOISE,
            other_protocol=truth.protocol.name != cell.test.protocol,
            interval=spread,
        )

    def _notes(self, rows: list[MissRateRow]) -> Iterator[str | None]:
        for row in rows:
            if (result := row.result) and row.cell.test and row.interval:
                yield (
                    f"Protocol {result.protocol.name}, labels {result.labels}, "
                    f"{result.n_images:,} frames, {result.n_gt:,} persons."
                )
                yield from self.supplies.truth(row.cell.test).notes
                yield from (result.caveat, row.interval.caveat)
        if published := [r.label for r in rows if r.result and self.origins[r.cell].is_published]:
            yield f"From published detections: {'; '.join(published)}."
        if any(row.other_protocol and not row.departures for row in rows):
            yield (
                "This protocol is not the paper's. Its figures neither confirm nor refute the "
                "printed ones, however close they come."
            )
        for row in rows:
            if row.printed is not None and (remarks := self._remarks(row)):
                yield f"{row.label}: {' '.join(remarks)}"

    def _remarks(self, row: MissRateRow) -> list[str]:
        cell, remarks = row.cell, []
        if cell.quoted:
            remarks.append(f"Quoted from {cell.quoted}.")
        if cell.also:
            remarks.append(f"{cell.also[0]:.2f} is printed in {cell.also[1]}.")
        if cell.remark and self.origins[cell].is_published:
            remarks.append(cell.remark)
        return remarks


def _mean(row: MissRateRow, parts: tuple[MissRateRow, ...]) -> MissRateRow:
    return replace(
        row,
        parts=parts,
        origin="the mean of its column",
        departures=tuple(dict.fromkeys(each for part in parts for each in part.departures)),
        other_protocol=any(part.other_protocol for part in parts),
        missing=("A cell of its column is missing.",) if any(p.missing for p in parts) else (),
    )


def _ranked(row: MissRateRow, rows: list[MissRateRow], resamples: int) -> MissRateRow:
    """The row, with its difference from the best of `rows` that has its frames and labels."""
    if not row.result:
        return row
    peers = [r.result for r in rows if r.result and setting_of(r.result) == setting_of(row.result)]
    best = min(peers, key=lambda result: result.mr)
    if best is row.result:
        return row
    return replace(row, behind_best=compare(row.result, best, resamples=resamples).difference)
