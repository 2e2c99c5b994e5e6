"""Computes the thesis's tables about its nets from the prototxt files. It needs no download."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import prototxt
from msped_eval.reproduction.counts import COUNTS
from msped_eval.reproduction.reports import Report
from msped_eval.reproduction.rows import CountRow

if TYPE_CHECKING:
    from caffe_port.summary import LayerSummary

# The thesis's names for layers that keep those of the RPN+BF code in our files.
_LAYERS = {
    "conv-prop": "conv_proposal1",
    "cls-score": "proposal_cls_score",
    "bbox-pred": "proposal_bbox_pred",
    "total": "",
}


def count_report(table: str) -> Report:
    """One of the `COUNTS`, recomputed."""
    counts, names = COUNTS[table], list(COUNTS[table].rows)
    if table == "thesis-6.1":
        obtained = _fields(names)
    elif table == "thesis-features":
        obtained = [
            (math.prod(_layers(f"{net}/features")[-1].shapes["features"]),) for net in names
        ]
    else:
        obtained = _parameters(_layers({"thesis-6.3": "vgg16", "thesis-6.4": "rpn"}[table]), names)
    rows = [
        CountRow(name, counts.rows[name], ours) for name, ours in zip(names, obtained, strict=True)
    ]
    notes = [f"{name} is misprinted: {why}" for name, why in counts.misprints.items()]
    return Report(table, counts.title, counts.quantities, rows, notes)


def _layers(net: str) -> list[LayerSummary]:
    from caffe_port.model import Model
    from caffe_port.summary import summarise

    return summarise(Model(prototxt.path(net)))


def _fields(names: list[str]) -> list[tuple[int, ...]]:
    fields = {layer.name: layer.field for layer in _layers("rpn") if layer.field}
    return [tuple(sides[0] for sides in fields[_LAYERS.get(name, name)]) for name in names]


def _parameters(layers: list[LayerSummary], blocks: list[str]) -> list[tuple[int, ...]]:
    counted: list[tuple[int, ...]] = []
    for start in (_LAYERS.get(block, block) for block in blocks):
        sizes = [
            each.parameters for each in layers if each.parameters and each.name.startswith(start)
        ]
        weights, biases = map(sum, zip(*sizes, strict=True))
        counted.append((weights, biases, weights + biases))
    return counted
