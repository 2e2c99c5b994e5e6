"""What a study gives: a plan before it runs, and reports afterwards."""

import json
import platform
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from itertools import groupby
from pathlib import Path
from typing import Any

from msped_core.files import StrPath, write_atomically, write_figure
from msped_eval.reproduction import exports
from msped_eval.reproduction.page import drawing, render_page
from msped_eval.reproduction.reports import Report
from msped_eval.reproduction.scheduling import Step, in_order
from msped_eval.training.runs import read_record

FORMAT_VERSION = 1
_PACKAGES = ("msped", "numpy", "scipy", "numba", "opencv-python-headless", "torch", "distributed")


@dataclass(frozen=True)
class Plan:
    """The `steps` in order, the last step of each of the `cells`, and what is `lacking`."""

    steps: list[Step]
    cells: Mapping[str, Step]
    lacking: list[str]

    @property
    def pending(self) -> list[Step]:
        """The steps that are left to do."""
        needed = {earlier for step in self.steps for earlier in step.needs}
        return in_order(step for step in self.steps if step not in needed)

    @property
    def seconds(self) -> float:
        """The estimated time on two CPU cores."""
        return sum(step.seconds for step in self.pending)

    @property
    def longest_chain(self) -> float:
        """The estimated time if every step had a worker of its own."""
        ends: dict[Step, float] = {}
        for step in self.pending:
            ends[step] = step.seconds + max((ends.get(each, 0) for each in step.needs), default=0)
        return max(ends.values(), default=0)

    def summary(self) -> dict[str, Any]:
        """The plan, ready for JSON. Steps are numbered from 1."""
        numbers = {step: number for number, step in enumerate(self.steps, 1)}
        steps = [
            {
                "step": number,
                "title": step.title,
                "after": [numbers[earlier] for earlier in step.needs],
                "stored": step.is_stored,
                "seconds": step.seconds,
                "cells": [name for name, last in self.cells.items() if last is step],
            }
            for step, number in numbers.items()
        ]
        times = {"seconds": self.seconds, "longest_chain_seconds": self.longest_chain}
        return {"steps": steps, **times, "lacking": self.lacking}


@dataclass(frozen=True)
class Reproduction:
    """The `reports`, the finished `steps` behind them, and the hashes of their `inputs`."""

    reports: list[Report]
    steps: list[Step]
    inputs: Mapping[str, str]

    @property
    def failed(self) -> list[str]:
        """The cells that were tried and failed. Those that only lack files are not among them."""
        return [row.name for report in self.reports for row in report.miss_rates if row.failed]

    def provenance(self) -> dict[str, Any]:
        """The versions, the hashes of the inputs, and the steps with their seeds."""
        versions = {"Python": platform.python_version()}
        for package in _PACKAGES:
            with suppress(metadata.PackageNotFoundError):
                versions[package] = metadata.version(package)
        steps = [
            {"title": step.title, "key": step.key, "path": str(step.path), "seed": step.seed}
            | {name: record.get(name) for name in ("msped", "seconds", "resumed")}
            for step in self.steps
            for record in [read_record(step.path)]
        ]
        return {"versions": versions, "inputs": dict(self.inputs), "steps": steps}

    def save(self, folder: StrPath, command: str = "") -> Path:
        """Write ``report.html``, ``report.json`` and each table's files; return the first."""
        folder, about = Path(folder), {"command": command, **self.provenance()}
        for table, group in groupby(self.reports, lambda report: report.table):
            parts, stem = list(group), folder / "tables" / table
            for suffix, render in exports.FORMATS.items():
                write_atomically(f"{stem}{suffix}", render(parts))
            if results := [result for part in parts for result in part.results]:
                write_figure(f"{stem}.png", drawing(results, "miss-rate"))
            else:
                Path(f"{stem}.png").unlink(missing_ok=True)
        tables = [report.summary() for report in self.reports]
        record = {"msped_format": FORMAT_VERSION, **about, "tables": tables}
        write_atomically(folder / "report.json", json.dumps(record, indent=2) + "\n")
        write_atomically(folder / "report.html", render_page(self.reports, about))
        return folder / "report.html"
