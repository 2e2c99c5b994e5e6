"""The hashes by which steps are stored, and by which a report names its inputs."""

import hashlib
import json
from pathlib import Path

from msped_core.settings import to_plain
from msped_eval.annotations import Annotations
from msped_eval.label_sets import fingerprint


def digest(*parts: object) -> str:
    """The sha256 of some plain values."""
    return hashlib.sha256(json.dumps(to_plain(parts), sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    """The sha256 of a file; or for a folder, one hash of the names and hashes of its files."""
    if path.is_dir():
        files = (each for each in path.rglob("[!.]*") if each.is_file())
        return digest({file.relative_to(path).as_posix(): file_digest(file) for file in files})
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def label_hash(labels: Annotations) -> dict[str, str]:
    """The entry of some labels among a report's inputs."""
    return {f"labels {labels.name}, {len(labels.frames):,} frames": fingerprint(labels)}
