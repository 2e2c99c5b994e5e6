"""The cells' recipes, with the user's changes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msped_core.errors import InputError, check_choice
from msped_core.settings import names_of
from msped_eval.reproduction.cells import Model
from msped_eval.training import Recipe, load_recipe

# With these changed, a training is still the papers'. So it is with another file of VGG-16.
_HARMLESS = ("seed", "snapshot", "cache_gb")
_COMMON = ("seed", "protocol", "min_height")


class Recipes:
    """Each of the `variants` and `changes` goes to the recipes that have it.

    Changes under the name of a kind, as in ``{"bdf": {"n_neg": 100}}``, go to that kind alone.
    """

    def __init__(
        self, variants: Sequence[str], changes: Mapping[str, Any], pretraining: bool
    ) -> None:
        self.variants, self.changes, self.pretraining = tuple(variants), changes, pretraining
        self._loaded: dict[tuple[str, bool | None], tuple[Recipe, list[str]]] = {}

    def of(self, model: Model) -> Recipe:
        """The recipe that trains a model."""
        return self._load(model)[0]

    def needs(self, model: Model) -> dict[str, Model]:
        """The models that it starts from, by role."""
        return {role: each for role, each in model.needs if self.pretraining or role != "start"}

    def departures(self, model: Model) -> list[str]:
        """The ways in which its training is not the papers'."""
        skipped = ["there is no pre-training"] * (len(self.needs(model)) < len(model.needs))
        changes = ", ".join(self._load(model)[1])
        return skipped + [f"recipes have {changes}"] * bool(changes)

    def check(self, models: Iterable[Model]) -> None:
        """Refuse a variant or a change that suits none of the `models`, or has a wrong value."""
        if not (self.variants or self.changes):
            return
        recipes = [self.of(model) for model in models]
        for variant in self.variants:
            if not any(variant in recipe.name.split("-") for recipe in recipes):
                raise InputError(f"No recipe of these cells has the variant {variant!r}.")
        known = (name for r in recipes for name in (*_settings(r), r.common.kind))
        choices = dict.fromkeys([*_COMMON, *known])
        for name in self.changes:
            check_choice("setting", name, choices)

    def _load(self, model: Model) -> tuple[Recipe, list[str]]:
        if (key := (model.recipe, model.flip)) not in self._loaded:
            plain = load_recipe(model.recipe)
            own = {name: value for name, value in self.changes.items() if name in _settings(plain)}
            if not isinstance(of_kind := self.changes.get(kind := plain.common.kind, {}), Mapping):
                raise InputError(
                    f"{kind} is a kind of recipe. Name a setting, as in {kind}.seed=1."
                )
            own |= of_kind
            flip = {} if model.flip is None else {"flip": model.flip}
            recipe = load_recipe(model.recipe, flip | own, self.variants)
            departures = [f"-{name}" for name in self.variants if name in recipe.name.split("-")]
            departures += [f"{k}={value}" for k, value in own.items() if _departs(k, value)]
            self._loaded[key] = recipe, departures
        return self._loaded[key]


def _departs(name: str, value: Any) -> bool:
    return value == "random" if name == "backbone" else name not in _HARMLESS


def _settings(recipe: Recipe) -> list[str]:
    return [*_COMMON, *names_of(recipe.settings)]
