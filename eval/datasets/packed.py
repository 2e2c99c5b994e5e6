"""Files that may lie in an archive. Unlike labels, images are read in place, one at a time."""

import io
import os
import tarfile
import zipfile
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from msped_core.errors import InputError
from msped_eval.formats.archives import (
    ANY_RATIO_BYTES,
    MAX_RATIO,
    check_size,
    read_file,
    reporting_damage,
    tar_members,
)


class File(NamedTuple):
    """A file on disk; or with an `opener`, one in an `archive`. A compressed one has a `reader`."""

    location: str
    archive: str = ""
    opener: Callable[[], IO[bytes]] | None = None
    reader: Callable[[], bytes] | None = None

    def open(self) -> IO[bytes]:
        """The file, for reading its start."""
        return self.opener() if self.opener else open(self.location, "rb")

    def open_to_seek(self) -> IO[bytes]:
        """The file, for reading at any place. A compressed one has to be unpacked for that."""
        return _unpacked(self.reader) if self.reader else self.open()

    def read(self) -> bytes:
        """All of it."""
        if not self.opener:
            return read_file(self.location)
        if self.reader:
            return self.reader()
        with self.opener() as file:
            return file.read()


def packed_files(archive: str) -> dict[str, File]:
    """The files of a zip or tar archive, by their names in it."""
    ways: dict[str, tuple[Any, ...]]
    with reporting_damage(archive):
        if archive.lower().endswith(".zip"):
            packed = zipfile.ZipFile(archive)
            ways = {
                e.filename: (partial(_open_in_zip, packed, e), partial(_read_in_zip, packed, e))
                for e in packed.infolist()
                if e.filename and not e.is_dir()
            }
        elif archive.lower().endswith(".tar"):
            with tarfile.open(archive, "r:") as tar:
                ways = {e.name: (partial(_open_in_tar, archive, e),) for e in tar if e.isfile()}
        else:
            members = tar_members(Path(archive), archive)
            ways = {m.path: (partial(_unpacked, m.read), m.read) for m in members}
    return {
        name.replace("\\", "/"): File(f"{archive}/{name}", archive, *way)
        for name, way in ways.items()
    }


def _unpacked(reader: Callable[[], bytes]) -> IO[bytes]:
    return io.BytesIO(_recently_read(reader))


@lru_cache(maxsize=2)
def _recently_read(reader: Callable[[], bytes]) -> bytes:
    """A pair of videos is unpacked once, and not for each of its frames."""
    return reader()


def _open_in_zip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    location = f"{archive.filename}/{entry.filename}"
    check_size(location, entry.file_size)
    is_usual = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if not is_usual or entry.file_size > max(ANY_RATIO_BYTES, MAX_RATIO * entry.compress_size):
        raise InputError(f"{location} is not packed in the usual way. Extract it.")
    return archive.open(entry)


def _read_in_zip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    with (
        reporting_damage(f"{archive.filename}/{entry.filename}"),
        _open_in_zip(archive, entry) as file,
    ):
        return file.read(entry.file_size + 1)  # Without a size, zipfile unpacks all that there is.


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
