"""Damaged files, odd settings, sizes past the limits, a full disk and a killed command."""

import zipfile
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import onnx
import pytest

import caffe_port
import weights_converter
from caffe_port import weight_files
from caffe_port.feeding import example_inputs, read_mean
from caffe_port.proto import caffe_pb2
from msped.app import main
from msped_core import InputError
from tests.caffe.graphs import random_net, with_odd_setting
from tests.caffe.nets import CLASSIFIER, TRUNK, conv, dense, layer, noise, pool, save, source
from tests.damage import capped, damaged, full_disk, kill_when

IMAGE = source("data", 1, 4, 8, 10)


@pytest.fixture
def ends_well(capsys):
    """Run a command. It succeeds, or gives one message and leaves no file at `target`."""

    def ends_well(*arguments, target="nothing"):
        Path(target).unlink(missing_ok=True)
        with pytest.raises(SystemExit) as exit:
            main(list(map(str, arguments)))
        if exit.value.code:
            assert (exit.value.code, capsys.readouterr().err.count("Error: ")) == (2, 1)
            assert not Path(target).exists()
        return exit.value.code

    return ends_well


def test_odd_settings_are_refused_or_run_on_both_backends():
    ran = []
    for seed in range(150):
        text = with_odd_setting(random_net(seed // 5, 2), seed).encode()
        with suppress(InputError):
            nets = [caffe_port.Net(text, backend=backend) for backend in ("numpy", "onnx")]
            if max(blob.count for blob in nets[0].blobs.values()) < 10**6:
                inputs = example_inputs(nets[0].model, nets[0].model.inputs)
                ran.append(weights_converter.compare_nets(*nets, inputs))
    assert 30 < len(ran) < 120


def test_damaged_prototxts(ends_well, write):
    statuses = {
        ends_well("net", "summary", write("bad.prototxt", content), "--json")
        for content in damaged(CLASSIFIER.encode(), 40)
    }
    assert statuses == {0, 2}


@pytest.mark.parametrize("suffix", [".caffemodel", ".h5", ".npz"])
def test_damaged_weights(ends_well, write, suffix):
    prototxt, weights = save(TRUNK)
    weights_converter.convert_weights(weights, good := Path(f"good{suffix}"))
    statuses = [
        ends_well("convert", prototxt, write("bad", content), "-o", "out.npz", target="out.npz")
        for content in damaged(good.read_bytes(), 30)
    ]
    assert 2 in statuses


@pytest.mark.parametrize("name", ["mean.binaryproto", "mean.npy"])
def test_damaged_means(write, name):
    np.save("mean.npy", noise(3, 2, 2))
    write("mean.binaryproto", caffe_port.io.array_to_blobproto(noise(3, 2, 2)).SerializeToString())
    transformer = caffe_port.io.Transformer({"data": (1, 3, 2, 2)})
    transformer.set_transpose("data", (2, 0, 1))
    for content in damaged(Path(name).read_bytes(), 100):
        with suppress(InputError):
            transformer.set_mean("data", read_mean(str(write(f"bad-{name}", content))))
            assert transformer.preprocess("data", np.ones((2, 2, 3))).shape == (3, 2, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (source("data", 1, 3, 2**20, 2**20), "the limit is 2,147,483,647 values"),
        (source("data", *[1] * 33), "cannot have 33 axes"),
        (source("data", 0, 3), "has the empty shape"),
        (source("data", 1, 0, 5), "sizes must be 1 or more"),
        (IMAGE + dense("fc", "data", 2**31), "the limit is 2,147,483,647 values"),
        (IMAGE + pool("p", "data", f"kernel_size: 3 stride: {2**31}"), "limit of 16,384"),
        (IMAGE + layer("LRN", "n", "data", None, "lrn_param { local_size: 99999 }"), "16,384"),
        (IMAGE + layer("ELU", "e", "data", None, "elu_param { alpha: nan }"), "alpha must be a"),
        (IMAGE + layer("ReLU", "a", "b") + layer("ReLU", "b", "a"), "no earlier layer gives"),
        (IMAGE + 'layer { type: "ReLU" bottom: "data" top: "" }', "not all proper names"),
        (IMAGE.replace("input_param", "include { phase: TRAIN } input_param"), "no layers in"),
        (
            IMAGE + layer("Split", "b", "data") + conv("b", "b", 2),
            "cannot work in place; give its top b a new name",
        ),
        ("layer { " + "a { " * 100_000, "nested more than 32 deep"),
        ("layer { " + "a: [ { " * 100_000, "nested more than 32 deep"),
        ("layer { a: " + "[" * 100_000 + " }", "nested more than 32 deep"),
        ("layer { name: " + '"\\' * 100_000, "line 1"),
        ("#" * 2**24 + "\n", "up to 16 MiB"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_net_is_refused_quickly(refused, write, text, message):
    path = write("net.prototxt", text)
    with capped(seconds=3):
        assert message in refused("net", "diff", path)


def test_comments_may_be_in_any_encoding(write):
    comments = "# 卷积层\n".encode("gbk") + "# a\u2028b\n".encode()
    assert caffe_port.Net(write("net.prototxt", comments + TRUNK.encode())).outputs == ["p"]


def test_blobs_may_have_any_name(run):
    text = source("end", 1, 3) + layer("TanH", "t", "end", "a") + layer("ReLU", "r", "a", "a")
    files = save(text + layer("Sigmoid", "a@0", "a"))
    assert "All blobs agree" in run("net", "diff", *files).out
    run("convert", *files, "-o", "net.onnx")


def _caffemodel_of_terabytes():
    blob = {"shape": {"dim": [2**20, 2**20]}, "data": [1]}
    net = caffe_pb2.NetParameter(layer=[{"name": "a", "blobs": [blob]}])
    Path("bad").write_bytes(net.SerializeToString())


def _npz_of_terabytes():
    with zipfile.ZipFile("bad", "w") as archive, archive.open("a/0.npy", "w") as entry:
        header = {"descr": "<f4", "fortran_order": False, "shape": (2**20, 2**20)}
        np.lib.format.write_array_header_1_0(entry, header)


def _hdf5(version=1, **settings):
    def make():
        with h5py.File("bad", "w") as file:
            file.attrs["msped_format"] = version
            if link := settings.get("link"):
                file["data/a/0"] = link
            else:
                file.create_dataset("data/a/0", **{"dtype": "f4"} | settings)

    return make


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (_caffemodel_of_terabytes, "do not fill its shape"),
        (_npz_of_terabytes, "cannot be read as an .npz"),
        (_hdf5(shape=(2**20, 2**20), compression="gzip"), "unpacks to more than"),
        (_hdf5(shape=(2,), external="other.bin"), "stored in another file"),
        (_hdf5(shape=(2,), dtype=h5py.string_dtype()), "holds no floats"),
        (_hdf5(shape=(2,), version="1"), "msped_format is no whole number"),
        (_hdf5(link=h5py.ExternalLink("other.h5", "/")), "only a link"),
        (_hdf5(link=h5py.SoftLink("/data")), "only a link"),
    ],
)
def test_bad_weights_are_refused_quickly(refused, make, message):
    make()
    with capped(seconds=3):
        assert message in refused("convert", "bad", "-o", "out.npz")


def test_the_limit_on_unpacking_counts_entries_and_chunks(monkeypatch):
    monkeypatch.setattr(weight_files, "MAX_UNPACKED_BYTES", 10_000)
    np.savez_compressed("zeros.npz", **{"a/0": np.zeros(2000)})
    _hdf5(shape=(1,), maxshape=(None,), chunks=(4000,), compression="gzip")()
    for path in ("zeros.npz", "bad"):
        with pytest.raises(InputError, match="unpacks to more than 10,000 bytes"):
            caffe_port.read_weights(path)


def test_onnx_is_no_source_of_weights(run, refused):
    run("convert", *save(TRUNK), "-o", "net.onnx")
    assert "ONNX is written, but never read" in refused("convert", "net.onnx", "-o", "w.npz")


@pytest.mark.parametrize("suffix", [".onnx", ".caffemodel", ".h5", ".npz"])
@pytest.mark.parametrize("room", [100, 6000])
def test_a_full_disk_leaves_the_old_file(refused, write, suffix, room):
    files, target = save(TRUNK + dense("fc", "p", 50)), write(f"out/old{suffix}", "old")
    with full_disk(room):
        assert target.name in refused("convert", *files, "-o", target)
    assert [(path, path.read_text()) for path in Path("out").iterdir()] == [(target, "old")]


def test_a_killed_conversion_leaves_the_old_file_and_the_next_clears_up(run, write):
    files, target = save(TRUNK + dense("fc", "p", 200_000)), write("out/net.onnx", "old")
    kill_when(lambda: len(list(Path("out").iterdir())) > 1, "convert", *files, "-o", target)
    assert target.read_bytes() == b"old" or onnx.load(target).graph.node
    run("convert", *save(TRUNK), "-o", target)
    assert list(Path("out").iterdir()) == [target]
