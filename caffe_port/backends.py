"""Chooses and builds the engine for a forward pass."""

import math
from collections.abc import Callable, Mapping
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from caffe_port import devices
from caffe_port.layers.base import Shape
from caffe_port.layers.convolution import Convolution
from caffe_port.model import Model
from caffe_port.numpy_engine import NumpyEngine, Values
from caffe_port.trace import Step, Trace, trace
from msped_core.errors import InputError, check_choice

BACKENDS = ("auto", "numpy", "onnx")
Engine = Callable[[Values], list[np.ndarray]]
_SHAPE = attrgetter("shape")
_MOST_PLANS, _MOST_SESSIONS = 256, 4

# What NumPy's work costs, in the time that ONNX Runtime takes for one multiply-add.
_WINOGRAD, _PLAIN, _PER_VALUE, _PER_LAYER = 0.4, 1.5, 100, 20_000_000


class Plan(NamedTuple):
    """How to run part of a net at one size. `engine` gives the blobs in `kept`."""

    backend: str
    engine: Engine
    kept: list[str]
    shapes: dict[str, Shape]


class _Session(NamedTuple):
    """An engine in ONNX Runtime, and the only input sizes that it takes; None for any."""

    engine: Engine
    fixed_to: dict[str, Shape] | None


class Planner:
    """Makes plans for one net, and remembers them until its weights change."""

    def __init__(self, model: Model, backend: str, device: str | None) -> None:
        check_choice("backend", backend, BACKENDS)
        if device is not None and devices.resolve(device) == "cuda" and backend == "numpy":
            raise InputError("The numpy backend runs on the CPU. Use onnx or auto for a GPU.")
        self.model, self.backend, self.device = model, backend, device
        self.traces: dict[tuple[int, int], Trace] = {}
        self.plans: dict[Any, Plan] = {}
        self.ranks: dict[str, int] = {}
        self.sessions: dict[Any, _Session] = {}

    def forget(self) -> None:
        """Drop everything that was made from the weights."""
        self.plans.clear()
        self.sessions.clear()

    def trace(self, span: tuple[int, int]) -> Trace:
        """The steps of the layers from ``span[0]`` to before ``span[1]``."""
        if span not in self.traces:
            self.traces[span] = trace(self.model, slice(*span))
        return self.traces[span]

    def plan(self, span: tuple[int, int], wanted: frozenset[str], sources: Values) -> Plan:
        """The plan that gives at least those `wanted` blobs that the layers write.

        A blob as it is before a layer overwrites it may be wanted too, by its name in the `trace`.
        """
        key = span, wanted, devices.mode.device, *map(_SHAPE, sources.values())
        if (plan := self.plans.get(key)) is None:
            plan = self._make(span, wanted, {name: array.shape for name, array in sources.items()})
            if len(self.plans) >= _MOST_PLANS:
                self.plans.clear()
            self.plans[key] = plan
        return plan

    def _make(self, span: tuple[int, int], wanted: frozenset[str], given: dict[str, Shape]) -> Plan:
        # Layers note their axes as shapes are inferred, which spoils plans for other ranks.
        ranks = {name: len(shape) for name, shape in given.items()}
        if any(self.ranks.get(name, rank) != rank for name, rank in ranks.items()):
            self.plans.clear()
        self.ranks |= ranks
        run = self.trace(span)
        inferred = self.model.infer_shapes(given, slice(*span))
        blob_shapes = {name: shape for name, shape in inferred.items() if name in run.final}
        # What cannot be computed a second time has to be kept from the first.
        repeatable = all(step.layer.repeatable for step in run.steps)
        kept = [name for name in run.final if name in wanted or not repeatable]
        kept += sorted(name for name in wanted if run.blobs.get(name, name) != name)
        values = [run.final.get(name, name) for name in kept]
        steps, shapes = run.needed_for(values), run.shapes(given)

        backend, device = self._choose(steps, shapes)
        if backend == "numpy":
            return Plan(backend, NumpyEngine(self.model, steps, values), kept, blob_shapes)

        # A session for fixed sizes is a little faster. If they change, one for any size follows.
        key = span, tuple(kept), device, *map(_open_sizes, given.values())
        session = self.sessions.get(key)
        if session is None or session.fixed_to not in (given, None):
            is_fixed = session is None
            self._make_room(key)
            engine = _in_stages(self.model, steps, values, shapes, is_fixed, device)
            session = self.sessions[key] = _Session(engine, given if is_fixed else None)
        return Plan(backend, session.engine, kept, blob_shapes)

    def _choose(self, steps: list[Step], shapes: Mapping[str, Shape]) -> tuple[str, str]:
        """The backend and the device."""
        if self.backend == "numpy":
            return "numpy", "cpu"
        device = devices.resolve(self.device or devices.mode.device)
        if self.backend == "auto" and device == "cpu" and numpy_is_faster(steps, shapes):
            return "numpy", "cpu"
        return "onnx", device

    def _make_room(self, key: Any) -> None:
        """Each session holds a copy of the weights, so its predecessor or the oldest goes."""
        if key in self.sessions or len(self.sessions) >= _MOST_SESSIONS:
            del self.sessions[key if key in self.sessions else next(iter(self.sessions))]
            self.plans.clear()


