"""Loads labels from whatever holds them: files, a data set, a published name or arrays."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from msped_core.files import StrPath
from msped_eval.annotations import Annotations
from msped_eval.formats.annotation_files import read_source
from msped_eval.formats.sources import walk
from msped_eval.frame_lists import listed_frames
from msped_eval.protocols import Protocol

AnnotationSource = Annotations | StrPath | Sequence[ArrayLike] | Mapping[str, ArrayLike]


def load_annotations(
    source: AnnotationSource,
    split: StrPath | None = None,
    data: StrPath | None = None,
    protocol: Protocol | None = None,
) -> Annotations:
    """Load labels from a file, a folder, an archive, a data set, a published name or arrays.

    The format is recognised by content, and ``NAME=PATH`` gives labels a name of your own. `split`
    chooses and orders the frames: it is a list file, or one of a data set's splits. Without it,
    labels that include a benchmark's whole test set stand for that test set. A published set is
    looked for in the folder `data`, and otherwise downloaded. The `protocol` only matters for
    ``.vbb`` files of unknown videos, where KAIST's rules take every 20th frame and Caltech's
    every 30th.
    """
    if isinstance(source, str | os.PathLike):
        paths = walk(Path(source)) if Path(source).is_dir() else None
        if paths:
            from msped_eval.datasets import find_dataset

            if dataset := find_dataset(source, split, paths):
                return dataset.annotations
        wanted = listed_frames(split) if split else None
        return read_source(source, wanted, data, protocol, paths=paths)
    labels = source if isinstance(source, Annotations) else Annotations.from_arrays(source)
    return labels.select(listed_frames(split)) if split else labels
