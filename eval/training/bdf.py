"""Recipes of the kind ``bdf``: a boosted forest on the features of the net in the role ``rpn``."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from caffe_port.model import Model
from fusion_rpn import BdfTraining, train_bdf
from fusion_rpn.roi_features import pooled_blobs
from msped_core.errors import InputError
from msped_core.examples import Example
from msped_eval.training import rpn
from msped_eval.training.runs import CHECKPOINTS

Settings = BdfTraining


def check(settings: Settings, first: Example, earlier: Mapping[str, rpn.Settings]) -> None:
    """Refuse a forest that has no net, or reads layers that its net lacks."""
    if list(earlier) != ["rpn"]:
        raise InputError('A forest needs one net. Write: needs = { rpn = "conv3-fusion" }')
    pooled_blobs(Model(earlier["rpn"].architecture.test()), settings.roi_layers)


def train(
    settings: Settings,
    examples: Sequence[Example],
    folder: Path,
    earlier: Mapping[str, Path],
    seed: int,
) -> None:
    """Train the forest, and save it in `folder` together with its net."""
    train_bdf(earlier["rpn"], examples, folder, settings, seed, work=folder / CHECKPOINTS)
