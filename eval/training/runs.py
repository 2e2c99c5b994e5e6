"""The folder of a run: ``run.json``, ``recipe.toml``, ``log.txt``, checkpoints and the model."""

import json
import logging
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from msped_core.errors import InputError, check_version
from msped_core.files import parse_json, write_atomically
from msped_eval.hashes import file_digest

FORMAT_VERSION = 1
RECORD = "run.json"
CHECKPOINTS = "checkpoints"  # A trainer's folder for what is only needed to resume.
_LAST_FILES = ("model.json", "model.npz")  # A trainer writes one of these when all else is done.
_MODEL_FILES = (*_LAST_FILES, "test.prototxt", "weights.caffemodel", "forest.npz")
_log = logging.getLogger("msped.training")


def read_record(folder: Path) -> dict[str, Any]:
    """The contents of a folder's ``run.json``; empty if it has none."""
    if not (path := folder / RECORD).is_file():
        return {}
    record = parse_json(path.read_bytes(), path)
    version = record.get("msped_format") if isinstance(record, dict) else None
    check_version(version, FORMAT_VERSION, path)
    return record


def holds_runs(parent: Path) -> bool:
    """Whether any folder in `parent` is a run's."""
    return any(parent.glob(f"*/{RECORD}"))


def find(parent: Path, key: str) -> list[Path]:
    """The folders in `parent` that hold the run with this `key`, the finished ones first."""
    found = []
    for record in sorted(parent.glob(f"*/{RECORD}")):
        with suppress(InputError, OSError):  # Somebody else's file.
            if read_record(record.parent).get("key") == key:
                found.append(record.parent)
    return sorted(found, key=lambda folder: not is_finished(folder, key))


def is_finished(folder: Path, key: str) -> bool:
    """Whether the folder holds the finished run with this `key`."""
    record = read_record(folder)
    return record.get("key") == key and bool(record.get("finished")) and _has_model(folder)


def check_folder(folder: Path, key: str) -> None:
    """Refuse a folder that holds anything but the run with this `key`."""
    # The files are listed first: a run that starts just now writes its record before all others.
    has_files = folder.exists() and any(path.name[0] != "." for path in folder.iterdir())
    record = read_record(folder)
    if record and record.get("key") != key:
        raise InputError(
            f"{folder} holds a run with another recipe, seed or data. "
            "Choose another folder, or delete this one."
        )
    if has_files and not record:
        raise InputError(f"{folder} is not empty and holds no run. Choose another folder.")


def check_model(folder: Path, key: str) -> None:
    """If `folder` holds the run with this `key`, refuse a model other than the one it trained."""
    record = read_record(folder)
    if record.get("key") == key and record.get("files") != _model_digests(folder):
        raise InputError(
            f"The model in {folder} was changed or damaged after its training. "
            "Restore it, or delete the folder to train it again."
        )


def carry_out(folder: Path, about: dict[str, Any], recipe: str, work: Callable[[], None]) -> None:
    """Do the `work` of the run that is described by `about`, unless it is done already.

    Whenever this is killed, the next call has only to do what is left.
    """
    from importlib.metadata import version

    check_folder(folder, about["key"])
    with _locked(folder):
        check_folder(folder, about["key"])
        if is_finished(folder, about["key"]):
            return
        resumed, started = bool(read_record(folder)), time.perf_counter()
        record = {"msped_format": FORMAT_VERSION, "msped": version("msped"), **about}

        def save(**state: Any) -> None:
            write_atomically(folder / RECORD, json.dumps(record | state, indent=2) + "\n")

        save(finished=False)
        write_atomically(folder / "recipe.toml", recipe)
        with _logged(folder / "log.txt"):
            verb = "Resuming" if resumed else "Training"
            _log.info("%s %s on %s, seed %d.", verb, about["recipe"], about["data"], about["seed"])
            if not _has_model(folder):
                work()
            seconds = round(time.perf_counter() - started, 1)
            _log.info("Finished %s after %.1f s.", about["recipe"], seconds)
        shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)
        save(finished=True, seconds=seconds, resumed=resumed, files=_model_digests(folder))


def _has_model(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _LAST_FILES)


def _model_digests(folder: Path) -> dict[str, str]:
    return {name: file_digest(folder / name) for name in _MODEL_FILES if (folder / name).is_file()}


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        _log.warning("Another process is training in %s. Waiting for it.", folder)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


class _LogFile(logging.Handler):
    """Adds to a file what the thread that made it logs. A full disk only costs the line."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.thread = path, threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self.thread:
            with suppress(OSError), self.path.open("a", encoding="utf-8") as file:
                print(time.strftime("%Y-%m-%d %H:%M:%S"), record.getMessage(), file=file)


@contextmanager
def _logged(path: Path) -> Iterator[None]:
    handler = _LogFile(path)
    _log.setLevel(logging.INFO)
    _log.addHandler(handler)
    try:
        yield
    finally:
        _log.removeHandler(handler)
