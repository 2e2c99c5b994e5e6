"""Runs the checks of a baseline, and tells which values have moved."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from xml.etree import ElementTree

from msped_core.errors import InputError
from msped_core.files import StrPath, write_atomically
from msped_core.progress import track
from msped_eval.baselines import Baseline, Check
from msped_eval.datasets import Dataset, open_dataset
from msped_eval.detections import Detections
from msped_eval.formats.detection_files import load_detections
from msped_eval.loading import load_annotations
from msped_eval.models import load_detector
from msped_eval.result import Result
from msped_eval.scoring import default_protocols, evaluate

_DECIMALS = 2  # As miss rates are printed, so a figure copied from a table needs no tolerance.


class Outcome(NamedTuple):
    """One `measure` of one `check`, in the units of the baseline.

    The `verdict` is ``ok`` within the tolerance, ``better`` or ``worse`` beyond it, ``changed``
    for another number of persons, and ``new`` if nothing was expected.
    """

    check: str
    measure: str
    expected: float | None
    obtained: float
    tolerance: float
    result: Result

    @property
    def change(self) -> float | None:
        """Obtained minus expected."""
        if self.expected is None:
            return None
        return round(self.obtained - round(self.expected, _DECIMALS), _DECIMALS)

    @property
    def verdict(self) -> str:
        """One word on the change."""
        if self.change is None:
            return "new"
        if abs(self.change) <= self.tolerance:
            return "ok"
        if self.measure == "persons":
            return "changed"
        return "better" if (self.change < 0) == (self.measure == "mr_percent") else "worse"

    @property
    def failed(self) -> bool:
        """Whether this is a regression."""
        return self.verdict in ("worse", "changed")

    @property
    def sentence(self) -> str:
        """What was expected and obtained, and on what."""
        expected = f", expected {self.expected} within {self.tolerance}" * (self.verdict != "new")
        return (
            f"{self.check}: {self.measure} is {self.obtained}{expected} "
            f"({self.result.protocol.name} on {self.result.labels})"
        )

    def summary(self) -> dict[str, Any]:
        """The values and the verdict, ready for JSON."""
        verdict = {"change": self.change, "verdict": self.verdict, "failed": self.failed}
        return self._asdict() | verdict | {"result": self.result.summary()}


def check(path: StrPath, *, update: bool = False, data: StrPath | None = None) -> list[Outcome]:
    """Score what the baseline at `path` lists, and set each value beside the expected one.

    `update` then writes into the file each value that is missing or beyond its tolerance.
    """
    baseline = Baseline.load(path)
    for number, each in enumerate(baseline.checks, 1):
        if not (each.expected or update):
            raise InputError(
                f"{path}: check {number} expects nothing. Give mr_percent, or run with --update."
            )
    scorer, outcomes = _Scorer(data), []
    for number, each in enumerate(baseline.checks, 1):
        try:
            outcomes.append(_outcomes(each, scorer.score(each)))
        except (InputError, FileNotFoundError) as error:
            raise type(error)(f"{path}: check {number}: {error}") from None
    moved = [{o.measure: o.obtained for o in own if o.verdict != "ok"} for own in outcomes]
    if update and any(moved):
        baseline.update(moved)
    return [outcome for own in outcomes for outcome in own]


def write_junit(outcomes: Sequence[Outcome], path: StrPath) -> None:
    """Write the outcomes as JUnit XML, with a test case for each."""
    counts = {"tests": str(len(outcomes)), "failures": str(sum(o.failed for o in outcomes))}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name="msped check", errors="0")
    for outcome in outcomes:
        name = f"{outcome.check}: {outcome.measure}"
        case = ElementTree.SubElement(suite, "testcase", classname="msped check", name=name)
        if outcome.failed:
            ElementTree.SubElement(case, "failure", message=outcome.sentence, type=outcome.verdict)
        ElementTree.SubElement(case, "system-out").text = outcome.sentence
    ElementTree.indent(root)
    write_atomically(path, ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")


def _outcomes(check: Check, result: Result) -> list[Outcome]:
    result.check_persons()
    obtained = {
        "mr_percent": (round(100 * result.mr, _DECIMALS), check.tolerance),
        "ap_percent": (round(100 * result.ap, _DECIMALS), check.tolerance),
        "persons": (result.n_gt, 0),
    }
    return [
        Outcome(check.name, measure, check.expected.get(measure), *obtained[measure], result)
        for measure in check.expected or ["mr_percent"]
    ]


class _Scorer:
    """Scores checks. A model runs once for all those that differ only in how they are scored."""

    def __init__(self, data: StrPath | None) -> None:
        self.data = data
        self.runs: dict[str, Detections] = {}

    def score(self, check: Check) -> Result:
        if check.dataset:
            source = check.dataset, check.split, check.annotations
            frames = open_dataset(*source, thermal_range=check.thermal_range, data=self.data)
            labels = frames.annotations
        else:
            labels = load_annotations(
                str(check.annotations), check.split, self.data, check.protocol
            )
        if check.detections:
            found = load_detections(check.detections, self.data)
        else:
            found = self._run(check, frames)
        return evaluate(found, labels, check.protocol or default_protocols(labels)[0])

    def _run(self, check: Check, frames: Dataset) -> Detections:
        from msped_eval.running import detect_frames

        key = repr((check.model, check.settings, check.dataset, check.thermal_range, frames.names))
        if key not in self.runs:
            frames.check_images()
            detector = load_detector(str(check.model), self.data, check.settings)
            boxes = track(detect_frames(detector, frames), f"Running {check.model}", len(frames))
            self.runs[key] = Detections.from_frames(list(boxes))
        return replace(self.runs[key], name=str(check.model))
