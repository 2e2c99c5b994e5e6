"""RPN + BDF: a whole detection against its two nets in ONNX Runtime, and the forest's training."""

import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from nets import _random_weights
from timing import against, command_seconds, in_memory, peak, plain, seconds, side_by_side, within

import caffe_port
import fusion_rpn
import prototxt
import weights_converter
from fusion_rpn.preprocessing import net_inputs
from fusion_rpn.proposals import candidates, survivors
from fusion_rpn.roi_features import to_rois
from fusion_rpn.rpn import OUTPUTS
from msped_core import get_threads, set_threads
from msped_eval.datasets.images import read_pair
from piotr_port import Forest

# The thesis's, and those of the code's demo, which cover more of the image.
PROPOSALS = {"40 without NMS": (1, 40), "100 after NMS": (0.7, 100)}
# The real trainer with all four blobs of a Conv4 Fusion net. Only its features are made up: noise,
# where the net would have to run on thousands of frames.
FULL_TRAINING = """
import sys, numpy as np, fusion_rpn
from fusion_rpn import bdf_training
from msped_core.examples import Example

def batches(count, seed):
    random = np.random.default_rng(seed)
    rows = random.random((500, 75_264), np.float32).astype(np.float16)
    return ((np.roll(rows, n, axis=1), np.zeros(500)) for n in range(count // 500))

real = bdf_training._Stages._positives
def positives(self):
    list(real(self))
    yield from batches(30_000, 0)
bdf_training._Stages._positives = positives
bdf_training._Stages._negatives = lambda self, stage, forest: batches(50_000, 1)

pair = np.zeros((512, 640, 3), np.uint8), np.zeros((512, 640), np.uint8)
frames = [Example(lambda: pair, np.array([[99.0, 99, 41, 100, 0]]))]
rpn = fusion_rpn.load_detector(*sys.argv[1:3])
fusion_rpn.train_bdf(rpn, frames, sys.argv[3], fusion_rpn.BdfTraining(n_weak=(2,)))
"""


def run(data, options):
    set_threads(None)
    caffe_port.set_mode_cpu()
    files = [data / f"piotr/images/day_street_{side}.png" for side in ("visible", "lwir")]
    with tempfile.TemporaryDirectory() as folder:
        detector = random_detector(Path(folder))
        yield from whole_detection(detector, Path(folder, "weights.caffemodel"), files)
        yield around_the_net(detector.rpn, files)
        yield around_the_net(random_rpn("rpn", Path(folder)), files)
        one = "--visible", files[0], "--thermal", files[1], "-o", f"{folder}/boxes.txt"
        yield plain(
            "msped detect, RPN + BDF, one pair", command_seconds("detect", folder, *one, repeats=1)
        )
        yield training_memory(Path(folder))


def random_rpn(net, folder):
    """Its activations stay near 1, and its boxes near the anchors."""
    definition = prototxt.path(net)
    weights = caffe_port.read_weights(_random_weights(definition, folder / "random.caffemodel"))
    for name in weights:
        if name.startswith(("conv1_1", "proposal_bbox_pred")):
            weights[name] = [array / 50 for array in weights[name]]
    return fusion_rpn.RpnDetector(definition, weights)


def random_detector(folder):
    """A Conv3 Fusion RPN with 2,048 full trees of depth 5, saved in `folder`."""
    random = np.random.default_rng(0)
    nodes = np.arange(63)[:, None].repeat(2048, axis=1)
    values = random.random((2, *nodes.shape), np.float32)
    child = (2 * nodes + 2) * (nodes < 31)
    forest = Forest(random.integers(50_176, size=nodes.shape), values[0], child, values[1] - 0.5)
    detector = fusion_rpn.BdfDetector(random_rpn("conv3-fusion", folder), forest)
    fusion_rpn.save_detector(detector, folder)
    return detector


def whole_detection(detector, weights, files, rounds=3):
    pair = read_pair(*files)
    inputs = net_inputs(list(detector.rpn.spectra), *pair, detector.rpn.settings)
    inputs = {name: np.ascontiguousarray(blob) for name, blob in inputs.items()}
    proposer, pooler = (_session(f"conv3-fusion/{role}", weights) for role in ("test", "features"))
    boxes, _ = detector.rpn.scan(*pair)
    for name, (overlap, count) in PROPOSALS.items():
        own = detector.modify(proposal_overlap=overlap, max_proposals=count)
        rois = to_rois(survivors(boxes, overlap, count), pair[0].shape[:2], 1.5)[..., None, None]
        ours, theirs = side_by_side(
            lambda: own.detect(*pair),  # noqa: B023
            lambda: (proposer.run(None, inputs), pooler.run(None, inputs | {"rois": rois})),  # noqa: B023
            rounds,
        )
        work = f"Conv3 Fusion RPN + BDF, 640x512, {name}"
        yield against(work, ours, "its two nets in ONNX Runtime", theirs, "measured", 3)


def around_the_net(rpn, files):
    settings, size = rpn.settings, read_pair(*files)[0].shape[:2]
    outputs = rpn.activations(*read_pair(*files), OUTPUTS)

    def all_but_the_net():
        net_inputs(list(rpn.spectra), *read_pair(*files), settings)
        boxes = candidates(*(outputs[name] for name in OUTPUTS), size, settings)
        survivors(boxes[: settings.pre_nms_top], settings.nms_overlap, settings.top)

    frame = seconds(lambda: rpn.detect(*read_pair(*files)), 3)
    work = f"Around the net, of {frame:.2f} s for {rpn.definition.name}"
    return within(work, seconds(all_but_the_net), round(0.05 * frame, 3))


def training_memory(folder):
    """This writes 12 GB to the temporary folder."""
    definition = prototxt.path("conv4-fusion")
    files = definition, _random_weights(definition, folder / "conv4.caffemodel"), folder / "trained"
    work = "The forest on (50,000 + 30,000) x 75,264, 2 trees"
    return in_memory(work, *peak("-c", FULL_TRAINING, *files), 8)


def _session(net, weights):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = get_threads()
    model = weights_converter.to_onnx(prototxt.path(net), weights).SerializeToString()
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
