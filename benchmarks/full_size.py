"""The memory that the largest forests take, on noise of the size that KAIST10x would give."""

from unittest.mock import patch

import numpy as np
from jobs import Job, sizes
from models import random_rpn

import fusion_rpn
import piotr_port
from fusion_rpn.bdf_samples import Sampler
from msped_core.examples import Example
from piotr_port.checkerboards import Filtered


@sizes(16, 1)
def checkerboards(part):
    """One pass to find the ranges, and a tree of depth 4. In noise, no feature drops out early."""
    random, layout = np.random.default_rng(0), piotr_port.Checkerboards("intended", 30, 15, 43)
    n_cells, units = np.prod(layout.size) * 43, np.ones(43, np.float32)
    samples = [
        Filtered(layout, random.integers(2**16, size=(n_cells, n), dtype=np.uint16), n, units)
        for n in (50_000, 26_000)
    ]

    def call():
        piotr_port.train_forest(*samples, 1, max_depth=4, frac_ftrs=1 / part, discrete=False)

    return Job(f"A Checkerboards tree on 1/{part}", "76,000 x 754,650", call, gigabytes=8)


def _noise(count):
    rows = np.random.default_rng(count).random((500, 75_264), np.float32).astype(np.float16)
    return ((np.roll(rows, n, axis=1), np.zeros(500)) for n in range(count // 500))


@sizes((50_000, 30_000))
def deep_forest(counts):
    """The real trainer for Conv4 Fusion, with made-up features. It writes 12 GB."""
    pair = np.zeros((512, 640, 3), np.uint8), np.zeros((512, 640), np.uint8)
    frames = [Example(lambda: pair, np.array([[99.0, 99, 41, 100, 0]]))]
    rpn, real_positives = random_rpn("conv4-fusion"), Sampler.positives

    def positives(sampler):
        list(real_positives(sampler))
        yield from _noise(counts[1])

    @patch.multiple(Sampler, positives=positives, negatives=lambda *_: _noise(counts[0]))
    def call():
        fusion_rpn.train_bdf(rpn, frames, "out/forest", fusion_rpn.BdfTraining(n_weak=(2,)))

    return Job("Two trees on deep features", f"{sum(counts):,} x 75,264", call, gigabytes=8)
