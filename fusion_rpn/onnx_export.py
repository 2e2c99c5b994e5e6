"""A detector as one ONNX model, from uint8 images to the final boxes.

The steps are named after their NumPy twins, and `to_onnx` compares the results.
"""

from typing import Any

import cv2
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from caffe_port.onnx_engine import build_graph, start_session
from caffe_port.onnx_graph import Graph, Value, embed
from caffe_port.trace import trace
from fusion_rpn.anchors import STRIDE, anchor_sizes
from fusion_rpn.bdf import BdfDetector
from fusion_rpn.model_folder import Detector, rpn_of
from fusion_rpn.preprocessing import scale_of
from fusion_rpn.proposals import MAX_OFFSET
from fusion_rpn.roi_features import GRID
from fusion_rpn.rpn import OUTPUTS
from fusion_rpn.runner import Runner
from fusion_rpn.settings import RpnSettings
from msped_core.errors import CheckFailedError
from piotr_port import Forest, half_log_odds

BOXES = "boxes"
CHECKED_SIZES = ((192, 256), (157, 121))
_ML = helper.make_opsetid("ai.onnx.ml", 3)
_PIXELS, _SCORE = 0.05, 1e-3  # Within these, two boxes are the same.
_FAR_CORNER = np.array([0, 0, 1, 1], np.float32)


def to_onnx(detector: Detector) -> onnx.ModelProto:
    """The whole detection in standard operators, for images of any size.

    The inputs ``visible`` and ``thermal``, as far as the net reads them, are uint8 and H x W x 3
    (RGB) or H x W x 1. The output ``boxes`` is what ``detect`` returns, as float32. Raises
    `CheckFailedError` unless ONNX Runtime finds the detector's boxes in made-up images.
    """
    # Made-up images hold no person, so under a threshold there would be nothing to compare.
    _check(detector.modify(min_probability=0) if isinstance(detector, BdfDetector) else detector)
    return embed(*_model(detector))


def _model(detector: Detector) -> tuple[onnx.ModelProto, dict[str, np.ndarray]]:
    g, rpn = Graph(), rpn_of(detector)
    settings, spectra = rpn.settings, rpn.spectra
    g.scope = "prepare"
    size = g.size(Value(g, next(iter(spectra.values()))), 0, 2)
    scale, new_size = _input_size(g, size, settings)
    for name, spectrum in spectra.items():
        g.rename(_prepare(g, Value(g, spectrum), new_size, settings), name, len(g.nodes))
    inner = detector.features.blobs if isinstance(detector, BdfDetector) else []
    probabilities, offsets, *_ = _run(g, rpn.net, [*OUTPUTS, *inner])

    g.scope = "proposals"
    boxes = _candidates(g, probabilities, offsets, (size, new_size), settings)
    if isinstance(detector, BdfDetector):
        boxes = _rescored(g, detector, boxes, scale)
    else:
        best = g.slice(boxes, 0, settings.pre_nms_top, 0)
        boxes = _survivors(g, best, settings.nms_overlap, settings.top)
    to_sides = np.eye(5, dtype=np.float32) - np.eye(5, k=2, dtype=np.float32) * [1, 1, 1, 1, 0]
    g.rename(boxes @ to_sides, BOXES, len(g.nodes))

    images: Any = {name: ("height", "width", f"{name}_planes") for name in spectra.values()}
    model, constants = g.model(rpn.net.model.name, images, {BOXES: ("n", 5)})
    for image in model.graph.input:
        image.type.tensor_type.elem_type = TensorProto.UINT8
    if isinstance(detector, BdfDetector):
        model.opset_import.append(_ML)
    return model, constants


