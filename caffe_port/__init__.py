"""Caffe without Caffe. ``import caffe_port as caffe`` runs a pycaffe inference script.

``Net("deploy.prototxt", "weights.caffemodel", TEST)`` opens a net, and `readNetFromCaffe` does so
for a script that was written for OpenCV.

>>> text = b'''input: "x" input_shape { dim: 2 }
...            layer { name: "relu" type: "ReLU" bottom: "x" top: "y" }'''
>>> Net(text).forward(x=[-1, 2])["y"].tolist()
[0.0, 2.0]
"""

from caffe_port import io, layers, proto
from caffe_port.classifier import Classifier
from caffe_port.definition import read_solver
from caffe_port.devices import set_device, set_mode_cpu, set_mode_gpu
from caffe_port.dnn import readNetFromCaffe
from caffe_port.fillers import set_random_seed
from caffe_port.layers.base import TEST, TRAIN, Layer, Weight, register_layer
from caffe_port.net import Net
from caffe_port.weight_files import read_weights, write_weights

__all__ = [
    "TEST",
    "TRAIN",
    "Classifier",
    "Layer",
    "Net",
    "Weight",
    "io",
    "layers",
    "proto",
    "readNetFromCaffe",
    "read_solver",
    "read_weights",
    "register_layer",
    "set_device",
    "set_mode_cpu",
    "set_mode_gpu",
    "set_random_seed",
    "write_weights",
]
