"""Runs the checks of a baseline, and tells which values have moved."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, NamedTuple
from xml.etree import ElementTree

from msped_core.errors import InputError
from msped_core.files import StrPath, write_atomically
from msped_eval.annotations import Annotations
from msped_eval.baselines import MEASURES, Baseline, Check
from msped_eval.detections import Detections
from msped_eval.formats.detection_files import load_detections
from msped_eval.loading import load_annotations
from msped_eval.result import Result
from msped_eval.scoring import default_protocols, evaluate

if TYPE_CHECKING:
    from msped_eval.datasets import Dataset

_DECIMALS = 2  # As miss rates are printed, so a figure copied from a table needs no tolerance.
_OF_SCORING = ("name", "annotations", "protocol", "tolerance", *MEASURES)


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
        expected = ""
        if self.expected is not None:
            expected = f", expected {self.expected:.10g} within {self.tolerance:g}"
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
    """Scores checks. Those that differ only in their scoring share one run or one reading."""

    def __init__(self, data: StrPath | None) -> None:
        self.data = data
        self.found: dict[str, Detections] = {}

    def score(self, check: Check) -> Result:
        frames = self._frames(check) if check.dataset else None
        if frames is None:
            labels = load_annotations(str(check.annotations), check.split, self.data, check.rules)
        else:
            labels = frames.annotations
        source = {key: value for key, value in asdict(check).items() if key not in _OF_SCORING}
        key = repr((source, labels.frames, labels.person_id))
        if key not in self.found:
            self.found[key] = self._detections(check, frames, labels)
        return evaluate(self.found[key], labels, check.rules or default_protocols(labels)[0])

    def _frames(self, check: Check) -> "Dataset":
        from msped_eval.frame_source import FrameSource

        return FrameSource(
            str(check.dataset),
            check.split,
            check.annotations,
            self.data,
            thermal_range=check.thermal_range,
            resize_thermal=check.resize_thermal,
            red=check.red,
            histogram=check.match_histogram,
        ).frames

    def _detections(
        self, check: Check, frames: "Dataset | None", labels: Annotations
    ) -> Detections:
        if check.model and frames is not None:
            from msped_eval.models import detect

            return detect(check.model, frames, self.data, **check.settings)
        return load_detections(
            str(check.detections), self.data, ids=check.ids, category=check.category, labels=labels
        )
