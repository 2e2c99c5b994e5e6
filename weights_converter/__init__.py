"""Converts Caffe models to ONNX, and their weights to and from HDF5 and npz.

::

    onnx.save(weights_converter.to_onnx("deploy.prototxt", "weights.caffemodel"), "net.onnx")
    weights_converter.convert_weights("weights.caffemodel", "weights.npz")
"""

from weights_converter.comparison import Difference, compare_nets
from weights_converter.export import to_onnx
from weights_converter.vgg import import_vgg16
from weights_converter.weights import convert_weights

__all__ = ["Difference", "compare_nets", "convert_weights", "import_vgg16", "to_onnx"]
