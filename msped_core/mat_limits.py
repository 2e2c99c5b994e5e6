"""How much a MAT file may hold, whatever its version."""

MAX_BYTES = 2**30
MAX_ARRAYS = 2**22
MAX_DEPTH = 32


class Budget:
    """Counts what a file has claimed so far, before any of it is made."""

    def __init__(self) -> None:
        self.values = self.arrays = 0

    def spend(self, depth: int, values: int, arrays: int) -> int:
        """Add an array of so many `values`, with so many `arrays` inside. Returns `arrays`."""
        self.values += values
        self.arrays += arrays
        if depth > MAX_DEPTH:
            raise ValueError(f"values are nested more than {MAX_DEPTH} deep")
        if self.values * 8 > MAX_BYTES:
            raise ValueError(f"it has more than {MAX_BYTES // 8:,} values")
        if self.arrays > MAX_ARRAYS:
            raise ValueError(f"it has more than {MAX_ARRAYS:,} cells and fields")
        return arrays
