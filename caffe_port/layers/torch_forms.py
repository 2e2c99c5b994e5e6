"""The PyTorch form of the layers that training needs. Importing this module imports PyTorch.

A form takes the layer, its weights and its bottoms, and gives one top or a list of them. Settings
and shapes come from the layer itself.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from caffe_port.layers.activations import ReLU
from caffe_port.layers.arithmetic import Eltwise
from caffe_port.layers.base import FLT_MAX, Layer, around, require
from caffe_port.layers.convolution import Convolution
from caffe_port.layers.dense import InnerProduct
from caffe_port.layers.losses import EuclideanLoss, SmoothL1Loss, SoftmaxWithLoss
from caffe_port.layers.pooling import Pooling
from caffe_port.layers.shaping import Concat, Flatten, Reshape, Split

FORMS: dict[type[Layer], Callable[..., Any]] = {}
_LOG_FLT_MIN = math.log(np.finfo(np.float32).tiny)


def _form(*kinds: type[Layer]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        FORMS.update(dict.fromkeys(kinds, function))
        return function

    return register


def _top_shape(layer: Layer, *bottoms: Tensor) -> tuple[int, ...]:
    return layer.top_shapes(*(tuple(bottom.shape) for bottom in bottoms))[0]


@_form(Convolution)
def convolution(
    layer: Convolution, weights: list[Tensor], *bottoms: Tensor, relu: bool = False
) -> list[Tensor]:
    """`relu` stands for the layer that follows."""
    require(layer.axis == 1 and bottoms[0].ndim == 4, "training needs a bottom of four axes")
    (_, stride, dilation, pad, _), x = layer.window, bottoms[0]
    filters, bias = weights[0], weights[1] if layer.param.bias_term else None
    is_plain = max(dilation) == 1 and max(pad) <= 2 and bias is not None
    if x.is_cpu and is_plain and layer.uses_winograd(tuple(x.shape)):
        return [_Winograd.apply(x, filters, bias, pad, relu) for x in bottoms]
    grid = stride, pad, dilation, layer.group
    tops = [functional.conv2d(x, filters, bias, *grid) for x in bottoms]
    return [top.relu_() for top in tops] if relu else tops


class _Winograd(torch.autograd.Function):
    """A 3 x 3 convolution on the CPU, where PyTorch's own needs four times the multiplications."""

    @staticmethod
    def forward(
        context: Any, x: Tensor, filters: Tensor, bias: Tensor, pad: tuple[int, ...], relu: bool
    ) -> Tensor:
        from caffe_port import winograd

        at_points = winograd.transform_filters(filters.numpy())
        top = torch.from_numpy(
            winograd.convolve(x.numpy(), at_points, bias.numpy(), pad, (1, 1), relu)
        )
        context.save_for_backward(x, filters, top)
        context.pad, context.relu = pad, relu
        return top

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        from caffe_port import winograd_gradients

        x, filters, top = (tensor.numpy() for tensor in context.saved_tensors)
        above, of_bias = winograd_gradients.before_relu(gradient.numpy(), top, context.relu)
        wants_bottom, wants_filters, *_ = context.needs_input_grad
        gradients = (
            winograd_gradients.of_bottom(above, filters, context.pad) if wants_bottom else None,
            winograd_gradients.of_filters(above, x, context.pad) if wants_filters else None,
            of_bias,
        )
        return *(each if each is None else torch.from_numpy(each) for each in gradients), None, None


@_form(InnerProduct)
def _inner_product(layer: InnerProduct, weights: list[Tensor], x: Tensor) -> Tensor:
    matrix = weights[0].T if layer.param.transpose else weights[0]
    return functional.linear(x.flatten(layer.axis), matrix, *weights[1:])


@_form(ReLU)
def _relu(layer: ReLU, weights: list[Tensor], x: Tensor) -> Tensor:
    return functional.leaky_relu(x, layer.param.negative_slope)


@_form(Pooling)
def _pooling(layer: Pooling, weights: list[Tensor], x: Tensor) -> Tensor:
    require(layer.is_max and len(layer.tops) == 1, "only MAX pooling without a mask can be trained")
    window, size = layer.window_for(tuple(x.shape)), _top_shape(layer, x)[2:]
    axes = zip(size, window.stride, window.kernel, window.pad, x.shape[2:], strict=True)
    rows, columns = ((pad, (n - 1) * step + span - pad - have) for n, step, span, pad, have in axes)
    if any(rows + columns):
        x = functional.pad(x, columns + rows, value=-FLT_MAX)
    return functional.max_pool2d(x, window.kernel, window.stride)


@_form(Eltwise)
def _eltwise(layer: Eltwise, weights: list[Tensor], *bottoms: Tensor) -> Tensor:
    """In a maximum, the second bottom wins a tie with the first, and later ones lose theirs."""
    is_maximum = layer.param.operation == layer.param.MAX
    ordered = (*bottoms[1::-1], *bottoms[2:]) if is_maximum else bottoms
    return layer.combine(ordered, lambda kept, other: torch.where(other > kept, other, kept))


@_form(Concat)
def _concat(layer: Concat, weights: list[Tensor], *bottoms: Tensor) -> Tensor:
    return torch.cat(bottoms, layer.axis)


@_form(Reshape, Flatten)
def _reshape(layer: Reshape, weights: list[Tensor], x: Tensor) -> Tensor:
    return x.reshape(_top_shape(layer, x))


@_form(Split)
def _split(layer: Split, weights: list[Tensor], x: Tensor) -> list[Tensor]:
    return layer.forward(x)


@_form(SoftmaxWithLoss)
def _softmax_loss(
    layer: SoftmaxWithLoss, weights: list[Tensor], x: Tensor, labels: Tensor, *given: Tensor
) -> list[Tensor]:
    outer, count, inner = around(tuple(x.shape), layer.param.axis)
    logs = x.reshape(outer, count, inner).log_softmax(1)
    _, _, classes, valid = layer.of_label(
        np.broadcast_to(0, x.shape), labels.numpy(force=True), layer.spec.loss_param
    )
    right = logs.gather(1, torch.from_numpy(classes).to(x.device))
    right = right + (right.clamp(min=_LOG_FLT_MIN) - right).detach()  # Only the value is limited.
    shares = torch.from_numpy(valid).to(x) * (given[0].reshape(valid.shape) if given else 1)
    divisor = layer.divisor("VALID", outer, valid.size, float(shares.sum()))
    return [-(shares * right).sum() / divisor, logs.exp().reshape(x.shape)]


@_form(EuclideanLoss)
def _euclidean_loss(layer: EuclideanLoss, weights: list[Tensor], x: Tensor, to: Tensor) -> Tensor:
    return (x - to.reshape(x.shape)).square().sum() / len(x) / 2


@_form(SmoothL1Loss)
def _smooth_l1_loss(layer: SmoothL1Loss, weights: list[Tensor], x: Tensor, *rest: Tensor) -> Tensor:
    one = x.new_ones(())
    targets, inside, outside, *_ = (*(each.reshape(x.shape) for each in rest), one, one)
    error = (x - targets) * inside
    if layer.is_of_rpn_bf:
        error = _without_second_weight(error, x)
    knee = 1 / layer.param.sigma**2
    smooth = functional.smooth_l1_loss(error, torch.zeros_like(x), reduction="none", beta=knee)
    return (smooth * outside).sum() / layer.count(tuple(x.shape))


def _without_second_weight(error: Tensor, x: Tensor) -> Tensor:
    """The RPN+BF fork's backward pass leaves out the weight that the chain rule would add."""
    return error.detach() + (x - x.detach())
