"""Nets and deep detectors with random weights, written to the current folder."""

from pathlib import Path

import numpy as np
from jobs import Library

import caffe_port
import fusion_rpn
import prototxt
from msped_core import get_threads
from piotr_port import Forest

WEIGHTS = "weights.caffemodel"
# MobileNet's channels and strides.
_BLOCKS = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2)]


def random_weights(definition):
    """Weights that keep activations near 1, so that nothing overflows or turns denormal."""
    net, random = caffe_port.Net(definition), np.random.default_rng(0)

    def fill(blob, is_batch_norm):
        if len(blob.shape) > 1:
            spread = (blob.shape[0] / blob.count) ** 0.5
            return random.standard_normal(blob.shape, np.float32) * spread
        return random.uniform(0.5, 1, blob.shape).astype(np.float32) / (1 if is_batch_norm else 2)

    weights = {
        name: [fill(blob, len(blobs) > 2) for blob in blobs] for name, blobs in net.params.items()
    }
    caffe_port.write_weights(weights, WEIGHTS)
    return WEIGHTS


def depthwise_net(blocks=_BLOCKS, side=224):
    """The prototxt of a net that alternates depthwise and 1 x 1 convolutions."""
    lines, top, width = [f'input: "0" input_shape {{ dim: [1, 3, {side}, {side}] }}'], 0, 32
    layers = ["num_output: 32 kernel_size: 3 pad: 1 stride: 2"]
    for outputs, stride in blocks:
        layers += [f"num_output: {width} group: {width} kernel_size: 3 pad: 1 stride: {stride}"]
        layers += [f"num_output: {(width := outputs)} kernel_size: 1"]
    for top, settings in enumerate(layers, 1):
        lines += [
            f'layer {{ name: "conv{top}" type: "Convolution" bottom: "{top - 1}" top: "{top}" '
            f"convolution_param {{ {settings} }} }}",
            f'layer {{ name: "relu{top}" type: "ReLU" bottom: "{top}" top: "{top}" }}',
        ]
    Path("depthwise.prototxt").write_text("\n".join(lines))
    return "depthwise.prototxt"


def random_rpn(net):
    """Its activations stay near 1, and its boxes near the anchors."""
    definition = prototxt.path(net)
    weights = caffe_port.read_weights(random_weights(definition))
    for name in weights:
        if name.startswith(("conv1_1", "proposal_bbox_pred")):
            weights[name] = [array / 50 for array in weights[name]]
    return fusion_rpn.RpnDetector(definition, weights, device="cpu")


def random_detector(**changes):
    """A Conv3 Fusion RPN with 2,048 full trees of depth 5, also saved in the folder ``model``."""
    random = np.random.default_rng(0)
    nodes = np.arange(63)[:, None].repeat(2048, axis=1)
    values = random.random((2, *nodes.shape), np.float32)
    child = (2 * nodes + 2) * (nodes < 31)
    forest = Forest(random.integers(50_176, size=nodes.shape), values[0], child, values[1] - 0.5)
    detector = fusion_rpn.BdfDetector(random_rpn("conv3-fusion"), forest).modify(**changes)
    fusion_rpn.save_detector(detector, "model")
    return detector


def onnx_runtime(weights, feeds):
    """The peer that runs converted nets on its CPU provider. `feeds` has each prototxt's inputs."""

    def prepare():
        import onnxruntime

        from weights_converter import to_onnx

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = get_threads()
        models = (to_onnx(definition, weights).SerializeToString() for definition in feeds)
        runs = [
            (onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"]).run, inputs)
            for model, inputs in zip(models, feeds.values(), strict=True)
        ]
        return lambda: [run(None, inputs) for run, inputs in runs]

    return Library("ONNX Runtime", prepare)
