"""A file, a folder or an archive as a list of files."""

import os
import posixpath
import zipfile
from functools import partial
from pathlib import Path

from msped_core.drafts import atomic
from msped_core.errors import InputError
from msped_eval.formats.archives import Member, check_size, read_file, unpack
from msped_eval.frames import frame_name, in_file_order, parse_frame, parse_video

_TEXT_SUFFIXES = (".txt", ".csv", ".tsv")
_DATA_SUFFIXES = (*_TEXT_SUFFIXES, ".json", ".xml", ".mat", ".vbb")
_NOT_DATA = {"readme", "license", "licence", "classes"}


def members(source: Path, paths: list[str] | None = None) -> list[Member]:
    """The data files in `source`. What else lies in a folder or an archive is left out.

    `paths` is the folder's `walk`, if that is at hand.
    """
    if source.is_dir():
        locations = {path: os.path.join(source, path) for path in paths or walk(source)}
        found = [Member(path, at, partial(read_file, at)) for path, at in locations.items()]
    elif isinstance(content := unpack(source), bytes):
        if not content and source.suffix.lower() not in (*_TEXT_SUFFIXES, ""):
            raise InputError(f"{source} is empty. Write or copy it again.")
        return [Member(source.name, str(source), partial(bytes, content))]
    else:
        found = content

    found = [member for member in found if is_data(member.path)]
    found = [m for m in found if parse_frame(m.path) or parse_video(m.path)] or found
    if not found:
        raise InputError(
            f"{source} holds no file that ends in {', '.join(_DATA_SUFFIXES)}. "
            "An archive inside it is not opened: name that itself."
        )
    top = posixpath.dirname(posixpath.commonprefix([member.path for member in found]))
    return [Member(path[len(top) :].lstrip("/"), at, read) for path, at, read in found]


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
        check_size(folder, 0, len(paths))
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
