"""Scoring as Dollár's code does it: load, apply the protocol, match, average (thesis 7.1)."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

from msped_core.errors import InputError
from msped_core.files import StrPath
from msped_eval import hints, label_sets
from msped_eval.alignment import align
from msped_eval.annotations import Annotations
from msped_eval.formats.detection_files import DetectionSource, load_detections
from msped_eval.frames import benchmark_of, in_subset
from msped_eval.loading import AnnotationSource, load_annotations
from msped_eval.protocols import PROTOCOLS, Protocol, load_protocol
from msped_eval.result import Result
from msped_eval.selection import ground_truth, scored_detections
from piotr_port.matching import match

ProtocolSource = Protocol | StrPath | Mapping[str, Any]


def evaluate(
    detections: DetectionSource,
    annotations: AnnotationSource,
    protocol: ProtocolSource = "devkit-reasonable",
    *,
    split: StrPath | None = None,
    data: StrPath | None = None,
) -> Result:
    """Score detections. Each argument is a path, a published name or an object in memory.

    See `load_detections`, `load_annotations` and `load_protocol` for what they accept. In a
    training loop, load the annotations once and pass one array of boxes for each frame:

    >>> labels = Annotations.from_arrays([[[100, 100, 41, 100]], [[300, 100, 41, 100]]])
    >>> result = evaluate([[[101, 100, 41, 100, 0.9]], []], labels)
    >>> result.tp, result.fp, round(result.mr, 6)
    (1, 0, 0.5)
    """
    protocol = load_protocol(protocol)
    every_frame = load_annotations(annotations, split, data, protocol)
    detections = load_detections(detections, data, labels=every_frame)
    label_sets.check_protocol(every_frame, protocol)

    scored = in_subset(every_frame.frames, protocol.frames, every_frame.times)
    if not scored.any():
        raise InputError(f"{every_frame.name} has no {protocol.frames} frames to score.")
    labels = every_frame.select(list(compress(every_frame.frames, scored)))
    image, notes = align(detections, every_frame, scored)

    gt_image, gt, ignore = ground_truth(labels, protocol)
    dt_image, dt = scored_detections(image, detections.boxes, protocol)
    matches = match(len(labels.frames), gt_image, gt, ignore, dt_image, dt, protocol.iou)

    notes += hints.about_detections(detections.boxes, matches)
    advice = [f"{detections.name}: {note}" for note in (*detections.notes, *notes)]
    advice += hints.about_labels(labels, protocol, int((~ignore).sum()))
    caveat = _caveat(labels, protocol)
    return Result(
        detections.name, labels.name, protocol, labels.frames, matches, tuple(advice), caveat
    )


def default_protocols(labels: Annotations) -> list[Protocol]:
    """What a benchmark usually reports: for KAIST all, day and night under the devkit's rules."""
    benchmark = benchmark_of(labels.frames)
    names = labels.protocols or (benchmark.default_protocols if benchmark else ("plain",))
    protocols = [PROTOCOLS[name] for name in names]
    return [each for each in protocols if in_subset(labels.frames, each.frames, labels.times).any()]


def _caveat(labels: Annotations, protocol: Protocol) -> str | None:
    caveats = [label_sets.caveat(labels)]
    if protocol.inferred:
        caveats.append(f"{protocol.name} is inferred: the papers print only part of their rules.")
    return " ".join(filter(None, caveats)) or None
