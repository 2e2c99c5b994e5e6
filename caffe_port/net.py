"""`Net`, with pycaffe's interface."""

import os
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from caffe_port import devices
from caffe_port.backends import Plan, Planner
from caffe_port.blobs import DataBlob, WeightBlob
from caffe_port.caffemodel import Weights
from caffe_port.layers.base import TEST, Shape
from caffe_port.model import Model
from caffe_port.parameters import Parameters
from caffe_port.proto.schema import Message
from caffe_port.store import Store
from caffe_port.trace import Trace
from caffe_port.weight_files import read_weights, write_weights
from msped_core.errors import InputError, check_choice
from msped_core.files import StrPath


class Net:
    """A Caffe net: ``Net(prototxt, weights, TEST)``, or ``Net(prototxt, TEST)`` with fillers.

    backend:
        ``numpy``, ``onnx`` for ONNX Runtime, or ``auto`` for the faster one at each input size.
    device:
        ``cpu`` or ``cuda``. By default `set_mode_cpu` and `set_mode_gpu` decide, and before either
        is called, whether a GPU is usable.
    partial:
        Allows weights that leave some layers to their fillers.
    outputs:
        Cuts the net: only the layers that these blobs need are kept.
    input_shapes:
        Replaces declared shapes, and turns the tops of a data layer into inputs.
    """

    def __init__(
        self,
        network_file: StrPath | bytes | Message,
        *arguments: Any,
        weights: StrPath | None = None,
        phase: int = TEST,
        level: int = 0,
        stages: Iterable[str] | None = None,
        backend: str = "auto",
        device: str | None = None,
        partial: bool = False,
        outputs: Sequence[str] | None = None,
        input_shapes: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        # pycaffe takes (weights, phase) as well as (phase, level, stages, weights).
        given = dict(zip(("phase", "level", "stages", "weights"), arguments, strict=False))
        if arguments and not isinstance(arguments[0], int):
            given = dict(zip(("weights", "phase"), arguments, strict=False))
        weights, phase = given.get("weights", weights), given.get("phase", phase)
        level, stages = given.get("level", level), given.get("stages", stages)
        self.model = Model(network_file, phase, level, stages or (), outputs, input_shapes)
        self._parameters = Parameters(self.model)
        self._store = Store(self.model)
        self._planner = Planner(self.model, backend, device)
        self._open_data: list[DataBlob] = []
        self._open_weights: list[WeightBlob] = []
        self._installed = False
        self._routine: tuple[Trace, Plan, list[tuple[str, Shape]], str | None] | None = None

        self.name, self.layers = self.model.name, self.model.layers
        self.inputs, self.outputs = list(self.model.inputs), list(self.model.outputs)
        self._layer_names = [layer.name for layer in self.layers]
        self.layer_dict = OrderedDict(zip(self._layer_names, self.layers, strict=True))
        self.bottom_names = OrderedDict((layer.name, layer.bottoms) for layer in self.layers)
        self.top_names = OrderedDict((layer.name, layer.tops) for layer in self.layers)
        self.blobs = OrderedDict(
            (name, DataBlob(name, self._store, self._open_data)) for name in self.model.shapes
        )
        stored = self._parameters.of
        blobs = {
            each: WeightBlob(each, self._open_weights) for own in stored.values() for each in own
        }
        self.params = OrderedDict(
            (layer.name, [blobs[p] for p in own]) for layer, own in stored.items()
        )
        self.backend: str | None = None
        """The backend that ran the last forward pass."""
        self._whole, self._wanted = (0, len(self.layers)), frozenset(self.outputs)
        if weights is not None:
            self.copy_from(weights, partial)

    def forward(
        self,
        blobs: Sequence[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **inputs: ArrayLike,
    ) -> dict[str, np.ndarray]:
        """Run the layers from `start` to `end`, and return `blobs` and the outputs or its tops.

        Keyword arguments fill the inputs, and reshape them if their sizes differ. Afterwards any
        blob can be read: one that was not kept is computed again, and is kept the next time.
        """
        span, returned, wanted = self._whole, self.outputs, self._wanted
        if blobs or start is not None or end is not None:
            span, returned = self._part(start, end, blobs or ())
            wanted = frozenset(returned)
        elif repeated := self._repeat(inputs):
            return repeated
        self._routine = None
        if inputs:
            self.set_inputs(inputs)
        store, run = self._store, self._planner.trace(span)
        for blob in self._open_data[:]:
            blob._commit()
            if blob.name in store.passes and blob.name not in wanted:
                wanted |= {blob.name}
        sources = {name: store.get(name) for name in run.sources}
        if self._open_weights or not self._installed:
            self._install_weights()

        self.backend, engine, kept, shapes = plan = self._planner.plan(span, wanted, sources)
        store.record(run, sources, shapes, dict(zip(kept, engine(sources), strict=True)))
        if wanted is self._wanted and wanted == set(kept) and sources.keys() == inputs.keys():
            sizes = [(name, array.shape) for name, array in sources.items()]
            self._routine = run, plan, sizes, devices.mode.device
        for blob in self._open_data[:]:
            if blob.name in shapes:
                blob._refresh()
        return {n: store.values[n] if n in shapes else self.blobs[n].data for n in returned}

    def forward_all(
        self, blobs: Sequence[str] | None = None, **inputs: ArrayLike
    ) -> dict[str, Any]:
        """`forward` for any number of items, in batches of the present size."""
        arrays = {name: np.asarray(values, np.float32) for name, values in inputs.items()}
        size, total = self.blobs[self.inputs[0]].num, min(map(len, arrays.values()), default=0)
        if not total:
            raise InputError(f"forward_all needs items for each of {', '.join(self.inputs)}.")
        batches = []
        for first in range(0, total, size):
            batch: dict[str, Any] = {}
            for name, array in arrays.items():
                batch[name] = np.zeros((size, *array.shape[1:]), np.float32)
                batch[name][: total - first] = array[first : first + size]
            batches.append(self.forward(blobs, **batch))
        return {name: np.concatenate([b[name] for b in batches])[:total] for name in batches[0]}

    def set_inputs(self, inputs: Mapping[str, ArrayLike]) -> None:
        """Fill all inputs, as `forward`'s keywords do, even one that is called ``end``."""
        if inputs.keys() != self.model.inputs.keys():
            raise InputError(
                f"The net's inputs are {', '.join(self.inputs)}, not {', '.join(inputs)}."
            )
        for name, values in inputs.items():
            blob, array = self.blobs[name], np.array(values, np.float32, order="C")
            if array.shape != (shape := self._store.shape(name)):
                if array.ndim == len(shape):
                    blob.reshape(*array.shape)
                elif array.size == blob.count:
                    array = array.reshape(shape)
                else:
                    raise InputError(f"The input {name} has the shape {shape}, not {array.shape}.")
            if blob._draft is None:
                self._store.values[name] = array
            else:
                blob.data[...] = array

    def reshape(self) -> None:
        """Bring all shapes into line with those of the inputs. `forward` does this itself."""
        shapes = self.model.infer_shapes({name: self.blobs[name].shape for name in self.inputs})
        for name, shape in shapes.items():
            if name not in self.inputs and shape != self._store.shapes[name]:
                self.blobs[name]._detach()
                self._store.resize(name, shape)

    def copy_from(self, weights: StrPath | Weights, partial: bool = False) -> None:
        """Load a caffemodel, an HDF5 or npz file, or a dictionary of arrays, by layer name."""
        self._take_edits()
        if isinstance(weights, Mapping):
            copies = {name: [np.array(a) for a in arrays] for name, arrays in weights.items()}
            self._parameters.load(copies, "The dictionary", partial)
        else:
            self._parameters.load(read_weights(weights), os.fspath(weights), partial)
        self._installed = False
        for blob in self._open_weights:
            blob._refresh()

    def save(self, path: StrPath) -> None:
        """Write the weights: HDF5 or npz if `path` ends that way, and otherwise a caffemodel."""
        self._take_edits()
        stored = self._parameters.of
        layers = [layer for layer in self.layers if layer not in stored] + list(stored)
        weights = {each.name: [p.get() for p in stored.get(each, ())] for each in layers}
        write_weights(weights, path, {layer.name: layer.type for layer in layers})

    load_hdf5, save_hdf5 = copy_from, save

    def _repeat(self, inputs: Mapping[str, ArrayLike]) -> dict[str, np.ndarray] | None:
        """The last whole pass on new inputs, if nothing else has changed.

        Planning it anew, or even a few comprehensions, would add a tenth to a tiny net's time.
        """
        if not (self._routine and self._installed) or self._open_data or self._open_weights:
            return None
        run, (_, engine, kept, shapes), sizes, device = self._routine
        if len(inputs) != len(sizes) or device != devices.mode.device:
            return None
        sources, results = {}, {}
        for name, shape in sizes:
            sources[name] = array = np.array(inputs.get(name, ()), np.float32, order="C")
            if array.shape != shape:
                return None
        values = dict(zip(kept, engine(sources)))  # noqa: B905
        self._store.values.update(sources)
        self._store.record(run, sources, shapes, values)
        for name in self.outputs:
            results[name] = values[name]
        return results

    def _part(
        self, start: str | None, end: str | None, blobs: Sequence[str]
    ) -> tuple[tuple[int, int], list[str]]:
        for name in blobs:
            if name not in self.blobs:
                check_choice("blob", name, self.blobs)
        for name in filter(None, (start, end)):
            check_choice("layer", name, self._layer_names)
        first = self._layer_names.index(start) if start else 0
        last = self._layer_names.index(end) if end else len(self.layers) - 1
        if first > last:
            raise InputError(f"The layer {start} comes after {end}.")
        return (first, last + 1), [*(self.layers[last].tops if end else self.outputs), *blobs]

    def _take_edits(self) -> None:
        for blob in self._open_weights[:]:
            if blob._commit():
                self._installed = False

    def _install_weights(self) -> None:
        self._take_edits()
        if not self._installed:
            self._parameters.install()
            self._planner.forget()
            self._installed = True
