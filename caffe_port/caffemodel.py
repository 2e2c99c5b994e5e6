"""Caffe's binary files: ``.caffemodel`` and ``.binaryproto``.

Only names and blobs are read. The forks give the same field numbers to different settings, so
those come from the prototxt.
"""

import math
import re
from functools import cache
from types import SimpleNamespace

import numpy as np
from google.protobuf.message import DecodeError

from caffe_port.proto.schema import Message, build, messages
from msped_core.errors import InputError
from msped_core.files import StrPath

Weights = dict[str, list[np.ndarray]]
MAX_BYTES = 2**31 - 1  # The most that protobuf can hold.
_LEGACY_AXES = ("num", "channels", "height", "width")
_FLOAT16 = 2  # The `raw_data_type` in which OpenCV and NVIDIA's Caffe store smaller models.
# Old files give every blob four axes. These types' blobs really have this many.
_TRUE_RANKS = {
    **dict.fromkeys(["InnerProduct", "innerproduct", 14], (2, 1)),
    **dict.fromkeys(["Convolution", "conv", 4, "Deconvolution", 39], (4, 1)),
}


@cache
def _wire() -> SimpleNamespace:
    """Packed numbers look like bytes on the wire, and as bytes they reach NumPy in one copy."""
    legacy = {axis: f"{number} int32" for number, axis in enumerate(_LEGACY_AXES, 1)}
    values = {"data": "5 repeated bytes", "shape": "7 Shape", "double_data": "8 repeated bytes"}
    raw = {"raw_data_type": "10 int32", "raw_data": "12 bytes"}
    return build(
        {
            "Shape": {"dim": "1 packed int64"},
            "Blob": legacy | values | raw,
            "Layer": {"name": "1 string", "type": "2 string", "blobs": "7 repeated Blob"},
            "V0": {"name": "1 string", "type": "2 string", "blobs": "50 repeated Blob"},
            "V1": {
                "layer": "1 V0",
                "name": "4 string",
                "type": "5 int32",
                "blobs": "6 repeated Blob",
            },
            "Net": {"name": "1 string", "layers": "2 repeated V1", "layer": "100 repeated Layer"},
        }
    )


def parse_weights(data: bytes, name: StrPath) -> Weights:
    """The blobs of each layer that has any, in a caffemodel of any generation."""
    net = _parse(_wire().Net, data, name, "caffemodel")
    del data
    layers = [*(old.layer if old.HasField("layer") else old for old in net.layers), *net.layer]
    if not layers:
        raise InputError(f"{name} holds no layers. Is it a mean file or a solver state?")
    weights = {}
    for layer in layers:
        ranks = dict(enumerate(_TRUE_RANKS.get(layer.type, ())))
        if layer.blobs:
            weights[str(layer.name)] = [
                _array(blob, f"{name}, layer {layer.name}", ranks.get(index, 4))
                for index, blob in enumerate(layer.blobs)
            ]
    return weights


def parse_blob(data: bytes, name: StrPath) -> np.ndarray:
    """The array in a binaryproto."""
    return _array(_parse(_wire().Blob, data, name, "binaryproto"), str(name))


def format_weights(weights: Weights, types: dict[str, str] | None = None) -> bytes:
    """A caffemodel in the current format."""
    if sum(array.nbytes + 256 for arrays in weights.values() for array in arrays) > MAX_BYTES:
        raise InputError("These weights are over a caffemodel's limit of 2 GiB. Write HDF5.")
    net = _wire().Net()
    for name, arrays in weights.items():
        layer = net.layer.add(name=name, type=(types or {}).get(name))
        for array in arrays:
            _fill(layer.blobs.add(), array)
    return net.SerializeToString()


def _fill(blob: Message, array: np.ndarray) -> None:
    if array.ndim == 4:  # In the old notation, 1 x 1 x 1 x n also fits a blob of one axis.
        for axis, size in zip(_LEGACY_AXES, array.shape, strict=True):
            setattr(blob, axis, size)
    else:
        blob.shape.dim.extend(array.shape)
    if array.dtype.itemsize > 4:
        blob.double_data.append(array.astype("<f8", copy=False).tobytes())
    else:
        blob.data.append(array.astype("<f4", copy=False).tobytes())


def _parse(kind: Message, data: bytes, name: StrPath, what: str) -> Message:
    try:
        return kind.FromString(data)
    except DecodeError:
        if re.fullmatch(rb"[\s -~]*", data[:200]):
            raise InputError(
                f"{name} is text, not a {what}. It starts with {data[:30].decode()!r}."
            ) from None
        raise InputError(
            f"{name} is cut short, or is not a {what}. Copy or download it again."
        ) from None


def _array(blob: Message, place: str, rank: int = 4) -> np.ndarray:
    if any(map(blob.HasField, _LEGACY_AXES)):
        shape = tuple(getattr(blob, axis) for axis in _LEGACY_AXES)
        shape = shape[-rank:] if math.prod(shape[:-rank]) == 1 else shape
    else:
        shape = tuple(blob.shape.dim)
    try:
        if blob.double_data:
            values = np.frombuffer(b"".join(blob.double_data), "<f8")
        elif blob.data:
            values = np.frombuffer(b"".join(blob.data), "<f4")
        elif blob.raw_data_type == _FLOAT16:
            values = np.frombuffer(blob.raw_data, "<f2").astype(np.float32)
        else:  # Numbers that were written one by one, and not packed.
            unpacked = messages().BlobProto.FromString(blob.SerializeToString())
            values = (
                np.array(unpacked.double_data)
                if unpacked.double_data
                else np.array(unpacked.data, np.float32)
            )
        if min(shape, default=0) < 0:
            raise ValueError
        return values.reshape(shape)
    except (ValueError, DecodeError):
        raise InputError(f"{place}: a blob's values do not fill its shape {shape}.") from None
