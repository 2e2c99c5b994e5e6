"""The solver against real Caffe's recorded steps, and the PyTorch forms against the NumPy ones."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import caffe_port
from caffe_port import winograd_gradients
from caffe_port.solver import Solver
from msped_core import set_threads
from msped_core.errors import InputError
from tests.caffe.nets import TRUNK, assert_close, conv, dense, layer, noise, pool, source
from tests.damage import damaged

FIXED = 'base_lr: 0.1 lr_policy: "fixed"'
REGRESSION = TRUNK + dense("fc", "p", 5) + source("to", 1, 5) + layer("EuclideanLoss", "l", "fc to")
INPUTS = {"data": noise(1, 3, 8, 10), "to": noise(1, 5)}


def solver_of(net, text=FIXED, **options):
    Path("train.prototxt").write_text(net)
    Path("solver.prototxt").write_text(f'net: "train.prototxt" {text}')
    caffe_port.set_random_seed(0)
    return Solver("solver.prototxt", **options)


def flat(weights):
    return np.concatenate([blob.ravel() for blobs in weights.values() for blob in blobs])


@pytest.mark.parametrize("case", ["rpn_bvlc", "rpn_bvlc_iter_size_clip", "rpn_fork"])
def test_losses_gradients_and_three_steps_are_caffes(data, case):
    folder = data / "caffe/training" / case
    expected = dict(np.load(folder / "expected.npz"))
    solver = Solver(folder / "solver.prototxt", caffe_port.read_weights(folder / "init.caffemodel"))
    net = solver.net

    def check(ours, key):
        np.testing.assert_allclose(ours, expected[key], rtol=1e-5, atol=2e-6, err_msg=key)

    for step in ("step0", "step1", "step2"):
        inputs = {name: expected[f"{step}:input:{name}"] for name in net.model.inputs}
        blobs = net.forward(inputs)
        for name in ("loss_cls", "loss_bbox"):
            check(blobs[name].detach().numpy(), f"{step}:blob:{name}")
        solver.differentiate(lambda inputs=inputs: net.forward(inputs))
        for name, tensors in net.params.items():
            for index, tensor in enumerate(tensors):
                summed = torch.zeros_like(tensor) if tensor.grad is None else tensor.grad
                check(summed.numpy() / solver.param.iter_size, f"{step}:grad:{name}:{index}")
        solver.update()
        for name, arrays in net.weights().items():
            for index, array in enumerate(arrays):
                check(array, f"{step}:param_after:{name}:{index}")


@pytest.mark.parametrize(
    ("bottoms", "gradient"),
    [("c to w", [0.5, 1]), ("c to w one", [2.5, 5])],
    ids=["RPN+BF leaves the weight out", "py-faster-rcnn has the true gradient"],
)
def test_the_smooth_l1_gradient_of_each_fork(bottoms, gradient):
    shape = 1, 2, 1, 1
    net = "".join(source(name, *shape) for name in ("data", "to", "w", "one"))
    net += conv("c", "data", 2, "kernel_size: 1") + layer("SmoothL1Loss", "l", bottoms)
    solver = solver_of(net, weights={"c": [np.zeros((2, 2, 1, 1)), np.array([0.1, 3])]})
    values = {"data": 0, "to": 0, "w": 5, "one": 1}
    inputs = {name: np.full(shape, value) for name, value in values.items()}
    solver.differentiate(lambda: solver.net.forward(inputs))
    np.testing.assert_allclose(solver.net.params["c"][1].grad, gradient, rtol=1e-6)


@pytest.mark.parametrize(
    "middle",
    [
        pool("m", "c", "kernel_size: 3 stride: 2"),
        pool("m", "c", "kernel_size: 2 stride: 2 pad: 1"),
        pool("m", "c", "kernel_size: 2 stride: 3 round_mode: FLOOR"),
        pool("m", "c", "global_pooling: true"),
        conv("m", "c", 6, "kernel_size: 3 stride: 2 dilation: 2 group: 2 bias_term: false"),
        layer("ReLU", "m", "c", settings="relu_param { negative_slope: 0.2 }"),
        layer("ReLU", "r", "c") + layer("Concat", "m", "c r"),
        layer("Split", "s", "c", "a b") + layer("Eltwise", "m", "a b c"),
        conv("d", "c", 4)
        + layer("Eltwise", "m", "c d", settings="eltwise_param { operation: MAX }"),
        layer("Flatten", "m", "c"),
    ],
)
def test_each_form_gives_the_loss_of_the_numpy_form_and_its_slope(middle):
    net = source("data", 2, 3, 7, 9) + conv("c", "data", 4) + middle + dense("fc", "m", 3)
    solver = solver_of(net + source("label", 2) + layer("SoftmaxWithLoss", "l", "fc label"))
    inputs = {"data": noise(2, 3, 7, 9), "label": np.array([2, 0], np.float32)}
    losses = solver.differentiate(lambda: solver.net.forward(inputs))

    def loss(shift):
        weights = solver.net.weights()
        weights["c"][1][0] += shift
        caffe_port.write_weights(weights, "net.caffemodel")
        plain = caffe_port.Net("train.prototxt", "net.caffemodel", caffe_port.TRAIN)
        return float(plain.forward(**inputs)["l"])

    assert losses["l"] == pytest.approx(loss(0), rel=1e-5)
    slope = (loss(1e-3) - loss(-1e-3)) / 2e-3
    assert solver.net.params["c"][1].grad[0].item() == pytest.approx(slope, abs=2e-3)


@settings(max_examples=25)
@given(
    *[st.integers(1, high) for high in (2, 20, 140)], *[st.integers(3, 13)] * 2, st.integers(0, 2)
)
def test_winograds_gradients_are_those_of_pytorch(batch, depth, count, height, width, pad):
    x, filters = noise(batch, depth, height, width), noise(count, depth, 3, 3) / 10
    tensors = [torch.tensor(each, requires_grad=True) for each in (x, filters, noise(count))]
    top = torch.conv2d(*tensors, padding=pad).relu()
    above = noise(*top.shape) / 10
    top.backward(torch.tensor(above))
    passed, of_bias = winograd_gradients.before_relu(above, top.detach().numpy(), relu=True)
    assert_close(winograd_gradients.of_bottom(passed, filters, (pad, pad)), tensors[0].grad.numpy())
    assert_close(winograd_gradients.of_filters(passed, x, (pad, pad)), tensors[1].grad.numpy())
    assert_close(of_bias, tensors[2].grad.numpy())


def test_large_convolutions_take_the_same_step_on_the_fast_path(monkeypatch):
    net = source("data", 1, 32, 50, 47) + conv("a", "data", 40) + layer("ReLU", "r", "a", "a")
    net += conv("b", "a", 36) + source("to", 1, 36, 50, 47) + layer("EuclideanLoss", "l", "b to")
    inputs = {"data": noise(1, 32, 50, 47), "to": noise(1, 36, 50, 47)}

    def step():
        solver = solver_of(net, 'base_lr: 1e-4 lr_policy: "fixed"')
        blobs = solver.net.forward(inputs)
        solver.step(lambda: blobs)
        return flat(solver.net.weights()), type(blobs["b"].grad_fn).__name__

    set_threads(3)
    fast, kind = step()
    set_threads(1)
    np.testing.assert_array_equal(step()[0], fast)
    monkeypatch.setattr("caffe_port.layers.convolution.WINOGRAD_FROM", 10**12)
    plain, other_kind = step()
    assert "Winograd" in kind
    assert "Winograd" not in other_kind
    np.testing.assert_allclose(fast, plain, atol=1e-5)


def test_adam_follows_caffes_formula():
    text = f'{FIXED} type: "Adam" momentum: 0.9 momentum2: 0.99 delta: 0.01 weight_decay: 0.1'
    solver = solver_of(REGRESSION, text)
    tensor = solver.net.params["fc"][0]
    weights, first, second = tensor.detach().double().numpy(), 0, 0
    for t in (1, 2, 3):
        solver.differentiate(lambda: solver.net.forward(INPUTS))
        gradient = tensor.grad.numpy() + 0.1 * weights
        first, second = 0.9 * first + 0.1 * gradient, 0.99 * second + 0.01 * gradient**2
        weights -= 0.1 * np.sqrt(1 - 0.99**t) / (1 - 0.9**t) * first / (np.sqrt(second) + 0.01)
        solver.update()
        np.testing.assert_allclose(tensor.detach(), weights, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "warm_up", "rates"),
    [
        ('"step" stepsize: 2 gamma: 0.5', 0, [1, 1, 0.5, 0.5, 0.25]),
        ('"multistep" stepvalue: 1 stepvalue: 4 gamma: 0.5', 0, [1, 0.5, 0.5, 0.5, 0.25]),
        ('"exp" gamma: 0.5', 0, [1, 0.5, 0.25]),
        ('"inv" gamma: 1 power: 2', 0, [1, 1 / 4, 1 / 9]),
        ('"poly" max_iter: 4 power: 1', 0, [1, 0.75, 0.5, 0.25, 0]),
        ('"fixed"', 3, [0.25, 0.5, 0.75, 1, 1]),
    ],
)
def test_rate_policies(text, warm_up, rates):
    solver = solver_of(REGRESSION, f"base_lr: 1 lr_policy: {text}", warm_up=warm_up)
    for solver.iter, rate in enumerate(rates):
        assert solver.rate == pytest.approx(rate)


@pytest.mark.parametrize("kind", ["SGD", "Adam"])
def test_a_restored_solver_takes_the_same_steps(kind):
    text = f'base_lr: 0.01 lr_policy: "exp" gamma: 0.9 momentum: 0.9 type: "{kind}"'
    first, second = solver_of(REGRESSION, text), solver_of(REGRESSION, text)
    first.step(lambda: first.net.forward(INPUTS))
    second.restore(first.state())
    for solver in (first, second):
        solver.step(lambda solver=solver: solver.net.forward(INPUTS))
    np.testing.assert_array_equal(flat(first.net.weights()), flat(second.net.weights()))
    with pytest.raises(InputError, match="another net"):
        solver_of(REGRESSION.replace('"fc"', '"other"'), text).restore(first.state())


def test_shared_weights_get_the_sum_of_their_gradients():
    shared = (
        'param { name: "w" } convolution_param { num_output: 1 kernel_size: 1 bias_term: false }'
    )
    net = source("x", 1, 1, 1, 1) + layer("Convolution", "a", "x", settings=shared)
    net += layer("Convolution", "b", "a", settings=f"loss_weight: 1 {shared}")
    solver = solver_of(net, weights={"a": [np.full((1, 1, 1, 1), 3.0)]})
    assert solver.step(lambda: solver.net.forward({"x": np.ones((1, 1, 1, 1))})) == {"b": 9}
    assert flat(solver.net.weights()) == pytest.approx([3 - 0.1 * 6] * 2)


@pytest.mark.parametrize(
    ("net", "text", "message"),
    [
        (REGRESSION, f'{FIXED} type: "RMSProp"', "solver.prototxt: Unknown solver type"),
        (REGRESSION, f"{FIXED} solver_type: NESTEROV", "Unknown solver type"),
        (REGRESSION, 'lr_policy: "stepp"', "Did you mean step"),
        (REGRESSION, 'lr_policy: "step"', "stepsize must be at least 1"),
        (REGRESSION, f"{FIXED} momentum2: 1", "momentum2 must be from 0 to below 1"),
        (REGRESSION, f"{FIXED} gamma: nan", "gamma must be a finite number"),
        (REGRESSION, f"{FIXED} stepvalue: [5, 2]", "each stepvalue must follow"),
        (TRUNK, FIXED, "has no loss"),
        (REGRESSION + layer("TanH", "t", "p"), FIXED, r"layer t \(TanH\): it cannot be trained"),
    ],
)
def test_what_cannot_be_trained_is_named(net, text, message):
    with pytest.raises(InputError, match=message):
        solver_of(net, text)


@pytest.mark.parametrize("policy", ["inv", "poly", "step"])
def test_a_damaged_solver_is_refused_or_takes_a_step(write, policy):
    numbers = "gamma: 0.5 power: 2 max_iter: 9 stepsize: 1 momentum: 0.9 momentum2: 0.9 delta: 1"
    solver_of(REGRESSION, f'base_lr: 0.1 lr_policy: "{policy}" {numbers} type: "Adam"')
    for content in damaged(Path("solver.prototxt").read_bytes(), 60):
        with suppress(InputError, OSError):
            solver = Solver(write("bad.prototxt", content))
            solver.step(lambda solver=solver: solver.net.forward(INPUTS))
            assert 0 <= solver.rate < np.inf


def test_missing_and_unfitting_inputs_are_named():
    solver = solver_of(REGRESSION)
    with pytest.raises(InputError, match="without all of the inputs data, to"):
        solver.step(lambda: solver.net.forward({"data": INPUTS["data"]}))
    with pytest.raises(InputError, match=r"layer fc .* do not fit"):
        solver.net.forward({"data": noise(1, 3, 20, 20)})
