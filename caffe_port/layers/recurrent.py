"""Recurrent layers. Blobs are T x N x ..., and `cont` is 0 where a sequence starts."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from caffe_port.layers.activations import sigmoid
from caffe_port.layers.base import Layer, Shape, Weight, register_layer, require

if TYPE_CHECKING:
    from caffe_port.onnx_graph import Graph, Value


class _Functions(NamedTuple):
    """What one step needs besides arithmetic, so that it is written once for arrays and graphs."""

    sigmoid: Callable[[Any], Any] = sigmoid
    tanh: Callable[[Any], Any] = np.tanh
    quarters: Callable[[Any], Any] = lambda gates: np.split(gates, 4, axis=-1)

    @classmethod
    def of(cls, g: Graph) -> _Functions:
        return cls(
            g.Sigmoid, g.Tanh, lambda gates: g.Split(gates, axis=-1, num_outputs=4, outputs=4)
        )


def _lstm_unit(f: _Functions, cell: Any, gates: Any, cont: Any) -> tuple[Any, Any]:
    write, keep, show, news = f.quarters(gates)
    cell = cont * f.sigmoid(keep) * cell + f.sigmoid(write) * f.tanh(news)
    return cell, f.sigmoid(show) * f.tanh(cell)


@register_layer()
class LSTMUnit(Layer):
    """One step, from the cell, the four gates' inputs and `cont`, to the cell and the output."""

    n_bottoms, n_tops = (3, 3), (2, 2)

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        cell, gates, cont = shapes
        fits = len(cell) == 3 and gates == (*cell[:2], 4 * cell[2]) and cont == cell[:2]
        require(fits, f"its bottoms must be 1 x N x D, 1 x N x 4D and 1 x N, not {shapes}")
        return [cell, cell]

    def forward(self, cell: np.ndarray, gates: np.ndarray, cont: np.ndarray) -> list[np.ndarray]:
        return list(_lstm_unit(_Functions(), cell, gates, cont[..., None]))

    def onnx(self, g: Graph, cell: Value, gates: Value, cont: Value) -> list[Value]:
        return list(_lstm_unit(_Functions.of(g), cell, gates, g.Unsqueeze(cont, [2])))


class _Recurrent(Layer):
    """Bottoms are x, cont, perhaps a static input, and with `expose_hidden` the first states.

    Without `expose_hidden`, a pass goes on from the states of the one before. An exported model
    has no memory, and starts each call from zero.
    """

    block = "recurrent_param"
    n_bottoms, n_tops = (2, 5), (1, 3)
    n_states, n_gates = 1, 1

    def setup(self) -> None:
        self.width = self.param.num_output
        self.n_exposed = self.n_states * self.param.expose_hidden
        self.n_static = len(self.bottoms) - 2 - self.n_exposed
        require(self.width > 0, "num_output must be positive")
        fits = self.n_static in (0, 1) and len(self.tops) == 1 + self.n_exposed
        require(fits, "its numbers of bottoms and tops do not fit expose_hidden")
        self.repeatable = self.param.expose_hidden
        self.forget()

    def forget(self) -> None:
        self.memory: list[np.ndarray] = []

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        x, cont, *rest = shapes
        require(len(cont) == 2 and x[:2] == cont, f"cont must be T x N for {x}, not {cont}")
        state = (1, cont[1], self.width)
        require(all(shape[:1] == cont[1:] for shape in rest[: self.n_static]), "N must agree")
        require(set(rest[self.n_static :]) <= {state}, f"its states must have the shape {state}")
        return [(*cont, self.width)] + [state] * self.n_exposed

    def weight_specs(self, *shapes: Shape) -> list[Weight]:
        rows, filler = self.n_gates * self.width, self.param.weight_filler
        static = [Weight((rows, math.prod(s[1:])), filler) for s in shapes[2 : 2 + self.n_static]]
        of_input = Weight((rows, math.prod(shapes[0][2:])), filler)
        return [
            of_input,
            Weight((rows,), self.param.bias_filler),
            *static,
            Weight((rows, self.width), filler),
        ]

    def multiply_adds(self, *shapes: Shape) -> int:
        sizes = [weight.shape for weight in self.weight_specs(*shapes)]
        return math.prod(shapes[1]) * sum(math.prod(size) for size in sizes if len(size) == 2)

    def step(self, f: _Functions, *arguments: Any) -> list[Any]:
        """From the states, the input's share of the gates, and cont: new states and an output."""
        raise NotImplementedError

    def forward(self, x: np.ndarray, cont: np.ndarray, *rest: np.ndarray) -> list[np.ndarray]:
        drive = x.reshape(*cont.shape, -1) @ self.weights[0].T + self.weights[1]
        if self.n_static:
            drive += rest[0].reshape(len(rest[0]), -1) @ self.weights[2].T
        states = [state[0] for state in rest[self.n_static :]] or self.memory
        if not states or len(states[0]) != x.shape[1]:
            states = [np.zeros((x.shape[1], self.width), np.float32)] * self.n_states
        outputs = []
        for now in zip(drive, cont[..., None], strict=True):
            *states, output = self.step(_Functions(), *states, *now)
            outputs.append(output)
        self.memory = states
        return [np.stack(outputs), *(state[None] for state in states[: self.n_exposed])]

    def onnx(self, g: Graph, x: Value, cont: Value, *rest: Value) -> list[Value]:
        drive = g.reshape(x, 0, 0, -1) @ self.weights[0].T + self.weights[1]
        if self.n_static:
            drive = drive + g.Flatten(rest[0]) @ self.weights[2].T
        states = [g.Squeeze(state, [0]) for state in rest[self.n_static :]]
        states = states or [g.Expand(0.0, g.vector(g.size(x, 1), self.width))] * self.n_states
        sequences = [drive, g.Unsqueeze(cont, [2])]
        *states, outputs = g.scan(lambda *now: self.step(_Functions.of(g), *now), states, sequences)
        return [outputs, *(g.Unsqueeze(state, [0]) for state in states[: self.n_exposed])]

    def example(self, index: int, shapes: list[Shape], random: np.random.Generator) -> Any:
        return random.random(shapes[1]) < 0.8 if index == 1 else None


@register_layer()
class LSTM(_Recurrent):
    n_states, n_gates = 2, 4

    def step(self, f: _Functions, *arguments: Any) -> list[Any]:
        hidden, cell, drive, cont = arguments
        cell, hidden = _lstm_unit(f, cell, drive + (hidden * cont) @ self.weights[-1].T, cont)
        return [hidden, cell, hidden]


@register_layer()
class RNN(_Recurrent):
    """Its output has a layer of its own, after the hidden state."""

    def weight_specs(self, *shapes: Shape) -> list[Weight]:
        specs = super().weight_specs(*shapes)
        return [*specs, specs[-1], specs[1]]

    def step(self, f: _Functions, *arguments: Any) -> list[Any]:
        hidden, drive, cont = arguments
        *_, of_hidden, of_output, bias = self.weights
        hidden = f.tanh(drive + (hidden * cont) @ of_hidden.T)
        return [hidden, f.tanh(hidden @ of_output.T + bias)]