def _input_size(g: Graph, size: Value, settings: RpnSettings) -> tuple[Value, Value]:
    """The scale and the size, in float64: a size must not depend on how a half is rounded."""

    def exact(number: float) -> Value:
        return g.Constant(value=numpy_helper.from_array(np.array([number], np.float64)))

    sides, scale = g.Cast(size, to=TensorProto.DOUBLE), exact(settings.scale)
    if settings.short_side:
        longer, limit = g.ReduceMax(sides), exact(settings.max_side)
        scale = exact(settings.short_side) / g.ReduceMin(sides)
        scale = g.Where(
            g.Greater(g.Floor(scale * longer + exact(0.5)), limit), limit / longer, scale
        )
    return g.to_float(scale), g.to_int(sides * scale + exact(0.5))


def _prepare(g: Graph, image: Value, size: Value, settings: RpnSettings) -> Value:
    centred = g.to_float(image) - np.array(settings.mean, float)  # One plane broadcasts to three.
    blob = g.Unsqueeze(g.Gather(g.Transpose(centred, perm=[2, 0, 1]), [2, 1, 0]), [0])
    return g.Resize(blob, None, None, g.vector(1, 3, size), mode="linear")


def _run(g: Graph, net: Runner, blobs: list[str]) -> list[Value]:
    """Add what `blobs` need of a net. Its inputs are the values of the same names."""
    run = trace(net.model)
    build_graph(net.model, run.needed_for(blobs), run.shapes(net.model.inputs), g)
    return [Value(g, name) for name in blobs]


def _candidates(
    g: Graph,
    probabilities: Value,
    offsets: Value,
    sizes: tuple[Value, Value],
    settings: RpnSettings,
) -> Value:
    """From here to the end, rows are ``x1, y1, x2, y2, score``."""
    anchors = anchor_sizes(settings).astype(np.float32)
    count, grid = len(anchors), g.size(offsets, 2, 4)
    scores = g.reshape(g.Transpose(g.reshape(g.slice(probabilities, 1, 2, 1), count, grid)), -1, 1)
    rows = g.reshape(g.Transpose(g.Min(offsets, MAX_OFFSET), perm=[3, 2, 1, 0]), 0, 0, count, 4)
    x, y = (g.reshape(g.arange(g.size(offsets, axis)), -1, *[1] * axis) for axis in (3, 2))
    cells = x * [float(STRIDE), 0.0] + y * [0.0, float(STRIDE)]
    centres = cells + (STRIDE - 1) / 2 + g.slice(rows, 0, 2) * anchors  # From 0, and not from 1.
    reach = (g.Exp(g.slice(rows, 2, 4)) * anchors - 1.0) / 2.0
    corners = g.reshape(g.Concat(centres - reach, centres + reach, axis=-1), -1, 4)
    last, new_last = (g.to_float(g.Gather(size, [1, 0, 1, 0])) - 1.0 for size in sizes)
    corners = g.Max(g.Min(corners * (last / new_last), last), 0.0) + 1.0
    spare = g.slice(corners, 2, 4) - g.slice(corners, 0, 2) + 1.0
    spare -= np.array([settings.min_width, settings.min_height], float)
    large = g.GreaterOrEqual(g.ReduceMin(spare, [1], keepdims=0), 0.0)
    return _sorted(g, g.Compress(g.Concat(corners, scores, axis=1), large, axis=0))


def _sorted(g: Graph, boxes: Value) -> Value:
    _, order = g.TopK(g.Gather(boxes, 4, axis=1), g.size(boxes, 0), outputs=2)
    return g.Gather(boxes, order)


def _survivors(g: Graph, boxes: Value, overlap: float, most: int) -> Value:
    if overlap == 1:
        return g.slice(boxes, 0, most, 0)
    corners = g.Unsqueeze(g.slice(boxes, 0, 4) + _FAR_CORNER, [0])
    ranks = g.Unsqueeze(g.Neg(g.arange(g.size(boxes, 0))), [0, 1])  # Equal scores keep their order.
    kept = g.NonMaxSuppression(corners, ranks, [most], [float(overlap)])
    return g.Gather(boxes, g.Gather(kept, 2, axis=1))


