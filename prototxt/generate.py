"""Writes the prototxt files: ``python -m prototxt.generate``.

Layers have the names of Oxford's VGG-16 and of the RPN+BF code, so that their weights load. Before
a fusion, the two streams' layers end in ``_vis`` and ``_ir``.
"""

from dataclasses import dataclass
from typing import Any

from google.protobuf import text_format

from caffe_port.proto.schema import Message, messages
from msped_core.files import write_atomically
from prototxt import FOLDER

_BLOCKS = {1: (2, 64), 2: (2, 128), 3: (3, 256), 4: (3, 512), 5: (3, 512)}  # Layers and filters.
_IMAGE = (1, 3, 224, 224)  # A placeholder: the RPNs take any size.
_FEATURE_STRIDE = 16
_HEADER = "# Written by prototxt/generate.py. Change that file, not this one.\n"


@dataclass(frozen=True)
class Architecture:
    """An RPN on VGG-16 (Figure 6.8). `fuse_after` is a block from 1 to 5, or None for one spectrum.

    A fusion joins the streams before the block's pooling, and with `nin` halves their channels
    again by a 1 x 1 convolution and a ReLU. `width` scales the number of filters in every layer,
    and the first `frozen_blocks` do not learn. The last three layers start at `head_deviation`.
    """

    name: str
    fuse_after: int | None = None
    nin: bool = True
    n_anchors: int = 9
    width: float = 1
    frozen_blocks: int = 2
    head_deviation: float = 0.01

    def test(self) -> Message:
        """From images to each anchor's probabilities and offsets."""
        net = self._proposals()
        net.add("Softmax", "proposal_cls_prob", ["proposal_cls_score_reshape"])
        return net.message

    def train(self, box_loss_weight: float = 5) -> Message:
        """With the weighted losses of the RPN+BF fork of Caffe."""
        grid = [side // _FEATURE_STRIDE for side in _IMAGE[2:]]
        depths = {"labels": 1, "labels_weights": 1, "bbox_targets": 4, "bbox_loss_weights": 4}
        net = self._proposals({name: (1, n * self.n_anchors, *grid) for name, n in depths.items()})
        labels = [net.stack_anchors(name, 1) for name in ("labels", "labels_weights")]
        net.add(
            "SoftmaxWithLoss", "loss_cls", ["proposal_cls_score_reshape", *labels], loss_weight=[1]
        )
        targets = ["proposal_bbox_pred", "bbox_targets", "bbox_loss_weights"]
        net.add("SmoothL1Loss", "loss_bbox", targets, loss_weight=[box_loss_weight])
        return net.message

    def features(self) -> Message:
        """Figures 6.9 and 6.10: conv3 and à trous conv4, each pooled to 7 x 7 for every RoI."""
        net = self._start({"rois": (1, 5, 1, 1)})
        ends, _ = self._trunk(net, last_block=4, a_trous=True)
        pooling = {"pooled_h": 7, "pooled_w": 7, "spatial_scale": 0.25}
        flat = []
        for blob in (*ends[3], *ends[4]):
            pooled = net.add("ROIPooling", f"roi_{blob}", [blob, "rois"], roi_pooling_param=pooling)
            flat.append(net.add("Flatten", f"{pooled}_flat", [pooled]))
        net.add("Concat", "features", flat)
        return net.message

    def _start(self, inputs: dict[str, tuple[int, ...]]) -> "_Net":
        images = {f"data{stream}": _IMAGE for stream in self._streams}
        return _Net(self.name, images | inputs, self.width, self.frozen_blocks)

    @property
    def _streams(self) -> list[str]:
        return ["_vis", "_ir"] if self.fuse_after else [""]

    def _trunk(
        self, net: "_Net", last_block: int, a_trous: bool = False
    ) -> tuple[dict[int, list[str]], list[str]]:
        """Add VGG-16's blocks, and return each block's last convolutions and the final blobs."""
        tips = {stream: f"data{stream}" for stream in self._streams}
        ends = {}
        for block in range(1, last_block + 1):
            is_dense = a_trous and block == 4
            tips = {stream: net.block(block, stream, tip, is_dense) for stream, tip in tips.items()}
            ends[block] = list(tips.values())
            if block == self.fuse_after and not is_dense:
                tips = {"": net.add("Concat", "concat", ends[block])}
                if self.nin:
                    filters = net.narrowed(_BLOCKS[block][1])
                    tips = {"": net.convolution("nin", "concat", filters, 1, std=0.001)}
        return ends, list(tips.values())

    def _proposals(self, inputs: dict[str, tuple[int, ...]] | None = None) -> "_Net":
        net = self._start(inputs or {})
        _, (tip,) = self._trunk(net, last_block=5)
        tip = net.convolution("conv_proposal1", tip, net.narrowed(512), 3, std=self.head_deviation)
        for name, values in (("proposal_cls_score", 2), ("proposal_bbox_pred", 4)):
            net.convolution(
                name, tip, values * self.n_anchors, 1, std=self.head_deviation, relu=False
            )
        net.stack_anchors("proposal_cls_score", 2)
        return net


ARCHITECTURES = [
    Architecture("rpn"),
    *(Architecture(f"conv{block}-fusion", block) for block in (1, 2, 3, 4)),
    Architecture("conv5-fusion", 5, nin=False),  # What the thesis's tables mean by Conv5 (7.3.4).
    Architecture("conv5-fusion-nin", 5),
]
_WITH_FOREST = ("conv3-fusion", "conv4-fusion", "conv5-fusion")


def vgg16() -> Message:
    """The ImageNet classifier (Figure 6.1)."""
    net, tip = _Net("vgg16", {"data": _IMAGE}), "data"
    for block in _BLOCKS:
        tip = net.block(block, "", tip)
    tip = net.pool("pool5", tip)
    for number, outputs in ((6, 4096), (7, 4096), (8, 1000)):
        tip = net.add(
            "InnerProduct", f"fc{number}", [tip], inner_product_param={"num_output": outputs}
        )
        if number < 8:
            net.add("ReLU", f"relu{number}", [tip], tip)
            net.add("Dropout", f"drop{number}", [tip], tip, dropout_param={"dropout_ratio": 0.5})
    net.add("Softmax", "prob", [tip])
    return net.message


def solver() -> Message:
    """The schedule of the RPN+BF code, which the thesis describes as about six epochs."""
    rate = {"base_lr": 0.001, "lr_policy": "step", "gamma": 0.1, "stepsize": 60_000}
    steps = {"max_iter": 80_000, "momentum": 0.9, "weight_decay": 0.0005, "display": 20}
    return messages().SolverParameter(net="train.prototxt", snapshot=500, **rate, **steps)


def files() -> dict[str, str]:
    """The text of every file, by ``NET/ROLE``."""
    contents = {"vgg16/test": vgg16()}
    for each in ARCHITECTURES:
        roles = {"train": each.train(), "test": each.test(), "solver": solver()}
        if each.name in _WITH_FOREST:
            roles["features"] = each.features()
        contents |= {f"{each.name}/{role}": message for role, message in roles.items()}
    return {name: _HEADER + text_format.MessageToString(each) for name, each in contents.items()}


class _Net:
    """A net under construction. Each method returns the blob that it made."""

    def __init__(
        self, name: str, inputs: dict[str, tuple[int, ...]], width: float = 1, frozen: int = 2
    ) -> None:
        self.width, self.frozen_blocks = width, frozen
        self.message = messages().NetParameter(name=name)
        for blob, shape in inputs.items():
            self.add("Input", blob, [], input_param={"shape": [{"dim": shape}]})

    def add(self, kind: str, name: str, bottoms: list[str], top: str = "", **settings: Any) -> str:
        self.message.layer.add(name=name, type=kind, bottom=bottoms, top=[top or name], **settings)
        return top or name

    def narrowed(self, filters: int) -> int:
        return max(round(filters * self.width), 1)

    def block(self, number: int, stream: str, tip: str, a_trous: bool = False) -> str:
        """The pooling before a block of VGG-16, and its convolutions."""
        if number > 1:
            tip = self.pool(f"pool{number - 1}{stream}", tip, stride=1 if a_trous else 2)
        count, filters = _BLOCKS[number][0], self.narrowed(_BLOCKS[number][1])
        for index in range(1, count + 1):
            name, frozen = f"conv{number}_{index}{stream}", number <= self.frozen_blocks
            tip = self.convolution(name, tip, filters, 3, dilation=1 + a_trous, frozen=frozen)
        return tip

    def pool(self, name: str, tip: str, stride: int = 2) -> str:
        settings = {"pool": "MAX", "kernel_size": 2, "stride": stride}
        return self.add("Pooling", name, [tip], pooling_param=settings)

    def convolution(
        self,
        name: str,
        tip: str,
        filters: int,
        kernel: int,
        *,
        dilation: int = 1,
        std: float | None = None,
        frozen: bool = False,
        relu: bool = True,
    ) -> str:
        """A new layer has a Gaussian filler of deviation `std`; the others are always loaded."""
        settings = {"num_output": filters, "kernel_size": [kernel], "pad": [kernel // 2 * dilation]}
        settings |= {"dilation": [dilation]} if dilation > 1 else {}
        filler = {"weight_filler": {"type": "gaussian", "std": std}} if std else {}
        rates = [{"lr_mult": 0 if frozen else rate} for rate in (1, 2)]
        self.add("Convolution", name, [tip], param=rates, convolution_param=settings | filler)
        if relu:
            self.add(
                "ReLU",
                name.replace("conv", "relu") if "conv" in name else f"relu_{name}",
                [name],
                name,
            )
        return name

    def stack_anchors(self, blob: str, channels: int) -> str:
        """Put the anchors' maps below each other, so that a softmax sees two channels."""
        shape = {"shape": {"dim": [0, channels, -1, 0]}}
        return self.add("Reshape", f"{blob}_reshape", [blob], reshape_param=shape)


if __name__ == "__main__":
    for file, text in files().items():
        write_atomically(FOLDER / f"{file}.prototxt", text)
