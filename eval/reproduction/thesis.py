"""The miss rates that König 2017 prints in chapter 7. Nothing here is a result of ours."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from msped_eval.reproduction import subsets as on
from msped_eval.reproduction.cells import (
    Cell,
    Model,
    Subset,
    Table,
    finetuned,
    fusion,
    rpn,
    with_forest,
)

_KAIST = {"KAIST-train": on.KAIST_TRAIN, "KAIST10x-train": on.KAIST_10X}
_CALTECH = rpn("vis", on.CALTECH_10X)
_CALTECH_R = rpn("ir", on.CALTECH_10X.in_red)
_CVC = rpn("ir", on.CVC_10X)
# The training options of 7.3.4: what the VIS and the IR RPN were pre-finetuned as.
_OPTIONS = {"KAIST": (None, None), "CaltechR": (_CALTECH, _CALTECH_R), "CVC": (_CALTECH, _CVC)}

_HWANG = Cell(
    ("ACF+T+THOG",),
    "",
    54.40,
    on.KAIST_TEST,
    Model("acf-t-thog", on.KAIST_TRAIN),
    published="acf-t-thog",
    also=(54.50, "section 7.4"),
    remark="The thesis scored the model of Hwang et al., and did not train one.",
)


def _table(number: str, subject: str, cells: list[Cell], remark: str = "") -> Table:
    headings = ("Option",) if number in ("7.7", "7.8") else ("Training set", "Parameters")
    source = f"König 2017, Table {number}"
    return Table(f"thesis-{number}", source, subject, headings, tuple(cells), remark)


def _channel_features() -> list[Cell]:
    columns = {
        "ACF (big)": "acf-t-thog-{}-big",
        "ACF (small)": "acf-t-thog-{}",
        "Checkerboards (small)": "checkerboards-t-thog-{}",
    }
    rows = {
        ("KAIST-train", "Config1"): (80.53, 67.46, 63.33),
        ("KAIST-train", "Config2"): (71.63, 71.50, 69.21),
        ("KAIST-train", "Config3"): (68.33, 65.23, 63.17),
        ("KAIST10x-train", "Config1"): (74.98, 47.21, 46.57),
        ("KAIST10x-train", "Config2"): (47.59, 58.60, 59.43),
        ("KAIST10x-train", "Config3"): (44.31, 42.57, 39.12),
    }
    cells = [
        Cell(row, column, mr, on.KAIST_TEST, Model(recipe.format(row[1].lower()), _KAIST[row[0]]))
        for row, figures in rows.items()
        for (column, recipe), mr in zip(columns.items(), figures, strict=True)
    ]
    return [*cells, replace(_HWANG, row=("KAIST-train", "Original"), column="ACF (small)")]


def _single_rpns(
    spectrum: str,
    sets: Mapping[str, Subset],
    test: Subset,
    figures: Mapping[str, tuple[float, float]],
) -> list[Cell]:
    """Tables 7.2 to 7.6. Each set of parameters has a figure for the small and the large set."""
    revised = {on.CALTECH_TRAIN: on.CALTECH_NEW, on.CALTECH_10X: on.CALTECH_10X_NEW}
    starts = {
        "on Caltech10x model": _CALTECH,
        "on CaltechR10x model": _CALTECH_R,
        "on CVC10x model": _CVC,
    }

    def model(data: Subset, parameters: str) -> Model:
        data = revised[data] if parameters == "new-annotations" else data
        return finetuned(spectrum, data, starts.get(parameters), flip=parameters == "flipping")

    return [
        Cell((title, parameters), "", pair[size], test, model(data, parameters))
        for size, (title, data) in enumerate(sets.items())
        for parameters, pair in figures.items()
    ]


def _fusion(option: str, block: int) -> Model:
    visible, thermal = _OPTIONS[option]
    return fusion(
        block, finetuned("vis", on.KAIST_10X, visible), finetuned("ir", on.KAIST_10X, thermal)
    )


def _fusion_with_forest(option: str, block: int) -> Model:
    return with_forest(_fusion(option, block))


def _fusions(
    model: Callable[[str, int], Model], first: int, rows: Mapping[str, tuple[float, ...]]
) -> list[Cell]:
    cells = [
        Cell((option,), f"Conv{block}", mr, on.KAIST_TEST, model(option, block))
        for option, figures in rows.items()
        for block, mr in enumerate(figures, first)
    ]
    return [
        replace(_BEST, row=c.row, column=c.column) if c.model == _BEST.model else c for c in cells
    ]


def _summary(method: str, mr: float, model: Model | None = None) -> Cell:
    return Cell((method,), "", mr, on.KAIST_TEST, model)


_BEST = replace(
    _summary("Fusion RPN + BDF", 29.83, _fusion_with_forest("CVC", 3)),
    published="fusion-rpn-bf",
    remark="The published file has 1,523 hits where the thesis reports 1,365, so it is not the "
    "thesis's exact output.",
)
_DEVKIT = replace(on.KAIST_TEST_NEW, protocol="devkit-reasonable")

TABLES = (
    _table("7.1", "detectors on filtered channel features", _channel_features()),
    _table(
        "7.2",
        "the RPN on Caltech",
        _single_rpns(
            "vis",
            {"Caltech-train": on.CALTECH_TRAIN, "Caltech10x-train": on.CALTECH_10X},
            on.CALTECH_TEST,
            {
                "normal": (18.65, 13.09),
                "new-annotations": (17.11, 13.15),
                "flipping": (17.10, 14.55),
            },
        ),
        "The thesis does not say which test labels go with new-annotations. These are the old.",
    ),
    _table(
        "7.3",
        "the RPN on Caltech's red channel",
        _single_rpns(
            "ir",
            {"CaltechR-train": on.CALTECH_TRAIN.in_red, "CaltechR10x-train": on.CALTECH_10X.in_red},
            on.CALTECH_TEST.in_red,
            {"normal": (23.75, 18.53), "flipping": (22.21, 20.07)},
        ),
    ),
    _table(
        "7.4",
        "the RPN on CVC-09",
        _single_rpns(
            "ir",
            {"CVC-train": on.CVC_TRAIN, "CVC10x-train": on.CVC_10X},
            on.CVC_TEST,
            {"normal": (38.97, 37.27), "flipping": (37.10, 30.67)},
        ),
    ),
    _table(
        "7.5",
        "the VIS RPN on KAIST",
        _single_rpns(
            "vis",
            _KAIST,
            on.KAIST_TEST,
            {
                "normal": (50.93, 48.13),
                "flipping": (49.52, 47.71),
                "on Caltech10x model": (49.74, 49.07),
            },
        ),
    ),
    _table(
        "7.6",
        "the IR RPN on KAIST",
        _single_rpns(
            "ir",
            _KAIST,
            on.KAIST_TEST,
            {
                "normal": (47.03, 48.13),
                "flipping": (46.65, 45.80),
                "on Caltech10x model": (48.58, 46.91),
                "on CaltechR10x model": (48.57, 44.17),
                "on CVC10x model": (47.61, 44.26),
            },
        ),
        "48.13 is also Table 7.5's figure for KAIST10x-train, normal. Here it contradicts the "
        "text, which calls the larger set always better.",
    ),
    _table(
        "7.7",
        "where to fuse",
        _fusions(
            _fusion,
            1,
            {
                "KAIST": (45.21, 40.99, 36.46, 36.11, 36.23),
                "CaltechR": (47.94, 39.87, 36.86, 35.81, 36.18),
                "CVC": (44.71, 41.49, 35.50, 36.42, 35.52),
            },
        ),
    ),
    _table(
        "7.8",
        "fusion RPNs with a boosted forest",
        _fusions(
            _fusion_with_forest,
            3,
            {
                "KAIST": (29.94, 30.19, 30.68),
                "CaltechR": (31.27, 29.93, 31.15),
                "CVC": (29.83, 30.58, 30.92),
            },
        ),
    ),
    Table(
        "thesis-summary",
        "König 2017, section 7.4",
        "the best detectors and the baselines",
        ("Method",),
        (
            _BEST,
            _summary("Fusion RPN", 35.50, _fusion("CVC", 3)),
            replace(
                _summary("Halfway Fusion", 36.22),
                published="halfway-fusion",
                quoted="Liu et al. 2016",
                also=(36.99, "Table 6.6"),
            ),
            _summary(
                "Checkerboards+T+THOG", 39.12, Model("checkerboards-t-thog-config3", on.KAIST_10X)
            ),
            _summary("ACF+T+THOG, tuned", 42.57, Model("acf-t-thog-config3", on.KAIST_10X)),
            replace(_summary("Late Fusion CNN", 43.80), quoted="Wagner et al. 2016"),
            _HWANG,
        ),
        "The text claims 5 points over Halfway Fusion. Its own figures differ by 6.39.",
    ),
    Table(
        "thesis-summary",
        "MLPD's README",
        "the same detections on the improved labels",
        ("Method",),
        tuple(
            Cell((method,), "Improved labels", mr, _DEVKIT, published=name)
            for method, mr, name in [
                ("Fusion RPN + BDF", 18.29, "fusion-rpn-bf"),
                ("Halfway Fusion", 25.75, "halfway-fusion"),
                ("ACF+T+THOG", 47.32, "acf-t-thog"),
            ]
        ),
    ),
)
