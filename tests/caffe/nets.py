"""Small nets of our own, and the recorded cases of real Caffe."""

import json
from pathlib import Path

import numpy as np

import caffe_port
from tests.reference import DATA


def layer(kind, name, bottoms, tops=None, settings=""):
    """One layer as prototxt. Blobs are separated by spaces, and the top defaults to the name."""
    blobs = [f'bottom: "{blob}"' for blob in bottoms.split()]
    blobs += [f'top: "{blob}"' for blob in (name if tops is None else tops).split()]
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(blobs)} {settings} }}\n'


def source(name, *shape):
    sizes = " ".join(f"dim: {n}" for n in shape)
    return layer("Input", name, "", settings=f"input_param {{ shape {{ {sizes} }} }}")


RANDOM = 'weight_filler { type: "xavier" } bias_filler { type: "uniform" min: -0.2 max: 0.2 }'


def conv(name, bottom, outputs, settings="kernel_size: 3 pad: 1", kind="Convolution"):
    block = f"convolution_param {{ num_output: {outputs} {settings} {RANDOM} }}"
    return layer(kind, name, bottom, settings=block)


def pool(name, bottom, settings="kernel_size: 2 stride: 2"):
    return layer("Pooling", name, bottom, settings=f"pooling_param {{ {settings} }}")


def dense(name, bottom, outputs):
    block = f"inner_product_param {{ num_output: {outputs} {RANDOM} }}"
    return layer("InnerProduct", name, bottom, settings=block)


TRUNK = (
    source("data", 1, 3, 8, 10)
    + conv("c", "data", 4)
    + layer("ReLU", "r", "c", "c")
    + pool("p", "c")
)
CLASSIFIER = TRUNK + dense("fc", "p", 5) + layer("Softmax", "prob", "fc")


def save(text, name="net"):
    """Write a prototxt and weights from its fillers, and return both paths."""
    prototxt, weights = Path(f"{name}.prototxt"), Path(f"{name}.caffemodel")
    prototxt.write_text(text)
    caffe_port.Net(prototxt).save(weights)
    return prototxt, weights


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4, strict=True)


def recorded(group):
    """The cases of real Caffe in one folder. Without the data, one stand-in that will skip."""
    if DATA is None:
        return [{"name": "missing", "kind": "inference"}]
    cases = json.loads((DATA / "caffe" / group / "cases.json").read_text())
    return [case | {"folder": DATA / "caffe" / group / case["name"]} for case in cases]


def files_of(case):
    """The prototxt, the weights, and whether those leave a layer to its filler."""
    partial = case["name"] == "file_layer_missing" or case["name"].endswith("absent_from_weights")
    return case["folder"] / "deploy.prototxt", case["folder"] / case["weights"], partial


def arrays_of(path, kind):
    with np.load(path) as z:
        return {key.removeprefix(f"{kind}:"): z[key] for key in z if key.startswith(f"{kind}:")}
