"""pycaffe's ``caffe.Classifier``."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from caffe_port import io
from caffe_port.net import Net
from msped_core.files import StrPath


class Classifier(Net):
    """Resizes images to `image_dims`, crops them, and prepares them with a `Transformer`."""

    def __init__(
        self,
        model_file: StrPath,
        pretrained_file: StrPath,
        image_dims: Sequence[int] | None = None,
        mean: np.ndarray | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
    ) -> None:
        super().__init__(model_file, pretrained_file)
        name, shape = self.inputs[0], self.blobs[self.inputs[0]].shape
        self.transformer = io.Transformer({name: shape})
        settings: dict[str, Any] = {"transpose": (2, 0, 1), "channel_swap": channel_swap}
        settings |= {"mean": mean, "input_scale": input_scale, "raw_scale": raw_scale}
        for setting, value in settings.items():
            if value is not None:
                getattr(self.transformer, f"set_{setting}")(name, value)
        self.crop_dims = shape[2:]
        self.image_dims = self.crop_dims if image_dims is None else image_dims

    def predict(self, inputs: Sequence[np.ndarray], oversample: bool = True) -> np.ndarray:
        """The first output for each H x W x K image: the mean over ten crops, or for the centre."""
        crops = io.oversample(
            [io.resize_image(each, self.image_dims) for each in inputs], self.crop_dims
        )
        name = self.inputs[0]
        items = [
            self.transformer.preprocess(name, crop)
            for crop in (crops if oversample else crops[4::10])
        ]
        scores = self.forward_all(None, **{name: items})[self.outputs[0]]
        return scores.reshape(len(inputs), 10, -1).mean(axis=1) if oversample else scores
