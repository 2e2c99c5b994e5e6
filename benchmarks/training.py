"""Boosting, and training the channel-feature detectors."""

from dataclasses import replace

import numpy as np
from inputs import msrs_frames
from jobs import Job, Library, Program, reference, sizes

import msped_eval
import piotr_port
from msped_eval.training import plan
from msped_eval.training.channels import trainer_of
from piotr_port.samples import Features, Store

USUAL_SAMPLES = 15_000
# The original configuration, as the toolbox was timed with it on MSRS.
AS_THE_TOOLBOX = "min_height=50", "lambdas=0.00062,0.12595,0.12294,0.00003,0.04488"


def _msrs(split):
    return msped_eval.open_dataset(reference("rgbt/msrs"), split)


def _samples(count):
    """Features of MSRS: two thirds negatives, and one third its persons, each moved a little."""
    n_pos = count // 3
    changes = {"n_neg": count - n_pos, "n_per_neg": count // 234 + 1, "n_acc_neg": count}
    step = plan(msped_eval.load_recipe("acf-t-thog", changes), _msrs("train"))
    trainer, random = trainer_of(step.recipe.settings), np.random.default_rng(0)
    windows, persons = trainer.windows(step.examples), trainer.persons(step.examples)
    persons = persons[random.integers(len(persons), size=n_pos)]
    persons[:, 1:3] += random.normal(0, 0.05, (n_pos, 2)) * persons[:, 4:]
    parts = []
    for places in (trainer.negatives(windows, None, random), persons):
        store = Store(Features(windows, 0.5), len(places), None)
        store.fill(np.arange(len(places)), places, "")
        parts.append(store.first(len(places)))
    return parts


def _boosting(work, count, peer, **settings):
    samples = _samples(count)
    return Job(
        work,
        f"{count:,} x 5,504",
        lambda: piotr_port.train_forest(*samples, **settings),
        amount=count if count >= USUAL_SAMPLES else None,  # Few samples are soon told apart.
        peer=peer if count == USUAL_SAMPLES else None,
        faster=4,
    )


@sizes(1500, USUAL_SAMPLES, 150_000)
def deep_trees(count):
    peer = Program("Toolbox's kernels", "toolbox_training", ["deep"], stated=7.2)
    return _boosting(
        "Boost 32 trees of depth 4", count, peer, n_weak=32, max_depth=4, discrete=False
    )


@sizes(1500, USUAL_SAMPLES, 150_000)
def shallow_trees(count):
    peer = Program("Toolbox", "toolbox_training", ["shallow"], stated=1.54)
    return _boosting("Boost 128 of depth 2, on 1/16", count, peer, n_weak=128, frac_ftrs=1 / 16)


@sizes("acf-t-thog")
def as_the_toolbox(recipe):
    changes = [word for change in AS_THE_TOOLBOX for word in ("--set", change)]
    command = "train", recipe, "--dataset", reference("rgbt/msrs"), "-o", "out/run", *changes
    peer = Program("Toolbox", "toolbox_training", ["msrs"], stated=77)
    return Job(f"Train {recipe}", "MSRS, 205 pairs", command=command, peer=peer, faster=4)


@sizes(10, 100, 1000)
def frames(count):
    root, recipe = msrs_frames(count), "acf-t-thog-short"
    return Job(
        f"Train {recipe}",
        f"{count:,} pairs",
        lambda: msped_eval.train(recipe, msped_eval.open_dataset(root, "train"), "out/run"),
        ["train", recipe, "--dataset", root, "--split", "train", "-o", "out/run"],
        count,
    )


@sizes(10)
def checkerboards(count):
    """The cost of filtering: the peer is ACF+T+THOG on the same pyramid."""
    few = msped_eval.open_dataset(msrs_frames(50), "train")
    for name in ("acf", "checkerboards"):
        msped_eval.train(f"{name}-t-thog-short", few, name)
    filtered = msped_eval.load_detector("checkerboards")
    plain = replace(msped_eval.load_detector("acf"), pyramid=filtered.pyramid)
    pairs = [frame.images() for frame in _msrs("test")[::30][:count]]
    return Job(
        "Detect with Checkerboards+T+THOG",
        f"{count} pairs",
        lambda: [filtered.detect(*pair) for pair in pairs],
        peer=Library("Our ACF", lambda: lambda: [plain.detect(*pair) for pair in pairs]),
        faster=0.34,
    )
