"""Recipes of the kind ``rpn``: a Region Proposal Network for one spectrum or for both.

The roles ``visible`` and ``thermal`` are the RPNs that the two streams of a fusion net start from.
``start`` is a finished net of the same shape, which goes on learning after its pre-finetuning.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from google.protobuf import text_format

from caffe_port.caffemodel import Weights
from caffe_port.layers.base import TRAIN
from caffe_port.model import Model
from caffe_port.proto.schema import Message
from caffe_port.weight_files import read_weights
from fusion_rpn import RpnDetector, save_detector
from fusion_rpn.model_folder import WEIGHTS
from fusion_rpn.preprocessing import input_size
from fusion_rpn.starting_weights import averaged, in_streams, random_backbone
from fusion_rpn.training_settings import TrainingSettings
from msped_core.errors import InputError, MissingFileError, check_choice
from msped_core.examples import Example
from msped_core.files import write_atomically
from msped_core.settings import check_range
from msped_eval.datasets.images import Pair
from msped_eval.datasets.steps import red_channel
from msped_eval.hashes import file_digest
from prototxt import generate
from weights_converter.vgg import TIMM_VGG16, import_vgg16

_NETS = {each.name: each for each in generate.ARCHITECTURES}
_OF_SOLVER = (
    *("max_iter", "base_lr", "lr_policy", "stepsize", "gamma", "momentum", "weight_decay"),
    *("clip_gradients", "snapshot"),
)


@dataclass(frozen=True)
class Settings(TrainingSettings):
    """Those of `TrainingSettings`, and what goes into the train and solver prototxt.

    net, width, frozen_blocks:
        A net of `prototxt`, a factor for its numbers of filters, and the blocks that do not learn.
    box_loss_weight, head_deviation:
        The ``loss_weight`` of the boxes, and the Gaussian filler of the last three layers.
    backbone:
        timm's VGG-16, a file that `import_vgg16` reads, or ``random``.
    after_fusion:
        Where the layers behind the two streams start: ``backbone``, with new layers from their
        fillers, or the ``average`` of the two RPNs.
    red_channel:
        In frames without a thermal image, the red channel stands for it, as in CaltechR.
    solver:
        ``SGD`` or ``Adam``. The settings after it are Caffe's; `snapshot` is the number of steps
        from one checkpoint to the next.
    """

    net: str = "rpn"
    width: float = 1
    frozen_blocks: int = 2
    box_loss_weight: float = 5
    head_deviation: float = 0.01
    backbone: str = TIMM_VGG16
    after_fusion: str = "backbone"
    red_channel: bool = False
    solver: str = "SGD"
    max_iter: int = 80_000
    base_lr: float = 0.001
    lr_policy: str = "step"
    stepsize: int = 60_000
    gamma: float = 0.1
    momentum: float = 0.9
    weight_decay: float = 0.0005
    clip_gradients: float = -1
    snapshot: int = 500

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("net", self.net, _NETS)
        check_choice("after_fusion", self.after_fusion, ["backbone", "average"])
        check_choice("solver", self.solver, ["SGD", "Adam"])
        check_choice("lr_policy", self.lr_policy, ["step", "poly", "fixed"])
        steps, share = (1, 10**9), (0, 1)
        check_range(self, width=(1 / 512, 2), frozen_blocks=(0, 5), box_loss_weight=(0, 10**4))
        check_range(self, max_iter=steps, stepsize=steps, snapshot=steps, base_lr=(0, 10**4))
        check_range(self, gamma=share, momentum=(0, 0.999), weight_decay=share)
        check_range(self, clip_gradients=(-1, 10**9), head_deviation=share)
        if self.width != 1 and self.backbone == TIMM_VGG16:
            raise InputError('VGG-16 fits only a width of 1. Set backbone = "random".')

    @property
    def architecture(self) -> generate.Architecture:
        """The net's layers."""
        return replace(
            _NETS[self.net],
            n_anchors=len(self.anchor_heights),
            width=self.width,
            frozen_blocks=self.frozen_blocks,
            head_deviation=self.head_deviation,
        )

    @property
    def needs_thermal(self) -> bool:
        """Whether the net reads thermal images."""
        return self.spectrum == "thermal" or bool(self.architecture.fuse_after)

    @property
    def file_digests(self) -> list[str]:
        """A hash of the `backbone`, if that is a file, so that a run notices another one."""
        if self.backbone in (TIMM_VGG16, "random"):
            return []
        if not Path(self.backbone).is_file():
            raise MissingFileError(
                f"There is no file {self.backbone!r}. A backbone is a file, {TIMM_VGG16} or random."
            )
        return [file_digest(Path(self.backbone))]

    @property
    def solver_parameter(self) -> Message:
        """The papers' solver prototxt with these settings."""
        message = generate.solver()
        changes = {name: getattr(self, name) for name in _OF_SOLVER} | {"type": self.solver}
        for name, value in changes.items():
            if value != getattr(message, name):
                setattr(message, name, value)
        if self.lr_policy == "poly":
            message.power = 1
        return message


