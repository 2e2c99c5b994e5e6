"""Deep features on disk, as boosting reads them: a few columns of all samples at a time.

A file is a zip archive of float16 tiles, and last the samples' prior scores. Each entry has a
checksum, so no damage goes unnoticed.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self
from zipfile import ZipFile

import numpy as np

from msped_core.drafts import atomic

Batch = tuple[np.ndarray, np.ndarray]  # N x F features, and N prior scores.
_TILE_ROWS, _TILE_COLUMNS = 2048, 64
_PRIOR = "prior"
_LARGEST = float(np.finfo(np.float16).max)


def shortened(features: np.ndarray) -> np.ndarray:
    """Features as float16, whose 11 bits lose nothing much to boosting's 256 bins."""
    return features.clip(-_LARGEST, _LARGEST, out=features).astype(np.float16)


def write_samples(path: Path, batches: Iterable[Batch], length: int) -> None:
    """Store `batches` of samples that have `length` features each."""
    priors: list[float] = []

    def rows() -> Iterator[np.ndarray]:
        for features, prior in batches:
            priors.extend(prior)
            yield from features

    with atomic(path) as draft, ZipFile(draft, "w") as archive:
        for number, band in enumerate(_bands(rows(), length)):
            for left in range(0, length, _TILE_COLUMNS):
                tile = band[:, left : left + _TILE_COLUMNS]
                archive.writestr(f"{number * _TILE_ROWS},{left}", tile.tobytes())
        archive.writestr(_PRIOR, np.array(priors, float).tobytes())


def count_samples(path: Path) -> int:
    """The number of samples in a file."""
    with ZipFile(path) as archive:
        return len(_prior(archive))


def is_sound(path: Path) -> bool:
    """Whether the file is there, whole and undamaged. This reads all of it."""
    try:
        with ZipFile(path) as archive:
            return _PRIOR in archive.namelist() and archive.testzip() is None
    except Exception:  # zipfile reports damage with many types.
        return False


class StoredSamples:
    """The samples of several files, one after the other, or the `chosen` ones among them."""

    def __init__(
        self, paths: Sequence[Path], length: int, chosen: np.ndarray | slice = slice(None)
    ) -> None:
        self._archives, self._chosen = [ZipFile(path) for path in paths], chosen
        priors = [_prior(archive) for archive in self._archives]
        self._bands = [
            (archive, top)
            for archive, prior in zip(self._archives, priors, strict=True)
            for top in range(0, len(prior), _TILE_ROWS)
        ]
        self.prior = np.concatenate(priors)[chosen]
        self.shape = len(self.prior), length

    def __getitem__(self, index: tuple[slice, slice]) -> np.ndarray:
        rows, columns = index
        start, stop, _ = columns.indices(self.shape[1])
        first = start - start % _TILE_COLUMNS
        strips = [self._strip(left) for left in range(first, stop, _TILE_COLUMNS)]
        return np.hstack(strips)[rows, start - first : stop - first]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for archive in self._archives:
            archive.close()

    def _strip(self, left: int) -> np.ndarray:
        """The chosen rows of all tiles that start at the column `left`."""
        tiles = b"".join(archive.read(f"{top},{left}") for archive, top in self._bands)
        width = min(_TILE_COLUMNS, self.shape[1] - left)
        return np.frombuffer(tiles, np.float16).reshape(-1, width)[self._chosen]


def _prior(archive: ZipFile) -> np.ndarray:
    return np.frombuffer(archive.read(_PRIOR))


def _bands(rows: Iterator[np.ndarray], length: int) -> Iterator[np.ndarray]:
    """The `rows`, as many at a time as a tile is high. Each band overwrites the one before."""
    band, count = np.empty((_TILE_ROWS, length), np.float16), 0
    for row in rows:
        band[count], count = row, count + 1
        if count == _TILE_ROWS:
            yield band
            count = 0
    if count:
        yield band[:count]
