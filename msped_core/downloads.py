"""Public files by name: from the user's data folder, from the cache, or else downloaded.

registry.toml pins each file by repository, commit and sha256. None of them ships with msped.
"""

import hashlib
import logging
import os
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import quote

from msped_core.drafts import atomic
from msped_core.errors import InputError, MissingFileError, check_choice, suggest
from msped_core.files import StrPath

_log = logging.getLogger("msped")
_GITHUB = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class PublicFile:
    """One entry of the registry.

    `file` is its place in a data folder. Without a `repository` it cannot be downloaded, and
    `origin` says why.
    """

    name: str
    kind: str
    title: str
    file: str
    sha256: str
    credit: str
    terms: str
    repository: str = ""
    commit: str = ""
    path: str = ""
    origin: str = ""

    @property
    def url(self) -> str:
        """Where to download it. ``MSPED_MIRROR`` replaces the host."""
        host = (os.environ.get("MSPED_MIRROR") or _GITHUB).rstrip("/")
        return f"{host}/{self.repository}/{self.commit}/{quote(self.path)}"


@cache
def registry() -> dict[str, PublicFile]:
    """Every public file, by name."""
    kinds = tomllib.loads(Path(__file__).with_name("registry.toml").read_text(encoding="utf-8"))
    return {
        name: PublicFile(name, kind, **entry)
        for kind, entries in kinds.items()
        for name, entry in entries.items()
    }


def names(kind: str) -> list[str]:
    """The names of the public ``models``, ``annotations`` or ``detections``."""
    return [name for name, entry in registry().items() if entry.kind == kind]


def locate(source: StrPath, kind: str, data: StrPath | None = None) -> Path:
    """The path `source` if it exists, or else the public file of that name and `kind`."""
    path = Path(os.path.expanduser(source))
    if path.exists():
        return path
    if (name := str(source).lower()) in names(kind):
        return fetch(name, data)
    if len(path.parts) > 1 or path.suffix:
        raise MissingFileError(f"{source}: no such file or folder. Check the path.")
    raise MissingFileError(
        f"{source}: no such file or folder, and no published {kind} of that name. "
        + suggest(str(source), names(kind))
    )


def fetch(name: str, data: StrPath | None = None) -> Path:
    """The path of a public file, checked against its sha256.

    The folder `data`, by default ``MSPED_DATA``, is searched first. Downloads are kept in
    ``MSPED_CACHE``, by default the user's cache folder.
    """
    check_choice("public file", name, registry())
    entry = registry()[name]
    if found := _find(entry, data or os.environ.get("MSPED_DATA")):
        return found
    return download(name)


def cache_folder() -> Path:
    """``MSPED_CACHE``, or else msped's folder in the user's cache."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("MSPED_CACHE") or user_cache_path("msped")).expanduser()


def _find(entry: PublicFile, data: StrPath | None) -> Path | None:
    """Look at the file's own place, then at the top of the folder under either of its names."""
    if not data:
        return None
    folder = Path(os.path.expanduser(data))
    if not folder.is_dir():
        raise InputError(f"{folder}: the data folder (--data or MSPED_DATA) does not exist.")
    home = folder / entry.file
    for path in (home, folder / home.name, folder / Path(entry.path).name):
        if path.is_file() and _is_intact(path, entry):
            return path
    if home.is_file():
        raise InputError(f"{home} is not the published file: its sha256 differs. Remove it.")
    return None


def download(name: str) -> Path:
    """The path of a public file in the cache, to which it is downloaded if need be."""
    import pooch

    check_choice("public file", name, registry())
    entry = registry()[name]
    path = cache_folder() / entry.file
    if path.is_file() and _is_intact(path, entry):
        return path
    if not entry.repository:
        raise MissingFileError(
            f"{entry.file} is not in the data folder (--data or MSPED_DATA). {entry.origin}"
        )
    _log.info("Downloading %s (%s; terms: %s)", entry.name, entry.credit, entry.terms)
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    try:
        with atomic(path) as draft:
            pooch.retrieve(entry.url, entry.sha256, draft.name, draft.parent, downloader=downloader)
    except (OSError, ValueError) as error:
        if isinstance(error, OSError) and error.filename:  # The cache is at fault, not the network.
            raise
        cause = type(error).__name__ if isinstance(error, OSError) else "wrong sha256"
        raise MissingFileError(
            f"{entry.file} could not be downloaded from {entry.url} ({cause}). "
            "Try again, or save it in a folder and pass that as --data."
        ) from error
    return path


def _is_intact(path: Path, entry: PublicFile) -> bool:
    return hashlib.sha256(path.read_bytes()).hexdigest() == entry.sha256
