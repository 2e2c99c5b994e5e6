"""Caffe's solver, over gradients from PyTorch. Importing this module imports PyTorch.

A `Solver` reads a solver prototxt. Each `Solver.step` takes a function that runs ``solver.net`` on
a batch, and ``solver.net.weights()`` gives what `caffe_port.write_weights` takes.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from caffe_port import devices
from caffe_port.caffemodel import Weights
from caffe_port.definition import read_solver
from caffe_port.layers.base import TRAIN, check_finite, require
from caffe_port.model import Model
from caffe_port.proto.schema import Message
from caffe_port.torch_net import Blobs, Learnable, TorchNet, serial_torch
from msped_core.errors import InputError, check_choice
from msped_core.files import StrPath

# The share of base_lr at a step, which counts from 0.
POLICIES: dict[str, Callable[[Message, int], float]] = {
    "fixed": lambda p, step: 1,
    "step": lambda p, step: p.gamma ** (step // p.stepsize),
    "multistep": lambda p, step: p.gamma ** bisect_right(p.stepvalue, step),
    "exp": lambda p, step: p.gamma**step,
    "inv": lambda p, step: (1 + p.gamma * step) ** -p.power,
    "poly": lambda p, step: max(1 - step / p.max_iter, 0) ** p.power,
}
_MOMENTS = {"SGD": 1, "Adam": 2}


class Solver:
    """Trains the net that a solver prototxt names, from `weights` and otherwise from fillers.

    The net's file is looked for beside the solver's. `warm_up`, which Caffe does not have, is the
    number of steps over which the rate rises from 0.
    """

    def __init__(
        self,
        prototxt: StrPath,
        weights: Weights | None = None,
        device: str | None = None,
        warm_up: int = 0,
    ) -> None:
        self.param, self.warm_up, self.iter = _read(prototxt), warm_up, 0
        param = self.param
        self.net = TorchNet(train_model(prototxt), weights, _device(device))
        self._history = {
            each.name: [torch.zeros_like(each.values) for _ in range(_MOMENTS[param.type])]
            for each in self.net.learnable
        }

    @property
    def rate(self) -> float:
        """The learning rate of the next step."""
        rising = min((self.iter + 1) / (self.warm_up + 1), 1)
        return rising * self.param.base_lr * POLICIES[self.param.lr_policy](self.param, self.iter)

    def step(self, forward: Callable[[], Blobs]) -> dict[str, float]:
        """`differentiate`, then `update`."""
        losses = self.differentiate(forward)
        self.update()
        return losses

    def differentiate(self, forward: Callable[[], Blobs]) -> dict[str, float]:
        """Sum the gradients of `iter_size` calls of `forward`. Return the mean weighted losses."""
        for each in self.net.learnable:
            each.values.grad = None
        # cuDNN's fastest kernels add in no fixed order, and TensorFloat-32 drops digits.
        with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            passes = [self.net.backward(forward()) for _ in range(self.param.iter_size)]
        return {name: sum(each[name] for each in passes) / len(passes) for name in passes[0]}

    @torch.no_grad()
    @serial_torch()
    def update(self) -> None:
        """Clip the gradients, average them, add the decay and move the weights."""
        param = self.param
        moving = [(each, g) for each in self.net.learnable if (g := each.values.grad) is not None]
        scale = 1 / param.iter_size
        if param.clip_gradients >= 0:
            norm = math.hypot(*(torch.linalg.vector_norm(g).item() for _, g in moving))
            scale *= param.clip_gradients / norm if norm > param.clip_gradients else 1
        move = self._sgd if param.type == "SGD" else self._adam
        for each, gradient in moving:
            move(each, gradient if scale == 1 else gradient.mul_(scale))
        self.iter += 1

    def state(self) -> dict[str, np.ndarray]:
        """All that changes in training, for `restore`. The arrays hold until the next update."""
        arrays = {name: tensor.numpy(force=True) for name, tensor in self._tensors().items()}
        return arrays | {"iter": np.array(self.iter)}

    @torch.no_grad()
    def restore(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state` of the same solver and net. Nothing changes if it is not."""
        for name, own in self.state().items():
            array = np.asarray(state.get(name))
            if (array.shape, array.dtype) != (own.shape, own.dtype):
                raise InputError(f"This state is of another net or solver: {name} does not fit.")
        if state["iter"] < 0:
            raise InputError("This state is damaged: its number of steps is negative.")
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.from_numpy(state[name]))
        self.iter = int(state["iter"])

    def _tensors(self) -> dict[str, Tensor]:
        return {
            f"{each.name}/{role}": tensor
            for each in self.net.learnable
            for role, tensor in zip(
                ("values", "first", "second"),
                (each.values, *self._history[each.name]),
                strict=False,
            )
        }

    def _sgd(self, each: Learnable, gradient: Tensor) -> None:
        """The rate is inside the velocity, so after a drop this differs from PyTorch's SGD."""
        (velocity,), param = self._history[each.name], self.param
        gradient.add_(each.values, alpha=param.weight_decay * each.decay_mult)
        velocity.mul_(param.momentum).add_(gradient, alpha=self.rate * each.lr_mult)
        each.values.sub_(velocity)

    def _adam(self, each: Learnable, gradient: Tensor) -> None:
        """Caffe adds `delta` before the correction of the second moment, and PyTorch after it."""
        (first, second), param = self._history[each.name], self.param
        adam(
            *([each.values], [gradient], [first], [second], []),
            [gradient.new_tensor(self.iter)],
            fused=True,
            amsgrad=False,
            maximize=False,
            beta1=param.momentum,
            beta2=param.momentum2,
            lr=self.rate * each.lr_mult,
            weight_decay=param.weight_decay * each.decay_mult,
            eps=param.delta / math.sqrt(1 - param.momentum2 ** (self.iter + 1)),
        )


