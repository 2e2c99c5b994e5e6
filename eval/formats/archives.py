"""Reads files that may be packed, within limits. No name in an archive ever becomes a path."""

import bz2
import gzip
import io
import lzma
import mmap
import os
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from msped_core.errors import InputError
from msped_core.files import StrPath

MAX_BYTES = 2**31
MAX_FILES = 1_000_000
MAX_RATIO, ANY_RATIO_BYTES = 500, 2**27  # Of unpacked to packed size, once there are this many.
_CHUNK = 2**20
_PACKINGS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"\xfd7zXZ": lzma.open,
    rb"BZh[1-9]1AY": bz2.open,
}
# RuntimeError is a password, and ValueError a name or an offset that makes no sense.
_DAMAGE = zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError
_NONSENSE = RuntimeError, ValueError, OverflowError


class Member(NamedTuple):
    """A file: its `path` inside the source, its `location` for messages, and how to `read` it."""

    path: str
    location: str
    read: Callable[[], bytes]


def read_file(path: StrPath) -> bytes:
    """All of a file or a pipe, as it is."""
    with open(path, "rb") as file:
        check_size(path, size := os.fstat(file.fileno()).st_size)
        return file.read() if size else b"".join(_chunks(file, path))


def unpack(path: Path) -> list[Member] | bytes:
    """The files of a zip or tar archive; or the content of any other file, decompressed."""
    data = read_file(path)
    if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _zip_members(data, path)
    content = _decompressed(io.BytesIO(data), path) if _packing(data) else data
    return _tar_members(content, path) if content[257:262] == b"ustar" else content[:]


def tar_members(path: Path, name: StrPath) -> list[Member]:
    """The files of the compressed tar archive at `path`, which messages call `name`."""
    with open(path, "rb") as file:
        return _tar_members(_decompressed(file, name), name)


def check_size(source: StrPath, size: int, count: int = 1) -> None:
    """Refuse a source of too many bytes or files."""
    if size > MAX_BYTES or count > MAX_FILES:
        raise InputError(
            f"{source} is over the limit of {MAX_BYTES >> 30} GiB, unpacked, or {MAX_FILES:,} "
            "files. Extract it if it is an archive, or pass only the part that is needed."
        )


@contextmanager
def reporting_damage(source: StrPath) -> Iterator[None]:
    """Turn the errors of a broken archive into one message."""
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, *_NONSENSE) as error:
        raise InputError(
            f"{source} cannot be read or unpacked ({error!s:.100}). Copy or pack it again."
        ) from None


def _check_ratio(source: StrPath, size: int, packed_size: int) -> None:
    if size > max(ANY_RATIO_BYTES, MAX_RATIO * packed_size):
        raise InputError(
            f"{source} unpacks to more than {MAX_RATIO} times its size, which is over the limit. "
            "If it is sound, extract it."
        )


def _chunks(file: IO[bytes], source: StrPath) -> Iterator[bytes]:
    size = 0
    with reporting_damage(source):
        while chunk := file.read(_CHUNK):
            check_size(source, size := size + len(chunk))
            yield chunk


def _packing(start: bytes) -> Callable[[IO[bytes]], Any] | None:
    return next((opener for mark, opener in _PACKINGS.items() if re.match(mark, start)), None)


def _decompressed(packed: IO[bytes], source: StrPath) -> bytes | mmap.mmap:
    """A compressed file can only be read from start to end, so it goes into a temporary one."""
    opener = _packing(packed.read(8))
    packed.seek(0)
    with opener(packed) if opener else packed as stream, tempfile.TemporaryFile() as plain:
        for chunk in _chunks(stream, source):
            plain.write(chunk)
            _check_ratio(source, plain.tell(), packed.tell())
        plain.flush()
        return mmap.mmap(plain.fileno(), 0, access=mmap.ACCESS_READ) if plain.tell() else b""


def _zip_members(data: bytes, source: Path) -> list[Member]:
    with reporting_damage(source):
        archive = zipfile.ZipFile(io.BytesIO(data))
    entries = sorted(archive.infolist(), key=lambda entry: entry.filename)
    size = sum(entry.file_size for entry in entries)
    check_size(source, size, len(entries))
    _check_ratio(source, size, len(data))

    def read(entry: zipfile.ZipInfo) -> bytes:
        # zipfile keeps to the size that is asked for, but only with these two methods.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{source} is not packed by the usual method, deflate. Extract it.")
        with reporting_damage(source), archive.open(entry) as file:
            return file.read(entry.file_size + 1)

    return [
        Member(each.filename.replace("\\", "/"), f"{source}/{each.filename}", partial(read, each))
        for each in entries
    ]


def _tar_members(content: bytes | mmap.mmap, source: StrPath) -> list[Member]:
    def read(start: int, size: int) -> bytes:
        return content[start : start + size]

    file: Any = io.BytesIO(content) if isinstance(content, bytes) else content
    found = []
    with reporting_damage(source), tarfile.open(fileobj=file, mode="r:") as archive:
        for count, entry in enumerate(archive, 1):
            check_size(source, entry.size, count)
            if entry.size < 0 or entry.issparse():
                raise tarfile.ReadError(f"{entry.name} is not stored in one piece")
            if entry.isfile():
                stored = partial(read, entry.offset_data, entry.size)
                found.append(Member(entry.name, f"{source}/{entry.name}", stored))
        # At a damaged header, tarfile stops without a word. A whole archive ends in zeros.
        if read(archive.offset, tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError(f"it breaks off at byte {archive.offset}")
    return sorted(found, key=lambda member: member.path)
