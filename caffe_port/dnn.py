"""OpenCV's ``cv2.dnn.readNetFromCaffe``, which OpenCV 5 no longer has.

Where pycaffe speaks of blobs, OpenCV speaks of layers, which it numbers from 1.
"""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from caffe_port.backends import Planner
from caffe_port.caffemodel import parse_weights
from caffe_port.layers.base import MANY, Layer, Shape, per_channel
from caffe_port.layers.sources import Input
from caffe_port.layers.ssd import DetectionOutput
from caffe_port.model import Model
from caffe_port.numpy_engine import Values
from caffe_port.parameters import Parameter, Parameters
from caffe_port.weight_files import read_weights
from msped_core.errors import InputError, check_choice
from msped_core.files import StrPath

Source = StrPath | bytes | bytearray | np.ndarray


def readNetFromCaffe(
    prototxt: Source,
    caffeModel: Source = "",
    *,
    layers: Mapping[str, type] | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    backend: str = "auto",
    device: str | None = None,
) -> "OpenCvNet":
    """A net with the methods of ``cv2.dnn.Net``, from two files or from their contents.

    `layers` has the classes that ``cv2.dnn_registerLayer`` would get, by layer type. The other
    keywords are those of `Net`.
    """
    kinds = {name: _as_layer(kind) for name, kind in (layers or {}).items()}
    model = Model(_path_or_bytes(prototxt), input_shapes=input_shapes, kinds=kinds)
    parameters = Parameters(model)
    if weights := _path_or_bytes(caffeModel):
        if isinstance(weights, bytes):
            parameters.load(parse_weights(weights, "The buffer"), "The buffer", partial=True)
        else:
            parameters.load(read_weights(weights), str(weights), partial=True)
    return OpenCvNet(parameters, Planner(model, backend, device))


class OpenCvLayer:
    """What `OpenCvNet.getLayer` gives: a `name`, a `type`, and `blobs` that can be replaced."""

    def __init__(self, name: str, kind: str, parameters: list[Parameter]) -> None:
        self.name, self.type, self._parameters = name, kind, parameters
        self.is_changed = True

    @property
    def blobs(self) -> tuple[np.ndarray, ...]:
        """Copies of the weights. Any that an assignment leaves out, such as a bias, become 0."""
        return tuple(parameter.get().copy() for parameter in self._parameters)

    @blobs.setter
    def blobs(self, given: Sequence[ArrayLike]) -> None:
        shapes = [parameter.spec.shape for parameter in self._parameters]
        arrays = [np.array(array, np.float32) for array in given]
        arrays += [np.zeros(shape, np.float32) for shape in shapes[len(arrays) :]]
        if [_long_axes(array.shape) for array in arrays] != list(map(_long_axes, shapes)):
            raise InputError(
                f"The layer {self.name} has blobs of the shapes {shapes}, "
                f"not {[np.shape(array) for array in given]}."
            )
        for parameter, array in zip(self._parameters, arrays, strict=True):
            parameter.set(array)
        self.is_changed = True


