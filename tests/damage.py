"""Bad days: damaged files, little memory, a full disk, and a process that is killed."""

import random
import re
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

_NUMBER = re.compile(rb"-?\d+(\.\d+)?")
_ODD_WORDS = b"0 -1 0.5 1e30 1e999 nan inf 4294967296 99999999999999999999 null true [] {} x"
# A background job inherits that Ctrl-C is ignored.
_MSPED = "import signal; signal.signal(2, signal.default_int_handler); import msped.__main__"
_ODD_INTEGERS = 0, 1, 255, 2**16, 2**31 - 1, 2**31, 2**32 - 1


def damaged(content, count, seed=0):
    """`count` copies of a text or binary file, each with one to three random faults."""
    chance = random.Random(seed)
    for _ in range(count):
        copy = bytearray(content)
        for _ in range(chance.choice([1, 1, 2, 3])):
            _add_fault(copy, chance)
        yield bytes(copy)


def _add_fault(data, chance):
    # Headers are short and say the most, so they are hit more often.
    start = int(len(data) * chance.random() ** chance.choice([1, 3]))
    stop = start + chance.choice([1, 4, 16, 200])
    match chance.choice(["byte", "integer", "number", "number", "cut", "drop", "repeat", "noise"]):
        case "number" if number := _NUMBER.search(data, start):
            data[number.start() : number.end()] = chance.choice(_ODD_WORDS.split())
        case "integer":
            start -= start % 4
            data[start : start + 4] = chance.choice(_ODD_INTEGERS).to_bytes(4, "little")
        case "cut":
            del data[start:]
        case "drop":
            del data[start:stop]
        case "repeat":
            data[start:start] = data[start:stop]
        case "noise":
            data[start:stop] = chance.randbytes(stop - start)
        case _:
            data[start : start + 1] = chance.randbytes(1)


@contextmanager
def capped(gigabytes=1, seconds=10):
    """Fail the test if what runs inside needs more than this much further memory or CPU time.

    The memory is really withheld. A refusal for lack of it says so: check the message.
    """
    with open("/proc/self/statm") as sizes:
        in_use = int(sizes.read().split()[5]) * resource.getpagesize()

    def too_slow(*_):
        raise SystemError(f"This took more than {seconds} s of CPU time.")

    handler, started = signal.signal(signal.SIGPROF, too_slow), time.process_time()
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        with _limit(resource.RLIMIT_DATA, in_use + int(gigabytes * 2**30)):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        if time.process_time() - started > seconds:  # Even if the first error was caught.
            too_slow()


def full_disk(at_bytes):
    """While this lasts, a write fails where it would make a file longer than `at_bytes`."""
    return _limit(resource.RLIMIT_FSIZE, at_bytes)


@contextmanager
def _limit(kind, value):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (value, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def start(*arguments):
    """An ``msped`` command in a process of its own."""
    command = [sys.executable, "-c", _MSPED, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def kill_when(happened, *arguments, sign=signal.SIGKILL):
    """Run an ``msped`` command, and kill it once `happened()` is true. Returns its messages."""
    with start(*arguments) as process:
        while not happened():
            assert process.poll() is None, f"It ended too soon: {process.stderr.read()}"
            time.sleep(0.005)
        process.send_signal(sign)
        return process.communicate()[1]
