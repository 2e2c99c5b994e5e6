"""How long a net takes, layer by layer and as a whole."""

import statistics
import time
from collections import defaultdict
from typing import Any

from caffe_port.net import Net
from caffe_port.numpy_engine import NumpyEngine
from caffe_port.trace import trace


def time_net(net: Net, inputs: dict[str, Any], repeats: int) -> float:
    """The median seconds of a forward pass, after one to warm up."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        net.set_inputs(inputs)
        net.forward()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def time_layers(net: Net, inputs: dict[str, Any], repeats: int) -> dict[tuple[str, ...], float]:
    """The median seconds of each layer in NumPy. Layers that run as one share an entry."""
    net.set_inputs(inputs)
    net.forward()
    run = trace(net.model)
    wanted = [run.final[name] for name in net.outputs if name in run.final]
    engine = NumpyEngine(net.model, run.needed_for(wanted), wanted)
    times = defaultdict(list)
    for _ in range(repeats + 1):
        started = time.perf_counter()
        for group in engine.passes(dict(inputs)):
            now = time.perf_counter()
            times[tuple(step.layer.name for step in group)].append(now - started)
            started = now
    return {names: statistics.median(seconds[1:]) for names, seconds in times.items()}
