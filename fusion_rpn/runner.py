"""A Caffe net as a function that several threads may call."""

import threading
from collections.abc import Iterable
from contextlib import nullcontext

import numpy as np

from caffe_port.backends import Planner
from caffe_port.caffemodel import Weights
from caffe_port.model import Model
from caffe_port.numpy_engine import NumpyEngine, Values
from caffe_port.parameters import Parameters
from msped_core.errors import InputError


class Runner:
    """`model` with its `weights`, which came from `source`. Unlike a `Net`, it keeps no blobs."""

    def __init__(
        self, model: Model, weights: Weights, source: str, backend: str, device: str | None
    ) -> None:
        self.model, self.backend, self.device = model, backend, device
        parameters = Parameters(model)
        parameters.load(weights, source, partial=True)
        if missing := [layer.name for layer, own in parameters.of.items() if not own[0].is_set]:
            raise InputError(
                f"{source} has no weights for {', '.join(missing)}. Give those of a trained RPN."
            )
        parameters.install()
        self._planner, self._lock = Planner(model, backend, device), threading.Lock()

    @property
    def weights(self) -> Weights:
        """The arrays of each layer that has any."""
        return {layer.name: layer.weights for layer in self.model.layers if layer.weights}

    def __call__(self, inputs: Values, blobs: Iterable[str]) -> dict[str, np.ndarray]:
        """Run as much of the net as `blobs` need. They may come back with their channels last."""
        with self._lock:
            plan = self._planner.plan((0, len(self.model.layers)), frozenset(blobs), inputs)
        run = plan.engine.as_stored if isinstance(plan.engine, NumpyEngine) else plan.engine
        # ONNX Runtime brings threads of its own, so its passes take turns.
        with self._lock if plan.backend == "onnx" else nullcontext():
            return inputs | dict(zip(plan.kept, run(inputs), strict=True))

    def forget(self) -> None:
        """Give up the memory that makes the next pass fast."""
        with self._lock:
            self._planner.forget()
            for layer in self.model.layers:
                layer.prepared.clear()
