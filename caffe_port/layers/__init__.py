"""Caffe's layers, by family. Each has its shape rule, its NumPy form and its ONNX form together."""

from caffe_port.layers import (  # noqa: F401  (Importing a family registers it.)
    activations,
    arithmetic,
    convolution,
    dense,
    forks,
    losses,
    normalization,
    pooling,
    rcnn,
    recurrent,
    shaping,
    sources,
    ssd,
)
