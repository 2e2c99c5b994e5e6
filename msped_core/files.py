"""Reads and writes whole files: text, JSON, arrays and figures. Every write is atomic."""

import json
import os
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msped_core.drafts import atomic
from msped_core.errors import InputError

StrPath = str | os.PathLike[str]
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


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
    text = decode(data, name)
    try:
        content = json.loads(text)
        if _SURROGATE.search(text):  # Half a character could never be written again.
            json.dumps(content, ensure_ascii=False).encode()
        return content
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {error.lineno}: not valid JSON ({error.msg}). Is the file complete?"
        ) from None
    except ValueError as error:  # That, or a number with thousands of digits.
        raise InputError(f"{name}: not valid JSON ({error}).") from None
    except RecursionError:
        raise InputError(f"{name}: this JSON is nested too deeply to be read.") from None


def write_atomically(path: StrPath, content: bytes | str) -> None:
    """Replace the file at `path` in one step. Text is written as UTF-8."""
    with atomic(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


def read_arrays(path: StrPath, max_bytes: int = 2**31) -> dict[str, Any]:
    """The arrays of an .npz file that unpacks to at most `max_bytes`. Nothing is unpickled."""
    with Path(path).open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            if sum(entry.file_size for entry in archive.infolist()) > max_bytes:
                raise ValueError(f"it unpacks to more than {max_bytes:,} bytes")
            return {
                entry.filename.removesuffix(".npy"): _read_entry(archive, entry)
                for entry in archive.infolist()
            }
        except Exception as error:  # zipfile, zlib and NumPy report damage with many types.
            raise InputError(f"{path} cannot be read as an .npz file: {error!s:.200}.") from None


def _read_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Any:
    from numpy.lib.format import read_array

    if entry.compress_type not in (
        zipfile.ZIP_STORED,
        zipfile.ZIP_DEFLATED,
    ):  # Others are unbounded.
        raise ValueError(f"{entry.filename} is not compressed as NumPy does it")
    with archive.open(entry) as file:
        array = read_array(file, allow_pickle=False)
        if file.read(1):  # The checksum is verified only at the end.
            raise ValueError(f"{entry.filename} is longer than its header says")
    return array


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
