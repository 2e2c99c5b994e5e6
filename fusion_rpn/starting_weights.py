"""The weights that a training starts from, and the target normalisation in them (thesis 6.4)."""

import numpy as np

from caffe_port.caffemodel import Weights
from caffe_port.model import Model
from fusion_rpn.labelling import Normalisation
from fusion_rpn.rpn import OFFSETS, STREAMS

_PIXEL_DEVIATION = 64


def in_streams(model: Model, backbone: Weights, visible: Weights, thermal: Weights) -> Weights:
    """Each stream of `model` from its own RPN, and all that those lack from the `backbone`."""
    offered = dict(backbone)
    for ending, own in zip(STREAMS, (visible, thermal), strict=True):
        offered |= {name + ending: blobs for name, blobs in (backbone | own).items()}
    return {layer.name: offered[layer.name] for layer in model.layers if layer.name in offered}


def averaged(model: Model, visible: Weights, thermal: Weights) -> Weights:
    """A fusion net that starts as the mean of two RPNs, so that it detects from its first step.

    The first layer that sees both streams gives each half the weight.
    """
    weights = in_streams(model, {}, visible, thermal)
    for layer, specs in model.weight_specs.items():
        if not specs or layer.name in weights:
            continue
        if layer.name not in visible.keys() & thermal.keys():  # The NiN layer.
            half = np.eye(specs[0].shape[0], dtype=np.float32)[..., None, None] / 2
            weights[layer.name] = [np.hstack([half, half]), np.zeros(len(half), np.float32)]
            continue
        (first, first_bias), (second, second_bias) = visible[layer.name], thermal[layer.name]
        both = first + second if first.shape == specs[0].shape else np.hstack([first, second])
        weights[layer.name] = [both / 2, (first_bias + second_bias) / 2]
    return weights


def random_backbone(model: Model, seed: int) -> Weights:
    """He et al.'s Gaussian filters, in place of ImageNet's, for the layers without a filler."""
    random, weights = np.random.default_rng(seed), {}
    for layer, specs in model.weight_specs.items():
        if specs and not layer.param.HasField("weight_filler"):
            shape = specs[0].shape
            deviation = np.sqrt(2 / np.prod(shape[1:]))
            deviation /= _PIXEL_DEVIATION if layer.bottoms[0] in model.inputs else 1
            filters = random.normal(0, deviation, shape).astype(np.float32)
            weights[layer.name] = [filters, np.zeros(shape[0], np.float32)]
    return weights


def folded(weights: Weights, normalisation: Normalisation) -> Weights:
    """A net that has learnt scaled offsets, changed to give the offsets themselves."""
    if OFFSETS not in weights:
        return weights
    filters, bias = weights[OFFSETS]
    mean, deviation = (np.resize(each, len(bias)) for each in normalisation)
    blobs = filters * deviation[:, None, None, None], bias * deviation + mean
    return weights | {OFFSETS: [blob.astype(np.float32) for blob in blobs]}


def unfolded(weights: Weights, normalisation: Normalisation) -> Weights:
    """The inverse of `folded`, with which a finished net can go on learning."""
    mean, deviation = normalisation
    return folded(weights, Normalisation(-mean / deviation, 1 / deviation))
