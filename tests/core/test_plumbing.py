import multiprocessing
import os
import subprocess
import sys

import pytest

import msped_core
from msped_core.threads import parallel_map, submit


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_nested_tasks_keep_their_order(threads):
    msped_core.set_threads(threads)
    squares = parallel_map(lambda n: submit(pow, n, 2).result(), range(50))
    assert list(squares) == [n * n for n in range(50)]


def _sum_in_pool():
    sys.exit(sum(parallel_map(abs, [-1, -2])))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_gets_threads_of_its_own():
    msped_core.set_threads(2)
    assert list(parallel_map(abs, range(-8, 0)))[-1] == 1
    child = multiprocessing.get_context("fork").Process(target=_sum_in_pool, daemon=True)
    child.start()
    child.join(20)
    assert child.exitcode == 3


PROGRAM = """
import logging; logging.basicConfig(level="INFO")
from helper import step
from msped_core.kernels import kernel
@kernel
def twice(x): return step(step(x))
print(twice(0))
"""


def start():
    done = subprocess.run([sys.executable, "-B", "program.py"], capture_output=True, text=True)
    return done.stdout.strip(), "Compiling" in done.stderr


def test_a_kernel_compiles_once_and_again_when_its_helper_changes(write):
    write("program.py", PROGRAM)
    write("helper.py", "def step(x): return x + 1\n")
    assert [start(), start()] == [("2", True), ("2", False)]
    write("helper.py", "def step(x): return x + 5\n")
    assert start() == ("10", True)


def test_kernels_run_where_no_folder_can_be_written(write, monkeypatch):
    write("program.py", PROGRAM)
    write("helper.py", "def step(x): return x + 1\n")
    for blocked in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
        monkeypatch.setenv(blocked, str(write("__pycache__", "a file, not a folder").resolve()))
    assert start() == ("2", True)
