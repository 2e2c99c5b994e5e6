"""Trainings as steps: a recipe, its frames, and the trainings that it starts from."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from msped_core.errors import InputError
from msped_core.examples import Example
from msped_core.files import StrPath
from msped_core.progress import heading, track
from msped_core.threads import parallel_map
from msped_eval.datasets import Dataset, Frame
from msped_eval.hashes import digest
from msped_eval.protocols import load_protocol
from msped_eval.selection import truth_of_frames
from msped_eval.training import runs
from msped_eval.training.recipes import Recipe, load_recipe

_image_digests: WeakKeyDictionary[Dataset, str] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Training:
    """One recipe on one set of frames, after what it `needs`: by role, steps with a `key`."""

    recipe: Recipe
    frames: Dataset
    needs: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def examples(self) -> list[Example]:
        """The frames, with the persons and ignore regions that the recipe's protocol gives."""
        common = self.recipe.common
        rules = load_protocol(common.protocol or self.frames.training_protocol)
        if common.min_height is not None:
            rules = replace(rules, height_range=(common.min_height, rules.height_range[1]))
        truth = truth_of_frames(self.frames.annotations, rules)
        if all(rows[:, 4].all() for rows in truth):
            raise InputError(
                f"There is no person to train on in {self.data}: under {rules.name}, one must be "
                f"unoccluded and at least {rules.height_range[0]:g} pixels tall. "
                "Check the labels, or set min_height or protocol."
            )
        return [Example(f.images, t, f.location) for f, t in zip(self.frames, truth, strict=True)]

    @property
    def settings(self) -> Any:
        """The recipe's settings for this kind of data."""
        return self.recipe.settings_on(self.frames.kind)

    @property
    def data(self) -> str:
        """The frames in a few words."""
        return f"{self.frames.kind}, split {self.frames.split} ({len(self.frames):,} frames)"

    @cached_property
    def key(self) -> str:
        """A hash of all that decides the result: settings, seed, labels, pixels and needs."""
        labels = [example.truth.tolist() for example in self.examples]
        common, needs = self.recipe.common, {role: step.key for role, step in self.needs.items()}
        parts = [common.kind, common.seed, self.settings, labels, needs]
        parts += getattr(self.settings, "file_digests", [])
        return digest(*parts, image_digest(self.frames))

    def run(self, folder: Path, earlier: Mapping[str, Path]) -> None:
        """Train in `folder`, or go on there. `earlier` has the finished folders of the `needs`."""
        recipe, seed = self.recipe, self.recipe.common.seed
        about = {"key": self.key, "recipe": recipe.name, "seed": seed, "data": self.data}
        about |= {"images": image_digest(self.frames)}

        def work() -> None:
            recipe.trainer.train(self.settings, self.examples, folder, earlier, seed)

        runs.carry_out(folder, about, recipe.text, work)


def plan(recipe: Recipe, frames: Dataset, auxiliary: Sequence[Dataset] = ()) -> Training:
    """The training of `recipe` on `frames`, with all that it needs.

    The first nets of the chain are pre-finetuned on the `auxiliary` sets, in order: each starts
    from the same recipe on the set before, which has the role ``start``.
    """
    needs = {role: plan(needed, frames, auxiliary) for role, needed in recipe.needs.items()}
    if auxiliary and not needs:
        if recipe.common.kind == "channels":
            raise InputError(f"{recipe.name} is no net, so it cannot use auxiliary data sets.")
        needs = {"start": plan(recipe, auxiliary[-1], auxiliary[:-1])}
    return Training(recipe, frames, needs)


def train(
    recipe: Recipe | StrPath,
    frames: Dataset,
    folder: StrPath,
    auxiliary: Sequence[Dataset] = (),
    **changes: Any,
) -> Path:
    """Train a recipe into `folder`, or resume it there, and return the folder.

    The runs that it needs are looked for beside `folder`, and trained there if they are missing.
    """
    if not isinstance(recipe, Recipe):
        recipe = load_recipe(recipe, changes)
    elif changes:
        raise InputError("Give the changes to load_recipe, or give the recipe by its name.")
    step, folder = plan(recipe, frames, auxiliary), Path(folder)
    runs.check_folder(folder, step.key)
    _run_with_needs(step, folder, folder.resolve().parent)
    return folder


def image_digest(frames: Dataset) -> str:
    """A hash of the pixels of all frames, as they are read."""

    def of_frame(frame: Frame) -> bytes:
        pixels = hashlib.sha256()
        for image in frame.images():
            if image is not None:
                pixels.update(str(image.shape).encode())
                pixels.update(np.ascontiguousarray(image).data)
        return pixels.digest()

    if frames not in _image_digests:
        digests = track(parallel_map(of_frame, frames), "Reading the frames", len(frames))
        _image_digests[frames] = hashlib.sha256(b"".join(digests)).hexdigest()
    return _image_digests[frames]


def _run_with_needs(step: Training, folder: Path, parent: Path) -> None:
    if runs.is_finished(folder, step.key):
        return
    earlier = {}
    for role, needed in step.needs.items():
        earlier[role] = place(needed, parent)
        with heading(needed.recipe.name):
            _run_with_needs(needed, earlier[role], parent)
    step.run(folder, earlier)


def place(step: Training, parent: Path) -> Path:
    """The folder in `parent` that has this run already, or else a new one with its hash."""
    for record in sorted(parent.glob("*/run.json")):
        with suppress(InputError, OSError):  # Somebody else's file.
            if runs.read_record(record.parent).get("key") == step.key:
                return record.parent
    return parent / f"{step.recipe.name}-{step.key[:8]}"
