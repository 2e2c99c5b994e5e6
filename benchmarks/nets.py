"""Caffe nets: the default backend against ONNX Runtime's CPU provider on the converted model."""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from timing import against, in_memory, peak, side_by_side, within

import caffe_port
import prototxt
import weights_converter
from caffe_port.feeding import example_inputs
from msped_core import get_threads, set_threads

FUSION_SIZES = [(768, 960), (720, 960), (512, 640), (333, 501), (1024, 2048)]
ONE_PASS = """
import sys, numpy, caffe_port
net = caffe_port.Net(*sys.argv[1:], caffe_port.TEST)
for _ in range(3):
    net.forward(**dict.fromkeys(net.inputs, numpy.ones((1, 3, 768, 960), "f4")))
"""


def run(data, options):
    set_threads(None)
    caffe_port.set_mode_cpu()
    zoo, public = data / "caffe/zoo", data / "caffe/prototxts"
    with tempfile.TemporaryDirectory() as folder:
        weights = Path(folder, "weights.caffemodel")

        fusion = prototxt.path("conv3-fusion")
        compare = _comparer(fusion, _random_weights(fusion, weights))
        for size in FUSION_SIZES:
            shapes = dict.fromkeys(["data_vis", "data_ir"], (1, 3, *size))
            yield compare(f"Conv3 Fusion RPN, 2 x {size[0]} x {size[1]}", shapes, 2)
        yield in_memory(
            "The same at 768 x 960, 3 passes", *peak("-c", ONE_PASS, fusion, weights), 1.5
        )

        for name in ("resnet50", "googlenet", "squeezenet_v1_1", "alexnet", "ssd300", "fcn8s"):
            definition = public / f"{name}_deploy.prototxt"
            yield _comparer(definition, _random_weights(definition, weights))(name, {}, 0.91)
        for case in json.loads((zoo / "cases.json").read_text()):
            files = (zoo / case["name"] / file for file in ("deploy.prototxt", case["weights"]))
            yield _comparer(*files)(case["name"], case["input"], 0.91)

        vgg = prototxt.path("vgg16")
        convert = "convert", vgg, _random_weights(vgg, weights), "-o", f"{folder}/vgg16.onnx"
        duration, gigabytes = peak("-m", "msped", *convert)
        yield within("msped convert, VGG-16", duration, 15)
        yield in_memory("msped convert, VGG-16", duration, gigabytes, 2.5)


def _random_weights(definition, path):
    """Weights that keep activations near 1, so that nothing overflows or turns denormal."""
    net, random = caffe_port.Net(definition), np.random.default_rng(0)
    weights = {}
    for name, blobs in net.params.items():
        weights[name] = [
            random.standard_normal(blob.shape, np.float32) * (blob.shape[0] / blob.count) ** 0.5
            if len(blob.shape) > 1
            else random.uniform(0.5, 1, blob.shape).astype(np.float32)
            * (1 if len(blobs) > 2 else 0.5)
            for blob in blobs
        ]
    caffe_port.write_weights(weights, path)
    return path


def _comparer(definition, weights):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = get_threads()
    model = weights_converter.to_onnx(definition, weights).SerializeToString()
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    net = caffe_port.Net(definition, weights, caffe_port.TEST)

    def compare(work, shapes, target):
        inputs = example_inputs(
            net.model, {k: tuple(v) for k, v in (net.model.inputs | shapes).items()}
        )
        ours, theirs = side_by_side(
            lambda: net.forward(**inputs), lambda: session.run(None, inputs)
        )
        return against(f"{work} ({net.backend})", ours, "ONNX Runtime", theirs, "measured", target)

    return compare
