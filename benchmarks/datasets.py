"""Indexing and converting labels, and reading videos and images."""

import struct
import tarfile
from itertools import islice
from pathlib import Path

from inputs import msrs_frames
from jobs import Job, reference, sizes

import msped_eval

XML_FILES = 100, 9532, 95_324  # KAIST has the last.


def _xml_labels(count):
    """The first of KAIST's XML files, and a list of their frames."""
    frames = []
    with tarfile.open(reference("formats/kaist-xml/all-annotations-and-imageSets.tar.xz")) as tar:
        for member in islice((each for each in tar if each.name.endswith(".xml")), count):
            (file := Path("kaist", member.name)).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(tar.extractfile(member).read())
            frames.append("/".join(file.with_suffix("").parts[-3:]))
    Path("every.txt").write_text("\n".join(frames))
    return "kaist", "every.txt"


def _index(work, count, **more):
    root, split = _xml_labels(count)
    command = "data", "stats", root, "--split", split
    size = f"{count:,} XML files"
    return Job(work, size, lambda: msped_eval.load_annotations(root, split), command, count, **more)


@sizes(*XML_FILES)
def index(count):
    return _index("Index labels", count, call_limit=10)


@sizes(*XML_FILES)
def index_again(count):
    job = _index("Index them again", count, call_limit=1, keep_output=True)
    job.call()
    return job


@sizes(10, 953, 9532)
def convert_labels(count):
    root, split = _xml_labels(count)

    def call():
        msped_eval.save_annotations(msped_eval.load_annotations(root, split), "out/bb", "bbgt")

    command = "data", "convert", root, "--split", split, "--to", "bbgt", "-o", "out/bb"
    return Job("Convert labels to bbGt", f"{count:,} XML files", call, command, count)


@sizes(30, 1800, 18_000)
def video(frames):
    content = bytearray(reference("formats/seq/peds30.seq").read_bytes())
    struct.pack_into("<I", content, 572, frames)  # The header's number of frames.
    Path("long.seq").write_bytes(content[:1024] + content[1024:] * (frames // 30))

    def call():
        return msped_eval.open_pairs("long.seq")[frames - 1].images()

    return Job("Open a .seq, read its last frame", f"{frames:,} frames", call, amount=frames)


@sizes(2, 200, 2000)
def histogram(count):
    root = msrs_frames(count)

    def call():
        return msped_eval.HistogramMatching.fit(msped_eval.open_dataset(root, "train"), root)

    command = "data", "histogram", root, "--split", "train", "-o", "out/histogram.json"
    return Job("Average thermal histogram", f"{count:,} pairs", call, command, count)
