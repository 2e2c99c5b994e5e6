"""The evaluator."""

import warnings
from importlib.util import find_spec
from pathlib import Path

from inputs import labelled_frames, result_files
from jobs import Job, Library, Program, sizes

import msped_eval
from msped_core.downloads import fetch

FRAMES = 10, 2252, 22_520
PROTOCOLS = ["devkit-reasonable", "devkit-reasonable-day", "devkit-reasonable-night"]


@sizes("fusion-rpn-bf")
def published(name):
    labels, file = fetch("kaist-test-improved"), Path("fusion.txt").absolute()
    msped_eval.save_detections(msped_eval.load_detections(name), file)

    def load_and_score():
        loaded = msped_eval.load_detections(file), msped_eval.load_annotations(labels)
        return [msped_eval.evaluate(*loaded, protocol).mr for protocol in PROTOCOLS]

    return Job(
        "Score KAIST: all, day and night",
        "57,063 boxes",
        load_and_score,
        ["evaluate", file, "--annotations", labels],
        peer=Program("MLPD's script", "mlpd", [labels, file], stated=4.1),
        faster=20,
        command_limit=1,
    )


@sizes(10, None, 22_520)
def loaded(frames):
    if frames:
        (labels, rows), protocol = labelled_frames(frames), "plain"
        detections = msped_eval.load_detections(rows, labels=labels)
    else:
        labels, protocol = msped_eval.load_annotations("kaist-test-improved"), PROTOCOLS[0]
        detections = msped_eval.load_detections("fusion-rpn-bf")

    def score():
        return msped_eval.evaluate(detections, labels, protocol)

    peer = Library("brambox", lambda: _brambox(score())) if find_spec("brambox") else None
    count = len(detections.boxes)
    job = Job("Score one subset, loaded", f"{count:,} boxes", lambda: score().mr, amount=count)
    job.peer, job.faster = peer, 2
    return job


@sizes(*FRAMES, 80_000)
def text(frames):
    return _from_file("Score unsorted text", frames, "boxes.txt")


@sizes(*FRAMES, 80_000)
def coco(frames):
    return _from_file("Score COCO JSON", frames, "boxes.json")


@sizes(2, 200, 2000)
def crowds(frames):
    return _from_file("Score crowds, 100 persons a frame", frames, "boxes.txt", 100, 1000)


@sizes(*FRAMES)
def conversion(frames):
    against = result_files(frames, "boxes.txt")[:2]

    def convert():
        labels = msped_eval.load_annotations("labels.json")
        detections = msped_eval.load_detections("boxes.txt", labels=labels)
        msped_eval.save_detections(detections, "out/boxes.json")

    command = "data", "convert", "boxes.txt", "--to", "json", "-o", "out/boxes.json", *against
    return Job("Convert text to JSON", f"{frames * 25:,} boxes", convert, command, frames)


def _from_file(work, frames, file, persons=2, boxes=25):
    against = result_files(frames, file, persons=persons, boxes=boxes)
    return Job(
        work,
        f"{frames * boxes:,} boxes",
        lambda: msped_eval.evaluate(file, "labels.json", "plain").mr,
        ["evaluate", file, *against],
        frames,
    )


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
    return lambda: brambox.stat.lamr(brambox.stat.mr_fppi(found, truth, 0.5, ignore=True))
