"""A file, a folder or an archive as a list of files. Archives are never extracted to disk."""

import gzip
import io
import lzma
import os
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msped_core.errors import InputError
from msped_core.files import atomic
from msped_eval.frames import frame_name, in_file_order, parse_frame, parse_video

MAX_BYTES = 2**31
MAX_FILES = 1_000_000
_DATA_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".xml", ".mat", ".vbb")
_NOT_DATA = {"readme", "license", "licence", "classes"}
_PACKED_STARTS = (b"\x1f\x8b", b"\xfd7zXZ", b"BZh")
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError)


class Member(NamedTuple):
    """A file: its `path` inside the source, its `location` for messages, and how to `read` it."""

    path: str
    location: str
    read: Callable[[], bytes]


def members(source: Path) -> list[Member]:
    """The data files in `source`. What else lies in a folder or an archive is left out."""
    if source.is_dir():
        found = [
            Member(path, os.path.join(source, path), partial(_read, os.path.join(source, path)))
            for path in walk(source)
        ]
    else:
        data = _read(source)
        with reporting_damage(source):
            if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                found = _zip_members(data, source)
            elif _is_tar(data):
                found = tar_members(io.BytesIO(data), source)
            else:
                if data.startswith(b"\x1f\x8b"):
                    data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
                    _check_size(source, len(data))
                return [Member(source.name, str(source), lambda: data)]

    found = [member for member in found if is_data(member.path)]
    found = [m for m in found if parse_frame(m.path) or parse_video(m.path)] or found
    if not found:
        raise InputError(f"{source} holds no file that ends in {', '.join(_DATA_SUFFIXES)}.")
    top = posixpath.dirname(posixpath.commonprefix([member.path for member in found]))
    return [member._replace(path=member.path[len(top) :].lstrip("/")) for member in found]


def by_frame(files: list[Member]) -> dict[str, Member]:
    """Files that each hold one frame, by the frame's name and in order."""
    here = Path.cwd()
    named: dict[str, Member] = {}
    for member in files:
        name = frame_name(member.path, os.path.join(here, member.location))
        if named.setdefault(name, member) is not member:
            raise InputError(
                f"{named[name].location} and {member.location} are both frame {name}. "
                "Pass a folder that has one file for each frame."
            )
    return {name: named[name] for name in in_file_order(named)}


def write_files(target: Path, files: dict[str, str]) -> None:
    """Write texts by their paths: as a folder, or as an archive if `target` ends in ``.zip``."""
    for name in files:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InputError(f"The frame name {name!r} would lead out of the output folder.")
    with atomic(target) as draft:
        if target.suffix.lower() == ".zip":
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
                for name, text in files.items():
                    archive.writestr(name, text)
            return
        for name, text in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_text(text, encoding="utf-8")


def walk(folder: Path) -> list[str]:
    """The sorted paths, relative to `folder`, of all files below it that are not hidden."""
    paths: list[str] = []
    seen = set()
    for parent, children, names in os.walk(folder, onerror=_raise, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # A link that leads in a circle.
            children.clear()
            continue
        seen.add(real)
        children[:] = sorted(child for child in children if not is_hidden(child))
        prefix = f"{Path(parent).relative_to(folder).as_posix()}/".removeprefix("./")
        paths += [prefix + name for name in sorted(names) if not is_hidden(name)]
        _check_size(folder, 0, len(paths))
    return sorted(paths)


def _raise(error: OSError) -> None:
    raise error


def is_hidden(name: str) -> bool:
    """Whether a file or a folder is one that systems leave behind."""
    return name.startswith((".", "~$", "__MACOSX")) and name != "."


def is_data(path: str) -> bool:
    """Whether a file in a folder may hold labels or detections."""
    parts = path.split("/")
    stem, suffix = posixpath.splitext(parts[-1].lower())
    return suffix in _DATA_SUFFIXES and stem not in _NOT_DATA and not any(map(is_hidden, parts))


def _read(path: str | Path) -> bytes:
    with open(path, "rb") as file:
        _check_size(path, os.fstat(file.fileno()).st_size)
        return file.read()


def _check_size(source: str | Path, size: int, count: int = 1) -> None:
    if size > MAX_BYTES or count > MAX_FILES:
        raise InputError(
            f"{source} is over the limit of {MAX_BYTES >> 30} GiB, unpacked, or {MAX_FILES:,} "
            "files. Pass only the labels or the detections."
        )


@contextmanager
def reporting_damage(source: Path | str) -> Iterator[None]:
    """Turn the errors of a broken archive into one message."""
    try:
        yield
    except (*_DAMAGE, RuntimeError) as error:  # RuntimeError: a password or an unknown method.
        raise InputError(
            f"{source} cannot be read or unpacked ({error}). Copy or pack it again."
        ) from None


def _zip_members(data: bytes, source: Path) -> list[Member]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    entries = sorted(archive.infolist(), key=lambda entry: entry.filename)
    _check_size(source, sum(entry.file_size for entry in entries), len(entries))

    def read(entry: zipfile.ZipInfo) -> bytes:
        with reporting_damage(source):
            return archive.read(entry)

    return [
        Member(
            entry.filename.replace("\\", "/"), f"{source}/{entry.filename}", partial(read, entry)
        )
        for entry in entries
    ]


def _is_tar(data: bytes) -> bool:
    packed = data.startswith(_PACKED_STARTS)
    return data[257:262] == b"ustar" or (packed and tarfile.is_tarfile(io.BytesIO(data)))


def tar_members(packed: Path | io.BytesIO, source: Path | str) -> list[Member]:
    """A compressed tar file can only be read from start to end, so all of it is read at once."""
    found, size = [], 0
    with (
        tarfile.open(packed)
        if isinstance(packed, Path)
        else tarfile.open(fileobj=packed) as archive
    ):
        for count, entry in enumerate(archive, 1):
            size += entry.size
            _check_size(source, size, count)
            if entry.isfile() and (file := archive.extractfile(entry)):
                read = partial(bytes, file.read())
                found.append(Member(entry.name, f"{source}/{entry.name}", read))
    return sorted(found, key=lambda member: member.path)
