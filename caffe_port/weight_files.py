"""Weights, a dictionary from layer name to arrays, in caffemodel, HDF5 and npz files."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from caffe_port.caffemodel import MAX_BYTES, Weights, format_weights, parse_weights
from caffe_port.hdf5 import VERSION_KEY, format_hdf5, read_hdf5
from msped_core.errors import InputError, check_version
from msped_core.files import (
    StrPath,
    read_arrays,
    refuse_lfs_pointer,
    write_arrays,
    write_atomically,
)

FORMAT_VERSION = 1
SUFFIXES = (".caffemodel", ".h5", ".hdf5", ".npz")
MAX_UNPACKED_BYTES = 2**33
MAX_BLOBS_IN_A_LAYER = 1024


def read_weights(path: StrPath) -> Weights:
    """The blobs of each layer, as float32 or float64. The format is recognised by content."""
    with Path(path).open("rb") as file:
        start = file.read(64)
    refuse_lfs_pointer(start, path)
    if start.startswith((b"\x89HDF", b"PK")):
        read = read_arrays if start.startswith(b"PK") else read_hdf5
        arrays = read(path, MAX_UNPACKED_BYTES)
        # Caffe's own files, and those that users make, have no version.
        check_version(arrays.pop(VERSION_KEY, FORMAT_VERSION), FORMAT_VERSION, path)
        return _by_layer(arrays, path)
    if Path(path).suffix.lower() == ".onnx":
        raise InputError(
            f"{path}: ONNX is written, but never read. Run it in ONNX Runtime, or give the "
            "caffemodel, HDF5 or npz file that it was made from."
        )
    if not 0 < Path(path).stat().st_size <= MAX_BYTES:
        raise InputError(f"{path} is empty, or over a caffemodel's limit of 2 GiB.")
    return parse_weights(Path(path).read_bytes(), path)


def write_weights(weights: Weights, path: StrPath, types: dict[str, str] | None = None) -> None:
    """Write HDF5 or npz if `path` ends that way, and otherwise a caffemodel with these `types`."""
    if odd := [layer for layer in weights if not layer.isprintable()]:
        raise InputError(f"{odd[0]!r} is no proper name for a layer. Are the weights damaged?")
    suffix = Path(path).suffix.lower()
    arrays = {
        f"{layer}/{index}": array
        for layer, blobs in weights.items()
        for index, array in enumerate(blobs)
    }
    if suffix == ".npz":
        write_arrays(path, {VERSION_KEY: FORMAT_VERSION, **arrays})
    elif suffix in (".h5", ".hdf5"):
        write_atomically(path, format_hdf5(arrays, FORMAT_VERSION))
    else:
        write_atomically(path, format_weights(weights, types))


def _by_layer(arrays: dict[str, np.ndarray], path: StrPath) -> Weights:
    """Caffe's HDF5 files leave out a blob that another layer owns; an empty array stands for it."""
    layers: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
    for key, array in arrays.items():
        layer, _, index = key.rpartition("/")
        is_index = index.isdecimal() and len(index) < 9 and int(index) < MAX_BLOBS_IN_A_LAYER
        if not (is_index and array.dtype.kind == "f"):
            raise InputError(f"{path}: expected arrays of floats called LAYER/0, not {key!r}.")
        layers[layer][int(index)] = array
    return {
        layer: [blobs.get(index, np.empty(0, np.float32)) for index in range(max(blobs) + 1)]
        for layer, blobs in layers.items()
    }