def numpy_is_faster(steps: list[Step], shapes: Mapping[str, Shape]) -> bool:
    """An estimate for the CPU: NumPy wins if our convolution has most of the work."""
    ours = theirs = 0.0
    for layer, bottoms, tops in steps:
        sizes = [shapes[name] for name in bottoms]
        work = layer.multiply_adds(*sizes)
        is_fast = isinstance(layer, Convolution) and layer.uses_winograd(sizes[0])
        rate = _WINOGRAD * _tile_overhead(shapes[tops[0]], layer.window) if is_fast else _PLAIN
        ours += work * rate + _PER_LAYER
        if not is_fast and layer.type not in ("ReLU", "Dropout"):
            ours += _PER_VALUE * sum(math.prod(shapes[name]) for name in (*bottoms, *tops))
        theirs += work
    return ours < 0.85 * theirs


def _tile_overhead(top: Shape, window: Any) -> float:
    """The fast convolution computes whole tiles of 4 x 4, even for a map of one pixel."""
    axes = zip(top[2:], window.dilation, strict=True)
    return math.prod(4 * step * math.ceil(n / (4 * step)) / n for n, step in axes)


def _open_sizes(shape: Shape) -> tuple[int | None, ...]:
    return tuple(n if axis == 1 and len(shape) == 4 else None for axis, n in enumerate(shape))


def _in_stages(
    model: Model,
    steps: list[Step],
    wanted: list[str],
    shapes: Mapping[str, Shape],
    is_fixed: bool,
    device: str,
) -> Engine:
    """ONNX Runtime for each run of steps that it can take, and NumPy for those in between."""
    from caffe_port.onnx_engine import OnnxEngine

    def suits_onnx(step: Step) -> bool:
        return step.layer.repeatable and not step.layer.onnx_obstacle

    if not model.uncertain_blobs() <= set(model.outputs):  # A stage may get any number of RoIs.
        is_fixed = False
    stages: list[tuple[Engine, list[str]]] = []
    later = list(wanted)
    for in_onnx, group in reversed([(key, list(run)) for key, run in groupby(steps, suits_onnx)]):
        written = {top for step in group for top in step.tops}
        read = [bottom for step in group for bottom in step.bottoms if bottom not in written]
        gives = [name for name in dict.fromkeys(later) if name in written]
        if in_onnx:
            inputs: Any = {
                name: shapes[name] if is_fixed else _open_sizes(shapes[name]) for name in read
            }
            stages.insert(0, (OnnxEngine(model, group, gives, shapes, inputs, device), gives))
        else:
            stages.insert(0, (NumpyEngine(model, group, gives), gives))
        later += read
    if len(stages) == 1:
        return stages[0][0]

    def run_stages(sources: Values) -> list[np.ndarray]:
        values = dict(sources)
        for engine, names in stages:
            values.update(zip(names, engine(values), strict=True))
        return [values[name] for name in wanted]

    return run_stages
