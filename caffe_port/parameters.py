"""A net's weights: shared by name, loaded from files, and otherwise filled."""

import math
from collections.abc import Container, Iterable

import numpy as np

from caffe_port.caffemodel import Weights
from caffe_port.fillers import fill
from caffe_port.layers.base import Layer, Shape, Weight, require
from caffe_port.model import Model
from caffe_port.proto.schema import Message
from msped_core.errors import InputError


class Parameter:
    """The storage of one blob of weights. Its array is replaced, but never written to."""

    def __init__(self, spec: Weight) -> None:
        self.spec, self.is_set = spec, False
        self._array: np.ndarray | None = None

    def get(self) -> np.ndarray:
        """The values. A filler runs only if they are asked for before any are set."""
        if self._array is None:
            self._array = fill(*self.spec)
        return self._array

    def set(self, array: np.ndarray) -> None:
        """Take over `array`, which has the right number of values."""
        self._array = np.asarray(array, np.float32, order="C").reshape(self.spec.shape)
        self.is_set = True


class Parameters:
    """The parameters of each layer that has any. Those with the same ``param.name`` are one."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.of: dict[Layer, list[Parameter]] = {}
        shared: dict[str, Parameter] = {}
        for layer, specs in model.weight_specs.items():
            for index, spec in enumerate(specs):
                parameter = Parameter(spec)
                if index < len(layer.spec.param) and (entry := layer.spec.param[index]).name:
                    parameter = shared.setdefault(entry.name, parameter)
                    with model.blaming(layer):
                        _check_sharing(entry, spec.shape, parameter.spec.shape)
                self.of.setdefault(layer, []).append(parameter)

    def load(self, weights: Weights, source: str, partial: bool = False) -> None:
        """Copy by layer name, in the file's order. Nothing changes if anything does not fit."""
        by_name = {layer.name: layer for layer in reversed(self.of)}
        matched = {by_name[name]: arrays for name, arrays in weights.items() if name in by_name}
        loaded = {}
        for layer, arrays in matched.items():
            loaded.update(self._fit(layer, arrays, source))
        if self.of and not matched and self.without_weights(loaded):
            raise InputError(
                f"{source} holds the weights of another net: its layers ({_some(weights)}) match "
                f"none of those that need weights in {self.model.source} "
                f"({_some(reversed(by_name), 1000)})."
            )
        if not partial and (missing := self.without_weights(loaded)):
            raise InputError(
                f"{source} has no weights for these layers of {self.model.source}: "
                f"{_some(missing, 1000)}. To leave them to their fillers, as Caffe silently does, "
                "pass --partial (in Python, partial=True)."
            )
        for parameter, array in loaded.items():
            parameter.set(array)

    def install(self) -> None:
        """Give each layer its arrays. One whose weights have changed drops what it made of them."""
        for layer, parameters in self.of.items():
            with self.model.blaming(layer):
                arrays = [parameter.get() for parameter in parameters]
            specs = self.model.weight_specs[layer]
            arrays = [
                a if a.shape == s.shape else a.reshape(s.shape)
                for a, s in zip(arrays, specs, strict=True)
            ]
            if list(map(id, arrays)) != list(map(id, layer.weights)):
                layer.weights = arrays
                layer.prepared.clear()

    def _fit(
        self, layer: Layer, arrays: list[np.ndarray], source: str
    ) -> dict[Parameter, np.ndarray]:
        wanted = [spec.shape for spec in self.model.weight_specs[layer]]
        given = {index: array for index, array in enumerate(arrays) if array.size}
        is_shared = [bool(entry.name) for entry in layer.spec.param] + [False] * len(wanted)
        if len(arrays) > len(wanted) or not all(
            _same_shape(given[index].shape, shape) if index in given else is_shared[index]
            for index, shape in enumerate(wanted)
        ):
            raise InputError(
                f"{source} holds the weights of another net: layer {layer.name} has "
                f"{[array.shape for array in arrays]} there, but {wanted} in {self.model.source}."
            )
        return {self.of[layer][index]: array for index, array in given.items()}

    def without_weights(self, loaded: Container[Parameter] = ()) -> list[str]:
        """The layers with a blob that is neither set nor about to be `loaded`.

        A bilinear filler defines its layer, so files often leave that out.
        """
        return [
            layer.name
            for layer, parameters in self.of.items()
            if getattr(parameters[0].spec.filler, "type", "") != "bilinear"
            and not all(parameter.is_set or parameter in loaded for parameter in parameters)
        ]


def _check_sharing(entry: Message, own: Shape, first: Shape) -> None:
    is_permissive = entry.share_mode == entry.PERMISSIVE
    fits = math.prod(own) == math.prod(first) if is_permissive else own == first
    require(fits, f"the shared {entry.name} has the shape {own} here, but {first} before")


def _same_shape(stored: Shape, wanted: Shape) -> bool:
    """Old files pad every shape to four axes with ones."""
    padded = (1,) * (4 - len(wanted)) + wanted
    return stored in (wanted, padded) or math.prod(stored) == math.prod(wanted) == 1


def _some(names: Iterable[str], most: int = 5) -> str:
    names = list(names)
    return ", ".join(names[:most] + ["..."] * (len(names) > most)) or "none"
