"""Moves weights between caffemodel, HDF5 and npz files, bit for bit."""

import os

from caffe_port.caffemodel import Weights
from caffe_port.definition import read_definition
from caffe_port.model import Model
from caffe_port.parameters import Parameters
from caffe_port.weight_files import read_weights, write_weights
from msped_core.errors import InputError
from msped_core.files import StrPath


def convert_weights(
    source: StrPath, target: StrPath, prototxt: StrPath | None = None, partial: bool = False
) -> Weights:
    """Write the weights in `source` in the format of `target`'s extension, and return them.

    With a `prototxt`, only its layers are kept, and they are checked against it and get its
    shapes. If it has layers that cannot run, their names alone decide.
    """
    weights, types = read_weights(source), {}
    if prototxt is not None:
        types = {layer.name: layer.type for layer in read_definition(prototxt).net.layer}
        weights = _for_net(weights, os.fspath(source), prototxt, types, partial)
    if not weights:
        raise InputError(f"{source} has no weights" + (f" for {prototxt}." if prototxt else "."))
    write_weights(weights, target, types)
    return weights


def _for_net(
    weights: Weights, source: str, prototxt: StrPath, types: dict[str, str], partial: bool
) -> Weights:
    kept = {name: weights[name] for name in weights if name in types}
    try:
        model = Model(prototxt)
    except InputError:
        return kept
    Parameters(model).load(weights, source, partial)
    for layer, specs in model.weight_specs.items():
        if specs and layer.name in kept:
            pairs = zip(kept[layer.name], specs, strict=False)
            kept[layer.name] = [a.reshape(spec.shape) if a.size else a for a, spec in pairs]
    return kept
