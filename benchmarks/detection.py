"""The channel-feature detectors."""

import tempfile

import numpy as np
from timing import against, command_seconds, peer_seconds, plain, seconds, within

import msped_core
import piotr_port
from msped_core.downloads import fetch
from msped_eval.datasets.images import read_pair

# Model, image, and the stated seconds of the toolbox's kernels on one thread.
CASES = [
    ("acf-t-thog-2015", "day_street", 0.042),
    ("acf-caltech-plus", "crowd_640x480", 0.048),
    ("ldcf-caltech", "crowd_640x480", 0.101),
]


def run(data, options):
    def files(image):
        return [data / f"piotr/images/{image}_{side}.png" for side in ("visible", "lwir")]

    for name, image, stated in CASES:
        detector, pair = piotr_port.load_detector(name), read_pair(*files(image))
        peer = peer_seconds(options.toolbox, [fetch(name), *files(image)], stated)
        for threads, target in ((1, 1.3), (2, 2)):
            msped_core.set_threads(threads)
            ours = seconds(lambda: detector.detect(*pair), 40)  # noqa: B023
            work = f"{name}, {pair[0].shape[1]}x{pair[0].shape[0]}, threads: {threads}"
            yield against(work, ours, "the toolbox's kernels", *peer, target)

    name, image, _ = CASES[0]
    detector, (visible, thermal) = piotr_port.load_detector(name), read_pair(*files(image))
    dense = detector.modify(casc_cal=0.025)
    yield plain(f"{name}, casc_cal 0.025", seconds(lambda: dense.detect(visible, thermal)))
    for width, height in ((333, 251), (2048, 1024)):
        pair = [np.tile(side, (2, 4, 1))[:height, :width] for side in (visible, thermal)]
        yield plain(f"{name}, {width}x{height}", seconds(lambda: detector.detect(*pair)))  # noqa: B023

    with tempfile.TemporaryDirectory() as folder:
        start = "detect", name, "-o", f"{folder}/boxes.txt"
        one = "--visible", files(image)[0], "--thermal", files(image)[1]
        yield within("msped detect, one pair", command_seconds(*start, *one), 2)
        many = "--visible", data / "rgbt/msrs/test/vi", "--thermal", data / "rgbt/msrs/test/ir"
        yield plain("msped detect, 297 pairs", command_seconds(*start, *many, repeats=1))
    yield within("msped --help", command_seconds("--help"), 0.3)
