import pytest

import caffe_port
import prototxt
from caffe_port.model import Model
from prototxt import generate

NETS = [name for name in prototxt.names() if not name.endswith("solver")]


def _weights(path, phase=caffe_port.TEST):
    specs = Model(path, phase).weight_specs
    return {layer.name: [spec.shape for spec in own] for layer, own in specs.items() if own}


def test_the_files_are_what_the_generator_writes():
    assert {name: prototxt.path(name).read_text() for name in prototxt.names()} == generate.files()


@pytest.mark.parametrize("name", [name for name in NETS if not name.endswith("test")])
def test_train_and_feature_nets_take_the_test_nets_weights(name):
    assert (
        _weights(prototxt.path(name)).items() <= _weights(prototxt.path(name.split("/")[0])).items()
    )


@pytest.mark.parametrize("name", [each.name for each in generate.ARCHITECTURES])
def test_a_kaist_frame_has_25920_anchors(name):
    model = Model(prototxt.path(name))
    shapes = model.infer_shapes(dict.fromkeys(model.inputs, (1, 3, 768, 960)))
    assert [shapes[blob] for blob in model.outputs] == [(1, 36, 48, 60), (1, 2, 9 * 48, 60)]


def test_conv5_fusion_has_no_nin_and_the_others_halve_their_channels():
    assert _weights(prototxt.path("conv5-fusion"))["conv_proposal1"][0] == (512, 1024, 3, 3)
    assert "nin" not in _weights(prototxt.path("conv5-fusion"))
    assert _weights(prototxt.path("conv3-fusion"))["nin"][0] == (256, 512, 1, 1)


def test_conv1_and_conv2_are_frozen():
    layers = Model(prototxt.path("conv1-fusion/train"), caffe_port.TRAIN).layers
    frozen = {layer.name[:5] for layer in layers if [p.lr_mult for p in layer.spec.param] == [0, 0]}
    assert frozen == {"conv1", "conv2"}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("vgg16", "vgg16_v1"), ("rpn/test", "rpn_bf_test"), ("rpn/train", "rpn_bf_train")],
)
def test_the_originals_weights_would_load(data, ours, theirs):
    assert _weights(prototxt.path(ours)) == _weights(data / f"caffe/prototxts/{theirs}.prototxt")


def test_the_solver_is_that_of_rpn_bf(data):
    ours = caffe_port.read_solver(prototxt.path("rpn/solver"))
    theirs = caffe_port.read_solver(data / "caffe/prototxts/solver_rpn_bf.prototxt")
    ours.net, ours.snapshot = theirs.net, 0
    assert ours == theirs
