"""The manual's commands and the docstrings' examples. pytest itself runs the manual's doctests."""

import doctest
import json
import pkgutil
import re
import shlex
import shutil
import textwrap
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np
import pytest
import typer.main

import caffe_port
import msped_eval
from msped.app import app
from msped_eval.streets import write_streets
from tests.reference import OWN_DATA

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.rst", *sorted(ROOT.glob("docs/*.rst"))]
PACKAGES = "msped_eval fusion_rpn weights_converter prototxt caffe_port piotr_port msped_core"
# These take minutes, or files that the reference data lacks. Their commands are only parsed.
LONG_PAGES = "cluster other-data own-pairs reproduce rpn-forest rpn-short rpn-training training"
LONG_COMMANDS = re.compile(r"demo|reproduce|vgg16| final |caltech/|test-\w+-20|--gallery")
NET = """
input: "data" input_shape { dim: [1, 3, 32, 32] }
layer { name: "pool" type: "Pooling" bottom: "data" top: "pool"
        pooling_param { global_pooling: true } }
layer { name: "fc7" type: "InnerProduct" bottom: "pool" top: "fc7"
        inner_product_param { num_output: 2 weight_filler { type: "xavier" } } }
"""


def blocks(page, language):
    found = re.findall(rf"code-block:: {language}\n\n((?: +.*\n|\n)+)", page.read_text())
    return [textwrap.dedent(block) for block in found]


def commands(page):
    """The words of each msped command, and the lines that the page shows it to print."""
    for block in blocks(page, "(?:sh|console|text)"):
        lines = re.sub(r"\\\n| \$(brief|msrs)| \[\S+\]| > \S+", "", block).splitlines()
        for number, line in enumerate(lines):
            if command := re.match(r" *(\$ )?msped (.*)", line):
                shown = lines[number + 1 :] if command[1] else []
                yield shlex.split(command[2], comments=True), shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_command_and_link_exists(page):
    for words, _ in commands(page):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context("msped", words).args == []
    for link in re.findall(r"<(docs/\S+)>`|image:: (docs/\S+)", page.read_text()):
        assert (ROOT / "".join(link)).is_file()


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory, data):
    """A folder with a small file for each one that the manual names."""
    folder = tmp_path_factory.mktemp("manual")
    streets = write_streets(folder / "KAIST", 12, 8, (128, 192))
    shutil.copytree(streets, folder / "MSRS")
    for split in ("train", "test"):
        for name in ("rgb", "thermal", "labels"):
            (folder / "pairs" / split / name).mkdir(parents=True)
        for number, frame in enumerate(msped_eval.open_dataset(streets, split)):
            path = f"{folder}/pairs/{split}/{{}}/{number}".format
            cv2.imwrite(path("thermal") + ".tiff", 7000 + 7 * frame.images()[1].astype(np.uint16))
            shutil.copy(frame.location, path("rgb") + ".jpg")
            shutil.copy(streets / f"annotations/{frame.name}.txt", path("labels") + ".txt")
    for name in ("a.jpg", "a_lwir.jpg", "cat.jpg", "vi/a.jpg", "ir/a.jpg"):
        (folder / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(folder / name, frame.images()["ir" in name])

    labels = data / "benchmarks/kaist/annotations/test-improved.json"
    shutil.copy(labels, folder / "test.json")
    found = msped_eval.load_detections("mbnet", data)
    rows = [
        {"image_id": image, "category_id": 1, "bbox": box[:4], "score": box[4]}
        for image, boxes in enumerate(found.per_frame())
        for box in boxes.tolist()
    ]
    (folder / "results.json").write_text(json.dumps(rows))
    for name in ("mine.txt", "boxes.txt"):
        msped_eval.save_detections(found, folder / name)
    (folder / "baseline.toml").write_text(blocks(PAGES[0], "toml")[0])

    (folder / "deploy.prototxt").write_text(NET)
    net = caffe_port.Net(folder / "deploy.prototxt")
    for name in ("weights.caffemodel", "w.caffemodel"):
        net.save(folder / name)
    net.save_hdf5(folder / "weights.h5")
    shutil.copy(data / "piotr/models/AcfCaltech+Detector.mat", folder)
    for name in ("conv3-fusion", "conv3-fusion-bdf", "rpn-ir"):
        shutil.copytree(OWN_DATA / "rpn_bdf_v1", folder / "runs" / name)
    return folder


def quick_commands(page):
    if page.stem in LONG_PAGES.split():
        return []
    return [each for each in commands(page) if not LONG_COMMANDS.search(" ".join(each[0]))]


@pytest.mark.parametrize("page", list(filter(quick_commands, PAGES)), ids=lambda page: page.stem)
def test_the_commands_run_and_print_what_is_shown(page, stand_ins, data, run, monkeypatch):
    shutil.copytree(stand_ins, ".", dirs_exist_ok=True)
    monkeypatch.setenv("MSPED_DATA", str(data))
    for words, shown in quick_commands(page):
        printed = " ".join(run(*words).out.split())
        for line in shown:
            assert " ".join(line.split()).strip(".") in printed
    for block in blocks(page, "python"):
        exec(block)


@pytest.mark.parametrize("package", PACKAGES.split())
def test_the_docstrings_examples_hold(package):
    inside = pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
    for name in [package, *(module.name for module in inside)]:
        assert doctest.testmod(import_module(name)).failed == 0, name
