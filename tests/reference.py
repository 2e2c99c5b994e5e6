"""Loads the reference data, once. Tests that use it ask for the `data` fixture."""

import json
import os
from functools import cache
from pathlib import Path

import numpy as np

import msped_eval
import piotr_port
from msped_eval.datasets.images import read_pair

DATA = Path(os.environ["MSPED_DATA"]).resolve() if os.environ.get("MSPED_DATA") else None
OWN_DATA = Path(__file__).parent / "data"


@cache
def golden(name):
    path = DATA / "piotr/golden" / name
    return json.loads(path.read_text()) if name.endswith(".json") else dict(np.load(path))


@cache
def model(name):
    return piotr_port.load_detector(DATA / f"piotr/models/{name}Detector.mat")


@cache
def pair(name):
    images = DATA / "piotr/images"
    return read_pair(images / f"{name}_visible.png", images / f"{name}_lwir.png")


@cache
def annotations(path):
    return msped_eval.load_annotations(DATA / "benchmarks" / path)


@cache
def detections(path):
    return msped_eval.load_detections(DATA / "benchmarks" / path)
