"""Intervals, comparisons, diagnoses, plots, the leaderboard and regression checks."""

from pathlib import Path

from inputs import result_files
from jobs import Job, reference, sizes

import msped_eval

FRAMES = 40, 2252, 22_520
KAIST = "kaist-test-improved"
LARGEST = "acf-t-thog", "halfway-fusion"  # The two published files with the most detections.


def _score(file):
    return msped_eval.evaluate(file, "labels.json", "plain")


def _job(work, frames, call, command):
    return Job(work, f"{frames:,} frames", call, command, frames)


@sizes(*FRAMES)
def interval(frames):
    command = "evaluate", "a.txt", "--interval", *result_files(frames, "a.txt")
    return _job("Interval", frames, lambda: msped_eval.interval(_score("a.txt")), command)


@sizes(*FRAMES)
def compare(frames):
    files = "a.txt", "b.txt"
    command = "compare", *files, *result_files(frames, *files)
    return _job("Compare", frames, lambda: msped_eval.compare(*map(_score, files)), command)


@sizes(LARGEST)
def compare_published(names):
    command = "compare", *names, "--annotations", KAIST
    return Job("Compare on KAIST, three subsets", "323,649 boxes", None, command, command_limit=5)


@sizes(*FRAMES)
def diagnose(frames):
    def call():
        return msped_eval.diagnose("a.txt", "labels.json", "plain").summary()

    return _job("Diagnose", frames, call, ["diagnose", "a.txt", *result_files(frames, "a.txt")])


@sizes(LARGEST[0])
def gallery(name):
    images, file = reference("rgbt/kaist"), "out/worst.png"

    def call():
        diagnosis = msped_eval.diagnose(name, KAIST)
        msped_eval.draw_gallery(diagnosis, msped_eval.open_dataset(images), file)

    command = "diagnose", name, "--annotations", KAIST, "--images", images, "--gallery", file
    return Job("Diagnose, with a gallery", "KAIST", call, command)


@sizes(*FRAMES)
def plot(frames):
    file = "out/curve.pdf"
    command = "evaluate", "a.txt", "--plot", file, *result_files(frames, "a.txt")
    return _job("Plot as PDF", frames, lambda: msped_eval.plot([_score("a.txt")], file), command)


@sizes(*FRAMES)
def check(frames):
    result_files(frames, "a.txt")
    Path("baseline.toml").write_text(
        'msped_format = 1\nannotations = "labels.json"\nprotocol = "plain"\n'
        '[[check]]\ndetections = "a.txt"\nmr_percent = 100\n'
    )
    command = "check", "baseline.toml"
    return _job("Check a baseline", frames, lambda: msped_eval.check("baseline.toml"), command)


@sizes("KAIST")
def leaderboard(size):
    return Job("Leaderboard", size, msped_eval.leaderboard, ["leaderboard"])
