"""pycaffe's interface, on both backends."""

import cv2
import numpy as np
import pytest

import caffe_port as caffe
from caffe_port import devices
from msped_core import InputError
from tests.caffe.nets import CLASSIFIER, TRUNK, assert_close, conv, layer, noise, save, source

X = noise(1, 3, 8, 10)


@pytest.fixture(params=["numpy", "onnx"])
def backend(request):
    return request.param


@pytest.fixture
def net(backend):
    return caffe.Net(*save(CLASSIFIER), caffe.TEST, backend=backend)


def test_an_ordinary_script():
    prototxt, weights = map(str, save(CLASSIFIER))
    cv2.imwrite("blue.png", np.full((20, 30, 3), (200, 100, 50), np.uint8))
    with open("mean.binaryproto", "wb") as file:
        file.write(caffe.io.array_to_blobproto(np.full((1, 3, 4, 4), 10.0)).SerializeToString())

    caffe.set_mode_cpu()
    net = caffe.Net(prototxt, weights, caffe.TEST)
    blob = caffe.proto.caffe_pb2.BlobProto()
    with open("mean.binaryproto", "rb") as file:
        blob.ParseFromString(file.read())
    transformer = caffe.io.Transformer({"data": net.blobs["data"].data.shape})
    transformer.set_transpose("data", (2, 0, 1))
    transformer.set_mean("data", caffe.io.blobproto_to_array(blob)[0].mean(1).mean(1))
    transformer.set_raw_scale("data", 255)
    transformer.set_channel_swap("data", (2, 1, 0))
    net.blobs["data"].reshape(2, 3, 8, 10)
    net.blobs["data"].data[...] = transformer.preprocess("data", caffe.io.load_image("blue.png"))
    prob = net.forward()["prob"]

    np.testing.assert_allclose(net.blobs["data"].data[1, :, 4, 4], [190, 90, 40], atol=1e-3)
    np.testing.assert_allclose(
        transformer.deprocess("data", net.blobs["data"].data[0])[0, 0] * 255,
        [50, 100, 200],
        atol=1e-3,
    )
    assert [(k, v.data.shape) for k, v in net.blobs.items()][1:3] == [
        ("c", (2, 4, 8, 10)),
        ("p", (2, 4, 4, 5)),
    ]
    assert [(k, v[0].data.shape) for k, v in net.params.items()] == [
        ("c", (4, 3, 3, 3)),
        ("fc", (5, 80)),
    ]
    assert (net.blobs["p"].num, net.blobs["p"].width, net.blobs["p"].count) == (2, 5, 160)

    settings = {"mean": np.full(3, 10), "raw_scale": 255, "channel_swap": (2, 1, 0)}
    classifier = caffe.Classifier(prototxt, weights, image_dims=(12, 12), **settings)
    for oversample in (True, False):
        assert_close(classifier.predict([caffe.io.load_image("blue.png")] * 2, oversample), prob)


def test_every_way_to_open_a_net():
    prototxt, weights = save(CLASSIFIER)
    later = caffe.Net(prototxt, caffe.TEST)
    later.copy_from(weights)
    nets = [later, caffe.Net(prototxt, caffe.TEST, weights=weights), caffe.Net(prototxt, weights)]
    assert len({net.forward(data=X)["prob"].tobytes() for net in nets}) == 1


def test_inner_blobs_show_the_pass_that_ran(net):
    expected = {name: array.copy() for name, array in net.forward(["c", "p"], data=X).items()}
    assert expected["c"].min() == 0  # The ReLU has overwritten it.
    net.forward(data=X)
    net.blobs["data"].data[...] = 0
    net.params["c"][0].data[...] = 0
    for name in ("p", "c"):
        assert_close(net.blobs[name].data, expected[name])


def test_a_held_array_stays_the_blobs_memory(net):
    data, inner = net.blobs["data"].data[0], net.blobs["p"].data
    for factor in (1, 2):
        data[...] = factor * X[0]
        net.forward()
        assert_close(
            inner, caffe.Net("net.prototxt", "net.caffemodel").forward(["p"], data=factor * X)["p"]
        )


def test_results_of_earlier_passes_are_not_overwritten(net):
    first = net.forward(data=X)["prob"]
    kept = first.copy()
    assert not np.array_equal(net.forward(data=-X)["prob"], kept)
    assert np.array_equal(first, kept)


