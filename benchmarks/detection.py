"""The channel-feature detectors."""

from pathlib import Path

import cv2
import numpy as np
from inputs import street_pair
from jobs import Job, Program, sizes

import msped_core
import msped_eval
import piotr_port
from msped_core.downloads import fetch
from msped_eval.running import detect_frames

ACF = "acf-t-thog-2015"
# Each model's image, its size, and the stated seconds of the toolbox's kernels on one thread.
STATED = {
    ACF: ("day_street", (640, 512), 0.042),
    "acf-caltech-plus": ("crowd_640x480", (640, 480), 0.048),
    "ldcf-caltech": ("crowd_640x480", (640, 480), 0.101),
}


@sizes("--help")
def start(option):
    return Job("Start", option, command=[option], command_limit=0.3)


def _one_pair(model, size, threads):
    image, usual, stated = STATED[model]
    pair, files = street_pair(*size, image)
    detector = piotr_port.load_detector(model)
    msped_core.set_threads(threads)
    paths = fetch(model), *(Path(file).absolute() for file in files[1::2])
    return Job(
        f"{model}, {threads} thread{'s' * (threads > 1)}",
        "{} x {}".format(*size),
        lambda: detector.detect(*pair),
        ["detect", model, *files, "--threads", threads, "-o", "out/boxes.txt"],
        peer=Program("Toolbox", "toolbox", paths, stated if size == usual else None),
        faster=2 if threads > 1 else 1.3,
        command_limit=2 if size == usual else None,
    )


@sizes((131, 97), (640, 512), (2048, 1024), (2047, 1601))
def pair(size):
    job = _one_pair(ACF, size, threads=2)
    job.amount, job.faster = np.prod(size), 2 if min(size) > 100 else None
    return job


@sizes((ACF, 1), *((model, threads) for model in list(STATED)[1:] for threads in (1, 2)))
def models(case):
    model, threads = case
    return _one_pair(model, STATED[model][1], threads)


@sizes(1, 30, 300)
def folder(count):
    (_, thermal), _ = street_pair(640, 512)
    cv2.imwrite("counts.tif", thermal[..., 0].astype(np.uint16) * 8 + 7000)
    for side, file in (("vi", Path("visible.png")), ("ir", Path("counts.tif"))):
        Path(side).mkdir()
        for number in range(count):
            Path(side, f"{number}{file.suffix}").symlink_to(file.absolute())

    def call():
        frames = msped_eval.open_pairs("vi", "ir", thermal_range=(7000, 9040))
        return list(detect_frames(piotr_port.load_detector(ACF), frames))

    images = "--visible", "vi", "--thermal", "ir", "--thermal-range", 7000, 9040
    command = "detect", ACF, *images, "-o", "out/boxes.txt"
    return Job("A folder with 16-bit thermal", f"{count} pairs", call, command, count)


@sizes(100, 10_000, 100_000)
def crowd_nms(count):
    """Twenty windows for each person, in a picture that grows with the crowd."""
    random = np.random.default_rng(0)
    persons = random.uniform(0, 20 * count**0.5, (count // 20, 2)).repeat(20, axis=0)
    corners = persons + random.normal(0, 8, (count, 2))
    boxes = np.column_stack([corners, np.tile((41, 100), (count, 1)), random.random(count)])
    settings = {"type": "maxg", "overlap": 0.65, "ovr_dnm": "min"}
    work, size = "NMS in a crowd", f"{count:,} windows"
    return Job(work, size, lambda: piotr_port.nms(boxes, **settings), amount=count)
