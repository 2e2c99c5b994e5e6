"""All tables and cells by name."""

from collections.abc import Sequence

from msped_eval.reproduction import fritz, thesis
from msped_eval.reproduction.cells import Cell
from msped_eval.reproduction.counts import CENSUSES, COUNTS
from msped_eval.reproduction.supplies import matching

MISS_RATES = (*thesis.TABLES, *fritz.TABLES)
CELLS: dict[str, Cell] = {table.name_of(cell): cell for table in MISS_RATES for cell in table.cells}
TABLES = [*CENSUSES, *COUNTS, *dict.fromkeys(table.name for table in MISS_RATES)]


def select(patterns: Sequence[str]) -> list[str]:
    """The names of the tables of counts and of the cells that `patterns` stand for; or of all."""
    names = [*CENSUSES, *COUNTS, *CELLS]
    found = (name for pattern in patterns for name in matching("table", pattern, names))
    return list(dict.fromkeys(found)) or names
