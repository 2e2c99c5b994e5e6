"""The miss rates that Fritz et al. 2019 print. Nothing here is a result of ours."""

from collections.abc import Mapping
from dataclasses import replace

from msped_eval.reproduction import subsets as on
from msped_eval.reproduction.cells import Cell, Model, Subset, Table, fusion, rpn

NMS_OVERLAP = 0.7  # Section 4.1. The thesis has 0.5.

# Each benchmark's training and test set.
_BENCHMARKS = {
    "KAIST": (on.KAIST_NEW, on.KAIST_TEST_NEW),
    "Tokyo": (on.TOKYO_TRAIN, on.TOKYO_TEST),
    "OSU": (on.OSU_10X, on.OSU_TEST),
}
_PRE_TRAINING = {
    "none": (),
    "Caltech-10x": (on.CALTECH_10X,),
    "CVC-10x": (on.CVC_10X,),
    "CityPersons": (on.CITYPERSONS,),
    "CityPersonsR": (on.CITYPERSONS.in_red,),
    "CityPersons + Caltech-new": (on.CITYPERSONS, on.CALTECH_NEW),
    "CityPersonsR + CaltechR-new": (on.CITYPERSONS.in_red, on.CALTECH_NEW.in_red),
}


def _cell(row: tuple[str, ...], column: str, mr: float, test: Subset, model: Model) -> Cell:
    return Cell(row, column, mr, test, model, nms_overlap=NMS_OVERLAP)


def _rpn(spectrum: str, benchmark: str, pre_training: str) -> Model:
    """Only Tokyo, which is small, is flipped (3.6)."""
    data = *_PRE_TRAINING[pre_training], _BENCHMARKS[benchmark][0]
    return rpn(spectrum, *data, flip=benchmark == "Tokyo")


def _fusion(benchmark: str, visible: str, thermal: str) -> Model:
    return fusion(3, _rpn("vis", benchmark, visible), _rpn("ir", benchmark, thermal))


def _single_rpns(spectrum: str, rows: Mapping[str, tuple[float, float]]) -> tuple[Cell, ...]:
    return tuple(
        _cell((row,), name, mr, _BENCHMARKS[name][1], _rpn(spectrum, name, row))
        for row, figures in rows.items()
        for name, mr in zip(["KAIST", "Tokyo"], figures, strict=True)
    )


def _fusions(rows: Mapping[tuple[str, str], tuple[float, float]]) -> tuple[Cell, ...]:
    return tuple(
        _cell(row, name, mr, _BENCHMARKS[name][1], _fusion(name, *row))
        for row, figures in rows.items()
        for name, mr in zip(["KAIST", "Tokyo"], figures, strict=True)
    )


def _across_data_sets() -> tuple[Cell, ...]:
    """The columns are the training sets, and the rows the test sets."""
    rows = {
        "KAIST": (22.42, 71.04, 91.35),
        "Tokyo": (34.97, 11.54, 78.93),
        "OSU": (31.83, 36.76, 26.17),
    }
    models = {
        f"Trained on {name}": _fusion(name, "CityPersons + Caltech-new", "CVC-10x") for name in rows
    }
    cells = [
        _cell((row,), column, mr, _BENCHMARKS[row][1], model)
        for row, figures in rows.items()
        for (column, model), mr in zip(models.items(), figures, strict=True)
    ]
    cells[-1] = replace(cells[-1], also=(26.25, "the text of section 4.2"))
    averages = [
        Cell(("Average",), column, mr, mean_of=tuple(c for c in cells if c.column == column))
        for column, mr in zip(models, (29.74, 39.78, 65.48), strict=True)
    ]
    return *cells, *averages


def _histogram_matching() -> tuple[Cell, ...]:
    visible, thermal = rpn("vis", on.KAIST_10X), rpn("ir", on.KAIST_10X)
    models = {"VIS": visible, "IR": thermal, "Fusion": fusion(3, visible, thermal)}
    rows = {
        ("train", "as stored"): (51.37, 80.81, 74.13),
        ("test", "as stored"): (11.58, 44.88, 25.07),
        ("train", "matched"): (None, 69.63, 57.07),
        ("test", "matched"): (None, 22.85, 14.45),
    }

    def frames(split: str, kind: str) -> Subset:
        reference = on.KAIST_10X if kind == "matched" else None
        return replace(on.SUBSETS[f"osu-{split}"], matched_to=reference)

    return tuple(
        _cell(row, column, mr, frames(*row), model)
        for row, figures in rows.items()
        for (column, model), mr in zip(models.items(), figures, strict=True)
        if mr
    )


TABLES = (
    Table(
        "fritz-1",
        "Fritz et al. 2019, Table 1",
        "pre-training the VIS RPN",
        ("Pre-training",),
        _single_rpns(
            "vis",
            {
                "none": (42.48, 34.92),
                "Caltech-10x": (38.15, 36.67),
                "CityPersons": (41.31, 33.62),
                "CityPersons + Caltech-new": (39.39, 34.04),
            },
        ),
    ),
    Table(
        "fritz-2",
        "Fritz et al. 2019, Table 2",
        "pre-training the IR RPN",
        ("Pre-training",),
        _single_rpns(
            "ir",
            {
                "none": (29.49, 10.07),
                "CVC-10x": (26.85, 9.41),
                "CityPersonsR": (30.20, 9.04),
                "CityPersonsR + CaltechR-new": (31.63, 10.36),
            },
        ),
    ),
    Table(
        "fritz-3",
        "Fritz et al. 2019, Table 3",
        "pre-training the fusion RPN",
        ("VIS pre-training", "IR pre-training"),
        _fusions(
            {
                ("none", "none"): (21.97, 11.46),
                ("CityPersons", "CityPersonsR"): (22.35, 10.99),
                ("Caltech-10x", "CVC-10x"): (21.99, 12.49),
                ("CityPersons + Caltech-new", "CityPersonsR + CaltechR-new"): (21.46, 10.31),
                ("CityPersons + Caltech-new", "CVC-10x"): (22.42, 11.54),
            }
        ),
        "The paper's text layer has 21.40 below 21.46, and 22.42 twice. They look like "
        "doubled cells, and are left out.",
    ),
    Table(
        "fritz-4",
        "Fritz et al. 2019, Table 4",
        "the fusion RPN across data sets",
        ("Tested on",),
        _across_data_sets(),
        "The text names both KAIST-train10x and KAIST-train-new. This takes the second, since "
        "22.42 is Table 3's figure for it.",
    ),
    Table(
        "fritz-5",
        "Fritz et al. 2019, Table 5",
        "KAIST's RPNs on OSU, and histogram matching",
        ("Frames", "Thermal"),
        _histogram_matching(),
        "The paper names no pre-training for these RPNs, so they get none.",
    ),
    Table(
        "fritz-ablation",
        "Fritz et al. 2019, section 4.3",
        "fusing without training each spectrum first",
        ("Starts from",),
        (
            _cell(
                ("ImageNet",),
                "",
                24.53,
                on.KAIST_TEST_NEW,
                Model("conv3-fusion", on.KAIST_NEW, flip=False),
            ),
            _cell(
                ("VIS and IR RPNs",), "", 21.97, on.KAIST_TEST_NEW, _fusion("KAIST", "none", "none")
            ),
        ),
    ),
)
