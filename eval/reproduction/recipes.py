"""The cells' recipes, with the user's changes."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from msped_core.errors import InputError, check_choice
from msped_core.settings import names_of
from msped_eval.reproduction.cells import Model
from msped_eval.training import Recipe, load_recipe
from msped_eval.training.steps import STORAGE_SETTINGS

# With these changed, a training is still the papers'. So it is with another file of VGG-16.
_HARMLESS = ("seed", *STORAGE_SETTINGS)
_COMMON = ("seed", "protocol", "min_height")
_FOR_DETECTION = ("nms_overlap",)  # A finished model takes these, so nothing is trained again.


class Recipes:
    """Each of the `variants` and `changes` goes to the recipes that have it.

    Changes under the name of a kind, as in ``{"bdf": {"n_neg": 100}}``, go to that kind alone.
    """

    def __init__(
        self, variants: Sequence[str], changes: Mapping[str, Any], pretraining: bool
    ) -> None:
        self.variants, self.changes, self.pretraining = tuple(variants), changes, pretraining
        self._recipe, self._changes = cache(self._load), cache(self._changes_to)

    def of(self, model: Model) -> Recipe:
        """The recipe that trains a model."""
        return self._recipe(model.recipe, model.flip)

    def needs(self, model: Model) -> dict[str, Model]:
        """The models that it starts from, by role."""
        return {role: each for role, each in model.needs if self.pretraining or role != "start"}

    def for_detection(self, model: Model) -> dict[str, Any]:
        """The changes that are made to the trained model."""
        return {k: v for k, v in self._changes(model.recipe).items() if k in _FOR_DETECTION}

    def departures(self, model: Model) -> list[str]:
        """The ways in which its training is not the papers'."""
        changes = [f"-{name}" for name in self.variants if _has_variant(self.of(model), name)]
        changes += [f"{k}={v}" for k, v in self._changes(model.recipe).items() if _departs(k, v)]
        found = [f"recipes have {', '.join(changes)}"] if changes else []
        lacks_pretraining = len(self.needs(model)) < len(model.needs)
        return ["there is no pre-training", *found] if lacks_pretraining else found

    def check(self, models: Iterable[Model]) -> None:
        """Refuse a variant or a change that suits none of the `models`, or has a wrong value."""
        if not (self.variants or self.changes):
            return
        recipes = [self.of(model) for model in models]
        for variant in self.variants:
            if not any(_has_variant(recipe, variant) for recipe in recipes):
                raise InputError(f"No recipe of these cells has the variant {variant!r}.")
        known = (name for r in recipes for name in (*_settings(r), r.common.kind))
        choices = dict.fromkeys([*_COMMON, *known])
        for name in self.changes:
            check_choice("setting", name, choices)

    def _changes_to(self, name: str) -> dict[str, Any]:
        if not self.changes:
            return {}
        plain = load_recipe(name)
        kind, settings = plain.common.kind, _settings(plain)
        if not isinstance(of_kind := self.changes.get(kind, {}), Mapping):
            raise InputError(f"{kind} is a kind of recipe. Name a setting, as in {kind}.seed=1.")
        for key in of_kind:
            check_choice(f"setting of {kind}", key, settings)
        changes = {key: self.changes[key] for key in self.changes if key in settings}
        return changes | dict(of_kind)

    def _load(self, name: str, flip: bool | None) -> Recipe:
        changes = ({} if flip is None else {"flip": flip}) | self._changes(name)
        if any(key in changes for key in _FOR_DETECTION):
            load_recipe(name, changes, self.variants)  # A wrong value is refused before any work.
        for_training = {key: changes[key] for key in changes if key not in _FOR_DETECTION}
        return load_recipe(name, for_training, self.variants)


def _has_variant(recipe: Recipe, variant: str) -> bool:
    return variant in recipe.name.split("-")


def _departs(name: str, value: Any) -> bool:
    return value == "random" if name == "backbone" else name not in (*_HARMLESS, *_FOR_DETECTION)


def _settings(recipe: Recipe) -> list[str]:
    return [*_COMMON, *names_of(recipe.settings)]
