"""The folder of a run: ``run.json``, ``recipe.toml``, ``log.txt``, checkpoints and the model."""

import json
import logging
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from msped_core.errors import InputError
from msped_core.files import parse_json, write_atomically

FORMAT_VERSION = 1
CHECKPOINTS = "checkpoints"  # A trainer's folder for what is only needed to resume.
_LOCK = ".lock"
_log = logging.getLogger("msped.training")


def read_record(folder: Path) -> dict[str, Any]:
    """The contents of a folder's ``run.json``; empty if it has none."""
    path = folder / "run.json"
    if not path.is_file():
        return {}
    record = parse_json(path.read_bytes(), path)
    if not (isinstance(record, dict) and isinstance(record.get("msped_format"), int)):
        raise InputError(f"{path} was not written by msped train. Choose another folder.")
    if record["msped_format"] > FORMAT_VERSION:
        raise InputError(f"{path} has format version {record['msped_format']}. Upgrade msped.")
    return record


def is_finished(folder: Path, key: str) -> bool:
    """Whether the folder holds the finished run with this `key`."""
    record = read_record(folder)
    has_model = any(folder.glob("model.*"))
    return record.get("key") == key and bool(record.get("finished")) and has_model


def check_folder(folder: Path, key: str) -> None:
    """Refuse a folder that holds anything but the run with this `key`."""
    record = read_record(folder)
    if record and record.get("key") != key:
        raise InputError(
            f"{folder} holds a run with another recipe, seed or data. "
            "Choose another folder, or delete this one."
        )
    if not record and folder.exists() and any(p.name[0] != "." for p in folder.iterdir()):
        raise InputError(f"{folder} is not empty and holds no run. Choose another folder.")


def carry_out(folder: Path, about: dict[str, Any], recipe: str, work: Callable[[], None]) -> None:
    """Do the `work` of the run that is described by `about`, unless it is done already."""
    check_folder(folder, about["key"])
    if is_finished(folder, about["key"]):
        return
    with _locked(folder):
        check_folder(folder, about["key"])
        if is_finished(folder, about["key"]):
            return
        earlier, started = read_record(folder), time.perf_counter()
        record = {"msped_format": FORMAT_VERSION, "msped": version("msped"), **about}

        def save(**state: Any) -> None:
            write_atomically(folder / "run.json", json.dumps(record | state, indent=2) + "\n")

        save(finished=False)
        write_atomically(folder / "recipe.toml", recipe)
        with _logged(folder / "log.txt"):
            verb = "Resuming" if earlier else "Training"
            _log.info("%s %s on %s, seed %d.", verb, about["recipe"], about["data"], about["seed"])
            work()
            seconds = round(time.perf_counter() - started, 1)
            _log.info("Finished %s after %.1f s.", about["recipe"], seconds)
        save(finished=True, seconds=seconds, resumed=bool(earlier))
        shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        _log.warning("Another process is training in %s. Waiting for it.", folder)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _logged(path: Path) -> Iterator[None]:
    """Add to the file what this thread logs as ``msped.training``."""
    handler, thread = logging.FileHandler(path, encoding="utf-8"), threading.get_ident()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    handler.addFilter(lambda record: record.thread == thread)
    _log.setLevel(logging.INFO)
    _log.addHandler(handler)
    try:
        yield
    finally:
        _log.removeHandler(handler)
        handler.close()
