"""Converts Caffe models to ONNX, and their weights to and from HDF5 and npz.

``onnx.save(to_onnx(PROTOTXT, WEIGHTS), FILE)`` does the first, and `convert_weights` the second.
"""

from weights_converter.comparison import Difference, compare_nets
from weights_converter.export import to_onnx
from weights_converter.vgg import import_vgg16
from weights_converter.weights import convert_weights

__all__ = ["Difference", "compare_nets", "convert_weights", "import_vgg16", "to_onnx"]
