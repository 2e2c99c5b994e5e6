"""Weights, a dictionary from layer name to arrays, in caffemodel, HDF5 and npz files."""

import math
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from caffe_port.caffemodel import MAX_BYTES, Weights, format_weights, parse_weights
from msped_core.errors import InputError
from msped_core.files import StrPath, atomic, refuse_lfs_pointer, write_arrays, write_atomically

FORMAT_VERSION = 1
SUFFIXES = (".caffemodel", ".h5", ".hdf5", ".npz")
MAX_UNPACKED_BYTES = 2**33
_VERSION_KEY = "msped_format"


def read_weights(path: StrPath) -> Weights:
    """The blobs of each layer, as float32 or float64. The format is recognised by content."""
    with Path(path).open("rb") as file:
        start = file.read(64)
    refuse_lfs_pointer(start, path)
    if not start.startswith((b"\x89HDF", b"PK")):
        if not 0 < Path(path).stat().st_size <= MAX_BYTES:
            raise InputError(f"{path} is empty, or over a caffemodel's limit of 2 GiB.")
        return parse_weights(Path(path).read_bytes(), path)
    try:
        arrays, version = _read_npz(path) if start.startswith(b"PK") else _read_hdf5(path)
    except InputError:
        raise
    except Exception as error:  # Both libraries report damage with errors of many types.
        raise InputError(f"{path} is cut short, or holds no Caffe weights ({error}).") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}. Upgrade msped to read it.")
    return _by_layer(arrays, path)


def write_weights(weights: Weights, path: StrPath, types: dict[str, str] | None = None) -> None:
    """Write HDF5 or npz if `path` ends that way, and otherwise a caffemodel with these `types`."""
    suffix = Path(path).suffix.lower()
    arrays = {
        f"{layer}/{index}": array
        for layer, blobs in weights.items()
        for index, array in enumerate(blobs)
    }
    if suffix == ".npz":
        write_arrays(path, {_VERSION_KEY: FORMAT_VERSION, **arrays})
    elif suffix in (".h5", ".hdf5"):
        with atomic(path) as draft:
            _write_hdf5(arrays, draft)
    else:
        write_atomically(path, format_weights(weights, types))


def _read_npz(path: StrPath) -> tuple[dict[str, np.ndarray], int]:
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(entry.file_size for entry in archive.infolist()), path)
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    return arrays, int(arrays.pop(_VERSION_KEY, FORMAT_VERSION))


def _read_hdf5(path: StrPath) -> tuple[dict[str, np.ndarray], int]:
    import h5py

    with h5py.File(path, "r") as file:
        if not isinstance(file.get("data", getlink=True), h5py.HardLink):
            raise ValueError("it has no group called data")
        nodes = {}
        file["data"].visititems(lambda name, node: nodes.update({name: node}))
        sets = {name: node for name, node in nodes.items() if isinstance(node, h5py.Dataset)}
        if any(node.external or node.is_virtual for node in sets.values()):
            raise ValueError("a blob is stored in another file")
        _check_size(sum(math.prod(n.shape) * n.dtype.itemsize for n in sets.values()), path)
        arrays = {name: np.asarray(node[()]) for name, node in sets.items()}
        return arrays, int(file.attrs.get(_VERSION_KEY, FORMAT_VERSION))


def _write_hdf5(arrays: dict[str, np.ndarray], path: Path) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        file.attrs[_VERSION_KEY] = FORMAT_VERSION
        group = file.create_group("data")
        for name, array in arrays.items():
            if {"", "."} & set(name.split("/")) or name in group:
                raise InputError(f"HDF5 cannot hold a blob called {name}. Write npz or caffemodel.")
            group[name] = array


def _check_size(size: int, path: StrPath) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(f"{path} holds more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB.")


def _by_layer(arrays: dict[str, np.ndarray], path: StrPath) -> Weights:
    """Caffe's HDF5 files leave out a blob that another layer owns; an empty array stands for it."""
    layers: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
    for key, array in arrays.items():
        layer, _, index = key.rpartition("/")
        if not (index.isdecimal() and int(index) < 1024 and np.asarray(array).dtype.kind == "f"):
            raise InputError(f"{path}: expected arrays of floats called LAYER/0, not {key!r}.")
        layers[layer][int(index)] = array
    return {
        layer: [blobs.get(index, np.empty(0, np.float32)) for index in range(max(blobs) + 1)]
        for layer, blobs in layers.items()
    }
