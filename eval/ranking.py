"""The published KAIST detections and a user's own, scored alike and ranked."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from msped_core.downloads import PublicFile, fetch, names, registry
from msped_core.errors import InputError, MissingFileError
from msped_core.files import StrPath
from msped_eval.detections import Detections
from msped_eval.formats.detection_files import DetectionSource, load_detections
from msped_eval.frames import KAIST
from msped_eval.label_sets import IMPROVED
from msped_eval.loading import AnnotationSource, load_annotations
from msped_eval.protocols import load_protocol
from msped_eval.result import Result
from msped_eval.scoring import ProtocolSource, evaluate
from msped_eval.significance import Interval, compare

_log = logging.getLogger("msped")


class Standing(NamedTuple):
    """One detector's `place`, from 1. Equal miss rates share a place.

    `by_time` holds its results by ``day`` and by ``night``, and `gap` is how far its MR is behind
    the first detector's. `source` is the published file, or None for one of the user's.
    """

    place: int
    result: Result
    by_time: dict[str, Result]
    gap: Interval | None
    source: PublicFile | None

    def summary(self) -> dict[str, Any]:
        """The result's numbers with its standing, ready for JSON."""
        return {
            "place": self.place,
            **self.result.summary(),
            **{f"mr_{time}": each.summary()["mr"] for time, each in self.by_time.items()},
            "gap": self.gap and self.gap.summary(),
            "credit": self.source and self.source.credit,
        }


def leaderboard(
    detections: Sequence[DetectionSource] = (),
    annotations: AnnotationSource = IMPROVED,
    protocol: ProtocolSource = "devkit-reasonable",
    *,
    data: StrPath | None = None,
) -> list[Standing]:
    """Rank the published detections of KAIST's test set, and your own `detections` among them.

    A published file that cannot be had is left out, with a warning.
    """
    rules = load_protocol(protocol)
    labels = load_annotations(annotations, None, data, rules)
    if labels.frames != KAIST.test_frames:
        raise InputError(
            f"{labels.name} is not KAIST's test set of {len(KAIST.test_frames):,} frames, which "
            "the published detections cover. To rank files on other frames, use `msped evaluate`."
        )
    own = [(load_detections(source, data, labels=labels), None) for source in detections]
    entries = [
        (evaluate(each, labels, rules), each, source) for each, source in _published(data) + own
    ]
    entries.sort(key=lambda entry: entry[0].mr)
    leader = entries[0][0]
    leader.check_persons()
    times = [
        replace(rules, name=f"{rules.name}-{time}", frames=time)
        for time in (("day", "night") if rules.frames == "all" else ())
    ]
    return [
        Standing(
            1 + sum(other.mr < result.mr for other, _, _ in entries),
            result,
            {time.frames: evaluate(each, labels, time) for time in times},
            None if result is leader else compare(result, leader).difference,
            source,
        )
        for result, each, source in entries
    ]


def _published(data: StrPath | None) -> list[tuple[Detections, PublicFile | None]]:
    found: list[tuple[Detections, PublicFile | None]] = []
    for name in names("detections"):
        if f"/{KAIST.name}/" not in registry()[name].file:
            continue
        try:
            found.append((replace(load_detections(fetch(name, data)), name=name), registry()[name]))
        except MissingFileError as error:
            _log.warning("%s is left out: %s", name, error)
    if not found:
        raise MissingFileError("None of the published detections is at hand. Pass --data.")
    return found
