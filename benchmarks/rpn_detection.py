"""The Fusion RPN and its forest: detecting, exporting and explaining."""

import time

import numpy as np
from inputs import street_pair
from jobs import Job, sizes
from models import WEIGHTS, onnx_runtime, random_detector, random_rpn

import fusion_rpn
import msped_eval
import prototxt
from fusion_rpn import explaining
from fusion_rpn.preprocessing import net_inputs
from fusion_rpn.proposals import candidates, survivors
from fusion_rpn.roi_features import to_rois
from fusion_rpn.rpn import OUTPUTS
from msped_core.files import write_figure

USUAL = 640, 512


def _whole(work, size, overlap, count):
    pair, files = street_pair(*size)
    detector = random_detector(proposal_overlap=overlap, max_proposals=count)
    command = "detect", "model", *files, "--device", "cpu", "-o", "out/boxes.txt"
    job = Job(work, "{} x {}".format(*size), lambda: detector.detect(*pair), command, np.prod(size))
    if size <= USUAL:
        inputs = net_inputs(list(detector.rpn.spectra), *pair, detector.rpn.settings)
        inputs = {name: np.ascontiguousarray(blob) for name, blob in inputs.items()}
        proposals = survivors(detector.rpn.scan(*pair)[0], overlap, count)
        rois = to_rois(proposals, pair[0].shape[:2], detector.rpn.settings.scale)[..., None, None]
        nets = (prototxt.path(f"conv3-fusion/{role}") for role in ("test", "features"))
        feeds = dict(zip(nets, (inputs, inputs | {"rois": rois}), strict=True))
        job.peer, job.faster = onnx_runtime(WEIGHTS, feeds), 3
    return job


@sizes((203, 161), USUAL, (2047, 1601))
def whole(size):
    return _whole("RPN + BDF, 40 proposals", size, overlap=1, count=40)


@sizes(USUAL)
def spread_proposals(size):
    """Those of the RPN+BF code's demo, which cover more of the image than the thesis's."""
    return _whole("RPN + BDF, 100 after NMS", size, overlap=0.7, count=100)


@sizes("conv3-fusion", "rpn")
def around_the_net(net):
    """Reading, resizing, anchors, decoding and NMS may take 5% of a frame's time."""
    pair, files = street_pair(*USUAL)
    rpn = random_rpn(net)
    outputs, settings = rpn.activations(*pair, OUTPUTS), rpn.settings
    started = time.perf_counter()
    rpn.detect(*pair)
    frame = time.perf_counter() - started

    def call():
        net_inputs(list(rpn.spectra), *msped_eval.read_pair(*files[1::2]), settings)
        boxes = candidates(*(outputs[name] for name in OUTPUTS), pair[0].shape[:2], settings)
        survivors(boxes[: settings.pre_nms_top], settings.nms_overlap, settings.top)

    return Job("All but the net", net, call, call_limit=0.05 * frame)


@sizes("2,048 trees")
def export(size):
    from fusion_rpn.onnx_export import to_onnx

    detector, command = random_detector(), ["convert", "model", "-o", "out/detector.onnx"]
    return Job("Export RPN + BDF to ONNX", size, lambda: to_onnx(detector), command)


@sizes((203, 161), USUAL)
def explain(size):
    pair, files = street_pair(*size)
    fusion_rpn.save_detector(rpn := random_rpn("conv3-fusion"), "model")

    def call():
        write_figure("out/a.png", explaining.fusion_figure(explaining.fusion(rpn, pair), pair))

    command = "explain", "fusion", "model", *files, "-o", "out/a.png"
    return Job("Explain the fusion", "{} x {}".format(*size), call, command, np.prod(size))
