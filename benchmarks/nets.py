"""Caffe nets: the default backend against ONNX Runtime's CPU provider on the converted model."""

import json

import numpy as np
from jobs import Job, reference, sizes
from models import depthwise_net, onnx_runtime, random_weights

import caffe_port
import prototxt
from caffe_port.feeding import example_inputs

NO_SLOWER = 0.91
ZOO = {case["name"]: case for case in json.loads(reference("caffe/zoo/cases.json").read_text())}


def _forward(work, definition, weights, shapes, faster=NO_SLOWER):
    net = caffe_port.Net(definition, weights, caffe_port.TEST, device="cpu")
    shapes = {name: tuple(shape) for name, shape in (net.model.inputs | shapes).items()}
    inputs = example_inputs(net.model, shapes)
    np.savez("inputs.npz", **inputs)
    return Job(
        work,
        " x ".join(map(str, next(iter(shapes.values())))),
        lambda: net.forward(**inputs),
        ["net", "run", definition, weights, "-i", "inputs.npz", "--device", "cpu"],
        peer=onnx_runtime(weights, {definition: inputs}),
        faster=faster,
    )


@sizes((97, 131), (333, 501), (768, 960), (1024, 2048))
def fusion(size):
    """The usual size is 768 x 960. Ten times that would take ONNX Runtime minutes."""
    definition = prototxt.path("conv3-fusion")
    shapes = dict.fromkeys(["data_vis", "data_ir"], (1, 3, *size))
    faster = 2 if min(size) > 100 else NO_SLOWER  # On a thumbnail, reading the filters is the work.
    job = _forward("Conv3 Fusion RPN", definition, random_weights(definition), shapes, faster)
    job.amount, job.gigabytes = np.prod(size), 1.5 if size == (768, 960) else None
    return job


@sizes((1, 3, 33, 47), (1, 3, 224, 224), (10, 3, 224, 224), (1, 3, 1024, 2048))
def depthwise(shape):
    definition = depthwise_net()
    job = _forward("A depthwise net", definition, random_weights(definition), {"0": shape})
    job.amount = np.prod(shape)
    return job


@sizes("squeezenet_v1_1", "resnet50", "googlenet", "alexnet", "ssd300", "fcn8s")
def public(name):
    definition = reference(f"caffe/prototxts/{name}_deploy.prototxt")
    return _forward(name, definition, random_weights(definition), {})


@sizes(*ZOO)
def trained(name):
    files = (reference(f"caffe/zoo/{name}/{f}") for f in ("deploy.prototxt", ZOO[name]["weights"]))
    job = _forward(name, *files, ZOO[name]["input"])
    job.command = None  # It would time little but the start.
    return job
