"""Narrow RPNs with random weights, and frames with bright bars for persons."""

from functools import cache

import numpy as np

import fusion_rpn
from caffe_port.model import Model
from msped_core.examples import Example
from piotr_port import train_forest
from prototxt.generate import Architecture

SIZE = (96, 128)


def random_weights(definition, seed=0):
    """Activations stay near 1, and boxes near their anchors."""
    random, weights = np.random.default_rng(seed), {}
    for layer, specs in Model(definition).weight_specs.items():
        if specs:
            filters, bias = (random.standard_normal(spec.shape, np.float32) for spec in specs)
            gain = 0.02 if layer.name[:7] == "conv1_1" else 0.1 if "bbox" in layer.name else 1
            weights[layer.name] = [filters * gain * (2 / filters[0].size) ** 0.5, bias * 0.05]
    return weights


@cache
def rpn(fuse_after=3, nin=True, backend="numpy"):
    definition = Architecture("narrow", fuse_after, nin, width=1 / 16).test()
    return fusion_rpn.RpnDetector(definition, random_weights(definition), backend=backend)


@cache
def bdf(fuse_after=3, backend="numpy"):
    """With a forest that has learnt noise, at thresholds in the range of the features."""
    detector = rpn(fuse_after, fuse_after != 5, backend)
    random, length = np.random.default_rng(0), 49 * (96 if fuse_after > 3 else 64)
    negatives, positives = random.random((2, 60, length), np.float32)
    forest = train_forest(negatives, positives, 8, max_depth=3, frac_ftrs=0.05, discrete=False)
    return fusion_rpn.BdfDetector(detector, forest)


def example(seed, size=SIZE):
    random = np.random.default_rng(seed)
    visible = random.integers(90, size=(*size, 3), dtype=np.uint8)
    thermal = random.integers(60, size=size, dtype=np.uint8)
    height = int(random.integers(54, 72))
    x, y = (int(random.integers(2, n)) for n in (size[1] - 32, size[0] - height))
    width = round(0.41 * height)
    for image in (visible, thermal):
        image[y - 1 : y - 1 + height, x - 1 : x - 1 + width] += 150
    return Example(lambda: (visible, thermal), np.array([[x, y, width, height, 0.0]]), f"f{seed}")


def pair(seed=0, size=SIZE):
    return example(seed, size).images()
