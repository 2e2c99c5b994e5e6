"""Finds the papers' subsets among what the user has, and knows where that is something else."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from os import PathLike
from pathlib import Path

from msped_core.downloads import fetch
from msped_core.errors import InputError, MissingFileError, suggest
from msped_core.files import StrPath
from msped_eval import label_sets
from msped_eval.annotations import Annotations
from msped_eval.datasets.opening import recognise
from msped_eval.frame_source import FrameSource
from msped_eval.frames import KAIST
from msped_eval.loading import load_annotations
from msped_eval.protocols import PROTOCOLS, Protocol, load_protocol
from msped_eval.reproduction.cells import Subset
from msped_eval.reproduction.subsets import DATASETS, KAIST_TEST, SUBSETS
from msped_eval.scoring import default_protocols

# One value, texts of the form NAME=VALUE, or a dictionary of the same.
Assignments = StrPath | Sequence[StrPath] | Mapping[str, StrPath] | None
WHOLE = 0.98  # A download with a smaller share of the printed frames is only a sample.


@dataclass(frozen=True)
class Truth:
    """What a test set is scored against, with `notes` on better labels that could not be had."""

    labels: Annotations
    protocol: Protocol
    notes: tuple[str, ...] = ()


def assignments(given: Assignments) -> Iterator[tuple[str, str]]:
    """Each name and value. The name is empty where there is only a value."""
    if isinstance(given, Mapping):
        yield from ((name, str(value)) for name, value in given.items())
        return
    for text in map(str, [given] if isinstance(given, str | PathLike) else given or ()):
        name, equals, value = text.partition("=")
        yield (name.strip(), value) if equals and not Path(text).exists() else ("", text)


def matching(what: str, pattern: str, names: Iterable[str]) -> list[str]:
    """The `names` that fit a shell pattern, or lie below one that does. There must be some."""
    names, wanted = list(names), pattern.lower().rstrip("/")
    found = [n for n in names if fnmatchcase(n, wanted) or fnmatchcase(n, f"{wanted}/*")]
    if not found:
        near = names if "/" in pattern else dict.fromkeys(n.partition("/")[0] for n in names)
        raise InputError(f"Unknown {what} {pattern!r}. {suggest(pattern, near)}")
    return found


class Supplies:
    """The user's `datasets`, with other `annotations` or `splits` for subsets; see `reproduce`."""

    def __init__(
        self,
        datasets: Assignments = None,
        annotations: Assignments = None,
        splits: Assignments = None,
        protocol: StrPath | None = None,
        data: StrPath | None = None,
    ) -> None:
        self.data, self.protocol = data, load_protocol(protocol) if protocol else None
        self.roots: dict[str, str] = {}
        self._layout = cache(recognise)
        for name, root in assignments(datasets):
            kind = self._layout(root).kind
            if not name and kind not in DATASETS:
                raise InputError(
                    f"{root} is none of the papers' data sets. Say which it stands in for, "
                    f"as in --dataset kaist={root}."
                )
            self.roots |= dict.fromkeys(matching("data set", name or kind, DATASETS), root)
        self._labels = _by_subset(annotations, KAIST_TEST.name)
        self._splits = _by_subset(splits, "")
        for name in self._splits:
            if (dataset := SUBSETS[name].dataset) not in self.roots:
                raise InputError(f"A split for {name} needs its data set: --dataset {dataset}=DIR.")

        self._known: dict[FrameSource, FrameSource] = {}  # Equal sources are opened once.
        self._published = cache(lambda name: load_annotations(fetch(name, data)))
        self._given = cache(self._load_given)
        for name in [*self._labels, *self._splits]:  # Bad input is refused before any work.
            if SUBSETS[name].dataset in self.roots:
                _ = self._source(SUBSETS[name]).frames.annotations
            elif SUBSETS[name].published:
                self._given(SUBSETS[name])

    @property
    def downloads(self) -> dict[str, str]:
        """The data sets that are what the papers call them, by kind."""
        return {kind: root for kind, root in self.roots.items() if self._layout(root).kind == kind}

    def source(self, subset: Subset) -> FrameSource:
        """The subset's frames. If they cannot be had, a `MissingFileError` says what to supply."""
        if subset.dataset not in self.roots:
            raise MissingFileError(f"Pass the download of {subset.dataset} with --dataset.")
        if subset.labels and subset.name not in self._labels and not self.stand_in(subset):
            raise MissingFileError(f"Pass {subset.labels} with --annotations {subset.name}=SOURCE.")
        reference = self.source(subset.matched_to) if subset.matched_to else None
        source = self._source(subset)
        try:
            _ = source.frames.annotations
        except InputError as error:
            raise MissingFileError(f"{subset.name}: {error}") from None
        return self._once(replace(source, red=subset.red, histogram=reference))

    def absence(self, subset: Subset) -> str:
        """What the user must supply before the subset has a `source`; empty if nothing."""
        try:
            self.source(subset)
        except MissingFileError as error:
            return str(error)
        return ""

    def stand_in(self, subset: Subset) -> str:
        """What takes the subset's place, if that is other data than the papers'."""
        if subset.dataset not in self.roots:
            return ""
        try:
            frames = self._source(subset).frames
        except (InputError, MissingFileError):  # `source` reports it.
            return ""
        # Published labels cover every frame, so one that is missing would count as misses.
        fewest = subset.frames * (1 if subset.published else WHOLE)
        is_whole = frames.kind == subset.dataset and len(frames) >= fewest
        if is_whole and subset.name not in self._splits:
            return ""
        return f"{self.roots[subset.dataset]}, split {frames.split} ({len(frames):,} frames)"

    def truth(self, subset: Subset) -> Truth:
        """The best labels of a test set that can be had. Published ones need no download."""
        protocol, reasons = PROTOCOLS[subset.protocol], []
        if self.stand_in(subset) or not subset.published:
            frames = self.source(replace(subset, red=False, matched_to=None)).frames
            if frames.kind != subset.dataset:
                protocol = default_protocols(frames.annotations)[0]
            return Truth(frames.annotations, self.protocol or protocol)
        if subset.name in self._labels:
            return Truth(self._given(SUBSETS[subset.name]), self.protocol or protocol)
        for name in subset.published:
            try:
                labels = self._published(name)
            except MissingFileError as error:
                reasons.append(str(error))
            else:
                protocol = self.protocol or label_sets.own_protocol(labels) or protocol
                return Truth(labels, protocol, tuple(reasons))
        raise MissingFileError(reasons[-1])

    def _source(self, subset: Subset) -> FrameSource:
        """A set of another kind lends its ``train`` split for training, and its test split."""
        root = self.roots[subset.dataset]
        layout, split = self._layout(root), self._splits.get(subset.name, subset.split)
        if subset.name not in self._splits and split not in layout.splits():
            split = "train" if split.startswith("train") else ""
        labels = self._labels.get(subset.name)
        return self._once(FrameSource(root, split or None, labels, self.data))

    def _once(self, source: FrameSource) -> FrameSource:
        return self._known.setdefault(source, source)

    def _load_given(self, subset: Subset) -> Annotations:
        source, protocol = self._labels[subset.name], PROTOCOLS[subset.protocol]
        if subset.dataset != "kaist":
            return load_annotations(source, None, self.data, protocol)
        labels = load_annotations(source, "test-all-20", self.data, protocol)
        if subset == KAIST_TEST and labels.name == label_sets.IMPROVED:
            raise InputError(
                f"{source} holds the improved labels of Liu et al., not the original ones that the "
                "thesis used. KAIST's XML release does too. Leave out --annotations."
            )
        return labels.select(KAIST.test_frames)


def _by_subset(given: Assignments, default: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, value in assignments(given):
        if not (name or default):
            raise InputError(f"Say which subset this is for, as in kaist-train10x={value}.")
        values |= dict.fromkeys(matching("subset", name or default, SUBSETS), value)
    return values