def test_edits_to_weights_take_effect(net):
    before = net.forward(["fc"], data=X)["fc"]
    net.params["fc"][1].data[...] += 1
    assert_close(net.forward(["fc"])["fc"], before + 1)
    held = net.params["fc"][1].data[:2]
    net.forward()
    held += 1
    assert_close(net.forward(["fc"])["fc"], before + np.float32([2, 2, 1, 1, 1]))
    net.save("edited.caffemodel")
    net.copy_from("net.caffemodel")
    assert_close(net.forward(["fc"])["fc"], before)
    assert_close(caffe.read_weights("edited.caffemodel")["fc"][1][:2], held + 2)


def test_shared_weights_are_edited_together(backend):
    shared = 'param { name: "w" } convolution_param'
    text = source("data", 1, 3, 8, 10) + (conv("a", "data", 3) + conv("b", "data", 3)).replace(
        "convolution_param", shared
    )
    net = caffe.Net(*save(text), backend=backend)
    net.params["b"][0].data[...] = 0
    assert np.ptp(net.forward(data=X)["a"], axis=(2, 3)).max() == 0


def test_start_and_end(net):
    whole = net.forward(data=X)["prob"]
    net.blobs["data"].data[...] = -X
    assert net.forward(end="c")["c"].min() < 0  # Before the ReLU.
    assert_close(net.blobs["prob"].data, whole)
    assert_close(net.forward(start="r")["prob"], net.forward()["prob"])
    net.blobs["fc"].data[...] = 0
    assert_close(net.forward(start="prob")["prob"], np.full((1, 5), 0.2, np.float32))
    with pytest.raises(InputError, match="Did you mean prob"):
        net.forward(end="porb")


