"""The files of a download, whether or not its archives have been extracted."""

import os
from collections import defaultdict
from functools import cached_property
from itertools import chain
from pathlib import Path

from msped_core.errors import MissingFileError
from msped_eval.datasets.packed import File, packed_files
from msped_eval.formats.archives import Member
from msped_eval.formats.sources import is_hidden, walk

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")
_DEEPEST_ARCHIVE = 2  # Folders below the top.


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
            self._by_extension[path[path.rfind(".") :].lower()].append(path)

    def __getitem__(self, path: str) -> File:
        return self._packed.get(path) or File(f"{self._folder}/{path}")

    def ending(self, *suffixes: str) -> list[str]:
        """The paths with one of these endings, in any letter case."""
        extensions = tuple(dict.fromkeys(suffix[suffix.rfind(".") :] for suffix in suffixes))
        paths = list(chain.from_iterable(self._by_extension.get(each, ()) for each in extensions))
        if extensions == suffixes:
            return paths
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
    return {
        f"{path}/{name.removeprefix('./')}": file
        for name, file in packed_files(location).items()
        if not any(map(is_hidden, name.split("/")))
    }
