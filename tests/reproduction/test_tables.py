from collections import Counter, defaultdict
from statistics import fmean

import pytest

from msped_eval.reproduction.catalogue import CELLS, MISS_RATES, select
from msped_eval.reproduction.rows import MissRateRow
from msped_eval.training import load_recipe


def test_every_printed_figure_has_a_cell_with_a_name_of_its_own():
    assert len(CELLS) == sum(len(table.cells) for table in MISS_RATES)
    assert Counter(name.partition("/")[0] for name in CELLS) == {
        **{"thesis-7.1": 19, "thesis-7.2": 6, "thesis-7.3": 4, "thesis-7.4": 4, "thesis-7.5": 6},
        **{"thesis-7.6": 10, "thesis-7.7": 15, "thesis-7.8": 9, "thesis-summary": 7 + 3},
        **{"fritz-1": 8, "fritz-2": 8, "fritz-3": 10, "fritz-4": 12, "fritz-5": 10},
        "fritz-ablation": 2,
    }


def test_an_experiment_that_is_printed_twice_has_one_figure():
    printed = defaultdict(list)
    for cell in CELLS.values():
        printed[cell.experiment].append(cell.printed)
    repeated = [figures for figures in printed.values() if len(figures) > 1]
    assert sorted(repeated) == [
        [mr, mr] for mr in (11.54, 21.97, 22.42, 29.83, 35.50, 39.12, 42.57, 54.40)
    ]


def test_the_columns_of_fritz_4_are_the_training_sets():
    averages = [cell for cell in CELLS.values() if cell.mean_of]
    assert [round(fmean(part.printed for part in cell.mean_of), 2) for cell in averages] == [
        cell.printed for cell in averages
    ]
    cell = CELLS["fritz-4/kaist/trained-on-tokyo"]
    assert (cell.printed, cell.model.data.dataset, cell.test.dataset) == (71.04, "tokyo", "kaist")


def test_the_best_detector_rests_on_the_thesis_s_chain():
    chain = [
        (model.recipe, str(model.data)) for model in CELLS["thesis-7.8/cvc/conv3"].model.chain()
    ]
    assert chain == [
        ("rpn-vis", "caltech-train10x"),
        ("rpn-vis", "kaist-train10x"),
        ("rpn-ir", "cvc09-train10x"),
        ("rpn-ir", "kaist-train10x"),
        ("conv3-fusion", "kaist-train10x"),
        ("conv3-fusion-bdf", "kaist-train10x"),
    ]


def test_the_roles_are_those_of_the_recipes():
    models = {model for cell in CELLS.values() if cell.model for model in cell.model.chain()}
    needs = {name: load_recipe(name).common.needs for name in {model.recipe for model in models}}
    for model in models:
        roles = {role: earlier.recipe for role, earlier in model.needs if role != "start"}
        assert roles in ({}, needs[model.recipe])


def test_only_quoted_figures_and_published_files_lack_a_recipe():
    assert {cell.label: cell.quoted for cell in CELLS.values() if cell.quoted} == {
        "Halfway Fusion": "Liu et al. 2016",
        "Late Fusion CNN": "Wagner et al. 2016",
    }
    assert all(c.model or c.mean_of or c.quoted or c.published for c in CELLS.values())


def test_cells_are_chosen_by_name_row_or_pattern():
    assert select(["Thesis-7.8/CVC/"]) == [f"thesis-7.8/cvc/conv{block}" for block in (3, 4, 5)]
    assert select(["thesis-7.[78]/kaist/conv3", "thesis-7.7/kaist/conv3"]) == [
        "thesis-7.7/kaist/conv3",
        "thesis-7.8/kaist/conv3",
    ]


class Scored:
    def __init__(self, percent):
        self.mr = percent / 100


@pytest.mark.parametrize(
    ("obtained", "verdict"),
    [
        (26.174, "exact"),
        (26.25, "exact"),
        (26.2, "within noise"),
        (27.7, "within noise"),
        (27.8, "differs"),
        (24.6, "differs"),
    ],
)
def test_either_of_two_printed_values_counts(obtained, verdict):
    cell = CELLS["fritz-4/osu/trained-on-osu"]
    assert MissRateRow("", cell, Scored(obtained)).verdict == verdict
    other = MissRateRow("", cell, Scored(obtained), departures=("other data",))
    assert (other.printed, other.difference, other.verdict) == (None, None, "not compared")
