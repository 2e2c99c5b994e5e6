"""Measuring and printing. Each function that prints a row returns whether its target is met."""

import shlex
import statistics
import subprocess
import sys
import time


def seconds(function, repeats=15):
    """The median time of a call, after one call to warm up."""
    function()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def side_by_side(first, second, rounds=5, least=0.2):
    """The median times of two calls, which take turns so that both meet the same machine.

    The pause lets one side's idle threads stop spinning before the other starts.
    """
    repeats = max(1, round(least / max(seconds(first, 1), seconds(second, 1))))
    times = [[], []]
    for _ in range(rounds):
        for function, own in zip((first, second), times, strict=True):
            time.sleep(0.1)
            own.append(seconds(function, repeats))
    return [statistics.median(own) for own in times]


def peak(*words):
    """The seconds and the most memory, in GB, that one Python process takes."""
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, *map(str, words)]
    started = time.perf_counter()
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - started, int(printed.split()[-1]) * unit / 1e9


def command_seconds(*arguments, repeats=5):
    """The median time of a whole ``msped`` process."""
    command = [sys.executable, "-m", "msped", *map(str, arguments)]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True), repeats)


def peer_seconds(command, arguments, stated):
    """What the user's `command` prints last, or else the time `stated` for another machine."""
    if command is None:
        return stated, "stated, not measured here"
    words = [*shlex.split(command), *map(str, arguments)]
    printed = subprocess.run(words, check=True, capture_output=True, text=True).stdout
    return float(printed.split()[-1]), "measured"


def against(work, ours, peer, theirs, how, target):
    """A row whose target is to be `target` times as fast as a peer."""
    comparison = f"{theirs / ours:5.2f}x {peer} ({_milliseconds(theirs)}, {how}), target {target}x"
    return _row(work, ours, comparison, theirs / ours >= target)


def within(work, ours, limit):
    """A row whose target is a time."""
    return _row(work, ours, f"target {limit} s", ours < limit)


def in_memory(work, ours, gigabytes, limit):
    """A row whose target is an amount of memory."""
    return _row(work, ours, f"{gigabytes:.2f} GB, target {limit} GB", gigabytes < limit)


def plain(work, ours, remark=""):
    """A row without a target."""
    return _row(work, ours, remark, None)


def _milliseconds(duration):
    return f"{duration * 1000:,.{3 if duration < 0.01 else 1}f} ms"


def _row(work, ours, remark, met):
    verdict = {True: ": met", False: ": MISSED", None: ""}[met]
    print(f"{work:58} {_milliseconds(ours):>12}  {remark}{verdict}", flush=True)
    return met is not False
