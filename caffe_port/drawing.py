"""A picture of a net: PNG, SVG, PDF, or text for Graphviz."""

import json
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from caffe_port.model import Model
from caffe_port.summary import shape_text, summarise
from msped_core.drafts import atomic
from msped_core.errors import check_choice
from msped_core.files import StrPath

_WIDTH, _HEIGHT = 2.5, 0.72  # Inches for each box, with its margin.
_COLOURS = {
    **dict.fromkeys(["Convolution", "Deconvolution"], "#f6c3b5"),
    **dict.fromkeys(["Pooling", "ROIPooling", "SPP"], "#bfdcf2"),
    **dict.fromkeys(["Concat", "Eltwise"], "#c9e7c0"),
    "InnerProduct": "#f7e6a6",
}


class _Box(NamedTuple):
    lines: list[str]
    colour: str
    parents: list[int]


def draw(model: Model, path: StrPath) -> None:
    """Draw each layer with its type and its shape. One that works in place joins the box above."""
    suffix = Path(path).suffix.lower()
    check_choice("kind of picture", suffix, [".png", ".svg", ".pdf", ".dot"])
    with atomic(path) as draft:
        (_write_dot if suffix == ".dot" else _write_picture)(_boxes(model), draft)


def _boxes(model: Model) -> list[_Box]:
    boxes: list[_Box] = []
    made_by: dict[str, int] = {}
    for layer, row in zip(model.layers, summarise(model), strict=True):
        if len(layer.tops) == 1 and layer.bottoms == layer.tops:
            boxes[made_by[layer.tops[0]]].lines[1] += f" + {layer.type}"
            continue
        kind = f"{layer.type} {shape_text(layer.window.kernel)}" if layer.window else layer.type
        parents = list(dict.fromkeys(made_by[bottom] for bottom in layer.bottoms))
        groups = [layer.tops] if layer.bottoms else [[top] for top in layer.tops]
        for tops in groups:
            shapes = ", ".join(dict.fromkeys(shape_text(row.shapes[top]) for top in tops))
            made_by.update(dict.fromkeys(tops, len(boxes)))
            lines = [layer.name if layer.bottoms else tops[0], kind, shapes]
            boxes.append(_Box(lines, _COLOURS.get(layer.type, "#e8e8e8"), parents))
    return boxes


def _write_dot(boxes: list[_Box], path: Path) -> None:
    lines = ["digraph net {", "  node [shape=box, style=filled];"]
    for index, box in enumerate(boxes):
        label = json.dumps("\n".join(box.lines), ensure_ascii=False)
        lines.append(f'  {index} [label={label}, fillcolor="{box.colour}"];')
        lines += [f"  {parent} -> {index};" for parent in box.parents]
    path.write_text("\n".join([*lines, "}\n"]), encoding="utf-8")


def _places(boxes: list[_Box]) -> list[tuple[float, int]]:
    """Each box goes one row above its first reader, in the free column nearest to its parents."""
    rows: list[int] = []
    for box in boxes:
        rows.append(1 + max((rows[parent] for parent in box.parents), default=-1))
    reader_rows: dict[int, list[int]] = defaultdict(list)
    for index in reversed(range(len(boxes))):  # Labels and the like move down to their reader.
        rows[index] = min(reader_rows[index], default=rows[index] + 1) - 1
        for parent in boxes[index].parents:
            reader_rows[parent].append(rows[index])
    places: list[tuple[float, int]] = []
    taken: dict[int, list[float]] = defaultdict(list)
    for box, row in zip(boxes, rows, strict=True):
        above = [places[parent][0] for parent in box.parents] or [2 * (row > 0)]
        middle = round(2 * sum(above) / len(above)) / 2
        columns = (middle + side * step / 2 for step in range(4 * len(boxes)) for side in (1, -1))
        column = next(x for x in columns if all(abs(x - other) >= 1 for other in taken[row]))
        taken[row].append(column)
        places.append((column, row))
    return places


def _write_picture(boxes: list[_Box], path: Path) -> None:
    from matplotlib.figure import Figure

    places = _places(boxes)
    columns, rows = zip(*places, strict=True)
    left, right, height = min(columns) - 0.6, max(columns) + 0.6, max(rows) + 1
    figure = Figure(((right - left) * _WIDTH, height * _HEIGHT))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(height - 0.5, -0.5))
    axes.set_axis_off()
    for box, (x, y) in zip(boxes, places, strict=True):
        frame = {"boxstyle": "round", "facecolor": box.colour, "edgecolor": "#555555"}
        style = {"ha": "center", "va": "center", "fontsize": 7, "bbox": frame, "parse_math": False}
        axes.text(x, y, "\n".join(box.lines), **style)  # type: ignore[arg-type]
        for from_x, from_y in (places[parent] for parent in box.parents):
            bend = 0 if y - from_y == 1 else min(2.5 / (y - from_y), 0.9)
            arrow = {"arrowstyle": "->", "color": "#555555", "connectionstyle": f"arc3,rad={bend}"}
            axes.annotate("", (x, y - 0.27), (from_x, from_y + 0.27), arrowprops=arrow, zorder=1)
    dots_per_inch = min(110, 30_000 / (height * _HEIGHT))
    figure.savefig(path, format=path.suffix[1:].lower(), dpi=dots_per_inch)