class OpenCvNet:
    """A Caffe net in the TEST phase. It computes what Caffe would, and answers as OpenCV does."""

    def __init__(self, parameters: Parameters, planner: Planner) -> None:
        self._model, self._parameters, self._planner = planner.model, parameters, planner
        self._span = 0, len(self._model.layers)
        self._layers = _by_opencv_name(self._model.layers)
        self._steps = {step.layer: step for step in planner.trace(self._span).steps}
        self._views = [
            OpenCvLayer(name, layer.type, parameters.of.get(layer, []))
            for name, layer in self._layers.items()
        ]
        numbered = list(enumerate(self._layers.items(), 1))
        self._ids = {layer.name: number for number, (_, layer) in reversed(numbered)}
        self._ids |= {name: number for number, (name, _) in numbered}
        self._inputs: Values = {}
        self._seconds = 0.0

    def setInput(
        self, blob: ArrayLike, name: str = "", scalefactor: float = 1.0, mean: ArrayLike = 0
    ) -> None:
        """Give ``(blob - mean) * scalefactor`` to the input `name`, by default the first."""
        name = name or next(iter(self._model.inputs), "")
        check_choice("input", name, self._model.inputs)
        array = np.array(blob, np.float32, order="C")
        if np.any(mean):  # As in any cv2 Scalar, the numbers that are not given are 0.
            means = np.append(np.ravel(mean), np.zeros(array.shape[1]))[: array.shape[1]]
            array -= per_channel(means, array.ndim)
        if scalefactor != 1:
            array *= scalefactor
        self._inputs[name] = array

    def forward(self, outputName: str | Sequence[str] = "") -> Any:
        """The first top of one layer, by default the last. For a list of layers, a tuple."""
        if isinstance(outputName, str):
            return self.forward([outputName or next(reversed(self._layers))])[0]
        started = time.perf_counter()
        steps = [self._steps[self._layers[self.getLayer(name).name]] for name in outputName]
        names = [(step.tops or step.bottoms)[0] for step in steps]  # Silence passes its bottom on.
        sources = self._sources()
        self._install_weights()
        plan = self._planner.plan(self._span, frozenset(names), sources)
        values = sources | dict(zip(plan.kept, plan.engine(sources), strict=True))
        results = [values[name] for name in names]
        for index, (layer, _, _) in enumerate(steps):
            if isinstance(layer, DetectionOutput):
                batch = len(next(iter(sources.values())))
                length = batch * layer.param.keep_top_k
                results[index] = _as_opencv_detections(results[index], length)
        self._seconds = time.perf_counter() - started
        return tuple(results)

    def getLayerNames(self) -> tuple[str, ...]:
        """All layers but the inputs. A convolution has its top's name; a second `x` is `x_1`."""
        return tuple(self._layers)

    def getLayerId(self, layer: str) -> int:
        """The number of the layer that has this name, here or in the prototxt; otherwise -1."""
        return self._ids.get(layer, -1)

    def getLayer(self, layerId: int | str) -> OpenCvLayer:
        """The layer of this number or name."""
        if isinstance(layerId, str):
            check_choice("layer", layerId, self._ids)
            return self._views[self._ids[layerId] - 1]
        if not 1 <= layerId <= len(self._views):
            raise InputError(f"The layers are numbered 1 to {len(self._views)}, not {layerId}.")
        return self._views[layerId - 1]

    def getUnconnectedOutLayersNames(self) -> tuple[str, ...]:
        """The layers that no other one reads."""
        read = {bottom for step in self._steps.values() for bottom in step.bottoms}
        return tuple(
            name for name, layer in self._layers.items() if read.isdisjoint(self._steps[layer].tops)
        )

    def getUnconnectedOutLayers(self) -> np.ndarray:
        """The numbers of those layers."""
        return np.array(list(map(self.getLayerId, self.getUnconnectedOutLayersNames())), np.int32)

    def getPerfProfile(self) -> tuple[int, np.ndarray]:
        """The last pass in OpenCV's ticks, and no times for layers: see ``msped net time``."""
        import cv2

        return round(self._seconds * cv2.getTickFrequency()), np.empty(0)

    def setPreferableBackend(self, backendId: int) -> None:
        """This preference is ignored. `readNetFromCaffe` takes a `backend` and a `device`."""

    def setPreferableTarget(self, targetId: int) -> None:
        """So is this one."""

    def empty(self) -> bool:
        """Whether the net has no layers."""
        return not self._layers

    def _sources(self) -> Values:
        names = self._planner.trace(self._span).sources
        if missing := [name for name in names if name not in self._inputs]:
            raise InputError(f"Call setInput(blob, {missing[0]!r}) before forward().")
        return {name: self._inputs[name] for name in names}

    def _install_weights(self) -> None:
        """Scripts may supply weights after loading, so it is only now that none may be missing."""
        if not any(view.is_changed for view in self._views):
            return
        if missing := self._parameters.without_weights():
            raise InputError(
                f"These layers of {self._model.source} have no weights: {', '.join(missing)}. "
                "Load a caffemodel that has them, or set net.getLayer(NAME).blobs."
            )
        self._parameters.install()
        self._planner.forget()
        for view in self._views:
            view.is_changed = False


def _path_or_bytes(source: Source) -> StrPath | bytes:
    return bytes(source) if isinstance(source, bytearray | np.ndarray) else source


def _long_axes(shape: Shape) -> list[int]:
    return [length for length in shape if length != 1]


def _by_opencv_name(layers: list[Layer]) -> dict[str, Layer]:
    named, seen = {}, Counter[str]()
    for layer in layers:
        if not isinstance(layer, Input):
            name = layer.tops[0] if layer.type == "Convolution" else layer.name
            named[f"{name}_{seen[name]}" if seen[name] else name] = layer
            seen[name] += 1
    return named


def _as_opencv_detections(found: np.ndarray, length: int) -> np.ndarray:
    """By image and falling score, with no placeholders, and with rows of 0 up to `length`."""
    rows = found[0, 0, found[0, 0, :, 1] >= 0]
    rows = rows[np.lexsort([-rows[:, 2], rows[:, 0]])]
    return np.pad(rows, [(0, max(length - len(rows), 0)), (0, 0)])[None, None]


def _as_layer(theirs: type) -> type[Layer]:
    """A `Layer` around a class with OpenCV's ``getMemoryShapes`` and ``forward``."""

    class Adapter(Layer):
        n_bottoms = n_tops = (1, MANY)

        def setup(self) -> None:
            blocks = [value for key, value in self.spec.ListFields() if key.name.endswith("_param")]
            settings = {key.name: value for block in blocks for key, value in block.ListFields()}
            self.inner = theirs(settings, [])

        def top_shapes(self, *shapes: Shape) -> list[Shape]:
            return list(map(tuple, self.inner.getMemoryShapes(list(map(list, shapes)))))

        def forward(self, *bottoms: np.ndarray) -> list[np.ndarray]:
            self.top_shapes(*(x.shape for x in bottoms))  # Such classes note sizes there.
            return list(self.inner.forward([x.copy() for x in bottoms]))

    return Adapter
