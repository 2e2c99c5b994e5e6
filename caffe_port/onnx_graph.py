"""A small notation for ONNX graphs: ``g.Relu(x * 2.0 + 1.0)`` adds three nodes.

Among the inputs of an operator, a Python float is a float32 constant, an int or a list of ints is
int64, an array is itself, and None is left out.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSET = 19  # The first with the AveragePool that ONNX Runtime gets right.
_IR_VERSION = 9
_LARGE = 4096  # Arrays of this many bytes stay outside the model until it is needed whole.
Dimension = int | str | None


class Value:
    """A tensor in a graph. `shape` is only an example: a node may rely on its length alone."""

    __array_ufunc__ = None  # So that `array * value` comes here.

    def __init__(self, graph: "Graph", name: str, shape: tuple[int, ...] = ()) -> None:
        self.graph, self.name, self.shape = graph, name, shape

    @property
    def ndim(self) -> int:
        """The number of axes of a layer's bottom."""
        return len(self.shape)

    def __add__(self, other: Any) -> "Value":
        return self.graph.Add(self, other)

    def __sub__(self, other: Any) -> "Value":
        return self.graph.Sub(self, other)

    def __rsub__(self, other: Any) -> "Value":
        return self.graph.Sub(other, self)

    def __mul__(self, other: Any) -> "Value":
        return self.graph.Mul(self, other)

    def __truediv__(self, other: Any) -> "Value":
        return self.graph.Div(self, other)

    def __rtruediv__(self, other: Any) -> "Value":
        return self.graph.Div(other, self)

    def __matmul__(self, other: Any) -> "Value":
        return self.graph.MatMul(self, other)

    __radd__, __rmul__ = __add__, __mul__


class Graph:
    """Collects nodes. Any attribute with a capital letter is the ONNX operator of that name."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, np.ndarray] = {}
        self.scope = ""  # The layer whose nodes are being added.
        self._by_identity: dict[int, str] = {}
        self._numbers = count()

    def __getattr__(self, operator: str) -> Callable[..., Any]:
        if not operator[0].isupper():
            raise AttributeError(operator)
        return partial(self._add, operator)

    def size(self, x: Value, start: int, end: int | None = None) -> Value:
        """The length of one axis, or of those from `start` to `end`, as a vector."""
        return self.Shape(x, start=start, end=start + 1 if end is None else end)

    def vector(self, *parts: Value | int) -> Value | list[int]:
        """Whole numbers and vectors, joined."""
        if all(isinstance(part, int) for part in parts):
            return list(parts)  # type: ignore[arg-type]
        return self.Concat(*([part] if isinstance(part, int) else part for part in parts), axis=0)

    def reshape(self, x: Value, *sizes: Value | int) -> Value:
        """As in Caffe, 0 keeps an axis as it is and -1 takes what is left."""
        return self.Reshape(x, self.vector(*sizes))

    def slice(self, x: Value, start: int, end: int, axis: int = -1) -> Value:
        """``x[start:end]`` along one axis."""
        return self.Slice(x, [start], [end], [axis])

    def arange(self, length: Value) -> Value:
        """0.0, 1.0, ... for a vector that holds one length."""
        return self.Range(0.0, self.to_float(self.Squeeze(length)), 1.0)

    def to_float(self, x: Value) -> Value:
        """`x` as float32."""
        return self.Cast(x, to=TensorProto.FLOAT)

    def to_int(self, x: Value) -> Value:
        """`x` as int64, cut towards zero."""
        return self.Cast(x, to=TensorProto.INT64)

    def scan(
        self, step: Callable[..., list[Value]], states: list[Value], sequences: list[Value]
    ) -> list[Value]:
        """Run ``step(*states, *items)``, which gives new states and an output, along axis 0."""
        outer, self.nodes = self.nodes, []
        inputs = [Value(self, self._fresh("item")) for _ in states + sequences]
        results = [self.Identity(result) for result in step(*inputs)]
        ins, outs = ([_declare(value.name, None) for value in side] for side in (inputs, results))
        body, self.nodes = helper.make_graph(self.nodes, self._fresh("step"), ins, outs), outer
        attributes = {"body": body, "num_scan_inputs": len(sequences)}
        return self.Scan(*states, *sequences, outputs=len(results), **attributes)

    def rename(self, value: Any, name: str, first_node: int) -> None:
        """Call a layer's result `name`. Its own nodes start at `first_node`."""
        own = self.nodes[first_node:]
        old = value.name if isinstance(value, Value) else ""
        if not (old.startswith(f"{self.scope}::") and any(old in node.output for node in own)):
            self.Identity(value)
            self.nodes[-1].output[0] = name
            return
        for node in own:
            for names in (node.input, node.output):
                names[:] = [name if each == old else each for each in names]
        value.name = name

    def model(
        self,
        name: str,
        inputs: dict[str, Sequence[Dimension]],
        outputs: dict[str, Sequence[Dimension] | None],
    ) -> tuple[onnx.ModelProto, dict[str, np.ndarray]]:
        """The model without its large constants, and those. `embed` puts them in."""
        large = {key: array for key, array in self.constants.items() if array.nbytes >= _LARGE}
        small = [
            numpy_helper.from_array(a, key) for key, a in self.constants.items() if key not in large
        ]
        ins, outs = ([_declare(*item) for item in side.items()] for side in (inputs, outputs))
        graph = helper.make_graph(self.nodes, name or "net", ins, outs, initializer=small)
        versions = {"opset_imports": [helper.make_opsetid("", OPSET)], "ir_version": _IR_VERSION}
        return helper.make_model(graph, producer_name="msped", **versions), large

    def _add(
        self, operator: str, *inputs: Any, outputs: int | None = None, **attributes: Any
    ) -> Any:
        results = [Value(self, self._fresh(operator)) for _ in range(outputs or 1)]
        names = [self._input(each) for each in inputs], [result.name for result in results]
        self.nodes.append(helper.make_node(operator, *names, name=results[0].name, **attributes))
        return results if outputs else results[0]

    def _input(self, value: Any) -> str:
        if value is None or isinstance(value, Value):
            return value.name if value else ""
        if id(value) not in self._by_identity:
            array = np.asarray(value)
            is_float = array.dtype.kind == "f" and not (isinstance(value, list) and not value)
            array = np.asarray(array, np.float32 if is_float else np.int64, order="C")
            self.constants[name := self._fresh("constant")] = array
            if array is not value:
                return name
            self._by_identity[id(value)] = name  # Shared weights are stored once.
        return self._by_identity[id(value)]

    def _fresh(self, kind: str) -> str:
        return f"{self.scope}::{kind}_{next(self._numbers)}"


def embed(model: onnx.ModelProto, constants: dict[str, np.ndarray]) -> onnx.ModelProto:
    """Move the `constants` into the model, one by one, so that few are in memory twice."""
    for name in list(constants):
        array = constants.pop(name)
        describe(model, name, array).raw_data = array.tobytes()
    return model


def describe(model: onnx.ModelProto, name: str, array: np.ndarray) -> TensorProto:
    """Add a constant to the model that has no values yet."""
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    return model.graph.initializer.add(name=name, dims=array.shape, data_type=kind)


def _declare(name: str, shape: Sequence[Dimension] | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
