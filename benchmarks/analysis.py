"""Intervals, comparisons, diagnoses, the leaderboard and regression checks."""

import tempfile
from pathlib import Path

import numpy as np
from timing import command_seconds, plain, seconds, within

import msped_eval

LABELS = "kaist-test-improved"
LARGEST = "acf-t-thog", "halfway-fusion"  # The two published files with the most detections.


def run(data, options):
    labels = msped_eval.load_annotations(LABELS)
    detections = [msped_eval.load_detections(name) for name in LARGEST]
    results = [msped_eval.evaluate(each, labels) for each in detections]
    against = "--annotations", LABELS

    yield within(
        "compare, 1,000 resamples of KAIST", seconds(lambda: msped_eval.compare(*results)), 5
    )
    whole = command_seconds("compare", *LARGEST, *against, repeats=3)
    yield within("msped compare: all, day and night", whole, 5)
    whole = command_seconds("evaluate", LARGEST[0], *against, "--interval", repeats=3)
    yield within("msped evaluate --interval: all, day and night", whole, 5)

    ours = seconds(lambda: msped_eval.diagnose(detections[0], labels).summary(), 5)
    yield plain("diagnose, 239,379 detections", ours)
    gallery = "--images", data / "rgbt/kaist", "--gallery"
    with tempfile.TemporaryDirectory() as folder:
        command = "diagnose", LARGEST[0], *against, *gallery, f"{folder}/worst.png"
        yield plain("msped diagnose --gallery", command_seconds(*command, repeats=1))

        checks = "".join(
            f'[[check]]\ndetections = "{name}"\nmr_percent = 100\n' for name in LARGEST
        )
        baseline = Path(folder, "baseline.toml")
        baseline.write_text(f'msped_format = 1\nannotations = "{LABELS}"\n{checks}')
        yield plain("msped check, two files", command_seconds("check", baseline, repeats=3))
    yield plain("msped leaderboard", command_seconds("leaderboard", repeats=3))

    truth, found = _many_frames(labels, detections[0], copies=5)
    result = msped_eval.evaluate(found, truth, "plain")
    ours = seconds(lambda: msped_eval.interval(result), 1)
    yield plain("interval, 11,260 frames and 1.2 million detections", ours)
    ours = seconds(lambda: msped_eval.diagnose(found, truth, "plain").summary(), 1)
    yield plain("diagnose, the same", ours)


def _many_frames(labels, detections, copies):
    truth = np.split(labels.boxes, labels.image.searchsorted(range(1, len(labels.frames))))
    return (
        msped_eval.load_annotations(truth * copies),
        msped_eval.load_detections(detections.per_frame() * copies),
    )
