"""Recomputes the papers' tables of data sets, from published labels and the user's downloads."""

from collections.abc import Mapping
from functools import cache

from msped_core.downloads import fetch
from msped_core.errors import InputError, MissingFileError
from msped_core.files import StrPath
from msped_eval import label_sets, statistics
from msped_eval.annotations import Annotations
from msped_eval.datasets import open_dataset
from msped_eval.frame_lists import frames_by_rule
from msped_eval.frames import KAIST
from msped_eval.hashes import label_hash
from msped_eval.loading import load_annotations
from msped_eval.reproduction.counts import CENSUSES, Tally
from msped_eval.reproduction.reports import Report
from msped_eval.reproduction.rows import CountRow


class Census:
    """Counts persons for several tables, and reads each label set once. `roots` are by kind."""

    def __init__(self, data: StrPath | None, roots: Mapping[str, StrPath]) -> None:
        self.data, self.roots = data, roots
        self.inputs: dict[str, str] = {}
        self.published = cache(lambda name: load_annotations(fetch(name, data)))

    def report(self, table: str) -> Report:
        """One of the `CENSUSES`, recomputed."""
        title, tallies = CENSUSES[table]
        rows = []
        users: dict[str, list[str]] = {}
        for tally in tallies:
            printed = tally.boxes, tally.images
            try:
                labels = self._labels(tally)
            except (MissingFileError, InputError) as error:
                rows.append(CountRow(tally.name, printed, None, missing=(str(error),)))
                continue
            self.inputs |= label_hash(labels)
            rule = tally.rule
            count = (
                statistics.count_under(labels, rule)
                if isinstance(rule, str)
                else statistics.count(labels, *rule)
            )
            rows.append(CountRow(tally.name, printed, (count, len(labels.frames))))
            about = f"labels {labels.name}. {label_sets.caveat(labels) or ''}".strip()
            users.setdefault(about, []).append(tally.name)
        lines = [f"{', '.join(names)}: {about}" for about, names in users.items()]
        return Report(table, title, "Persons / images", rows, lines)

    def _labels(self, tally: Tally) -> Annotations:
        if tally.labels:
            labels = self.published(tally.labels)
            if tally.split.startswith("train"):
                labels = labels.select(frames_by_rule(tally.split, labels.frames, KAIST) or ())
            return labels
        if not tally.kind:
            raise MissingFileError("These labels were not found.")
        if tally.kind not in self.roots:
            raise MissingFileError(f"Pass the download of {tally.kind} with --dataset.")
        return open_dataset(self.roots[tally.kind], tally.split, data=self.data).annotations
