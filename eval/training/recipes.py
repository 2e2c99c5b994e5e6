"""Recipes: TOML files that say what to train, and how.

A recipe names its `kind` or a `base` recipe, and lists settings. A ``[variant.NAME]`` table holds
further settings, which the ending ``-NAME`` switches on. With ``like = "OTHER"`` it
starts from those of another variant.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from msped_core.errors import InputError, check_choice, suggest
from msped_core.files import StrPath, decode
from msped_core.settings import build, check_range, names_of, to_plain

FORMAT_VERSION = 1
MAX_BYTES, MAX_BASES = 2**16, 16
FOLDER = Path(__file__).with_name("recipes")
# Each of these modules has a dataclass `Settings` and a function `train`, and may have `for_data`.
KINDS = {kind: f"msped_eval.training.{kind}" for kind in ("channels", "rpn", "bdf")}


@dataclass(frozen=True)
class Common:
    """The settings of every kind of recipe.

    protocol, min_height:
        The rules for which persons to train on, by default the data set's, and another lower limit.
    needs:
        For each role, the recipe whose result this one starts from.
    """

    kind: str
    seed: int = 0
    protocol: str = ""
    min_height: float | None = None
    needs: dict[str, str] = field(default_factory=dict)
    msped_format: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        check_range(self, seed=(0, 2**63 - 1))
        if self.msped_format > FORMAT_VERSION:
            raise InputError(f"This has format version {self.msped_format}. Upgrade msped.")


@dataclass(frozen=True, eq=False)
class Recipe:
    """A recipe with its bases, `variants` and `changes` worked in. `text` is its whole file."""

    name: str
    text: str
    common: Common
    settings: Any
    variants: tuple[str, ...] = ()
    changes: Mapping[str, Any] = field(default_factory=dict)
    folder: Path = FOLDER

    @property
    def trainer(self) -> ModuleType:
        """The module that trains this kind."""
        return import_module(KINDS[self.common.kind])

    def settings_on(self, kind: str) -> Any:
        """The settings, with those that depend on the `kind` of data set filled in."""
        for_data = getattr(self.trainer, "for_data", None)
        return for_data(self.settings, kind) if for_data else self.settings

    @cached_property
    def needs(self) -> dict[str, "Recipe"]:
        """The recipes that this one starts from. They share its seed, variants and changes."""
        shared = {"seed": self.common.seed, **self.changes}
        shared = {key: value for key, value in shared.items() if key not in ("needs", "kind")}
        return {
            role: _load(source, self.folder, shared.get(role, {}), self.variants, shared)
            for role, source in self.common.needs.items()
        }


def recipe_names() -> list[str]:
    """The recipes that come with msped, without their variants."""
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def load_recipe(
    source: StrPath, changes: Mapping[str, Any] | None = None, offered: tuple[str, ...] = ()
) -> Recipe:
    """A recipe by its name, such as ``acf-t-thog-config3-big``, or from a file.

    `changes` also go to the recipes that it needs, where they have such a setting. Those under
    the name of a role, as in ``{"thermal": {"seed": 3}}``, go to that recipe alone.
    The `offered` variants are switched on in the recipes that have them.
    """
    recipe = _load(str(source), Path(), changes or {}, offered)
    known, level = [], [recipe]
    for _ in range(MAX_BASES):
        for each in level:
            known += [*names_of(Common), *names_of(each.settings), *each.common.needs]
        level = list({n.text: n for each in level for n in each.needs.values()}.values())
    if level:
        raise InputError(f"{source}: the recipes under `needs` go round in a circle.")
    for name in changes or {}:
        check_choice("setting", name, dict.fromkeys(known))
    return recipe


def _load(
    source: str,
    folder: Path,
    changes: Mapping[str, Any],
    offered: tuple[str, ...] = (),
    shared: Mapping[str, Any] | None = None,
) -> Recipe:
    path, document, variants = _resolve(source, folder)
    tables = _variants(path, document)
    extra = [name for name in offered if name in tables and name not in variants]
    for name in extra:
        _merge(document, tables[name])
    document.pop("variant", None)
    try:
        if "kind" not in document:
            raise InputError('It needs a base to start from, such as base = "acf".')
        check_choice("kind of recipe", str(document["kind"]), KINDS)
        kind = import_module(KINDS[document["kind"]]).Settings
        names = [*names_of(Common), *names_of(kind)]
        for name in document:
            check_choice("setting", name, [*names, "base"])
        if not isinstance(changes, Mapping):
            raise InputError(f"Its changes must be named, as in ROLE.seed=1, not {changes!r}.")
        if shared is not None:  # Changes for this role alone must suit it.
            for name in changes:
                check_choice("setting", name, [*names, *document.get("needs", ())])
        changes = {**(shared or {}), **changes}
        _merge(document, {key: value for key, value in changes.items() if key in names})
        values = document.unwrap()
        common = build(Common, {k: v for k, v in values.items() if k in names_of(Common)})
        settings = build(kind, {k: v for k, v in values.items() if k in names_of(kind)})
    except InputError as error:
        raise InputError(f"Recipe {source}: {error}") from None
    _merge(document, {"seed": common.seed, "msped_format": FORMAT_VERSION})
    name = "-".join([path.stem, *variants, *extra])
    every = tuple(dict.fromkeys([*offered, *variants]))
    return Recipe(name, document.as_string(), common, settings, every, changes, path.parent)


def _resolve(source: str, folder: Path, depth: int = 0) -> tuple[Path, Any, list[str]]:
    """The file of a recipe, its settings with those of its bases and variants, and the variants."""
    if depth > MAX_BASES:
        raise InputError(f"{source}: the recipes under `base` go round in a circle.")
    path, variants = _find(source, folder)
    document = own = _parse(path)
    if "base" in own:
        _, document, _ = _resolve(str(own.pop("base")), path.parent, depth + 1)
        _merge(document, own.unwrap())
    tables = _variants(path, document)
    for name in variants:
        check_choice(f"variant of {path.stem}", name, tables)
        _merge(document, tables[name])
    return path, document, variants


def _find(source: str, folder: Path) -> tuple[Path, list[str]]:
    if source.lower().endswith(".toml") or (folder / source).is_file():
        return folder / source, []
    name, names = source.lower(), recipe_names()
    if not (fitting := [known for known in names if f"{name}-".startswith(f"{known}-")]):
        raise InputError(f"Unknown recipe {source!r}. {suggest(name, names)}")
    stem = max(fitting, key=len)
    return FOLDER / f"{stem}.toml", name.removeprefix(stem).split("-")[1:]


def _parse(path: Path) -> Any:
    import tomlkit

    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is no recipe: it is larger than {MAX_BYTES // 1024} KiB.")
    try:
        return tomlkit.parse(decode(path.read_bytes(), path).replace("\r\n", "\n"))
    except (tomlkit.exceptions.TOMLKitError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def _variants(path: Path, document: Any) -> dict[str, Any]:
    tables = document.unwrap().get("variant", {})
    if not (isinstance(tables, dict) and all(isinstance(t, dict) for t in tables.values())):
        raise InputError(f"{path}: a variant is a table, such as [variant.short].")
    whole = {}
    for name, table in tables.items():
        for _ in tables:
            if "like" in table:
                check_choice(f"variant of {path.stem}", like := str(table["like"]), tables)
                table = tables[like] | {key: table[key] for key in table if key != "like"}
        whole[name] = table
    return whole


def _merge(document: Any, values: Mapping[str, Any]) -> None:
    """Comments in `document` stay, so a recipe still explains itself when it is printed."""
    for key, value in values.items():
        if isinstance(value, Mapping) and isinstance(document.get(key), Mapping):
            _merge(document[key], value)
        elif value is None:
            document.pop(key, None)
        else:
            document[key] = to_plain(value)
