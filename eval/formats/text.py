"""Rows of numbers in text, as programs and spreadsheets save them.

Fields are separated by commas, semicolons or white space, and may be quoted. Empty rows, ``#``
comments, and titles or a header above the first row are skipped. Where commas do not separate,
they are decimal marks.
"""

import math
import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from msped_core.errors import InputError
from msped_core.files import decode

_SEPARATORS = str.maketrans(',;"', "   ")
_LINE = re.compile(r"[^\r\n]+")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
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

    def numbers(self, columns: list[str]) -> np.ndarray:
        """A table with the given `columns`."""
        if not self.lines:
            return np.empty((0, len(columns)))
        try:
            table = np.loadtxt(self.lines, ndmin=2)
            if table.shape[1] == len(columns) and np.isfinite(table).all():
                return table
        except ValueError:
            pass  # Row by row is slower, but finds the line to blame.
        return np.array(self._parse(columns, [len(columns)], skip=0)[1])

    def pick(self, header: list[str], wanted: list[str]) -> "Rows":
        """These rows with only the `wanted` columns, in that order."""
        if header == wanted:
            return self
        places, lines = [header.index(column) for column in wanted], []
        for number, line in enumerate(self.lines, self.first):
            fields = line.split()
            if len(fields) not in (0, len(header)):
                raise self._error(number, f"found {len(fields)} columns", header)
            lines.append(" ".join(fields[place] for place in places if fields))
        return self._replace(lines=lines)

    def labelled(
        self, columns: list[str], counts: Collection[int]
    ) -> tuple[list[str], list[list[float]]]:
        """Each row's first field, and the numbers after it. A row has one of `counts` fields."""
        return self._parse(columns, counts, skip=1)

    def _parse(
        self, columns: list[str], counts: Collection[int], skip: int
    ) -> tuple[list[str], list[list[float]]]:
        labels, rows = [], []
        for number, line in enumerate(self.lines, self.first):
            if not (fields := line.partition("#")[0].split()):
                continue
            try:
                if len(fields) not in counts:
                    raise ValueError(f"found {len(fields)} columns")
                values = list(map(float, fields[skip:]))
                if not math.isfinite(sum(values)):
                    raise ValueError("found a number that is not finite")
            except ValueError as error:
                raise self._error(number, str(error), columns[: max(counts)]) from None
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
    preamble: list[str] = []
    for line in _LINE.finditer(text):
        fields = line[0].translate(_SEPARATORS).split()
        if fields and _is_data(fields):
            above, body = text[: line.start()], text[line.start() :]
            if "," in body and len(line[0].replace(";", " ").split()) >= 5:
                body = _DECIMAL_COMMA.sub(".", body)
            lines = body.translate(_SEPARATORS).splitlines()
            return Rows(name, preamble, len(above.splitlines()) + 1, lines)
        if fields:
            preamble.append(line[0])
    return Rows(name, preamble, 1, [])


def _is_data(fields: list[str]) -> bool:
    """A title may hold a year or two, but a row, even a broken one, is mostly numbers."""
    numbers = sum(map(is_number, fields))
    return not fields[0].startswith(("%", "#")) and numbers > len(fields) / 2


def opens_with(data: bytes, *marks: bytes) -> bool:
    """Whether one of the `marks` comes first, apart from white space and a byte-order mark."""
    return data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(marks)
