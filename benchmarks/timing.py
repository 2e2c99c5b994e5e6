"""Measures one job. Peak memory is read as Linux reports it."""

import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path

from jobs import Job, Library, Program

LONG_SECONDS = 3  # What takes longer is run once, since warming up hardly counts.
ENOUGH_SECONDS = 1.5
# A child starts with its parent's peak, so a small process stands between us and the command.
LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run([sys.executable, "-m", "msped", *sys.argv[1:]], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass
class Row:
    """What was measured, in seconds and gigabytes."""

    job: Job
    call: float | None = None
    call_peak: float | None = None
    command: float | None = None
    command_peak: float | None = None
    peer: float | None = None
    peer_name: str = ""


def measure(feature, size, options):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["MSPED_CACHE"] = f"{folder}/out/cache"
        job = feature(size)
        row = Row(replace(job, call=None, peer=None))
        if job.call:
            Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak of making the inputs.
            row.call = _median(lambda: _time(job.call, job), ENOUGH_SECONDS)
            row.call_peak = _own_peak()
        if job.command:
            peaks = []
            row.command = _median(lambda: _run(job, peaks), ENOUGH_SECONDS)
            row.command_peak = peaks[-1]
        if isinstance(job.peer, Library):
            row.call, row.peer = _side_by_side(job, row.call)
            row.peer_name = job.peer.name
        elif job.peer:
            row.peer, row.peer_name = _ask(job.peer, options)
        return row


def _median(timed, enough):
    """The median of `timed()` over `enough` seconds, after one run to warm up."""
    if (first := timed()) > LONG_SECONDS:
        return first
    times, end = [timed()], time.perf_counter() + enough - first
    while time.perf_counter() < end:
        times.append(timed())
    return statistics.median(times)


def _empty_output(job):
    if not job.keep_output and os.path.exists("out"):
        shutil.rmtree("out")


def _time(call, job):
    _empty_output(job)
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def _own_peak():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9


def _run(job, peaks):
    _empty_output(job)
    done = subprocess.run(
        [sys.executable, "-c", LAUNCHER, *map(str, job.command)], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, kilobytes = map(float, done.stdout.split()[-2:])
    peaks.append(kilobytes * 1024 / 1e9)
    return seconds


def _side_by_side(job, alone):
    """Our time and the peer's. They take turns, so that both meet the same machine."""
    theirs = job.peer.prepare()
    if _time(theirs, job) > LONG_SECONDS:
        return alone if alone > LONG_SECONDS else _time(job.call, job), _time(theirs, job)

    def turn(call):
        time.sleep(0.1)  # The other side's idle threads stop spinning.
        times, end = [], time.perf_counter() + 0.15
        while time.perf_counter() < end or not times:
            times.append(_time(call, job))
        return statistics.median(times)

    turns = [(turn(job.call), turn(theirs)) for _ in range(5)]
    return map(statistics.median, zip(*turns, strict=True))


def _ask(peer: Program, options):
    if (command := options[peer.option]) is None:
        return peer.stated, f"{peer.name} (stated)"
    words = [*shlex.split(command), *map(str, peer.arguments)]
    printed = subprocess.run(words, check=True, capture_output=True, text=True).stdout
    return float(printed.split()[-1]), peer.name