def _rescored(g: Graph, detector: BdfDetector, boxes: Value, scale: Value) -> Value:
    settings = detector.settings
    likely = g.GreaterOrEqual(g.Gather(boxes, 4, axis=1), float(settings.min_probability))
    boxes = g.Compress(boxes, likely, axis=0)
    boxes = _survivors(g, boxes, settings.proposal_overlap, settings.max_proposals)
    corners, probabilities = g.slice(boxes, 0, 4), g.slice(boxes, 4, 5)
    # One more RoI, of zeros, spares the pooling and the trees an empty batch.
    rois = g.Pad(g.Floor((corners - 1.0) * scale + 0.5), [0, 1, 1, 0])
    pooled = []
    for blob, a_trous, stride, _ in detector.features.parts:
        values = _run(g, a_trous.net, [a_trous.name])[0] if a_trous else Value(g, blob)
        g.scope = "features"
        pooled.append(
            g.Flatten(g.MaxRoiPool(values, rois, pooled_shape=GRID, spatial_scale=1 / stride))
        )
    g.scope = "forest"
    scores = g.slice(_apply(g, detector.forest, g.Concat(*pooled, axis=1)), 0, -1, 0)
    if settings.prior:
        log_odds = g.Log(probabilities / (1.0 - probabilities)) / 2.0
        scores += g.Clip(log_odds, *half_log_odds([0, 1]).tolist())
    boxes = _sorted(g, g.Concat(corners, scores, axis=1))
    return _survivors(g, boxes, settings.nms_overlap, settings.max_proposals)


def _apply(g: Graph, forest: Forest, features: Value) -> Value:
    exists = np.zeros(forest.child.shape, bool)  # Short trees are padded with nodes of no parent.
    exists[0] = True
    for node, children in enumerate(forest.child.astype(int)):
        parents = np.flatnonzero(exists[node] & (children > 0))
        exists[children[parents] - 1, parents] = exists[children[parents], parents] = True
    trees, nodes = np.nonzero(exists.T)
    right = forest.child[nodes, trees].astype(int)
    leaves = right == 0
    table = {
        "nodes_treeids": trees,
        "nodes_nodeids": nodes,
        "nodes_modes": np.where(leaves, "LEAF", "BRANCH_LT"),
        "nodes_featureids": forest.fids[nodes, trees] * ~leaves,
        "nodes_values": forest.thrs[nodes, trees],
        "nodes_truenodeids": np.maximum(right - 1, 0),
        "nodes_falsenodeids": right,
        "target_treeids": trees[leaves],
        "target_nodeids": nodes[leaves],
        "target_ids": np.zeros(leaves.sum(), int),
        "target_weights": forest.hs[nodes, trees][leaves],
    }
    columns = {name: column.tolist() for name, column in table.items()}
    return g.TreeEnsembleRegressor(features, domain=_ML.domain, n_targets=1, **columns)


def _check(detector: Detector) -> None:
    """Most boxes must agree, not all: a last bit can tip a comparison in NMS or in a tree."""
    session, random = start_session(*_model(detector), brief=True), np.random.default_rng(0)
    settings = rpn_of(detector).settings
    for size in CHECKED_SIZES:
        height, width = (max(side, round(side / scale_of(size, settings))) for side in size)
        patches = random.integers(256, size=(2, 24, 24, 3), dtype=np.uint8)
        visible, thermal = (cv2.resize(each, (width, height)) for each in patches)
        images = {"visible": visible, "thermal": thermal[..., :1].copy()}
        expected = detector.detect(**images)
        (found,) = session.run(None, {x.name: images[x.name] for x in session.get_inputs()})
        is_same = np.isclose(expected[:, None], found, 0, [_PIXELS] * 4 + [_SCORE]).all(axis=2)
        if (count := is_same.any(axis=1).sum()) < max(len(expected), len(found)) * 2 // 3:
            raise CheckFailedError(
                f"In a {width}x{height} image, ONNX Runtime finds {len(found)} boxes, but only "
                f"{count} of the detector's {len(expected)}. Nothing was written."
            )