def train_model(prototxt: StrPath) -> Model:
    """The net that a solver prototxt names."""
    param = _read(prototxt)
    net = Path(prototxt).parent / (param.net or param.train_net)
    return Model(net, TRAIN, param.train_state.level, param.train_state.stage)


def _read(path: StrPath) -> Message:
    param = read_solver(path)
    if param.HasField("solver_type"):  # The older spelling.
        param.type = param.SolverType.Name(param.solver_type).replace("ADAM", "Adam")
    try:
        check_choice("solver type", param.type, _MOMENTS)
        check_choice("lr_policy", param.lr_policy, POLICIES)
        check_choice("regularization_type", param.regularization_type, ["L2"])
        _check_numbers(param)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not (net := param.net or param.train_net) or not net.isprintable():
        raise InputError(f'{path} names no file with a net. Add: net: "train.prototxt"')
    return param


def _check_numbers(param: Message) -> None:
    check_finite(param)
    counts = {"step": ["stepsize"], "poly": ["max_iter"]}.get(param.lr_policy, [])
    for name in ("iter_size", *counts):
        require(getattr(param, name) >= 1, f"{name} must be at least 1")
    for name in ("base_lr", "gamma", "power", "weight_decay", "delta"):
        require(getattr(param, name) >= 0, f"{name} must not be negative")
    for name in ("momentum", "momentum2"):
        require(0 <= getattr(param, name) < 1, f"{name} must be from 0 to below 1")
    require(list(param.stepvalue) == sorted(param.stepvalue), "each stepvalue must follow the last")


def _device(asked: str | None) -> str:
    """The device that was asked for, here or by `set_mode_cpu`; otherwise a GPU if there is one."""
    has_gpu = torch.cuda.is_available()
    device = asked or devices.mode.device or ("cuda" if has_gpu else "cpu")
    check_choice("device", device, ["cpu", "cuda"])
    if device == "cuda" and not has_gpu:
        raise InputError("PyTorch finds no usable GPU. Train on the CPU (--device cpu).")
    return f"cuda:{devices.mode.index}" if device == "cuda" else device
