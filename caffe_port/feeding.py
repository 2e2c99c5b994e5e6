"""Inputs for a net: from image and array files, or made up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from caffe_port import io
from caffe_port.layers.base import Shape
from caffe_port.model import Model
from caffe_port.numpy_engine import Values
from msped_core.errors import InputError, check_choice
from msped_core.files import read_arrays


@dataclass(frozen=True)
class ImageSettings:
    """How a net wants its images. The defaults are Caffe's: BGR in 0..255, rows before columns.

    A net trained from MATLAB may want ``rgb`` and the `axes` ``wh``. `mean` is in the net's own
    order, and is taken off before `scale` is applied. Without `keep_size`, images are resized to
    the declared size.
    """

    color: str = "bgr"
    axes: str = "hw"
    mean: np.ndarray | None = None
    scale: float = 1
    keep_size: bool = False

    def __post_init__(self) -> None:
        check_choice("colour order", self.color, ["bgr", "rgb"])
        check_choice("order of axes", self.axes, ["hw", "wh"])

    def prepare(self, path: Path, declared: Shape) -> np.ndarray:
        """One image, as a batch of one."""
        if len(declared) != 4 or declared[1] not in (1, 3):
            raise InputError(f"{path}: an input of shape {declared} takes arrays, not images.")
        image = io.load_image(path, color=declared[1] == 3)
        image = image.swapaxes(0, 1) if self.axes == "wh" else image
        size = image.shape[:2] if self.keep_size else declared[2:]
        transformer = io.Transformer({"image": (1, declared[1], *size)})
        transformer.set_transpose("image", (2, 0, 1))
        transformer.set_raw_scale("image", 255)
        transformer.set_input_scale("image", self.scale)
        if self.mean is not None:
            transformer.set_mean("image", self.mean)
        ordered = image[..., ::-1] if self.color == "bgr" else image
        return transformer.preprocess("image", ordered)[None]


def read_inputs(model: Model, sources: Sequence[str], settings: ImageSettings) -> Values:
    """Read ``FILE`` or ``INPUT=FILE``: images, .npy arrays, or .npz files with one for each input.

    A file without a name is for the first input. Several for one input make a batch.
    """
    items: dict[str, list[np.ndarray]] = {name: [] for name in model.inputs}
    for source in sources:
        name, named, file = source.partition("=")
        if not named or Path(source).exists():
            name, file = next(iter(model.inputs), ""), source
        check_choice("input", name, model.inputs)
        if Path(file).suffix.lower() in (".npy", ".npz"):
            for key, array in _read_numbers(Path(file), name).items():
                check_choice(f"input in {file}", key, model.inputs)
                lacks_batch = array.ndim == len(model.inputs[key]) - 1
                items[key].append(array[None] if lacks_batch else array)
        else:
            items[name].append(settings.prepare(Path(file), model.inputs[name]))
    for name, arrays in items.items():
        if not arrays:
            raise InputError(
                f"Nothing is given for {name} {model.inputs[name]}. Add --input {name}=FILE."
            )
        if len({array.shape[1:] for array in arrays}) > 1:
            raise InputError(f"The files for {name} differ in size, so they make no batch.")
    return {
        name: np.concatenate(np.atleast_1d(*each)) if len(each) > 1 else each[0]
        for name, each in items.items()
    }


def _read_numbers(path: Path, name: str) -> Values:
    """The arrays of an .npz file, or that of an .npy file under `name`, as float32."""
    arrays = read_arrays(path) if path.suffix.lower() == ".npz" else {name: _read_npy(path)}
    for key, array in arrays.items():
        if array.dtype.kind not in "biuf" or not array.size:
            raise InputError(f"{path}: {key} is empty, or holds something other than numbers.")
    with np.errstate(all="ignore"):
        return {key: np.array(array, np.float32, order="C") for key, array in arrays.items()}


def _read_npy(path: Path) -> np.ndarray:
    """Mapped, so that a header which claims more than the file holds costs no memory."""
    path.stat()
    try:
        return np.lib.format.open_memmap(path, "r")
    except Exception as error:  # NumPy reports a damaged header with errors of many types.
        raise InputError(f"{path} cannot be read as an .npy file: {error}.") from None


def read_mean(source: str) -> np.ndarray:
    """Numbers such as ``104,117,123``, or the array in a .binaryproto or .npy file."""
    try:
        return np.array(source.split(","), np.float32)
    except ValueError:
        path = Path(source)
    if path.suffix.lower() == ".npy":
        return _read_numbers(path, "mean")["mean"]
    return io.read_mean(path)


def example_inputs(model: Model, sizes: Mapping[str, Shape], seed: int = 0) -> Values:
    """Noise of these sizes, except where a layer needs something else, such as indices or RoIs."""
    random, shapes = np.random.default_rng(seed), model.infer_shapes(sizes)
    inputs = {name: random.standard_normal(shape, np.float32) for name, shape in sizes.items()}
    origin = {name: name for name in sizes}  # Through layers that only reshape.
    for layer in model.layers:
        for index, bottom in enumerate(layer.bottoms):
            if bottom in origin:
                special = layer.example(index, [shapes[name] for name in layer.bottoms], random)
                if special is not None:
                    inputs[origin[bottom]] = np.reshape(special, sizes[origin[bottom]])
        if layer.shares_storage and layer.bottoms[0] in origin:
            origin.update(dict.fromkeys(layer.tops, origin[layer.bottoms[0]]))
    return {name: np.asarray(array, np.float32) for name, array in inputs.items()}
