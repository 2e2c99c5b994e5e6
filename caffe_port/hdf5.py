"""Caffe's HDF5 files of weights, which have an array at each ``/data/LAYER/0``."""

import io
import math
from typing import Any

import numpy as np

from msped_core.errors import InputError
from msped_core.files import StrPath

VERSION_KEY = "msped_format"


def read_hdf5(path: StrPath, max_bytes: int) -> dict[str, Any]:
    """The arrays by ``LAYER/0``, and the format version under `VERSION_KEY` if there is one."""
    import h5py

    try:
        with h5py.File(path, "r") as file:
            sets = _data_sets(file)
            if sum(map(_unpacked_bytes, sets.values())) > max_bytes:
                raise ValueError(f"it unpacks to more than {max_bytes:,} bytes")
            return {name: np.asarray(each[()]) for name, each in sets.items()} | _version(file)
    except Exception as error:  # h5py reports damage with errors of many types.
        raise InputError(f"{path} is cut short, or holds no Caffe weights ({error}).") from None


def _version(file: Any) -> dict[str, Any]:
    """Text is left unread, since the HDF5 library can loop for ever on a damaged string."""
    if VERSION_KEY not in file.attrs:
        return {}
    if file.attrs.get_id(VERSION_KEY).dtype.kind not in "iu":
        raise ValueError(f"its {VERSION_KEY} is no whole number")
    return {VERSION_KEY: file.attrs[VERSION_KEY]}


def _unpacked_bytes(data_set: Any) -> int:
    """A chunk is unpacked whole, and may be larger than its array."""
    return max(data_set.size, math.prod(data_set.chunks or ())) * data_set.dtype.itemsize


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


def format_hdf5(arrays: dict[str, np.ndarray], version: int) -> bytes:
    """The file, made in memory: h5py cannot close a file cleanly once a write to it has failed."""
    import h5py

    with h5py.File(content := io.BytesIO(), "w") as file:
        file.attrs[VERSION_KEY] = version
        group = file.create_group("data")
        for name, array in arrays.items():
            parts = name.split("/")
            is_below_a_blob = any("/".join(parts[:n]) in arrays for n in range(len(parts)))
            if "" in parts or "." in parts or is_below_a_blob:
                raise InputError(f"HDF5 cannot hold a blob called {name}. Write npz or caffemodel.")
            group[name] = array
    return content.getvalue()
