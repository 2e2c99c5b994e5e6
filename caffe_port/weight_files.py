"""Weights, a dictionary from layer name to arrays, in caffemodel, HDF5 and npz files."""

import io
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from caffe_port.caffemodel import MAX_BYTES, Weights, format_weights, parse_weights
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
_VERSION_KEY = "msped_format"


def read_weights(path: StrPath) -> Weights:
    """The blobs of each layer, as float32 or float64. The format is recognised by content."""
    with Path(path).open("rb") as file:
        start = file.read(64)
    refuse_lfs_pointer(start, path)
    if start.startswith((b"\x89HDF", b"PK")):
        is_npz = start.startswith(b"PK")
        arrays = read_arrays(path, MAX_UNPACKED_BYTES) if is_npz else _read_hdf5(path)
        # Caffe's own files, and those that users make, have no version.
        check_version(arrays.pop(_VERSION_KEY, FORMAT_VERSION), FORMAT_VERSION, path)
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
        write_arrays(path, {_VERSION_KEY: FORMAT_VERSION, **arrays})
    elif suffix in (".h5", ".hdf5"):
        write_atomically(path, _format_hdf5(arrays))
    else:
        write_atomically(path, format_weights(weights, types))


def _read_hdf5(path: StrPath) -> dict[str, np.ndarray]:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            sets = _data_sets(file)
            # A chunk is unpacked whole, and may be larger than its array.
            counts = (max(each.size, math.prod(each.chunks or ())) for each in sets.values())
            sizes = (n * each.dtype.itemsize for n, each in zip(counts, sets.values(), strict=True))
            if sum(sizes) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")
            arrays = {name: np.asarray(each[()]) for name, each in sets.items()}
            return arrays | {_VERSION_KEY: file.attrs.get(_VERSION_KEY, FORMAT_VERSION)}
    except Exception as error:  # h5py reports damage with errors of many types.
        raise InputError(f"{path} is cut short, or holds no Caffe weights ({error}).") from None


def _data_sets(file: Any) -> dict[str, Any]:
    """The arrays under ``/data``, still unread. HDF5 can name other files; none is opened."""
    import h5py

    if not isinstance(file.get("data", getlink=True), h5py.HardLink):
        raise ValueError("it has no group called data")
    links: dict[str, Any] = {}
    file["data"].visititems_links(links.__setitem__)
    sets = {}
    for name, link in links.items():
        if not isinstance(link, h5py.HardLink):
            raise ValueError(f"{name} is only a link")
        if isinstance(node := file["data"][name], h5py.Dataset):
            if node.external or node.is_virtual:
                raise ValueError(f"{name} is stored in another file")
            if node.dtype.kind != "f":
                raise ValueError(f"{name} holds no floats")
            sets[name] = node
    return sets


def _format_hdf5(arrays: dict[str, np.ndarray]) -> bytes:
    """In memory, since h5py cannot close a file cleanly once a write to it has failed."""
    import h5py

    with h5py.File(content := io.BytesIO(), "w") as file:
        file.attrs[_VERSION_KEY] = FORMAT_VERSION
        group = file.create_group("data")
        for name, array in arrays.items():
            parts = name.split("/")
            is_below_a_blob = any("/".join(parts[:n]) in arrays for n in range(len(parts)))
            if "" in parts or "." in parts or is_below_a_blob:
                raise InputError(f"HDF5 cannot hold a blob called {name}. Write npz or caffemodel.")
            group[name] = array
    return content.getvalue()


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
