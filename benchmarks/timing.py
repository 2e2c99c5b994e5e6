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
    comparison = f"{theirs / ours:5.2f}x {peer} ({theirs * 1000:,.1f} ms, {how}), target {target}x"
    return _row(work, ours, comparison, theirs / ours >= target)


def within(work, ours, limit):
    """A row whose target is a time."""
    return _row(work, ours, f"target {limit} s", ours < limit)


def plain(work, ours, remark=""):
    """A row without a target."""
    return _row(work, ours, remark, None)


def _row(work, ours, remark, met):
    verdict = {True: ": met", False: ": MISSED", None: ""}[met]
    print(f"{work:58} {ours * 1000:9,.1f} ms  {remark}{verdict}", flush=True)
    return met is not False
