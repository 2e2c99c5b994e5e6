import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from msped import options
from msped_core import InputError
from msped_core.errors import MissingFileError
from msped_core.settings import names_of
from msped_eval.training import load_recipe, recipe_names
from msped_eval.training.channels import trainer_of
from piotr_port import Detector, Forest
from tests.damage import capped, damaged

COUNT = 40
FILES = Path(__file__).parents[2] / "eval/training/recipes"
LIKES = "".join(f'[variant.v{n}]\nlike = "v{n + 1}"\n' for n in range(2000))
ODD_VALUES = [
    "0",
    "-1",
    "1e30",
    "1e999",
    "nan",
    "99999999999999999999",
    "null",
    "true",
    "x",
    "[]",
    "1,2",
    "1,null",
    "{}",
    "a\x00b",
    "0.5",
]


def essence(recipe):
    """All that decides the trainings of a chain."""
    return [
        (each.settings, each.common.seed, each.common.protocol, each.common.min_height)
        for each in recipe.chain()
    ]


def assert_round_trip(recipe, folder=Path()):
    (folder / "copy.toml").write_text(recipe.text)
    assert essence(load_recipe(folder / "copy.toml")) == essence(recipe)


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
    assert essence(copy) == essence(load_recipe(f"{name}-short", {"seed": 3}))


@settings(max_examples=25)
@given(
    st.sampled_from(["conv3-fusion", "conv5-fusion-bdf"]),
    st.lists(st.sampled_from(["-short", "-tiny", "-narrow"]), max_size=2),
    st.fixed_dictionaries(
        {},
        optional={
            "seed": st.integers(0, 2**63 - 1),
            "min_height": st.floats(0, 100),
            "nms_overlap": st.floats(0, 1),
            "protocol": st.text(max_size=5),
            "anchor_heights": st.lists(st.floats(1, 500), min_size=1, max_size=3),
            "thermal": st.fixed_dictionaries({"flip": st.booleans(), "seed": st.integers(0, 9)}),
        },
    ),
)
def test_a_chain_round_trips_with_its_variants_and_changes(tmp_path_factory, name, ends, changes):
    assert_round_trip(load_recipe(name + "".join(ends), changes), tmp_path_factory.mktemp("copy"))


def test_a_recipe_of_format_version_1_still_opens():
    visible, thermal, fusion, forest = load_recipe(
        FILES.parents[2] / "tests/data/recipe_v1.toml"
    ).chain()
    assert (forest.settings.n_weak, forest.settings.boosting.max_depth) == ((32, 128, 256), 2)
    assert (fusion.name, fusion.settings.max_iter, fusion.common.seed) == (
        "conv3-fusion-short",
        5,
        7,
    )
    assert (visible.settings.flip, thermal.settings.flip) == (True, False)


def test_the_variants_of_a_base_reach_its_needs(write):
    mine = load_recipe(write("mine.toml", 'base = "conv3-fusion-bdf-short"'))
    assert essence(mine) == essence(load_recipe("conv3-fusion-bdf-short"))


def test_a_setting_that_the_forest_has_too_leaves_its_nets_alone():
    *nets, forest = essence(load_recipe("conv3-fusion-bdf"))
    *same, other = essence(load_recipe("conv3-fusion-bdf", {"nms_overlap": 0.7, "min_height": 60}))
    assert (same, other[0].nms_overlap, other[3]) == (nets, 0.7, 60)
    *changed, same = essence(load_recipe("conv3-fusion-bdf", {"rpn": {"min_height": 60}}))
    assert ([net[3] for net in changed], same) == ([60] * 3, forest)


@pytest.mark.parametrize("name", ["acf", "rpn-vis", "conv3-fusion-bdf"])
def test_a_damaged_recipe_round_trips_or_is_refused(write, name):
    for content in damaged((FILES / f"{name}.toml").read_bytes(), COUNT):
        with capped():
            try:
                recipe = load_recipe(write("mine.toml", content), offered=["short", "config2"])
            except (InputError, MissingFileError):
                continue
            assert_round_trip(recipe)


@pytest.mark.parametrize("name", ["acf", "conv3-fusion", "conv3-fusion-bdf"])
def test_an_odd_change_round_trips_or_is_refused(name):
    plain, random = load_recipe(name), np.random.default_rng(0)
    keys = [*names_of(plain.common), *names_of(plain.settings), *plain.needs]
    for _ in range(COUNT):
        key = ".".join(random.choice(keys, random.choice([1, 1, 1, 2])))
        try:
            recipe = load_recipe(name, options.settings([f"{key}={random.choice(ODD_VALUES)}"]))
        except (InputError, MissingFileError):
            continue
        assert_round_trip(recipe)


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
        ('base = "conv3-fusion"\nneeds.visible = "acf"', "can start only from RPNs"),
        ('base = "acf"\nneeds.start = "rpn-vis"', "only nets and their forests"),
        ('base = "conv3-fusion"\nfor_needs.max_itr = 5', "Did you mean max_iter?"),
        ('base = "acf"\nmin_height = nan', "min_height must be from 0"),
        ('base = "lost\\u0000.toml"', "There is no recipe file"),
        (
            'base = "rpn-vis"\n' + "".join(f'needs.r{n} = "rpn-vis"\n' for n in range(2000)),
            "exceed 32",
        ),
        ("a" + ".a" * 30_000 + " = 1", "mine.toml"),
        ("[a" + ".a" * 50 + "]", "nested more than 16 deep"),
        ("seed = " + "9" * 60_000, "not valid TOML"),
        ("n_weak = [8]", "needs a base"),
        ("n_weak = [8", "not valid TOML"),
        ("a = " + "[" * 20_000, "not valid TOML"),
        ("#" * 70_000, "larger than 64 KiB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_recipe_is_named(refused, write, text, message):
    with capped(0.5, 5):
        assert message in refused("train", write("mine.toml", text), "--print")


def test_variants_cannot_be_like_each_other_without_end(write):
    with capped(0.5, 5), pytest.raises(InputError, match="`like` go round in a circle"):
        load_recipe(write("mine.toml", f'base = "acf"\n{LIKES}'), offered=["v0"])


@pytest.mark.parametrize(
    ("change", "message"),
    [("kind=rpn", "kind cannot be changed"), ("nms" + ".a" * 10**5 + "=1", "nested more than")],
    ids=["kind", "deep"],
)
def test_an_impossible_change_is_named(refused, change, message):
    with capped(0.5, 5):
        assert message in refused("train", "acf", "--print", "--set", change)


def test_a_misspelt_change_is_named(refused):
    assert "Did you mean casc_cal?" in refused("train", "acf", "--print", "--set", "cascCal=1")
