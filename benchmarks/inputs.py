"""Made-up inputs of any size, written to the current folder."""

from pathlib import Path

import numpy as np
from jobs import reference

import msped_eval


def labelled_frames(frames, persons=2, boxes=25, seed=1):
    """Labels, and a detector's rows of frame, box and score in no order. KAIST has 2,252 frames."""
    truth = np.random.default_rng(0).uniform(
        (0, 0, 20, 50), (2000, 900, 60, 150), (frames, persons, 4)
    )
    random, count = np.random.default_rng(seed), frames * boxes
    frame, person = random.integers((frames, persons), size=(count, 2)).T
    error = random.normal(0, 20, (count, 4)) * (1, 1, 0.1, 0.1)
    score = random.normal(0, 8, count) - np.abs(error).sum(axis=1)
    rows = np.column_stack([frame + 1, np.abs(truth[frame, person] + error).round(2), score])
    return msped_eval.Annotations.from_arrays(truth), rows


def result_files(frames, *names, **crowd):
    """Write labels.json, and a detector's file for each name. Returns the scoring options."""
    for seed, name in enumerate(names, 1):
        labels, rows = labelled_frames(frames, seed=seed, **crowd)
        if name.endswith(".txt"):
            np.savetxt(name, rows, "%.7g", ",")
        else:
            msped_eval.save_detections(msped_eval.load_detections(rows, labels=labels), name)
    msped_eval.save_annotations(labels, "labels.json", "coco", (2048, 1024))
    return "--annotations", "labels.json", "--protocol", "plain"


def street_pair(width, height, image="day_street"):
    """A pair from KAIST, tiled or cut to any size: its arrays, and the options for its files."""
    import cv2

    files = {"visible": "visible.png", "lwir": "thermal.png"}
    for spectrum, file in files.items():
        pixels = cv2.imread(str(reference(f"piotr/images/{image}_{spectrum}.png")))
        tiled = np.tile(pixels, (1 + height // 480, 1 + width // 640, 1))
        cv2.imwrite(file, tiled[:height, :width])
    pair = msped_eval.read_pair(*files.values())
    return pair, ("--visible", "visible.png", "--thermal", "thermal.png")


def msrs_frames(count):
    """A data set of `count` links to the training frames of MSRS, repeated if need be."""
    for kind in ("vi", "ir", "labels"):
        files = sorted(reference(f"rgbt/msrs/train/{kind}").iterdir())
        (folder := Path("frames/train", kind)).mkdir(parents=True)
        for number in range(count):
            file = files[number % len(files)]
            (folder / f"{number:05}{file.suffix}").symlink_to(file)
    return "frames"
