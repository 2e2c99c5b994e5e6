"""A train prototxt as a function that PyTorch can differentiate."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from caffe_port.caffemodel import Weights
from caffe_port.layers.activations import ReLU
from caffe_port.layers.base import Layer, require
from caffe_port.layers.convolution import Convolution
from caffe_port.layers.torch_forms import FORMS
from caffe_port.model import Model
from caffe_port.numpy_engine import NumpyEngine
from caffe_port.parameters import Parameter, Parameters
from caffe_port.trace import Step, trace
from msped_core.errors import InputError
from msped_core.threads import serial_blas

Blobs = dict[str, Tensor]


@contextmanager
def serial_torch() -> Iterator[None]:
    """Hold PyTorch to one thread, while ours share the convolutions. Its idle threads would spin.

    The weights then do not depend on the number of threads either.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Learnable(NamedTuple):
    """A blob of weights that the solver changes, with the multipliers of its first layer."""

    name: str
    values: Tensor
    lr_mult: float
    decay_mult: float


class TorchNet:
    """The layers of `model`, which start from `weights` and otherwise from their fillers.

    On the CPU, layers that nothing learnable comes before run as they do in `Net`.
    """

    def __init__(self, model: Model, weights: Weights | None = None, device: str = "cpu") -> None:
        self.model, self.device = model, torch.device(device)
        self.loss_weights = _loss_weights(model)
        self.learnable: list[Learnable] = []
        self.params = self._tensors(weights)
        if not (self.loss_weights and self.learnable):
            raise InputError(f"{model.source} has no loss, or no weights with an lr_mult above 0.")

        learns = {name for name, own in self.params.items() if any(w.requires_grad for w in own)}
        changing = model.downstream_of(lambda layer: layer.name in learns)
        self._fixed: list[Step] = []
        self._steps: list[Step] = []
        for step in trace(model).steps:
            is_fixed = device == "cpu" and changing.isdisjoint(step.layer.tops)
            (self._fixed if is_fixed else self._steps).append(step)
        for layer, _, _ in self._steps:
            with model.blaming(layer):
                kinds = ", ".join(sorted(kind.__name__ for kind in FORMS))
                require(type(layer) in FORMS, f"it cannot be trained; these types can: {kinds}")
        self._readers = Counter(bottom for step in self._steps for bottom in step.bottoms)
        self._with_relu = self._convolutions_with_relu()

    def forward(self, inputs: Mapping[str, np.ndarray], blobs: Blobs | None = None) -> Blobs:
        """Run the layers for which there are inputs. Pass the result as `blobs` to go on later.

        So labels may be chosen after a look at the scores. Inputs may have any size that fits.
        """
        arrays = {name: np.asarray(array, np.float32) for name, array in inputs.items()}
        with serial_blas(), serial_torch():
            self._run_fixed(arrays)
            given = {name: torch.from_numpy(each).to(self.device) for name, each in arrays.items()}
            blobs = (blobs or {}) | given
            for step in self._steps:
                if blobs.keys() >= set(step.bottoms):
                    self._run(step, blobs)
        return blobs

    def backward(self, blobs: Blobs) -> dict[str, float]:
        """Add to the gradients, and return each loss with its `loss_weight`."""
        if missing := self.loss_weights.keys() - blobs.keys():
            raise InputError(
                f"{self.model.source}: {', '.join(sorted(missing))} cannot be computed without "
                f"all of the inputs {', '.join(self.model.inputs)}."
            )
        losses = {name: blobs[name].sum() * weight for name, weight in self.loss_weights.items()}
        with serial_blas(), serial_torch():
            torch.stack(list(losses.values())).sum().backward()
        return {name: loss.item() for name, loss in losses.items()}

    def weights(self) -> Weights:
        """A copy of all weights, as `write_weights` takes them."""
        return {
            name: [tensor.numpy(force=True).copy() for tensor in tensors]
            for name, tensors in self.params.items()
        }

    def _tensors(self, weights: Weights | None) -> dict[str, list[Tensor]]:
        parameters = Parameters(self.model)
        if weights:
            parameters.load(weights, "The file to start from", partial=True)
        parameters.install()
        tensors: dict[Parameter, Tensor] = {}
        for layer, own in parameters.of.items():
            for index, parameter in enumerate(own):
                if parameter not in tensors:
                    values = torch.tensor(parameter.get(), device=self.device)
                    tensors[parameter] = self._registered(values, layer, index)
        return {layer.name: [tensors[p] for p in own] for layer, own in parameters.of.items()}

    def _registered(self, values: Tensor, layer: Layer, index: int) -> Tensor:
        specs = layer.spec.param
        rates = (specs[index].lr_mult, specs[index].decay_mult) if index < len(specs) else (1, 1)
        if rates[0]:
            self.learnable.append(
                Learnable(f"{layer.name}/{index}", values.requires_grad_(), *rates)
            )
        return values

    def _convolutions_with_relu(self) -> dict[Layer, list[str]]:
        """The convolutions that only a plain ReLU reads, each with that ReLU's top."""
        rectified = {
            step.bottoms[0]: step.tops
            for step in self._steps
            if type(step.layer) is ReLU and not step.layer.param.negative_slope
        }
        return {
            layer: rectified[tops[0]]
            for layer, _, tops in self._steps
            if type(layer) is Convolution and tops[0] in rectified
            if len(tops) == self._readers[tops[0]] == 1
        }

    def _run_fixed(self, arrays: dict[str, np.ndarray]) -> None:
        known, ready = set(arrays), []
        for step in self._fixed:
            if known.issuperset(step.bottoms):
                known.update(step.tops)
                ready.append(step)
        wanted = [name for name in known if self._readers[name] or name in self.model.outputs]
        for _ in NumpyEngine(self.model, ready, wanted).passes(arrays):
            pass

    def _run(self, step: Step, blobs: Blobs) -> None:
        layer, names = step.layer, self._with_relu.get(step.layer, step.tops)
        if names[0] in blobs:
            return
        bottoms = [blobs[name] for name in step.bottoms]
        fused = {"relu": True} if layer in self._with_relu else {}
        with self.model.blaming(layer):
            shapes = [tuple(bottom.shape) for bottom in bottoms]
            layer.top_shapes(*shapes)
            needed = [spec.shape for spec in layer.weight_specs(*shapes)]
            weights = self.params.get(layer.name, [])
            fits = needed == [tuple(each.shape) for each in weights]
            require(fits, f"its weights do not fit bottoms of the shapes {shapes}")
            tops = FORMS[type(layer)](layer, weights, *bottoms, **fused)
        blobs.update(zip(names, tops if isinstance(tops, list) else [tops], strict=False))


def _loss_weights(model: Model) -> dict[str, float]:
    """The first top of a loss layer counts once, unless it says otherwise."""
    weights: dict[str, float] = {}
    for layer in model.layers:
        is_loss = layer.type.endswith("Loss")
        with model.blaming(layer):
            require(layer.tops or not is_loss, "give it a top, so that its loss has a name")
        weights.update(zip(layer.tops, layer.spec.loss_weight or [1.0] * is_loss, strict=False))
    return {name: weight for name, weight in weights.items() if weight}
