"""Turns steps into an ONNX model, and runs that in ONNX Runtime."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from caffe_port import devices
from caffe_port.layers.base import Shape
from caffe_port.model import Model
from caffe_port.onnx_graph import Dimension, Graph, Value, describe
from caffe_port.trace import Step
from msped_core.errors import InputError
from msped_core.threads import get_threads

_ONLY_FATAL = 4
_SMALL = 2**14


def build_graph(
    model: Model, steps: Iterable[Step], shapes: Mapping[str, Shape], g: Graph | None = None
) -> Graph:
    """The nodes of these steps, in a new graph or after those of `g`. Each value keeps its name."""
    g = g or Graph()
    for layer, bottoms, tops in steps:
        g.scope, first_node = layer.name, len(g.nodes)
        with model.blaming(layer):
            results = layer.onnx(g, *(Value(g, name, shapes[name]) for name in bottoms))
        for result, name in zip(
            results if isinstance(results, list) else [results], tops, strict=False
        ):
            g.rename(result, name, first_node)
    return g


def start_session(
    light: onnx.ModelProto,
    constants: dict[str, np.ndarray],
    device: str = "cpu",
    brief: bool = False,
    optimised: bool = True,
) -> Any:
    """An ONNX Runtime session. It reads the large constants from our arrays, and copies them.

    A `brief` one, for a pass or two, saves the memory that would make later passes faster. One that
    is not `optimised` runs each node as it is written.
    """
    import onnxruntime

    model = onnx.ModelProto()
    model.CopyFrom(light)
    for name, array in constants.items():
        tensor = describe(model, name, array)
        tensor.data_location = tensor.EXTERNAL
        tensor.external_data.add(key="location", value="memory")
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = _ONLY_FATAL, get_threads()
    options.enable_cpu_mem_arena = options.enable_mem_pattern = not brief
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", str(int(brief)))
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in constants.values()]
    options.add_external_initializers(list(constants), values)
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, devices.providers(device)
    )
    session.disable_fallback()
    return session


class OnnxEngine:
    """Computes the `wanted` values from `inputs`, whose dimensions may be left open with None."""

    def __init__(
        self,
        model: Model,
        steps: list[Step],
        wanted: list[str],
        shapes: Mapping[str, Shape],
        inputs: dict[str, Sequence[Dimension]],
        device: str,
    ) -> None:
        self.model, self.wanted, self.inputs = model, wanted, list(inputs)
        graph = build_graph(model, steps, shapes)
        self.session = start_session(
            *graph.model(model.name, inputs, dict.fromkeys(wanted)), device
        )
        is_known = all(None not in shape for shape in inputs.values()) and not any(
            step.layer.data_dependent for step in steps
        )
        ends = {name: shapes[name] for name in (*inputs, *wanted)}
        is_small = all(0 < math.prod(shape) <= _SMALL for shape in ends.values())
        self.binding = self._bind(ends) if is_known and is_small and device == "cpu" else None

    def __call__(self, sources: dict[str, np.ndarray]) -> list[np.ndarray]:
        try:
            if self.binding is None:
                return self.session.run(self.wanted, {name: sources[name] for name in self.inputs})
            for name in self.inputs:
                self.bound[name][...] = sources[name]
            self.session.run_with_iobinding(self.binding)
            return list(map(np.ndarray.copy, self.results))
        except Exception as error:  # ONNX Runtime's errors have no common class of their own.
            raise InputError(f"{self.model.source} cannot run on these inputs: {error}") from error

    def _bind(self, shapes: dict[str, Shape]) -> Any:
        """For a tiny net, copying into arrays that the session knows saves a tenth of its time."""
        from onnxruntime import OrtValue

        self.bound = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
        self.results = [self.bound[name] for name in self.wanted]
        binding = self.session.io_binding()
        for name, array in self.bound.items():
            bind = (
                binding.bind_ortvalue_input if name in self.inputs else binding.bind_ortvalue_output
            )
            bind(name, OrtValue.ortvalue_from_numpy(array))
        return binding
