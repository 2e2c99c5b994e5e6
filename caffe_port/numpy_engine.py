"""Runs steps layer by layer, and keeps a value only as long as something will read it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from caffe_port.layers.activations import ReLU
from caffe_port.layers.convolution import Convolution
from caffe_port.layers.pooling import Pooling
from caffe_port.layers.window import Window
from caffe_port.model import Model
from caffe_port.trace import Step
from msped_core.threads import serial_blas

Values = dict[str, np.ndarray]
HALVING = Window((2, 2), (2, 2), (1, 1), (0, 0), (1, 1))


class NumpyEngine:
    """Computes the `wanted` values from those that `steps` start from."""

    def __init__(self, model: Model, steps: list[Step], wanted: list[str]) -> None:
        self.model, self.steps, self.wanted = model, _chains_together(steps), wanted
        self.readers = Counter([bottom for step in steps for bottom in step.bottoms] + wanted)

    def __call__(self, sources: Values) -> list[np.ndarray]:
        return [np.array(array, order="C") for array in self.as_stored(sources)]

    def as_stored(self, sources: Values) -> list[np.ndarray]:
        """The results without a copy: in any memory order, and not to be written to."""
        values = dict(sources)
        for _ in self.passes(values):
            pass
        return [values[name] for name in self.wanted]

    def passes(self, values: Values) -> Iterator[list[Step]]:
        """Work on `values`, and pause after each group of steps that ran as one."""
        unread, done = self.readers.copy(), 0
        with serial_blas():
            while done < len(self.steps):
                group = self._group(done, values)
                bottoms = [values[name] for name in group[0].bottoms]
                tops = run_step(self.model, group[0], bottoms, fused=len(group) - 1)
                values.update(zip(group[-1].tops, tops, strict=False))
                unread.subtract(group[0].bottoms)
                for name in (*group[0].bottoms, *group[-1].tops):
                    if unread[name] <= 0:
                        values.pop(name, None)
                del bottoms, tops
                done += len(group)
                yield group

    def _group(self, first: int, values: Values) -> list[Step]:
        """A convolution takes over the ReLU after it, and on its fast path a 2 x 2 maximum too."""
        group = self.steps[first : first + 3]
        layers = [step.layer for step in group]

        def feeds(index: int) -> bool:
            (top, *more), following = group[index].tops, group[index + 1 : index + 2]
            return not more and self.readers[top] == 1 and [s.bottoms for s in following] == [[top]]

        convolution = layers[0]
        if type(convolution) is not Convolution or convolution.axis != 1 or not feeds(0):
            return group[:1]
        if type(layers[1]) is not ReLU or layers[1].param.negative_slope:
            return group[:1]
        if not feeds(1) or type(pool := layers[2]) is not Pooling:
            return group[:2]
        is_halving = pool.is_max and pool.window == HALVING and len(pool.tops) == 1
        is_fast = convolution.uses_winograd(values[group[0].bottoms[0]].shape)
        is_dilated = max(convolution.window.dilation) > 1
        return group if is_halving and is_fast and not is_dilated else group[:2]


def _chains_together(steps: list[Step]) -> list[Step]:
    """Move each step with one bottom to just after the step that gives it.

    Steps that can run as one then stand together, and parallel streams do not hold their large
    values at the same time.
    """
    followers: dict[str, list[Step]] = defaultdict(list)
    written = {top for step in steps for top in step.tops}
    pending: list[Step] = []
    for step in reversed(steps):
        follows = len(step.bottoms) == 1 and step.bottoms[0] in written
        (followers[step.bottoms[0]] if follows else pending).append(step)
    ordered = []
    while pending:
        ordered.append(pending.pop())
        pending += [step for top in reversed(ordered[-1].tops) for step in followers[top]]
    return ordered


def run_step(
    model: Model, step: Step, bottoms: list[np.ndarray], fused: int = 0
) -> list[np.ndarray]:
    """The tops of one layer, as float32. As in Caffe, overflow and NaN pass without a warning."""
    layer: Any = step.layer
    with model.blaming(layer), np.errstate(all="ignore"):
        tops = (
            layer.apply(*bottoms, relu=True, pool=fused == 2) if fused else layer.forward(*bottoms)
        )
    return [np.asarray(top, np.float32) for top in (tops if isinstance(tops, list) else [tops])]
