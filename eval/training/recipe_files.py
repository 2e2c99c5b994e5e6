"""Reads a recipe's TOML file, with its bases and variants.

A recipe names its `kind` or a `base` recipe, and lists settings. A ``[variant.NAME]`` table holds
further settings, which the ending ``-NAME`` switches on. With ``like = "OTHER"`` it starts from
those of another variant.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from msped_core.errors import InputError, MissingFileError, check_choice, check_version, suggest
from msped_core.files import decode
from msped_core.settings import to_plain

FORMAT_VERSION = 1
MAX_BYTES, MAX_BASES, MAX_NESTING = 2**16, 16, 16
FOLDER = Path(__file__).with_name("recipes")
Values = dict[str, Any]


@dataclass(frozen=True)
class RecipeFile:
    """The `values` of the file at `path`, on top of those of its bases.

    `tables` are the variants on offer, and `variants` those that were switched on, here or in a
    base. `first_text` is the file of the first base, whose comments explain the settings.
    """

    name: str
    path: Path
    values: Values
    tables: Mapping[str, Values]
    first_text: str
    variants: tuple[str, ...] = ()

    def with_variants(self, names: Iterable[str]) -> "RecipeFile":
        """The same recipe with these variants switched on, in order."""
        file = self
        for name in names:
            values, variants = merged(file.values, self._table(name)), (*file.variants, name)
            file = replace(file, name=f"{file.name}-{name}", values=values, variants=variants)
        return file

    def _table(self, name: str, depth: int = 0) -> Values:
        if depth > MAX_BASES:
            raise InputError(f"{self.path}: the variants under `like` go round in a circle.")
        check_choice(f"variant of {self.path.stem}", name, self.tables)
        table = dict(self.tables[name])
        return self._table(str(table.pop("like")), depth + 1) | table if "like" in table else table


def recipe_names() -> list[str]:
    """The recipes that come with msped, without their variants."""
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def read_recipe(source: str, folder: Path, depth: int = 0) -> RecipeFile:
    """A recipe by its name, or from a file that is looked for in `folder`."""
    if depth > MAX_BASES:
        raise InputError(f"{source}: the recipes under `base` go round in a circle.")
    path, variants = _find(source, folder)
    text = _read_text(path)
    values = dict(_parse(text, path))
    check_version(values.pop("msped_format", FORMAT_VERSION), FORMAT_VERSION, path)
    tables = values.pop("variant", {})
    if not (isinstance(tables, dict) and all(isinstance(t, dict) for t in tables.values())):
        raise InputError(f"{path}: a variant is a table, such as [variant.short].")
    if "base" not in values:
        return RecipeFile(path.stem, path, values, tables, text).with_variants(variants)
    base = read_recipe(str(values.pop("base")), path.parent, depth + 1)
    values, tables = merged(base.values, values), merged(base.tables, tables)
    file = replace(base, name=path.stem, path=path, values=values, tables=tables)
    return file.with_variants(variants)


def as_toml(values: Values, first_text: str) -> str:
    """A whole recipe with these `values`. It keeps the comments in `first_text`."""
    import tomlkit

    def update(table: Any, wanted: Values) -> None:
        for key in [key for key in table if key not in wanted]:
            del table[key]
        for key, value in wanted.items():
            if isinstance(value, dict):
                table.setdefault(key, tomlkit.inline_table())
                update(table[key], value)
            elif table.get(key) != value:
                table[key] = value

    document = tomlkit.parse(first_text)
    update(document, to_plain(values) | {"msped_format": FORMAT_VERSION})
    return document.as_string()


def merged(values: Mapping[str, Any], changes: Mapping[str, Any]) -> Values:
    """`values` after the `changes`. A table changes only the entries that it names."""
    result = dict(values)
    for key, change in changes.items():
        if isinstance(change, Mapping):
            old = result.get(key)
            change = merged(old if isinstance(old, Mapping) else {}, change)
        result[key] = change
    return result


def check_storable(values: Mapping[str, Any], name: object) -> None:
    """Refuse what a recipe's file cannot hold: None, and nesting deeper than `MAX_NESTING`."""
    level: list[Any] = [values]
    for _ in range(MAX_NESTING):
        inside = [
            v for each in level for v in (each.values() if isinstance(each, Mapping) else each)
        ]
        if any(value is None for value in inside):
            raise InputError(f"{name}: a setting needs a value, and null is none.")
        level = [value for value in inside if isinstance(value, Mapping | list | tuple)]
    if level:
        raise InputError(f"{name}: settings are nested more than {MAX_NESTING} deep.")


def _find(source: str, folder: Path) -> tuple[Path, list[str]]:
    """The file, and the variants that the ending of a name asks for."""
    if (folder / source).is_file():
        return folder / source, []
    if source.lower().endswith(".toml"):
        raise MissingFileError(f"There is no recipe file {str(folder / source)!r}.")
    name, names = source.lower(), recipe_names()
    if not (fitting := [known for known in names if f"{name}-".startswith(f"{known}-")]):
        raise InputError(f"Unknown recipe {source!r}. {suggest(name, names)}")
    stem = max(fitting, key=len)
    return FOLDER / f"{stem}.toml", name.removeprefix(stem).split("-")[1:]


def _read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is no recipe: it is larger than {MAX_BYTES // 1024} KiB.")
    return decode(path.read_bytes(), path).replace("\r\n", "\n")


@lru_cache(maxsize=64)
def _parse(text: str, path: Path) -> Values:
    """The recipes of a chain share their bases. Do not change the result."""
    import tomlkit

    try:
        values = tomlkit.parse(text).unwrap()
    except (tomlkit.exceptions.TOMLKitError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    check_storable(values, path)
    return values
