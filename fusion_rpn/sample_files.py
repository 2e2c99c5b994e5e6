"""Deep features on disk, as boosting reads them: a few columns of all samples at a time."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from msped_core.files import atomic

_CHUNK = (512, 64)
_LARGEST = float(np.finfo(np.float16).max)


def shortened(features: np.ndarray) -> np.ndarray:
    """Features as float16, whose 11 bits lose nothing much to boosting's 256 bins."""
    return features.clip(-_LARGEST, _LARGEST, out=features).astype(np.float16)


def write_samples(path: Path, batches: Iterable[tuple[np.ndarray, np.ndarray]], length: int) -> int:
    """Store `batches` of N x `length` features with their N prior scores, and count them."""
    with atomic(path) as draft, h5py.File(draft, "w") as file:
        chunk = _CHUNK[0], min(_CHUNK[1], length)
        table = file.create_dataset(
            "features", (0, length), "f2", maxshape=(None, length), chunks=chunk
        )
        waiting, priors = [np.empty((0, length), np.float16)], [np.empty(0)]

        def append(multiple: int) -> None:
            rows = np.concatenate(waiting)
            start, count = len(table), len(rows) - len(rows) % multiple
            table.resize(start + count, axis=0)
            table[start:], waiting[:] = rows[:count], [rows[count:].copy()]

        for features, prior in batches:
            waiting.append(features)
            priors.append(prior)
            if sum(map(len, waiting)) >= chunk[0]:  # Whole chunks are written without being read.
                append(chunk[0])
        append(1)
        file["prior"] = np.concatenate(priors)
        return len(table)


def count_samples(path: Path) -> int:
    """The number of samples in a file."""
    with h5py.File(path, "r") as file:
        return len(file["prior"])


class StoredSamples:
    """The samples of several files, one after the other, or the `chosen` ones among them."""

    def __init__(self, paths: Sequence[Path], chosen: np.ndarray | slice = slice(None)) -> None:
        self._files, self._chosen = [h5py.File(path, "r") for path in paths], chosen
        self._tables = [file["features"] for file in self._files]
        self.prior = np.concatenate([file["prior"][:] for file in self._files])[chosen]
        self.shape = len(self.prior), self._tables[0].shape[1]

    def __getitem__(self, index: Any) -> np.ndarray:
        rows, columns = index
        return np.concatenate([table[:, columns] for table in self._tables])[self._chosen][rows]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for file in self._files:
            file.close()
