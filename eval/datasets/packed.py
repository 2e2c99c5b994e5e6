"""Files that may lie in an archive. Unlike labels, images are read in place, one at a time."""

import io
import os
import tarfile
import zipfile
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, NamedTuple

from msped_core.errors import InputError
from msped_eval.formats.archives import (
    ANY_RATIO_BYTES,
    MAX_RATIO,
    check_size,
    read_file,
    reporting_damage,
    tar_members,
)

Opener = Callable[[], IO[bytes]]


class File(NamedTuple):
    """A file on disk; or with an `opener`, one that is packed in an `archive`."""

    location: str
    archive: str = ""
    opener: Opener | None = None

    def open(self) -> IO[bytes]:
        """The file, for reading at any place."""
        return self.opener() if self.opener else open(self.location, "rb")

    def read(self) -> bytes:
        """All of it."""
        if not self.opener:
            return read_file(self.location)
        with self.opener() as file:
            return file.read()


def packed_files(archive: str) -> dict[str, File]:
    """The files of a zip or tar archive, by their names in it."""
    openers: dict[str, Opener]
    with reporting_damage(archive):
        if archive.lower().endswith(".zip"):
            packed = zipfile.ZipFile(archive)
            entries = (entry for entry in packed.infolist() if entry.filename[-1:] not in "/")
            openers = {e.filename: _unpacking(partial(_read_in_zip, packed, e)) for e in entries}
        elif archive.lower().endswith(".tar"):
            with tarfile.open(archive, "r:") as tar:
                openers = {e.name: partial(_open_in_tar, archive, e) for e in tar if e.isfile()}
        else:
            openers = {m.path: _unpacking(m.read) for m in tar_members(Path(archive), archive)}
    return {
        name.replace("\\", "/"): File(f"{archive}/{name}", archive, opener)
        for name, opener in openers.items()
    }


def _unpacking(read: Callable[[], bytes]) -> Opener:
    return lambda: io.BytesIO(_recently_unpacked(read))


@lru_cache(maxsize=2)
def _recently_unpacked(read: Callable[[], bytes]) -> bytes:
    """A pair of videos is unpacked once, and not for each of its frames."""
    return read()


def _read_in_zip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    location = f"{archive.filename}/{entry.filename}"
    check_size(location, entry.file_size)
    is_usual = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if not is_usual or entry.file_size > max(ANY_RATIO_BYTES, MAX_RATIO * entry.compress_size):
        raise InputError(f"{location} is not packed in the usual way. Extract it.")
    with reporting_damage(location), archive.open(entry) as file:
        return file.read(entry.file_size + 1)


class _Slice(io.RawIOBase):
    """A run of bytes in a file, as a file. Each has its own handle, so threads do not collide."""

    def __init__(self, path: str, start: int, size: int) -> None:
        self._file, self._start, self._size = open(path, "rb", buffering=0), start, size  # noqa: SIM115
        self.seek(0)

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = (self._start, self._file.tell(), self._start + self._size)[whence]
        return self._file.seek(origin + offset) - self._start

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        return self._file.readinto(memoryview(buffer)[: max(self._size - self.tell(), 0)]) or 0

    def close(self) -> None:
        self._file.close()
        super().close()


def _open_in_tar(path: str, entry: tarfile.TarInfo) -> IO[bytes]:
    if entry.size < 0 or entry.offset_data + entry.size > os.path.getsize(path):
        raise InputError(f"{path} breaks off in {entry.name}. Copy or pack it again.")
    return io.BufferedReader(_Slice(path, entry.offset_data, entry.size))
