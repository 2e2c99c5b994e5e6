"""Training by recipe.

::

    folder = msped_eval.train("acf-t-thog", msped_eval.open_dataset("KAIST", "train"), "runs/acf")
"""

from msped_eval.training.recipe_files import recipe_names
from msped_eval.training.recipes import Recipe, load_recipe
from msped_eval.training.steps import Training, plan, train

__all__ = ["Recipe", "Training", "load_recipe", "plan", "recipe_names", "train"]
