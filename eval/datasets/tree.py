"""The files of a download, whether or not its archives have been extracted."""

import io
import os
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import IO, NamedTuple

from msped_core.errors import MissingFileError
from msped_eval.formats.sources import Member, is_hidden, reporting_damage, tar_members, walk

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")
_DEEPEST_ARCHIVE = 2  # Folders below the top.


class File(NamedTuple):
    """A file on disk; or with an `opener`, one that is packed in an `archive`."""

    location: str
    archive: str = ""
    opener: Callable[[], IO[bytes]] | None = None

    def open(self) -> IO[bytes]:
        """The file, for reading at any place."""
        return self.opener() if self.opener else open(self.location, "rb")

    def read(self) -> bytes:
        """All of it."""
        with reporting_damage(self.location), self.open() as file:
            return file.read()


class Tree:
    """The files below `root`, by relative path. An archive's files stand in a folder of its name.

    A zip or plain tar file is read in place. `paths` spare the `walk`, if it has been done.
    """

    def __init__(self, root: Path, paths: list[str] | None = None) -> None:
        if not root.exists():
            raise MissingFileError(f"{root}: no such file or folder. Check the path.")
        self.root, self._folder = root, os.fspath(root if root.is_dir() else root.parent)
        self.paths: list[str] = []
        self._by_extension: dict[str, list[str]] = defaultdict(list)
        self._packed: dict[str, File] = {}
        self._add((paths or walk(root)) if root.is_dir() else [root.name])
        for archive in self.ending(*_ARCHIVES):
            if archive.count("/") <= _DEEPEST_ARCHIVE and not _is_extracted(archive, self.paths):
                self._packed |= _contents(archive, os.path.join(self._folder, archive))
        self._add(sorted(self._packed))

    def _add(self, paths: list[str]) -> None:
        self.paths += paths
        for path in paths:
            self._by_extension[path.rpartition(".")[2].lower()].append(path)

    def __getitem__(self, path: str) -> File:
        return self._packed.get(path) or File(f"{self._folder}/{path}")

    def ending(self, *suffixes: str) -> list[str]:
        """The paths with one of these endings, in any letter case."""
        extensions = dict.fromkeys(suffix.rpartition(".")[2] for suffix in suffixes)
        paths = (path for extension in extensions for path in self._by_extension.get(extension, ()))
        return [path for path in paths if path.lower().endswith(suffixes)]

    def on_disk(self, paths: list[str]) -> list[str]:
        """The real files that hold these: each one itself, or its archive."""
        archives = {self._packed[path].archive for path in paths if path in self._packed}
        return [f"{self._folder}/{p}" for p in paths if p not in self._packed] + sorted(archives)

    @cached_property
    def images(self) -> list[str]:
        """The paths of all images."""
        return self.ending(*IMAGE_SUFFIXES)

    def member(self, path: str) -> Member:
        """A file, as the readers of labels take it."""
        file = self[path]
        return Member(path, file.location, file.read)


def _is_extracted(archive: str, paths: list[str]) -> bool:
    """An archive that still lies beside a folder of its name would give every file twice."""
    folder, _, name = archive.rpartition("/")
    stem = f"{folder}/{name.partition('.')[0]}/".lstrip("/")
    return any(path.startswith(stem) for path in paths)


def _contents(path: str, location: str) -> dict[str, File]:
    openers: dict[str, Callable[[], IO[bytes]]]
    with reporting_damage(location):
        if path.lower().endswith(".zip"):
            archive = zipfile.ZipFile(location)
            files = (entry for entry in archive.infolist() if not entry.is_dir())
            openers = {entry.filename: partial(archive.open, entry) for entry in files}
        elif path.lower().endswith(".tar"):
            with tarfile.open(location) as tar:
                openers = {e.name: partial(_open_in_tar, location, e) for e in tar if e.isfile()}
        else:
            members = tar_members(Path(location), location)
            openers = {member.path: partial(_open_member, member) for member in members}
    return {
        f"{path}/{name.removeprefix('./')}": File(f"{location}/{name}", location, opener)
        for name, opener in openers.items()
        if not any(map(is_hidden, name.split("/")))
    }


def _open_member(member: Member) -> IO[bytes]:
    return io.BytesIO(member.read())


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
    return io.BufferedReader(_Slice(path, entry.offset_data, entry.size))
