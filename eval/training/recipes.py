"""Recipes: what to train, with which settings, and from which other recipes' results."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

from msped_core.errors import InputError, check_choice
from msped_core.files import StrPath
from msped_core.settings import build, check_range, names_of
from msped_eval.training.recipe_files import Values, as_toml, check_storable, merged, read_recipe

MAX_RECIPES = 32  # In one chain.
# Each of these modules has a dataclass `Settings` and a function `train`. It may have `for_data`,
# and a `check` that refuses at once what would fail after the trainings before it.
KINDS = {kind: f"msped_eval.training.{kind}" for kind in ("channels", "rpn", "bdf")}
# Changes that stay with the recipe that they were given for, and so retrain none of its needs.
_NOT_PASSED_ON = {"rpn": ("nms_overlap",), "bdf": ("nms_overlap", "min_height")}


@dataclass(frozen=True)
class Common:
    """The settings of every kind of recipe.

    protocol, min_height:
        The rules for which persons to train on, by default the data set's, and another lower limit.
    needs:
        For each role, the recipe whose result this one starts from.
    for_needs:
        Changes to those recipes, as `load_recipe` takes them, and the list of their ``variants``.
    """

    kind: str
    seed: int = 0
    protocol: str = ""
    min_height: float | None = None
    needs: dict[str, str] = field(default_factory=dict)
    for_needs: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_range(self, seed=(0, 2**63 - 1))
        if self.min_height is not None:
            check_range(self, min_height=(0, 2**14))


@dataclass(frozen=True, eq=False)
class Recipe:
    """A recipe with its bases, variants and changes worked in, and those that it `needs`."""

    name: str
    common: Common
    settings: Any
    needs: Mapping[str, "Recipe"]
    values: Values = field(repr=False)
    first_text: str = field(repr=False)

    @property
    def text(self) -> str:
        """A file that gives the same recipe, and the same needs."""
        return as_toml(self.values, self.first_text)

    @property
    def trainer(self) -> ModuleType:
        """The module that trains this kind."""
        return import_module(KINDS[self.common.kind])

    def settings_on(self, kind: str) -> Any:
        """The settings, with those that depend on the `kind` of data set filled in."""
        for_data = getattr(self.trainer, "for_data", None)
        return for_data(self.settings, kind) if for_data else self.settings

    def chain(self) -> Iterator["Recipe"]:
        """All recipes that this one rests on, earliest first, and then itself."""
        for earlier in self.needs.values():
            yield from earlier.chain()
        yield self


def load_recipe(
    source: StrPath, changes: Mapping[str, Any] | None = None, offered: Sequence[str] = ()
) -> Recipe:
    """A recipe by its name, such as ``acf-t-thog-config3-big``, or from a file.

    `changes` also go to the recipes that it needs, where they have such a setting. Those under
    the name of a role, as in ``{"thermal": {"seed": 3}}``, go to that recipe and its own needs.
    The `offered` variants are switched on in the recipes that have them.
    """
    changes = changes or {}
    check_storable(changes, "--set")
    recipe = _load(str(source), Path(), changes, offered, count(1))
    _check_names(changes, _names(recipe.chain()))
    return recipe


def _load(
    source: str,
    folder: Path,
    changes: Mapping[str, Any],
    offered: Sequence[str],
    numbers: Iterator[int],
) -> Recipe:
    """Of the `changes`, the recipe takes those that it has a setting for."""
    if next(numbers) > MAX_RECIPES:
        raise InputError(
            f"{source}: the recipes under `needs` go round in a circle, or exceed {MAX_RECIPES}."
        )
    file = read_recipe(source, folder)
    extra = [name for name in offered if name in file.tables and name not in file.variants]
    file = file.with_variants(extra)
    try:
        values, common, settings = _checked(file.values, changes)
    except InputError as error:
        raise InputError(f"Recipe {source}: {error}") from None
    values["seed"] = common.seed
    values.pop("for_needs", None)  # `_with_needs` writes it anew.
    recipe = Recipe(file.name, common, settings, {}, values, file.first_text)
    if not common.needs:
        return recipe
    if common.kind not in _NOT_PASSED_ON:
        raise InputError(f"Recipe {source}: only nets and their forests can have `needs`.")
    kept = ("needs", "for_needs", "seed", *_NOT_PASSED_ON[common.kind])
    passed = {key: changes[key] for key in changes if key not in kept}
    return _with_needs(recipe, file.path.parent, passed, [*offered, *file.variants], numbers)


def _with_needs(
    recipe: Recipe, folder: Path, changes: Values, variants: list[str], numbers: Iterator[int]
) -> Recipe:
    """The needs get the recipe's seed, its ``for_needs``, and these `changes` and `variants`."""
    sources, stated = recipe.common.needs, dict(recipe.common.for_needs)
    listed = stated.pop("variants", [])
    if not (isinstance(listed, list) and all(isinstance(name, str) for name in listed)):
        raise InputError(f'{recipe.name}: for_needs.variants is a list, such as ["short"].')
    variants, changes = list(dict.fromkeys(listed + variants)), merged(stated, changes)
    shared = {"seed": recipe.common.seed} | {k: changes[k] for k in changes if k not in sources}
    needs = {}
    for role, source in sources.items():
        if not isinstance(own := changes.get(role, {}), Mapping):
            raise InputError(f"{role} is a role. Name one of its settings, as in {role}.seed=1.")
        needs[role] = _load(source, folder, merged(shared, own), variants, numbers)
        _check_names(own, _names(needs[role].chain()))
        if needs[role].common.kind != "rpn":
            raise InputError(f"{recipe.name} can start only from RPNs, and {source} is none.")

    known = [*needs, *_names(each for earlier in needs.values() for each in earlier.chain())]
    _check_names(stated, known)
    for_needs: Values = {"variants": variants} if variants else {}
    for_needs |= {key: changes[key] for key in changes if key in known}
    values = recipe.values | {"for_needs": for_needs} if for_needs else recipe.values
    return replace(recipe, needs=needs, values=values)


def _checked(values: Values, changes: Mapping[str, Any]) -> tuple[Values, Common, Any]:
    """A file's values after the changes, as they are and as the two kinds of settings."""
    if "kind" not in values:
        raise InputError('It needs a base to start from, such as base = "acf".')
    check_choice("kind of recipe", str(values["kind"]), KINDS)
    parts = Common, import_module(KINDS[values["kind"]]).Settings
    names = [name for part in parts for name in names_of(part)]
    _check_names(values, [*names, "base"])
    if "kind" in changes:
        raise InputError("Its kind cannot be changed. Start from another recipe.")
    values = merged(values, {name: changes[name] for name in changes if name in names})
    common, settings = (
        build(part, {name: values[name] for name in names_of(part) if name in values})
        for part in parts
    )
    return values, common, settings


def _names(recipes: Iterable[Recipe]) -> list[str]:
    """The settings and roles that these recipes have."""
    names = (name for each in recipes for name in (*names_of(each.settings), *each.needs))
    return list(dict.fromkeys([*names_of(Common), *names]))


def _check_names(names: Iterable[str], known: list[str]) -> None:
    for name in names:
        check_choice("setting", name, known)
