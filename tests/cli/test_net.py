import json
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

import caffe_port
from tests.caffe.nets import CLASSIFIER, TRUNK, assert_close, layer, noise, save, source


def test_convert_keeps_sizes_open_where_the_net_allows(run):
    files = save(CLASSIFIER)
    whole = json.loads(run("convert", *files, "-o", "net.onnx", "--json").out)
    assert (whole["inputs"], whole["outputs"]) == (
        {"data": ["batch", 3, 8, 10]},
        {"prob": ["batch", 5]},
    )
    assert [sizes["data"] for sizes in whole["checked"]] == [[1, 3, 8, 10], [2, 3, 8, 10]]
    assert (
        "input data: batch, 3, height, width"
        in run("convert", *files, "-o", "cut.onnx", "--outputs", "p").out
    )
    assert [node.output[0] for node in onnx.load("cut.onnx").graph.node][1:] == ["c", "p"]


def test_convert_weights_and_bad_input(run, refused):
    prototxt, weights = save(CLASSIFIER)
    assert "517 parameters in 2 layers" in run("convert", weights, "-o", "w.npz").out
    assert list(np.load("w.npz")) == ["msped_format", "c/0", "c/1", "fc/0", "fc/1"]
    assert "needs the prototxt too" in refused("convert", weights, "-o", "net.onnx")
    assert "Unknown kind of output" in refused("convert", weights, "-o", "net.pt")
    assert "--partial" in refused("convert", prototxt, save(TRUNK, "part")[1], "-o", "w.h5")


def test_summary(run):
    summary = json.loads(
        run("net", "summary", *save(CLASSIFIER), "--shape", "data=2,3,8,10", "--json").out
    )
    assert (summary["parameters"], summary["flops"]) == (517, 2 * 2 * (320 * 27 + 400))
    assert summary["layers"][3]["field"] == {"size": [4, 4], "stride": [2, 2]}
    assert "138,357,544" in run("net", "summary", "vgg16").out


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", lambda bgr: bgr.transpose(2, 0, 1)),
        ("--color rgb --axes wh", lambda bgr: bgr[..., ::-1].transpose(2, 1, 0)),
        ("--mean 1,2,3 --scale 0.5", lambda bgr: ((bgr - (1, 2, 3)) / 2).transpose(2, 0, 1)),
    ],
)
def test_axis_and_colour_order_are_settings(run, write, options, expected):
    bgr = np.random.default_rng(0).integers(0, 256, (4, 6, 3), dtype=np.uint8)
    cv2.imwrite("a.png", bgr)
    path = write("net.prototxt", source("data", 1, 3, 2, 2) + layer("Split", "out", "data"))
    run(
        "net",
        "run",
        path,
        "-i",
        "a.png",
        "-i",
        "data=a.png",
        "--keep-size",
        "-o",
        "out.npz",
        *options.split(),
    )
    assert_close(np.load("out.npz")["out"], np.float32([expected(bgr)] * 2))


def test_run_on_arrays_with_chosen_blobs(run, refused):
    files = save(CLASSIFIER)
    np.save("x.npy", noise(3, 8, 10))
    blobs = json.loads(run("net", "run", *files, "-i", "x.npy", "--blob", "fc", "--json").out)[
        "blobs"
    ]
    expected = caffe_port.Net(*files).forward(["fc"], data=noise(3, 8, 10))["fc"]
    assert list(blobs) == ["fc"]
    assert blobs["fc"]["argmax"] == expected.argmax()
    assert "prob  1x5" in run("net", "run", *files, "-i", "x.npy").out
    assert "Add --input data=FILE" in refused("net", "run", *files)


def test_diff(run):
    prototxt, weights = save(CLASSIFIER)
    assert "All blobs agree" in run("net", "diff", prototxt, weights).out
    assert "All blobs agree" in run("net", "diff", prototxt).out
    changed = caffe_port.Net(prototxt, weights)
    changed.params["fc"][1].data[0] += 1
    changed.save("changed.npz")
    printed = run("net", "diff", prototxt, weights, "changed.npz", "--json", status=1)
    assert json.loads(printed.out)["differing"] == ["fc[1]", "fc", "prob"]


def test_time(run):
    files = save(CLASSIFIER)
    times = json.loads(run("net", "time", *files, "--repeats", "1", "--json").out)
    assert [row["layers"] for row in times["numpy_layers"]] == [["c", "r"], ["p"], ["fc"], ["prob"]]
    assert set(times["seconds"]) == {"numpy", "onnx"}
    assert "c + r" in run("net", "time", *files).out


def test_draw(run, write):
    path = write("net.prototxt", CLASSIFIER.replace('name: "fc"', r'name: "$f\"c{$"'))
    for file in ("net.png", "net.dot"):
        run("net", "draw", path, "-o", file)
    assert Path("net.png").read_bytes().startswith(b"\x89PNG")
    assert r'label="$f\"c{$\nInnerProduct\n1x5"' in Path("net.dot").read_text()
