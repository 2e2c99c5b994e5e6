"""Boosting, and training and running the channel-feature detectors."""

import sys
import tempfile
import time
from dataclasses import replace

import numpy as np
from timing import against, in_memory, peak, peer_seconds, plain, seconds, side_by_side

import msped_eval
import piotr_port
from msped_eval.training import plan
from msped_eval.training.channels import trainer_of
from piotr_port.checkerboards import Filtered
from piotr_port.samples import Features, Store

# The original configuration, as the toolbox was timed with it on MSRS.
MSRS = {"min_height": 50, "lambdas": "0.00062,0.12595,0.12294,0.00003,0.04488"}
# Trees, their settings, and the toolbox's stated seconds: its kernels on 2 threads, or the whole.
FORESTS = {
    "deep": (32, {"max_depth": 4, "discrete": False}, "the toolbox's kernels", 7.2),
    "shallow": (128, {"frac_ftrs": 1 / 16}, "the toolbox", 1.54),
}


def run(data, options):
    samples = real_samples(data)
    for name, (count, settings, peer, stated) in FORESTS.items():
        ours = seconds(lambda: piotr_port.train_forest(*samples, count, **settings), 3)  # noqa: B023
        theirs = peer_seconds(options.toolbox_training, [name], stated)
        yield against(f"Boosting 15,000 x 5,504: {count} {name} trees", ours, peer, *theirs, 4)

    with tempfile.TemporaryDirectory() as folder:
        frames = "--dataset", data / "rgbt/msrs"
        changes = [word for key, value in MSRS.items() for word in ("--set", f"{key}={value}")]
        ours, _ = peak("-m", "msped", "train", "acf-t-thog", *frames, "-o", f"{folder}/a", *changes)
        theirs = peer_seconds(options.toolbox_training, ["msrs"], 77)
        yield against("msped train acf-t-thog on MSRS", ours, "the toolbox", *theirs, 4)

        msped_eval.train("checkerboards-t-thog-short", training_set(data), f"{folder}/b")
        filtered, acf = (msped_eval.load_detector(f"{folder}/{name}") for name in "ba")
        yield filtering_cost(filtered, replace(acf, pyramid=filtered.pyramid), data)

    for share in (1 / 16, 1):
        whole, gigabytes = peak(__file__, share)
        work = f"Checkerboards, 754,650 x 76,000, frac_ftrs {share}: one tree and its data"
        yield in_memory(work, whole, gigabytes, 8)


def filtering_cost(filtered, acf, data):
    pairs = [frame.images() for frame in msped_eval.open_dataset(data / "rgbt/msrs")[::30]]
    ours, theirs = side_by_side(
        *(lambda each=each: [each.detect(*pair) for pair in pairs] for each in (filtered, acf))
    )
    times = ours / len(pairs), "ACF+T+THOG", theirs / len(pairs)
    return against("Checkerboards+T+THOG, 640x480", *times, "measured", 0.34)


def training_set(data):
    return msped_eval.open_dataset(data / "rgbt/msrs", "train")


def real_samples(data):
    """Features of MSRS: 10,000 negatives, and its persons moved a little to give 5,000."""
    step = plan(
        msped_eval.load_recipe("acf-t-thog", {"n_neg": 10_000, "n_per_neg": 64}), training_set(data)
    )
    trainer, random = trainer_of(step.recipe.settings), np.random.default_rng(0)
    windows, persons = trainer.windows(step.examples), trainer.persons(step.examples)
    persons = persons[random.integers(len(persons), size=5000)]
    persons[:, 1:3] += random.normal(0, 0.05, (5000, 2)) * persons[:, 4:]
    parts = []
    for places in (trainer.negatives(windows, None, random), persons):
        store = Store(Features(windows, 0.5), len(places), None)
        store.fill(np.arange(len(places)), places, "")
        parts.append(store.first(len(places)))
    return parts


def one_big_tree(share):
    """Random cells, as many as KAIST10x would give. Nothing can be pruned in noise."""
    random, layout = np.random.default_rng(0), piotr_port.Checkerboards("intended", 30, 15, 43)
    n_cells, units = np.prod(layout.size) * 43, np.ones(43, np.float32)
    parts = [
        Filtered(layout, random.integers(2**16, size=(n_cells, n), dtype=np.uint16), n, units)
        for n in (50_000, 26_000)
    ]
    started = time.perf_counter()
    piotr_port.train_forest(*parts, 1, max_depth=4, frac_ftrs=share, discrete=False)
    plain("The tree alone", time.perf_counter() - started)


if __name__ == "__main__":
    one_big_tree(float(sys.argv[1]))
