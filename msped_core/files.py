"""Reading text, and writing so that a reader never sees half a result."""

import json
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msped_core.errors import InputError

StrPath = str | os.PathLike[str]


def decode(data: bytes, name: StrPath) -> str:
    """The text of the file called `name`: UTF-8, with or without a byte-order mark."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name}: byte {error.start} is not UTF-8. If this is a text file, save it as UTF-8."
        ) from None


def refuse_lfs_pointer(data: bytes, name: StrPath) -> None:
    """A clone without Git LFS has a few lines of text in place of each large file."""
    if data.startswith(b"version https://git-lfs"):
        raise InputError(f"{name} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")


def parse_json(data: bytes, name: StrPath) -> Any:
    """The contents of the JSON file called `name`."""
    try:
        return json.loads(decode(data, name))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {error.lineno}: not valid JSON ({error.msg}). Is the file complete?"
        ) from None
    except RecursionError:
        raise InputError(f"{name}: this JSON is nested too deeply to be read.") from None


@contextmanager
def atomic(path: StrPath) -> Iterator[Path]:
    """Give a path to write a file or a folder to, and move it to `path` if all goes well.

    A folder replaces the folder at `path` with all that it holds.
    """
    target = Path(path).resolve()
    if target.is_char_device() or target.is_fifo():  # Such as /dev/null: never to be replaced.
        yield target
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".msped-", dir=target.parent))
    try:
        draft = scratch / target.name
        yield draft
        if draft.is_dir() and target.is_dir():
            target.rename(scratch / f"{target.name}.old")
        draft.replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_atomically(path: StrPath, content: bytes | str) -> None:
    """Replace the file at `path` in one step. Text is written as UTF-8."""
    with atomic(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


def read_arrays(path: StrPath, max_bytes: int = 2**31) -> dict[str, Any]:
    """The arrays of an .npz file that unpacks to at most `max_bytes`. Nothing is unpickled."""
    import numpy as np

    with Path(path).open("rb") as file:
        try:
            if sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()) > max_bytes:
                raise ValueError(f"it unpacks to more than {max_bytes:,} bytes")
            with np.lib.npyio.NpzFile(file) as archive:
                return {name: np.asarray(array) for name, array in archive.items()}
        except Exception as error:  # zipfile, zlib and NumPy report damage with many types.
            raise InputError(f"{path} cannot be read as an .npz file: {error}.") from None


def write_arrays(path: StrPath, arrays: Mapping[str, Any]) -> None:
    """Write an .npz file. `np.savez` would take some names, such as ``file``, for its own."""
    import numpy as np

    with atomic(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)


def write_figure(path: StrPath, figure: Any, dpi: int = 120) -> None:
    """Save a matplotlib figure, in the format that the ending of `path` names."""
    with atomic(path) as draft:
        figure.savefig(draft, format=Path(path).suffix[1:].lower() or None, dpi=dpi)
