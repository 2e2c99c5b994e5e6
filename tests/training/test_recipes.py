import re

import numpy as np
import pytest

from msped_eval.training import load_recipe, recipe_names
from msped_eval.training.channels import trainer_of
from piotr_port import Detector, Forest


def n_features(name):
    trainer = trainer_of(load_recipe(name).settings)
    stump = Forest(*np.zeros((4, 1, 1), int))
    bank = "intended" if trainer.filters == "checkerboards" else None
    size = trainer.model_ds, trainer.windows([]).model_ds_pad
    return Detector(stump, trainer.pyramid, *size, checkerboards=bank).n_features


def test_the_feature_counts_are_the_thesiss():
    names = ["acf-t-thog", "acf-t-thog-config3-big", "checkerboards-t-thog-config3"]
    assert list(map(n_features, names)) == [5504, 19_350, 214_656]
    assert n_features("checkerboards-t-thog-config3-big") == 754_650
    assert n_features("acf-t-thog-config2") == 11 * 6 * 43


def test_the_variants_are_the_columns_of_table_5_1():
    def column(name):
        each = load_recipe(name).settings
        return each.stride, each.shrink, each.n_approx, each.max_depth, each.frac_ftrs, each.n_neg

    assert column("acf-t-thog") == (4, 4, 7, 2, 1 / 16, 5000)
    assert column("acf-t-thog-config1") == (4, 4, 7, 4, 1 / 16, 10_000)
    assert column("acf-t-thog-config2") == (6, 6, 0, 4, 1, 10_000)
    assert column("ACF-T-THOG-big-config3") == (4, 4, 0, 4, 1, 10_000)
    assert column("ldcf-config2") == (6, 3, 0, 4, 1, 10_000)


def test_the_help_lists_every_recipe(run):
    assert set(recipe_names()) <= set(re.findall(r"[\w-]+", run("train", "--help").out))


@pytest.mark.parametrize("name", recipe_names())
def test_a_printed_recipe_is_the_same_recipe(run, write, name):
    printed = run("train", f"{name}-short", "--print", "--set", "seed=3").out
    assert "#" in printed
    copy = load_recipe(write("mine.toml", "\ufeff" + printed.replace("\n", "\r\n")))
    assert (copy.settings, copy.common.seed) == (load_recipe(f"{name}-short").settings, 3)


def test_a_recipe_builds_on_a_file_beside_it(write):
    write("own/first.toml", 'base = "acf-t-config1"\nn_weak = 8\nnms.overlap = 0.4')
    settings = load_recipe(write("own/second.toml", 'base = "first.toml"\nflip = false')).settings
    assert (settings.n_weak, settings.flip, settings.max_depth) == ((8,), False, 4)
    assert (settings.nms.overlap, settings.nms.type, settings.thermal) == (0.4, "maxg", ("T",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('base = "acf"\nn_week = [8]', "mine.toml: Unknown setting 'n_week'. Did you mean n_weak?"),
        ('base = "acf"\nnms.overlp = 1', "Did you mean overlap?"),
        ('base = "acf"\nstride = "wide"', "stride: Expected `int`, got `str`"),
        ('base = "acf"\nmax_depth = 0', "max_depth must be from 1"),
        ('base = "acf"\nthermal = ["HOG"]', "Unknown thermal channel 'HOG'"),
        ('base = "acf"\nmodel_ds = [96, 36]', "model_ds_pad must be at least"),
        ('base = "acf"\nmsped_format = 2', "Upgrade msped"),
        ('base = "acf-confg1"', "Did you mean config1?"),
        ('base = "checkerboard"', "Did you mean checkerboards?"),
        ('base = "mine.toml"', "go round in a circle"),
        ('base = "rpn-vis"\nneeds.start = "mine.toml"', "go round in a circle"),
        ("n_weak = [8]", "needs a base"),
        ("n_weak = [8", "not valid TOML"),
        ("a = " + "[" * 20_000, "not valid TOML"),
        ("#" * 70_000, "larger than 64 KiB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_recipe_is_named(refused, write, text, message):
    assert message in refused("train", write("mine.toml", text), "--print")


def test_a_misspelt_change_is_named(refused):
    assert "Did you mean casc_cal?" in refused("train", "acf", "--print", "--set", "cascCal=1")