def test_reshaping_between_calls(backend):
    net = caffe.Net(*save(TRUNK), backend=backend)
    for size in [(1, 3, 8, 10), (2, 3, 15, 7), (1, 3, 30, 30), (1, 3, 8, 10)]:
        net.blobs["data"].reshape(*size)
        net.reshape()
        assert net.blobs["p"].shape == (size[0], 4, (size[2] + 1) // 2, (size[3] + 1) // 2)
        net.blobs["data"].data[...] = noise(*size)
        fresh = caffe.Net(
            "net.prototxt", "net.caffemodel", input_shapes={"data": size}, backend="numpy"
        )
        assert_close(net.forward()["p"], fresh.forward(data=noise(*size))["p"])


def test_a_size_that_the_weights_do_not_fit_names_the_layer(net):
    with pytest.raises(InputError, match=r"layer fc \(InnerProduct\): bottoms of this size need"):
        net.forward(data=noise(1, 3, 20, 20))
    assert net.forward(data=X)["prob"].shape == (1, 5)


def test_forward_all_pads_the_last_batch(net):
    items = noise(5, 3, 8, 10)
    net.blobs["data"].reshape(2, 3, 8, 10)
    assert_close(net.forward_all(data=items)["prob"], net.forward(data=items)["prob"])


def test_phase_stage_and_level(write):
    def adds(amount, rule):
        return layer("Power", f"p{amount}", "x", "x", f"power_param {{ shift: {amount} }} {rule}")

    rules = ["include { phase: TRAIN }", 'include { stage: "a" }', "exclude { max_level: 0 }"]
    path = write("net.prototxt", source("x", 1) + "".join(map(adds, (1, 2, 4), rules)))
    assert caffe.Net(path, caffe.TEST).forward(x=[0])["x"] == 0
    assert caffe.Net(path, caffe.TRAIN, stages=["a"]).forward(x=[0])["x"] == 3
    assert caffe.Net(path, caffe.TEST, level=1).forward(x=[0])["x"] == 4


def test_an_lstm_remembers_the_pass_before(backend):
    settings = 'recurrent_param { num_output: 3 weight_filler { type: "gaussian" } }'
    files = save(
        source("x", 4, 2, 5)
        + source("cont", 4, 2)
        + layer("LSTM", "h", "x cont", settings=settings)
    )
    x, cont = noise(4, 2, 5), np.ones((4, 2))
    net = caffe.Net(*files, backend=backend)
    halves = [net.forward(x=x[part], cont=cont[part])["h"] for part in (slice(2), slice(2, 4))]
    assert_close(np.vstack(halves), caffe.Net(*files).forward(x=x, cont=cont)["h"])


def test_dropout_in_training_is_not_drawn_again(write, backend):
    text = source("x", 1000) + layer("Dropout", "d", "x") + layer("AbsVal", "y", "d")
    net = caffe.Net(write("net.prototxt", text), caffe.TRAIN, backend=backend)
    y = net.forward(x=np.ones(1000))["y"]
    assert set(y) == {0, 2}
    assert np.array_equal(net.blobs["d"].data, y)


@pytest.mark.parametrize(
    ("filler", "mean", "deviation"),
    [
        ('"gaussian" mean: 1 std: 2', 1, 2),
        ('"uniform" min: 1 max: 2', 1.5, 12**-0.5),
        ('"xavier"', 0, 400**-0.5),
        ('"xavier" variance_norm: FAN_OUT', 0, 100**-0.5),
        ('"msra" variance_norm: AVERAGE', 0, 125**-0.5),
        ('"positive_unitball"', 1 / 400, 12**-0.5 / 200),
        ('"gaussian" sparse: 25', 0, 0.5),
    ],
)
def test_fillers(write, filler, mean, deviation):
    block = f"inner_product_param {{ num_output: 100 weight_filler {{ type: {filler} }} }}"
    path = write(
        "net.prototxt", source("x", 1, 400) + layer("InnerProduct", "y", "x", settings=block)
    )
    caffe.set_random_seed(1)
    values = caffe.Net(path).params["y"][0].data
    assert values.mean() == pytest.approx(mean, abs=deviation / 30)
    assert values.std() == pytest.approx(deviation, rel=0.03)


def test_a_users_own_layer(write, backend):
    @caffe.register_layer()
    class Repeat(caffe.Layer):
        block = "repeat_param"
        fields = {"times": "uint32 = 2"}  # noqa: RUF012

        def top_shapes(self, shape):
            return [(*shape[:-1], shape[-1] * self.param.times)]

        def forward(self, x):
            return x.repeat(self.param.times, axis=-1)

    text = TRUNK + layer("Repeat", "wide", "p", settings="repeat_param { times: 3 }")
    text += layer(
        "Python", "wider", "wide", settings='python_param { module: "m" layer: "Repeat" }'
    )
    net = caffe.Net(write("net.prototxt", text + layer("TanH", "out", "wider")), backend=backend)
    out = net.forward(data=X)["out"]
    assert_close(out, np.tanh(net.blobs["p"].data.repeat(6, axis=-1)))


def test_a_gpu_that_is_not_usable_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(devices, "cuda_obstacle", lambda index: "there is no NVIDIA driver")
    for ask in (caffe.set_mode_gpu, lambda: caffe.Net(*save(TRUNK), device="cuda")):
        with pytest.raises(InputError, match="No GPU is usable: there is no NVIDIA driver"):
            ask()
    assert devices.resolve(None) == "cpu"
    assert devices.providers("cuda")[0][1]["use_tf32"] == 0


@pytest.mark.parametrize("backend", ["numpy", "onnx"])
def test_a_repeated_pass_notices_every_change(backend, write):
    text = """input: "x" input_shape { dim: [1, 2] }
        layer { name: "a" type: "Power" bottom: "x" top: "a" power_param { shift: 1 } }
        layer { name: "b" type: "Scale" bottom: "a" top: "b" }"""
    net = caffe.Net(write("net.prototxt", text), backend=backend)

    def twice(*rows):
        net.forward(x=np.zeros_like(rows))
        return net.forward(x=rows)["b"].tolist()

    assert twice([1, 2]) == [[2, 3]]
    assert net.blobs["a"].data.tolist() == [[2, 3]]
    assert twice([1, 2], [3, 4]) == [[2, 3], [4, 5]]
    assert net.blobs["x"].data.tolist() == [[1, 2], [3, 4]]
    assert twice([1, 2]) == [[2, 3]]
    net.params["b"][0].data[...] = 10
    assert net.forward(x=[[1, 2]])["b"].tolist() == twice([1, 2]) == [[20, 30]]
    net.copy_from({"b": [np.full(2, 5.0)]})
    assert net.forward(x=[[1, 2]])["b"].tolist() == [[10, 15]]
    with pytest.raises(ValueError, match="inputs are x, not y"):
        net.forward(y=[[1, 2]])
