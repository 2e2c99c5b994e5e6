import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from msped_core.drafts import atomic
from msped_core.files import write_atomically
from tests.damage import full_disk

KILLED_HALFWAY = """
import os
from msped_core.drafts import atomic
with atomic("out/result.txt") as draft:
    draft.write_text("half")
    os.kill(os.getpid(), 9)
"""


def contents():
    return {path.name: path.read_text() for path in Path("out").iterdir()}


def test_a_full_disk_keeps_the_old_file_and_is_reported_under_its_name():
    write_atomically("out/result.txt", "old")
    with pytest.raises(OSError, match=r"'out/result\.txt'"), full_disk(10_000):
        write_atomically("out/result.txt", "new" * 10_000)
    assert contents() == {"result.txt": "old"}


def test_the_next_writer_removes_what_a_killed_one_left():
    write_atomically("out/result.txt", "old")
    assert subprocess.run([sys.executable, "-c", KILLED_HALFWAY]).returncode == -9
    assert Path("out/result.txt").read_text() == "old"
    assert len(os.listdir("out")) == 2
    write_atomically("out/result.txt", "new")
    assert contents() == {"result.txt": "new"}


def test_a_living_writer_keeps_its_draft():
    with atomic("out/result.txt") as draft:
        draft.write_text("slow")
        write_atomically("out/result.txt", "quick")
    assert contents() == {"result.txt": "slow"}


def test_writers_of_one_file_never_mix():
    def write_and_read(digit):
        write_atomically("out/result.txt", digit * 10_000)
        return Path("out/result.txt").read_text()

    with ThreadPoolExecutor(4) as pool:
        seen = set(pool.map(write_and_read, "0123456789" * 20))
    assert seen <= {digit * 10_000 for digit in "0123456789"}
    assert os.listdir("out") == ["result.txt"]


def test_a_folder_replaces_the_old_one_whole():
    for name in ("old", "new"):
        with atomic("out") as draft:
            write_atomically(draft / name, name)
    assert contents() == {"new": "new"}
