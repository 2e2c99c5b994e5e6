"""The folders of the KAIST data set, and lists of frames."""

from collections import Counter
from pathlib import Path

from msped_core.errors import InputError, MissingFileError, suggest
from msped_core.files import StrPath, decode
from msped_eval.frames import KAIST, frame_name, in_subset, parse_frame

_LABEL_FOLDERS = ("annotations", "annotations-xml-new", "annotations-xml")
_TEST_SPLITS = {"test-all-20": "all", "test-day-20": "day", "test-night-20": "night"}


def is_tree(path: Path) -> bool:
    """Whether `path` is the top of a KAIST download."""
    return (path / "imageSets").is_dir() or bool(label_folders(path))


def label_folders(root: Path) -> list[Path]:
    """The folders of labels that a tree has, text before XML."""
    return [root / name for name in _LABEL_FOLDERS if (root / name).is_dir()]


def split_frames(root: Path, split: StrPath | None) -> list[str] | None:
    """The frames of a list file, of a list in `root`/imageSets, or of a standard test split.

    With no `split`, a tree that has lists stands for its test-all-20, and anything else gives None.
    """
    lists = {
        path.stem.lower(): path
        for path in sorted((root / "imageSets").glob("[!.]*"))
        if path.suffix.lower() == ".txt"
    }
    if split is None:
        if lists and "test-all-20" not in lists:
            raise InputError(f"{root}: choose a split with --split: {', '.join(lists)}.")
        return _read_list(lists["test-all-20"]) if lists else None
    name = str(split).lower().removesuffix(".txt")
    if Path(split).is_file():
        return _read_list(Path(split))
    if name in lists:
        return _read_list(lists[name])
    if name in _TEST_SPLITS:
        chosen = in_subset(KAIST.test_frames, _TEST_SPLITS[name])
        return [frame for frame, is_in in zip(KAIST.test_frames, chosen, strict=True) if is_in]
    remedy = suggest(name, {**lists, **_TEST_SPLITS})
    raise MissingFileError(f"{split}: no such list of frames, and no split of that name. {remedy}")


def _read_list(path: Path) -> list[str]:
    lines = [line.strip(' \t",;') for line in decode(path.read_bytes(), path).splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    titles = next((number for number, line in enumerate(lines) if parse_frame(line)), 0)
    frames = [frame_name(line) for line in lines[titles:]]
    if not frames:
        raise InputError(f"{path} lists no frames. It needs one name on each line.")
    frame, count = Counter(frames).most_common(1)[0]
    if count > 1:
        raise InputError(f"{path} lists {frame} {count} times. Keep one.")
    return frames
