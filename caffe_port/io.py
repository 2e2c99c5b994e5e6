"""pycaffe's ``caffe.io``: images, mean files and the `Transformer`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from caffe_port.caffemodel import MAX_BYTES, parse_blob
from caffe_port.proto import caffe_pb2
from caffe_port.proto.schema import Message
from msped_core.errors import InputError, check_choice
from msped_core.files import StrPath, refuse_lfs_pointer

_LUMINANCE = np.array([0.2125, 0.7154, 0.0721], np.float32)


def load_image(filename: StrPath, color: bool = True) -> np.ndarray:
    """An image as float32 in 0..1: H x W x 3 in RGB order, or without `color` H x W x 1."""
    from msped_core.images import read_image

    stored = np.atleast_3d(read_image(Path(filename)))[..., :3]
    image = (stored / (np.iinfo(stored.dtype).max if stored.dtype.kind in "iu" else 1)).astype("f4")
    if image.shape[2] == 1:
        return image.repeat(3 if color else 1, axis=2)
    return image if color else (image @ _LUMINANCE)[..., None]


def resize_image(im: np.ndarray, new_dims: Sequence[int], interp_order: int = 1) -> np.ndarray:
    """Resize H x W x K with scikit-image, as pycaffe 1.0 does; SciPy takes K other than 1 and 3."""
    from scipy.ndimage import zoom
    from skimage.transform import resize

    if im.shape[-1] in (1, 3):
        return resize(im.astype(np.float64), tuple(new_dims), interp_order).astype(np.float32)
    return zoom(im, (*np.divide(new_dims, im.shape[:2]), 1), order=interp_order).astype(np.float32)


def oversample(images: Sequence[np.ndarray], crop_dims: Sequence[int]) -> np.ndarray:
    """Ten crops of each image: the four corners and the centre, and then their mirror images."""
    (height, width), (down, across) = crop_dims, np.subtract(images[0].shape[:2], crop_dims)
    corners = [(0, 0), (0, across), (down, 0), (down, across), (down // 2, across // 2)]
    crops = [
        image[y : y + height, x : x + width][:, ::direction]
        for image in images
        for direction in (1, -1)
        for y, x in corners
    ]
    return np.array(crops, np.float32)


def read_mean(path: StrPath) -> np.ndarray:
    """The C x H x W array in a ``.binaryproto`` mean file."""
    with Path(path).open("rb") as file:
        data = file.read(min(Path(path).stat().st_size, MAX_BYTES))
    refuse_lfs_pointer(data, path)
    mean = parse_blob(data, path).astype(np.float32)
    return mean[0] if mean.ndim == 4 and len(mean) == 1 else mean


def blobproto_to_array(blob: Message) -> np.ndarray:
    """The values of a ``BlobProto``, as float64."""
    return parse_blob(blob.SerializeToString(), "The blob").astype(np.float64)


def array_to_blobproto(arr: np.ndarray) -> Message:
    """A ``BlobProto`` with these values."""
    return caffe_pb2.BlobProto(shape={"dim": arr.shape}, data=arr.ravel().tolist())


class Transformer:
    """Prepares H x W x K images for the inputs of a net, whose shapes are given by name.

    The steps are: resize, transpose, swap channels, multiply by the raw scale, subtract the mean,
    and multiply by the input scale.
    """

    def __init__(self, inputs: Mapping[str, Sequence[int]]) -> None:
        self.inputs = inputs
        self.transpose: dict[str, Any] = {}
        self.channel_swap: dict[str, Any] = {}
        self.raw_scale: dict[str, float] = {}
        self.mean: dict[str, np.ndarray] = {}
        self.input_scale: dict[str, float] = {}

    def preprocess(self, in_: str, data: np.ndarray) -> np.ndarray:
        """One item for the input `in_`. `data` is left as it is."""
        size = self._shape(in_)[2:]
        item = data.astype(np.float32)
        if item.shape[:2] != size:
            item = resize_image(item, size)
        item = item.transpose(self.transpose.get(in_, range(item.ndim)))
        if in_ in self.channel_swap:
            item = item[list(self.channel_swap[in_])]
        item *= self.raw_scale.get(in_, 1)
        item -= self.mean.get(in_, 0)
        item *= self.input_scale.get(in_, 1)
        return item

    def deprocess(self, in_: str, data: np.ndarray) -> np.ndarray:
        """The image from which `preprocess` made `data`, at the net's size."""
        item = data.reshape(self._shape(in_)[1:]) / self.input_scale.get(in_, 1)
        item = (item + self.mean.get(in_, 0)) / self.raw_scale.get(in_, 1)
        if in_ in self.channel_swap:
            item = item[np.argsort(self.channel_swap[in_])]
        return item.transpose(np.argsort(self.transpose.get(in_, range(item.ndim))))

    def set_transpose(self, in_: str, order: Sequence[int]) -> None:
        """The order of axes; (2, 0, 1) puts the channels first."""
        self.transpose[in_] = _permutation(order, len(self._shape(in_)) - 1, "axes")

    def set_channel_swap(self, in_: str, order: Sequence[int]) -> None:
        """The order of channels; (2, 1, 0) turns RGB into BGR."""
        self.channel_swap[in_] = _permutation(order, self._shape(in_)[1], "channels")

    def set_raw_scale(self, in_: str, scale: float) -> None:
        """The factor before the mean is taken off, such as 255."""
        self._shape(in_)
        self.raw_scale[in_] = scale

    def set_input_scale(self, in_: str, scale: float) -> None:
        """The factor after the mean is taken off."""
        self._shape(in_)
        self.input_scale[in_] = scale

    def set_mean(self, in_: str, mean: np.ndarray) -> None:
        """One value for each channel, or an image, which is resized if need be."""
        _, depth, *size = self._shape(in_)
        mean = np.asarray(mean)
        if not mean.size:
            raise InputError(f"The mean for {in_} is empty.")
        mean = mean.reshape(-1, 1, 1) if mean.ndim < 2 else mean.reshape(-1, *mean.shape[-2:])
        if len(mean) != depth:
            raise InputError(f"The mean has {len(mean)} channels, but {in_} has {depth}.")
        if mean.shape[1:] not in ((1, 1), tuple(size)):
            mean = resize_image(mean.transpose(1, 2, 0), size).transpose(2, 0, 1)
        self.mean[in_] = mean

    def _shape(self, name: str) -> tuple[int, ...]:
        check_choice("input", name, self.inputs)
        return tuple(self.inputs[name])


def _permutation(order: Sequence[int], length: int, what: str) -> Sequence[int]:
    if len(order) != length:
        raise InputError(
            f"The order {tuple(order)} must have one entry for each of {length} {what}."
        )
    return order
