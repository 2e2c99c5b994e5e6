"""A look inside a net: how it weighs colour against thermal, and what a layer responds to."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from caffe_port.layers.convolution import Convolution
from fusion_rpn.model_folder import Detector, rpn_of
from msped_core.errors import InputError, check_choice
from msped_core.threads import serial_blas

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Pair = tuple[np.ndarray, np.ndarray | None]
MAX_CHANNELS = 64
_COLUMNS = 4


@dataclass(frozen=True, eq=False)
class Fusion:
    """The convolution that first reads both streams, called `layer`.

    weights:
        The size of its weights: 2 x filters x channels, colour before thermal.
    responses:
        For a pair of images, the size of what each stream adds to the output: 2 x filters x H x W.
        A small weight on a strong channel can matter more than a large one on a weak channel.
    """

    layer: str
    weights: np.ndarray
    responses: np.ndarray | None = None

    @property
    def colour_share(self) -> dict[str, float]:
        """Colour's share of all ``weights``, and of all ``responses`` if there are any."""
        return {name: float(_share(values, None)) for name, values in self._measures.items()}

    @property
    def filter_shares(self) -> dict[str, np.ndarray]:
        """The same for each filter."""
        by_filter = {k: v.reshape(*v.shape[:2], -1) for k, v in self._measures.items()}
        return {name: _share(values, 1) for name, values in by_filter.items()}

    @property
    def _measures(self) -> dict[str, np.ndarray]:
        responses = {} if self.responses is None else {"responses": self.responses}
        return {"weights": self.weights} | responses


def fusion(detector: Detector, images: Pair | None = None) -> Fusion:
    """Measure the NiN layer, or in a net without one the convolution that stands in its place."""
    rpn = rpn_of(detector)
    layers = rpn.net.model.layers
    joins = {each.tops[0] for each in layers if each.type == "Concat" and len(each.bottoms) == 2}
    readers = (
        each for each in layers if isinstance(each, Convolution) and each.bottoms[0] in joins
    )
    if (layer := next(readers, None)) is None:
        raise InputError("This net has no convolution that joins colour and thermal features.")
    filters = layer.weights[0]
    weights = np.stack(np.split(np.abs(filters).sum(axis=(2, 3)), 2, axis=1))
    if images is None:
        return Fusion(layer.name, weights)
    joined = rpn.activations(*images, layer.bottoms)[layer.bottoms[0]]
    masks = np.eye(2, dtype=np.float32).repeat(joined.shape[1] // 2, axis=1)[..., None, None]
    with serial_blas():
        bias = layer.weights[1][:, None, None] if layer.param.bias_term else 0
        responses = [np.abs(layer.apply(joined * mask)[0] - bias) for mask in masks]
    return Fusion(layer.name, weights, np.stack(responses))


def fusion_figure(found: Fusion, images: Pair | None = None) -> "Figure":
    """The weights and each filter's share; with `images`, also where each stream prevails."""
    figure, axes = _grid(1 if images is None else 2, 3, (4.6, 3.8))
    shares = found.filter_shares
    order = np.argsort(-shares["weights"], kind="stable")
    limit = np.quantile(found.weights, 0.995)
    for axis, name, weights in zip(axes, ("Colour", "Thermal"), found.weights, strict=False):
        shown = axis.imshow(weights[order], vmin=0, vmax=limit, aspect="auto")
        axis.set(title=f"{name}: size of the weights", xlabel="Channel", ylabel="Filter")
    figure.colorbar(shown, ax=axes[1])
    for name, values in shares.items():
        label = f"by {name}: {found.colour_share[name]:.0%} in all"
        axes[2].plot(100 * values[order], ".", markersize=3, label=label)
    axes[2].axhline(50, color="grey", linewidth=0.8)
    axes[2].set(title="Colour's share", xlabel="Filter", ylabel="%", ylim=(0, 100))
    axes[2].legend()
    if images is not None and found.responses is not None:
        _show_pair(axes[3:5], images)
        where = 100 * _share(found.responses, 0)
        shown = _show(axes[5], where, "Colour's share of the responses", "RdBu", 100)
        figure.colorbar(shown, ax=axes[5], label="%")
    figure.suptitle(f"{found.layer}, with its filters in order of colour's share", parse_math=False)
    return figure


def activations(detector: Detector, images: Pair, blob: str) -> np.ndarray:
    """One blob of the RPN for a pair of images, C x H x W. A layer's ReLU has been applied."""
    rpn = rpn_of(detector)
    maps = [name for name, shape in rpn.net.model.shapes.items() if len(shape) == 4]
    check_choice("blob", blob, maps)
    return rpn.activations(*images, [blob])[blob][0]


def strongest(values: np.ndarray, count: int) -> list[int]:
    """The `count` channels of C x H x W `values` that vary most over the image."""
    if not 1 <= count <= MAX_CHANNELS:
        raise InputError(f"A picture shows from 1 to {MAX_CHANNELS} channels, not {count}.")
    return np.argsort(-values.std(axis=(1, 2)), kind="stable")[:count].tolist()


def activation_figure(
    values: np.ndarray, channels: list[int], images: Pair, title: str
) -> "Figure":
    """The images, the mean and the maximum of all `values`, and `channels` on their own scales."""
    if len(channels) > MAX_CHANNELS or not all(0 <= each < len(values) for each in channels):
        raise InputError(f"Choose up to {MAX_CHANNELS} channels, from 0 to {len(values) - 1}.")
    height, width = images[0].shape[:2]
    panel = 3.2, 3.2 * min(height / width, 2) + 0.3
    figure, axes = _grid(1 + -(-len(channels) // _COLUMNS), _COLUMNS, panel)
    for axis in axes:
        axis.set_axis_off()
    _show_pair(axes[:2], images)
    maps = {"Mean": values.mean(axis=0), "Maximum": values.max(axis=0)}
    maps |= {f"Channel {channel}": values[channel] for channel in channels}
    for axis, (name, plane) in zip(axes[2:], maps.items(), strict=False):
        _show(axis, plane, f"{name}: {plane.min():.3g} to {plane.max():.3g}", "magma")
    figure.suptitle(title, parse_math=False)
    return figure


def _share(sides: np.ndarray, axis: int | None) -> np.ndarray:
    """The first side's share of both, summed along `axis`. Of nothing, each has half."""
    colour, thermal = (side.sum(axis=axis, dtype=np.float64) + 1e-30 for side in sides)
    return colour / (colour + thermal)


def _grid(rows: int, columns: int, panel: tuple[float, float]) -> tuple["Figure", Any]:
    from matplotlib.figure import Figure

    figure = Figure((columns * panel[0], rows * panel[1] + 0.3), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def _show_pair(axes: Any, images: Pair) -> None:
    for axis, image, name in zip(axes, images, ("Colour", "Thermal"), strict=True):
        if image is not None:
            _show(axis, image, name, "gray", 255)


def _show(axis: Any, plane: np.ndarray, title: str, colours: str, top: float | None = None) -> Any:
    axis.set_title(title, fontsize=10)
    axis.set_axis_off()
    return axis.imshow(plane, colours, vmin=None if top is None else 0, vmax=top)
