import re
from pathlib import Path

from msped import options
from msped_eval.training.recipes import load_recipe

PAGE = Path(__file__).parents[2] / "docs/thesis-and-code.rst"


def test_each_alternative_is_a_setting_that_changes_the_recipe():
    def texts(recipe):
        return recipe.text, recipe.needs["rpn"].text

    changes = re.findall(r"``([\w.]+=[a-z\d.]+)``", PAGE.read_text())
    default = texts(load_recipe("conv3-fusion-bdf"))
    assert len(changes) > 20
    for change in changes:
        assert texts(load_recipe("conv3-fusion-bdf", options.settings([change]))) != default, change
