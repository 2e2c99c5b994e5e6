"""Baseline files: what to score, and the values to expect. They are TOML, and edited by hand."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msped_core.downloads import names
from msped_core.errors import InputError, check_choice
from msped_core.files import StrPath, decode, write_atomically
from msped_eval.datasets.images import Limits
from msped_eval.protocols import Protocol, load_protocol

FORMAT = 1
MEASURES = ("mr_percent", "ap_percent", "persons")
_NUMBERS = (int, float)
_TEXTS = ("name", "detections", "model", "annotations", "dataset", "split")
# These may stand at the top of the file, for all checks.
_SHARED = ("annotations", "dataset", "split", "thermal_range", "protocol", "tolerance")
_KEYS = (*_TEXTS, "settings", "thermal_range", "protocol", "tolerance", *MEASURES)


@dataclass(frozen=True)
class Check:
    """One ``[[check]]``. Paths are joined to the file's folder, and published names are kept."""

    name: str
    expected: dict[str, float]
    tolerance: float = 0
    detections: str | None = None
    model: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    annotations: str | None = None
    dataset: str | None = None
    split: str | None = None
    thermal_range: Limits | None = None
    protocol: Protocol | None = None


@dataclass(frozen=True)
class Baseline:
    """The `checks` of the file at `path`, and its `text`."""

    path: Path
    text: str
    checks: list[Check]

    @classmethod
    def load(cls, path: StrPath) -> "Baseline":
        """Read a baseline, and refuse whatever is wrong in it before anything is run."""
        import tomlkit

        path = Path(path)
        text = decode(path.read_bytes(), path)
        try:
            return cls(path, text, _read_checks(tomlkit.parse(text).unwrap(), path.parent))
        except tomlkit.exceptions.TOMLKitError as error:
            raise InputError(f"{path}: not valid TOML ({error}). Mend that line.") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def update(self, values: list[dict[str, float]]) -> None:
        """Write new expected `values` for each check. Comments and layout stay as they are."""
        import tomlkit

        document: Any = tomlkit.parse(self.text)
        for table, changes in zip(document["check"], values, strict=True):
            table.update(changes)
        text = tomlkit.dumps(document)
        if "\r\n" in self.text:  # Lines that tomlkit adds end in a bare line feed.
            text = text.replace("\r\n", "\n").replace("\n", "\r\n")
        write_atomically(self.path, text)


def _read_checks(content: dict[str, Any], folder: Path) -> list[Check]:
    version = content.get("msped_format")
    if version is not None and (type(version), version) != (int, FORMAT):
        raise InputError(
            f"msped_format is {version!r}, but this msped reads {FORMAT}. "
            "Correct the number, which takes no quotes, or upgrade msped."
        )
    for key in content:
        if key in _KEYS and key not in _SHARED:
            raise InputError(f"{key} belongs to one check. Put it below a line [[check]].")
        check_choice("key", key, ["msped_format", "check", *_SHARED])
    if version is None:
        raise InputError(f"It names no format. Its first line must be: msped_format = {FORMAT}")
    tables = content.get("check")
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise InputError("It lists no checks. Start each with a line [[check]].")
    shared = {key: content[key] for key in _SHARED if key in content}
    _check_values(shared)

    checks = []
    for number, table in enumerate(tables, 1):
        try:
            checks.append(_read_check(shared | table, folder))
        except InputError as error:
            raise InputError(f"check {number}: {error}") from None
    name, count = Counter(check.name for check in checks).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} checks are called {name!r}. Give each a name of its own.")
    return checks


def _read_check(table: dict[str, Any], folder: Path) -> Check:
    _check_values(table)
    if ("detections" in table) == ("model" in table):
        raise InputError("Give either detections or a model.")
    if "model" in table and "dataset" not in table:
        raise InputError("A model needs images. Give a dataset.")
    if "settings" in table and "model" not in table:
        raise InputError("Only a model has settings. Remove them.")
    if not {"annotations", "dataset"} & set(table):
        raise InputError("Say what to score against: dataset, annotations, or both.")

    protocol = table.get("protocol")
    if isinstance(protocol, str):
        protocol = _file_or_name(protocol, folder)
    protocol = None if protocol is None else load_protocol(protocol)
    usual_name = table.get("detections") or table["model"]
    return Check(
        name=table.get("name") or usual_name + (f" under {protocol.name}" if protocol else ""),
        expected={key: table[key] for key in MEASURES if key in table},
        tolerance=table.get("tolerance", 0),
        detections=_source(table.get("detections"), folder, names("detections")),
        model=_source(table.get("model"), folder, names("models")),
        settings=table.get("settings", {}),
        annotations=_labels(table.get("annotations"), folder),
        dataset=_source(table.get("dataset"), folder, []),
        split=table.get("split") and _file_or_name(table["split"], folder),
        thermal_range=table.get("thermal_range") and tuple(table["thermal_range"]),
        protocol=protocol,
    )


def _check_values(table: dict[str, Any]) -> None:
    for key, value in table.items():
        check_choice("key", key, _KEYS)
        is_text = isinstance(value, str) and value.isprintable() and value != ""
        if key in _TEXTS:
            expected, is_valid = "one line of text in quotes, with / in paths", is_text
        elif key == "protocol":
            expected, is_valid = "a name, a file or a table", is_text or isinstance(value, dict)
        elif key == "settings":
            expected, is_valid = "a table such as { casc_cal = 0.025 }", isinstance(value, dict)
        elif key == "thermal_range":
            expected = "two numbers, such as [7000, 9000]"
            is_valid = (
                isinstance(value, list) and [type(v) in _NUMBERS for v in value] == [True] * 2
            )
        elif key == "persons":
            expected, is_valid = "a whole number", type(value) is int and value >= 0
        else:
            expected = "a number from 0 to 100, without quotes"
            is_valid = type(value) in _NUMBERS and 0 <= value <= 100
        if not is_valid:
            raise InputError(f"{key} must be {expected}, not {value!r}.")


def _source(text: str | None, folder: Path, published: list[str]) -> str | None:
    if text is None:
        return None
    path = folder / Path(text).expanduser()
    return text if text.lower() in published and not path.exists() else str(path)


def _labels(text: str | None, folder: Path) -> str | None:
    """Labels may also be ``NAME=PATH``, or a data set's ``masks`` or ``boxes``."""
    if text and "=" in text and not (folder / text).exists():
        name, _, path = text.partition("=")
        return f"{name}={_labels(path, folder)}"
    return _source(text, folder, [*names("annotations"), "masks", "boxes"])


def _file_or_name(text: str, folder: Path) -> str:
    path = folder / Path(text).expanduser()
    return str(path) if path.is_file() or Path(text).suffix else text
