"""The errors that bad input raises. A message names the file, the place and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, an array or a setting cannot be used as it is."""


class MissingFileError(FileNotFoundError):
    """A file is not there and cannot be downloaded."""


class CheckFailedError(ValueError):
    """A result did not pass its own check, and was not written."""


def check_version(found: object, newest: int, name: object) -> None:
    """Refuse the stored file called `name` unless its ``msped_format`` is from 1 to `newest`.

    `found` is what the file holds there: None if nothing, and perhaps a NumPy value.
    """
    version = found.tolist() if hasattr(found, "tolist") else found
    if type(version) is not int or version < 1:
        raise InputError(
            f"{name} has no format version, such as msped_format = {newest}. "
            "It is damaged, or is another kind of file."
        )
    if version > newest:
        raise InputError(
            f"{name} has format version {version}, and this msped reads up to {newest}. "
            "Upgrade msped."
        )


def suggest(word: str, choices: Iterable[str]) -> str:
    """The remedy for a misspelt `word`: the nearest of `choices`, or else all of them."""
    choices = list(choices)
    if close := get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(choices)}."


def check_choice(what: str, word: str, choices: Iterable[str]) -> None:
    """Refuse a `word` that is not among `choices`."""
    choices = list(choices)
    if word not in choices:
        raise InputError(f"Unknown {what} {word!r}. {suggest(str(word), choices)}")
