"""Rows of numbers in text, as programs and spreadsheets save them.

Fields are separated by commas, semicolons or white space, and may be quoted. Empty rows, ``#``
comments, and titles or a header above the first row are skipped. Where commas do not separate,
they are decimal marks.
"""

import math
import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from msped_core.errors import InputError
from msped_core.files import decode

MAX_LINES = 20_000_000
MAX_TITLE_LINES, MAX_FIRST_ROW = 1000, 100_000  # Lines above the data, and characters in each.
_SEPARATORS = str.maketrans(',;"', "   ")
_LINE = re.compile(r"[^\n]+")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")


class Rows(NamedTuple):
    """The `preamble` above a file's data, and its `lines` from number `first` on."""

    name: str
    preamble: list[str]
    first: int
    lines: list[str]

    @property
    def header(self) -> list[str]:
        """The words of the last line above the data, in lower case."""
        return self.preamble[-1].translate(_SEPARATORS).lower().split() if self.preamble else []

    @property
    def starts_with_word(self) -> bool:
        """Whether the first row begins with a label and not a number."""
        return bool(self.lines) and not is_number(self.lines[0].split()[0])

    def numbers(self, columns: list[str], wanted: list[str] | None = None) -> np.ndarray:
        """A table of the `wanted` ones among the file's `columns`; by default of all."""
        places = [columns.index(column) for column in wanted or columns]
        if not self.lines:
            return np.empty((0, len(places)))
        kinds = [(str(n), float if n in places else "U1") for n in range(len(columns))]
        with suppress(ValueError):  # Row by row is slower, but finds the line to blame.
            records = np.loadtxt(self.lines, kinds, ndmin=1)
            table = np.column_stack([records[str(place)] for place in places])
            if np.isfinite(table).all():
                return table
        return np.array(self._parse(columns, [len(columns)], places)[1])

    def words(self, place: int) -> set[str]:
        """The distinct fields in one column."""
        rows = (line.partition("#")[0].split() for line in self.lines)
        return {fields[place] for fields in rows if len(fields) > place}

    def labelled(
        self, columns: list[str], counts: Collection[int]
    ) -> tuple[list[str], list[list[float]]]:
        """Each row's first field, and the numbers after it. A row has one of `counts` fields."""
        return self._parse(columns, counts)

    def _parse(
        self, columns: list[str], counts: Collection[int], places: list[int] | None = None
    ) -> tuple[list[str], list[list[float]]]:
        labels, rows = [], []
        for number, line in enumerate(self.lines, self.first):
            if not (fields := line.partition("#")[0].split()):
                continue
            try:
                if len(fields) not in counts:
                    raise ValueError(f"found {len(fields)} columns")
                values = list(map(float, [fields[n] for n in places] if places else fields[1:]))
                if not math.isfinite(sum(values)):
                    raise ValueError("found a number that is not finite")
            except ValueError as error:
                raise self._error(number, str(error)[:80], columns[: max(counts)]) from None
            labels.append(fields[0])
            rows.append(values)
        return labels, rows

    def _error(self, line: int, cause: str, columns: list[str]) -> InputError:
        expected = f"Expected {len(columns)} columns: {', '.join(columns)}."
        return InputError(f"{self.name}, line {line}: {cause}. {expected}")


def is_number(field: str) -> bool:
    """Whether `field` is written as a number."""
    return _NUMBER.fullmatch(field) is not None


def read_rows(data: bytes, name: str) -> Rows:
    """Split the file called `name` into its preamble and its data."""
    text = decode(data, name)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{name} is over the limit of {MAX_LINES:,} lines.")
    preamble: list[str] = []
    for line in _LINE.finditer(text):
        if len(preamble) > MAX_TITLE_LINES or line.end() - line.start() > MAX_FIRST_ROW:
            raise InputError(f"{name} holds no rows of numbers: it starts with {text[:40]!r}.")
        fields = line[0].translate(_SEPARATORS).split()
        if fields and _is_data(fields):
            first, text = text.count("\n", 0, line.start()) + 1, text[line.start() :]
            if "," in text and len(line[0].replace(";", " ").split()) >= 5:
                text = _DECIMAL_COMMA.sub(".", text)
            return Rows(name, preamble, first, text.translate(_SEPARATORS).split("\n"))
        if fields:
            preamble.append(line[0])
    return Rows(name, preamble, 1, [])


def _is_data(fields: list[str]) -> bool:
    """A title may hold a year or two, but a row, even a broken one, is mostly numbers."""
    numbers = sum(map(is_number, fields))
    return not fields[0].startswith(("%", "#")) and numbers > len(fields) / 2


def opens_with(data: bytes, *marks: bytes) -> bool:
    """Whether one of the `marks` comes first, apart from white space and a byte-order mark."""
    return data[:4096].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(marks)


def is_json(data: bytes) -> bool:
    """Whether `data` starts as a JSON object or list does."""
    return opens_with(data, b"{", b"[")
