"""Recipes of the kind ``bdf``: a boosted forest on the features of the net in the role ``rpn``."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from fusion_rpn.bdf_training import BdfTraining, train_bdf
from msped_core.errors import InputError
from msped_core.examples import Example

Settings = BdfTraining


def train(
    settings: Settings,
    examples: Sequence[Example],
    folder: Path,
    earlier: Mapping[str, Path],
    seed: int,
) -> None:
    """Train the forest, and save it in `folder` together with its net."""
    if list(earlier) != ["rpn"]:
        raise InputError('A forest needs one net. Add: needs = { rpn = "conv3-fusion" }')
    train_bdf(earlier["rpn"], examples, folder, settings, seed)
