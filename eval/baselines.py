"""Baseline files: what to score, and the values to expect. They are TOML, and edited by hand."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from os.path import expanduser
from pathlib import Path
from typing import Any

from msped_core.downloads import names
from msped_core.errors import InputError, MissingFileError, check_choice, check_version
from msped_core.files import StrPath, decode, write_atomically
from msped_core.settings import build, check_range, names_of
from msped_eval.protocols import Protocol, load_protocol

FORMAT = 1
MAX_BASELINE_BYTES = 2**18
MEASURES = ("mr_percent", "ap_percent", "persons")
# All other keys may also stand at the top of the file, for all checks.
_OF_ONE_CHECK = ("name", "detections", "model", "settings", *MEASURES)
_EXAMPLE = f"""
    msped_format = {FORMAT}
    annotations = "kaist-test-improved"
    [[check]]
    detections = "results.json\""""


@dataclass(frozen=True)
class Check:
    """One ``[[check]]``, with the keys of the file."""

    name: str = ""
    detections: str | None = None
    ids: str | int | None = None
    category: str | int | None = None
    model: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    annotations: str | None = None
    dataset: str | None = None
    split: str | None = None
    thermal_range: tuple[float, float] | None = None
    resize_thermal: bool = False
    red: bool = False
    match_histogram: str | None = None
    protocol: str | dict[str, Any] | None = None
    mr_percent: float | None = None
    ap_percent: float | None = None
    persons: int | None = None
    tolerance: float = 0

    def __post_init__(self) -> None:
        if bool(self.detections) == bool(self.model):
            raise InputError("Give either detections or a model.")
        if self.model and not self.dataset:
            raise InputError("A model needs images. Give a dataset.")
        if self.settings and not self.model:
            raise InputError("Only a model has settings. Remove them.")
        if not (self.annotations or self.dataset):
            raise InputError("Say what to score against: dataset, annotations, or both.")
        limits = {key: (0, 10**9 if key == "persons" else 100) for key in self.expected}
        check_range(self, tolerance=(0, 100), **limits)

    @property
    def expected(self) -> dict[str, float]:
        """The values that it gives, by their measure."""
        return {key: getattr(self, key) for key in MEASURES if getattr(self, key) is not None}

    @cached_property
    def rules(self) -> Protocol | None:
        """Its protocol, if it names one."""
        return None if self.protocol is None else load_protocol(self.protocol)


@dataclass(frozen=True)
class Baseline:
    """The `checks` of the file at `path`, and its `text`. Their paths start from its folder."""

    path: Path
    text: str
    checks: list[Check]

    @classmethod
    def load(cls, path: StrPath) -> "Baseline":
        """Read a baseline, and refuse whatever is wrong in it before anything is run."""
        import tomlkit

        text = _read_text(path := Path(path))
        try:
            content = tomlkit.parse(text).unwrap()
        except (tomlkit.exceptions.TOMLKitError, ValueError, RecursionError) as error:
            raise InputError(f"{path}: not valid TOML ({error}). Mend that line.") from None
        check_version(content.pop("msped_format", None), FORMAT, path)
        try:
            return cls(path, text, _read_checks(content, path.parent))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def update(self, values: list[dict[str, float]]) -> None:
        """Write new expected `values` for each check. Comments and layout stay as they are."""
        import tomlkit

        if _read_text(self.path) != self.text:
            raise InputError(f"{self.path} was edited while its checks ran. Run them again.")
        document: Any = tomlkit.parse(self.text)
        for table, changes in zip(document["check"], values, strict=True):
            table.update(changes)
        text = tomlkit.dumps(document)
        if "\r\n" in self.text:  # Lines that tomlkit adds end in a bare line feed.
            text = text.replace("\r\n", "\n").replace("\n", "\r\n")
        write_atomically(self.path, text)


def _read_text(path: Path) -> str:
    if not path.exists():
        raise MissingFileError(f"{path}: no such file. The shortest baseline is:{_EXAMPLE}")
    with path.open("rb") as file:
        if len(content := file.read(MAX_BASELINE_BYTES + 1)) > MAX_BASELINE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BASELINE_BYTES >> 10} KiB.")
    return decode(content, path)


def _read_checks(shared: dict[str, Any], folder: Path) -> list[Check]:
    for key in shared:
        if key in _OF_ONE_CHECK:
            raise InputError(f"{key} belongs to one check. Put it below a line [[check]].")
        check_choice("key", key, ["check", *names_of(Check)])
    tables = shared.pop("check", None)
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise InputError("It lists no checks. Start each with a line [[check]].")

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
    for key, value in table.items():
        if isinstance(value, str) and not (value and value.isprintable()):
            raise InputError(f"{key} must be one line of text, with / in paths, not {value!r}.")
    written = build(Check, table, "key")
    check = replace(
        written,
        detections=_source(written.detections, folder, names("detections")),
        ids=_file_or_name(written.ids, folder),
        model=_source(written.model, folder, names("models")),
        annotations=_labels(written.annotations, folder),
        dataset=_source(written.dataset, folder, []),
        split=_file_or_name(written.split, folder),
        match_histogram=_source(written.match_histogram, folder, []),
        protocol=_file_or_name(written.protocol, folder),
    )
    under = f" under {check.rules.name}" if check.rules else ""
    return replace(check, name=check.name or f"{written.detections or written.model}{under}")


def _source(text: str | None, folder: Path, published: list[str]) -> str | None:
    if text is None:
        return None
    path = folder / expanduser(text)
    return text if text.lower() in published and not path.exists() else str(path)


def _labels(text: str | None, folder: Path) -> str | None:
    """Labels may also be ``NAME=PATH``, or a data set's ``masks`` or ``boxes``."""
    if text and "=" in text and not (folder / text).exists():
        name, _, path = text.partition("=")
        return f"{name}={_source(path, folder, names('annotations'))}"
    return _source(text, folder, [*names("annotations"), "masks", "boxes"])


def _file_or_name(value: Any, folder: Path) -> Any:
    if not isinstance(value, str):
        return value
    path = folder / expanduser(value)
    return str(path) if path.is_file() or Path(value).suffix else value
