"""The evaluator."""

import tempfile
import warnings
from importlib.util import find_spec

import numpy as np
from timing import against, command_seconds, peer_seconds, plain, seconds, within

import msped_eval
from msped_core.downloads import fetch

PROTOCOLS = ["devkit-reasonable", "devkit-reasonable-day", "devkit-reasonable-night"]


def run(data, options):
    label_file = fetch("kaist-test-improved")
    labels = msped_eval.load_annotations(label_file)
    detections = msped_eval.load_detections("fusion-rpn-bf")

    def load_and_score(file):
        loaded = msped_eval.load_detections(file), msped_eval.load_annotations(label_file)
        return [msped_eval.evaluate(*loaded, protocol).mr for protocol in PROTOCOLS]

    with tempfile.TemporaryDirectory() as folder:
        file = f"{folder}/fusion.txt"
        msped_eval.save_detections(detections, file)
        peer = peer_seconds(options.mlpd, [label_file, file], 4.1)
        ours = seconds(lambda: load_and_score(file))
        yield against("57,063 detections: load, all, day, night", ours, "MLPD's script", *peer, 20)

        result = msped_eval.evaluate(detections, labels)
        peer = _brambox(result) if find_spec("brambox") else (0.11, "stated, not measured here")
        ours = seconds(lambda: msped_eval.evaluate(detections, labels).mr)
        yield against("57,063 detections: one subset, loaded", ours, "brambox", *peer, 2)

        start = "evaluate", "--annotations", label_file
        yield within("msped evaluate, 57,063 detections", command_seconds(*start, file), 1)

        table = _jittered(labels.image, labels.boxes, 2_000_000)
        np.savetxt(file, table, "%.7g", ",")
        yield plain("msped evaluate, 2 million, unsorted", command_seconds(*start, file, repeats=1))

    random = np.random.default_rng(0)
    crowds = random.uniform((0, 0, 20, 50), (2000, 900, 60, 150), (500, 100, 4))
    labels = msped_eval.Annotations.from_arrays(crowds)
    table = _jittered(labels.image, labels.boxes, 500_000)
    ours = seconds(lambda: msped_eval.evaluate(table, labels, "plain").mr, 3)
    yield plain("500 crowds of 100 persons and 1,000 detections", ours)


def _jittered(image, boxes, count):
    random = np.random.default_rng(1)
    rows = random.integers(len(boxes), size=count)
    moved = boxes[rows] * random.normal(1, 0.05, (count, 4))
    return np.column_stack([image[rows] + 1, moved, random.random(count)])


def _brambox(result):
    """It gets the boxes with the protocol already applied, which favours it."""
    import brambox
    import pandas

    warnings.filterwarnings("ignore", module="brambox")

    def frame(image, boxes, **columns):
        sides = dict(zip(["x_top_left", "y_top_left", "width", "height"], boxes.T, strict=False))
        images = pandas.Categorical(image, range(result.n_images))
        return pandas.DataFrame({"image": images, "class_label": "person", **sides, **columns})

    m = result.matches
    truth = frame(m.gt_image, m.gt, ignore=m.gt_match == -1)
    found = frame(m.dt_image, m.dt, confidence=m.dt[:, 4])

    def score():
        return brambox.stat.lamr(brambox.stat.mr_fppi(found, truth, 0.5, ignore=True))

    return seconds(score), f"measured; its MR {score():.2%}, ours {result.mr:.2%}"