def check(settings: Settings, first: Example, earlier: Mapping[str, Settings]) -> None:
    """Refuse a net that cannot learn from the `first` frame, or start from the `earlier` nets."""
    visible, _ = _pair(first, settings) if settings.needs_thermal else first.images()
    input_size(visible.shape[:2], settings)
    roles = ["start", "visible", "thermal"] if settings.architecture.fuse_after else ["start"]
    for role, other in earlier.items():
        check_choice(f"role for the net {settings.net}", role, roles)
        net = settings.net if role == "start" else "rpn"
        if (other.net, other.width) != (net, settings.width):
            raise InputError(
                f"The net in the role {role} must be {net} with width {settings.width:g}, "
                f"not {other.net} with width {other.width:g}."
            )
        shares_head = role == "start" or settings.after_fusion == "average"
        if shares_head and len(other.anchor_heights) != len(settings.anchor_heights):
            raise InputError(f"The net in the role {role} has another number of anchor_heights.")


def train(
    settings: Settings,
    examples: Sequence[Example],
    folder: Path,
    earlier: Mapping[str, Path],
    seed: int,
) -> None:
    """Write the train and solver prototxt into `folder`, run them, and save the detector there."""
    from fusion_rpn.rpn_training import train_rpn

    net = settings.architecture.train(settings.box_loss_weight)
    for role, message in (("train", net), ("solver", settings.solver_parameter)):
        write_atomically(folder / f"{role}.prototxt", text_format.MessageToString(message))
    if settings.needs_thermal:
        examples = [each._replace(images=partial(_pair, each, settings)) for each in examples]
    start = _starting_weights(Model(net, TRAIN), settings, earlier, seed)
    weights = train_rpn(folder / "solver.prototxt", start, examples, settings, seed)
    save_detector(
        RpnDetector(settings.architecture.test(), weights, settings.for_detection), folder
    )


def _pair(example: Example, settings: Settings) -> Pair:
    visible, thermal = example.images()
    if thermal is None and not settings.red_channel:
        raise InputError(
            f"{example.name} has no thermal image. To let its red channel stand in, as in "
            "CaltechR, set red_channel = true."
        )
    return visible, red_channel(visible, thermal)[1] if thermal is None else thermal


def _starting_weights(
    model: Model, settings: Settings, earlier: Mapping[str, Path], seed: int
) -> Weights:
    trained = {role: read_weights(path / WEIGHTS) for role, path in earlier.items()}
    if "start" in trained:
        return trained["start"]
    visible, thermal = (trained.get(role, {}) for role in ("visible", "thermal"))
    if settings.after_fusion == "average" and visible and thermal:
        return averaged(model, visible, thermal)
    if settings.backbone == "random":
        return in_streams(model, random_backbone(model, seed), visible, thermal)
    return in_streams(model, import_vgg16(settings.backbone), visible, thermal)
