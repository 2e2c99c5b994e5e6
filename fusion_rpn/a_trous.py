"""A block of the net at twice its resolution, from the same filters (thesis Figure 6.6)."""

import copy

import numpy as np

from caffe_port import buffers
from caffe_port.layers.base import Layer, Shape
from caffe_port.model import Model
from caffe_port.numpy_engine import HALVING
from caffe_port.proto.schema import Message, messages
from fusion_rpn.runner import Runner
from msped_core.errors import InputError

SUFFIX = "_atrous"
_CROP_COST = 200  # Each crop reads all filters, which takes as long as this many cells.
Area = tuple[int, int, int, int]  # Left and top, then the right and bottom that lie just outside.


class ATrous:
    """`blob` of `net`, with the last pooling before it at stride 1 and the filters spread to match.

    It is made from that pooling's bottom, `source`, and is one row and one column smaller.
    """

    def __init__(self, net: Runner, blob: str) -> None:
        block = block_of(net.model, blob)
        self.source, self.name = block[0].bottoms[0], blob + SUFFIX
        self.depth = net.model.shapes[blob][1]
        model = Model(_definition(block, net.model.shapes[self.source]))
        weights = {layer.name + SUFFIX: layer.weights for layer in block if layer.weights}
        self.net = Runner(model, weights, net.model.source, net.backend, net.device)
        for twin, layer in zip(model.layers[1:], block, strict=True):
            twin.weights, twin.prepared = layer.weights, layer.prepared  # One copy serves both.
        self._margin = sum(max(layer.window.pad) for layer in model.layers if layer.window)

    def __call__(self, source: np.ndarray, needed: np.ndarray) -> np.ndarray:
        """The map, computed only around the `needed` areas. Elsewhere it holds arbitrary values."""
        height, width = source.shape[2:]
        before, after = self._margin, self._margin + 1  # The pooling reads one cell further.
        reach = np.add(needed, (-before, -before, after, after))
        crops = merged(reach.clip((0, 0, 2, 2), (width - 2, height - 2, width, height)).tolist())
        if sum(map(_cost, crops)) >= _cost(whole := (0, 0, width, height)):
            return self._run(source, whole)
        dense = buffers.empty(1, height - 1, width - 1, self.depth).transpose(0, 3, 1, 2)
        for crop in crops:
            left, top, right, bottom = crop
            rows, columns = self._unspoilt(top, bottom, height), self._unspoilt(left, right, width)
            place = dense[..., top : bottom - 1, left : right - 1]
            place[..., rows, columns] = self._run(source, crop)[..., rows, columns]
        return dense

    def _run(self, source: np.ndarray, crop: Area) -> np.ndarray:
        left, top, right, bottom = crop
        return self.net({self.source: source[..., top:bottom, left:right]}, [self.name])[self.name]

    def _unspoilt(self, start: int, end: int, length: int) -> slice:
        """The part of a crop's output that no padding spoils. The map's own border spoils none."""
        return slice(
            self._margin * (start > 0), max(end - start - 1 - self._margin * (end < length), 0)
        )


def merged(areas: list[Area]) -> list[Area]:
    """Areas that cover the given ones. Two become one wherever that costs no more."""
    done: list[Area] = []
    for area in sorted(areas, key=_cost, reverse=True):
        while partner := next((other for other in done if _saving(area, other) >= 0), None):
            done.remove(partner)
            area = _around(area, partner)
        done.append(area)
    return done


def _around(a: Area, b: Area) -> Area:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def _saving(a: Area, b: Area) -> int:
    return _cost(a) + _cost(b) - _cost(_around(a, b))


def _cost(area: Area) -> int:
    return (area[2] - area[0]) * (area[3] - area[1]) + _CROP_COST


def block_of(model: Model, blob: str) -> list[Layer]:
    """The layers from the last pooling before `blob` to `blob`."""
    block: list[Layer] = []
    needed = blob
    for layer in reversed(model.layers):
        if needed not in layer.tops:
            continue
        block.insert(0, layer)
        if layer.type == "Pooling" and layer.window == HALVING:
            return block
        if layer.type != "ReLU" and not _keeps_size(layer):
            break
        needed = layer.bottoms[0]
    raise InputError(
        f"{blob} has no à trous form: it must follow a 2 x 2 pooling through convolutions alone."
    )


def _keeps_size(layer: Layer) -> bool:
    if layer.type != "Convolution" or not (window := layer.window):
        return False
    is_plain = window.stride == window.dilation == (1, 1) and len(layer.bottoms) == 1
    return is_plain and window.kernel == tuple(2 * pad + 1 for pad in window.pad)


def _definition(block: list[Layer], shape: Shape) -> Message:
    source = block[0].bottoms[0]
    net = messages().NetParameter(name=block[-1].tops[0] + SUFFIX)
    net.layer.add(name=source, type="Input", top=[source], input_param={"shape": [{"dim": shape}]})
    for layer in block:
        spec = copy.deepcopy(layer.spec)
        spec.name += SUFFIX
        for blobs in (spec.bottom, spec.top):
            blobs[:] = [name if name == source else name + SUFFIX for name in blobs]
        if layer is block[0]:
            _replace(spec.pooling_param, stride=1)
        elif layer.window:
            _replace(spec.convolution_param, pad=[2 * p for p in layer.window.pad], dilation=[2])
        net.layer.append(spec)
    return net


def _replace(param: Message, **values: int | list[int]) -> None:
    """Set fields of a layer's settings, in whichever form they were given before."""
    for field, _ in param.ListFields():
        if field.name.removesuffix("_h").removesuffix("_w") in values:
            param.ClearField(field.name)
    param.MergeFrom(type(param)(**values))
