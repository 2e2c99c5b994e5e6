"""``msped demo``."""

import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path

from msped import options, output

_SMALL_NET = """\
layer { name: "data" type: "Input" top: "data"
        input_param { shape { dim: 1 dim: 3 dim: 64 dim: 32 } } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 8 kernel_size: 3 weight_filler { type: "xavier" } } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "pool" type: "Pooling" bottom: "conv" top: "pool"
        pooling_param { pool: AVE global_pooling: true } }
layer { name: "score" type: "InnerProduct" bottom: "pool" top: "score"
        inner_product_param { num_output: 2 weight_filler { type: "xavier" } } }
layer { name: "prob" type: "Softmax" bottom: "score" top: "prob" }
"""
_ON_REAL_DATA = """\
On real data:
  msped train acf-t-thog --dataset KAIST --split train -o runs/acf-t-thog
  msped detect runs/acf-t-thog --dataset KAIST --split test -o acf.txt --draw pictures
  msped evaluate acf.txt fusion-rpn-bf --annotations kaist-test-improved --plot miss-rate.png
  msped convert deploy.prototxt weights.caffemodel -o net.onnx
  msped reproduce"""


def demo(folder: options.OutputFolder = Path("msped-demo"), as_json: options.Json = False) -> None:
    """Train, detect, score and convert on made-up data. Needs no download."""
    from msped_eval.streets import NOTICE, write_streets

    streets = folder / "synthetic-kaist"
    plot, pictures = folder / "miss-rate.png", folder / "pictures"
    output.notice(f"Drawing a street in colour and thermal, in {streets}.\n{NOTICE}")
    write_streets(streets)
    files = {name: folder / f"{name}.json" for name in ("acf", "acf-t-thog")}
    with redirect_stdout(sys.stderr):
        for name, file in files.items():
            run = folder / "runs" / name
            _run("train", f"{name}-short", "--dataset", streets, "--split", "train", "-o", run)
            frames = "--dataset", streets, "--split", "test"
            patient = "--set", "casc_thr=-20"  # A forest this small rejects persons too early.
            _run("detect", run, *frames, *patient, "-o", file, "--draw", pictures / name)
        _run("convert", *_small_caffe_model(folder / "caffe"), "-o", folder / "caffe/small.onnx")
    _run("evaluate", *files.values(), "--dataset", streets, "--plot", plot, *["--json"] * as_json)
    output.notice(f"\nLook at {plot} and the pictures in {pictures}.\n{_ON_REAL_DATA}")


def _run(*words: str | Path) -> None:
    """Show a command, and carry it out."""
    from msped.app import app

    arguments = list(map(str, words))
    output.notice(f"\n$ msped {shlex.join(arguments)}")
    app(arguments, prog_name="msped", standalone_mode=False)


def _small_caffe_model(folder: Path) -> tuple[Path, Path]:
    """A prototxt, and a caffemodel of random weights."""
    import caffe_port
    from msped_core.files import write_atomically

    prototxt, weights = folder / "small.prototxt", folder / "small.caffemodel"
    write_atomically(prototxt, _SMALL_NET)
    caffe_port.Net(prototxt, caffe_port.TEST).save(weights)
    return prototxt, weights
