"""Indexing KAIST's XML labels, reading a long .seq video, and memory over many images."""

import os
import struct
import tarfile
import tempfile
import time
from pathlib import Path

from timing import command_seconds, peak, plain, seconds, within

import msped_eval
from msped_eval.datasets import open_pairs

READ_ALL = """
import sys, msped_eval
for frame in msped_eval.open_dataset(sys.argv[1]):
    frame.images()
"""


def run(data, options):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MSPED_CACHE"] = f"{folder}/cache"
        yield from index(data, Path(folder, "kaist"))
        yield from video(data, Path(folder, "long.seq"))
        yield from memory(data, Path(folder))
        del os.environ["MSPED_CACHE"]


def index(data, root):
    with tarfile.open(data / "formats/kaist-xml/all-annotations-and-imageSets.tar.xz") as archive:
        archive.extractall(root, filter="data")
    files = sorted(root.rglob("*.xml"))
    every = root.with_name("every.txt")
    every.write_text("\n".join("/".join(file.with_suffix("").parts[-3:]) for file in files))

    def load():
        return msped_eval.load_annotations(root, every)

    started = time.perf_counter()
    count = len(load().frames)
    yield within(f"Index {count:,} XML files, the first time", time.perf_counter() - started, 10)
    yield within("The same again", seconds(load, 5), 1)
    yield plain("The whole msped data stats", command_seconds("data", "stats", root, repeats=1))


def video(data, path):
    content = bytearray((data / "formats/seq/peds30.seq").read_bytes())
    struct.pack_into("<I", content, 572, 1800)  # The number of frames.
    path.write_bytes(content[:1024] + content[1024:] * 60)
    frames = open_pairs(path)
    yield plain("Open a .seq of 1,800 frames", seconds(lambda: open_pairs(path)))
    for position in (0, 1799):
        yield plain(f"Read its frame {position}", seconds(frames[position].images))


def memory(data, folder):
    for count in (100, 4000):
        for side in ("vi", "ir"):
            image = min((data / "rgbt/msrs/test" / side).iterdir())
            (target := folder / f"own-{count}" / side).mkdir(parents=True)
            for number in range(count):
                (target / f"{number}{image.suffix}").symlink_to(image.absolute())
        duration, gigabytes = peak("-c", READ_ALL, folder / f"own-{count}")
        yield plain(f"Read {count:,} pairs", duration, f"{gigabytes * 1000:.0f} MB")
