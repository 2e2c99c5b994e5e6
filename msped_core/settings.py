"""Settings from a file or a call, as checked dataclasses."""

import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_args, get_origin

import numpy as np

from msped_core.errors import InputError, check_choice

T = TypeVar("T")


def build(kind: type[T], settings: Mapping[str, Any], what: str = "setting") -> T:
    """The dataclass `kind` from plain values. A misspelt name or a wrong type is refused."""
    import msgspec

    settings = _named(kind, to_plain(settings), what)
    try:
        return msgspec.convert(settings, kind)
    except msgspec.ValidationError as error:
        if isinstance(error.__cause__, InputError):
            raise error.__cause__ from None
        problem, _, place = str(error).partition(" - at ")
        name = re.sub(r"[`$]|\[\d+\]", "", place).rpartition(".")[2]
        raise InputError(f"{what.capitalize()} {name or 'missing'}: {problem}.") from None


def to_plain(value: Any) -> Any:
    """Settings as dictionaries, sequences, numbers and text."""
    import msgspec

    return msgspec.to_builtins(value, enc_hook=_plain)


def names_of(kind: Any) -> list[str]:
    """The names of a dataclass's settings."""
    return [setting.name for setting in fields(kind)]


def check_range(settings: Any, **limits: tuple[float, float]) -> None:
    """Refuse attributes of `settings`, numbers or tuples of them, that lie outside their limits."""
    for name, (low, high) in limits.items():
        value = getattr(settings, name)
        if not all(low <= number <= high for number in np.ravel(value).tolist()):
            raise InputError(f"{name} must be from {low:,} to {high:,}, not {value}.")


def _named(kind: Any, settings: Mapping[str, Any], what: str) -> dict[str, Any]:
    """The settings, if all their names are known. One value may stand for a list of one."""
    types, checked = {setting.name: setting.type for setting in fields(kind)}, dict(settings)
    for name, value in settings.items():
        check_choice(what, name, types)
        groups = [each for each in (types[name], *get_args(types[name])) if is_dataclass(each)]
        if groups and isinstance(value, Mapping):
            checked[name] = _named(groups[0], value, what)
        elif get_origin(types[name]) is tuple and not isinstance(value, list | tuple):
            checked[name] = [value]
    return checked


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
