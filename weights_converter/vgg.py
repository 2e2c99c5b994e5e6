"""The ImageNet VGG-16 that the thesis starts from, as Caffe weights."""

from pathlib import Path

import numpy as np

from caffe_port.caffemodel import Weights
from caffe_port.weight_files import read_weights
from msped_core.errors import InputError, MissingFileError
from msped_core.extras import require_extra
from msped_core.files import StrPath

TIMM_VGG16 = "timm/vgg16.tv_in1k"
MEAN_BGR = (103.94, 116.78, 123.68)
_TORCH_MEAN, _TORCH_STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])

# Caffe's layers by their number in PyTorch's `features`, which counts ReLU and pooling too.
_BLOCKS = [(0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)]
_TORCH_NAMES = {
    f"conv{block}_{index}": f"features.{number}"
    for block, numbers in enumerate(_BLOCKS, 1)
    for index, number in enumerate(numbers, 1)
} | {"fc6": "pre_logits.fc1", "fc7": "pre_logits.fc2", "fc8": "head.fc"}


def import_vgg16(source: StrPath = TIMM_VGG16) -> Weights:
    """VGG-16 for BGR images in 0..255 with `MEAN_BGR` taken off, under Oxford's layer names.

    `source` is Oxford's own caffemodel, timm's ``model.safetensors``, or `TIMM_VGG16`, which is
    then downloaded from huggingface.co. timm's are torchvision's weights, trained anew: they are
    not the ones that the thesis used.
    """
    path = Path(source)
    if is_from_timm(source):
        require_extra("train")
        path = _download() if str(source) == TIMM_VGG16 else path
        return _from_timm(_read_safetensors(path), path)
    weights = read_weights(path)
    if missing := [name for name in _TORCH_NAMES if len(weights.get(name, ())) != 2]:
        raise InputError(f"{path} is not VGG-16: it has no {', '.join(missing)}.")
    return {name: weights[name] for name in _TORCH_NAMES}


def is_from_timm(source: StrPath) -> bool:
    """Whether `source` names timm's VGG-16, or a file in its format."""
    return str(source) == TIMM_VGG16 or Path(source).suffix.lower() == ".safetensors"


def _download() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(TIMM_VGG16, "model.safetensors"))
    except Exception as error:  # Its errors come from two HTTP libraries and from its own.
        raise MissingFileError(
            f"{TIMM_VGG16} could not be downloaded from huggingface.co ({type(error).__name__}). "
            "Fetch its model.safetensors, or Oxford's caffemodel, and pass that file."
        ) from error


def _read_safetensors(path: Path) -> dict[str, np.ndarray]:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    try:
        return load_file(path)
    except (SafetensorError, TypeError) as error:
        raise InputError(f"{path} is cut short, or is no safetensors file ({error}).") from None


def _from_timm(tensors: dict[str, np.ndarray], path: Path) -> Weights:
    weights = {}
    for name, theirs in _TORCH_NAMES.items():
        if not {f"{theirs}.weight", f"{theirs}.bias"} <= tensors.keys():
            raise InputError(f"{path} is not timm's VGG-16: it has no {theirs}.")
        filters, bias = (
            np.asarray(tensors[f"{theirs}.{k}"], np.float32) for k in ("weight", "bias")
        )
        weights[name] = [filters.reshape(len(filters), -1) if name[:2] == "fc" else filters, bias]

    # PyTorch's input is (Caffe's + MEAN_BGR - 255 mean) / (255 std), in RGB. The two means differ
    # by half a grey level at most, so the bias is exact except where filters reach the zero border.
    filters, bias = weights["conv1_1"]
    if filters.shape != (*bias.shape, 3, 3, 3):
        raise InputError(f"{path} is not timm's VGG-16: its first filters are {filters.shape}.")
    scaled = filters / (255 * _TORCH_STD)[:, None, None]
    shifted = bias + scaled.sum(axis=(2, 3)) @ (MEAN_BGR[::-1] - 255 * _TORCH_MEAN)
    weights["conv1_1"] = [scaled[:, ::-1].astype(np.float32), shifted.astype(np.float32)]
    return weights
