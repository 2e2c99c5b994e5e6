"""Trainings as steps: a recipe, its frames, and the trainings that it starts from."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from msped_core.errors import InputError
from msped_core.examples import Example
from msped_core.extras import require_extra
from msped_core.files import StrPath
from msped_core.progress import heading, track
from msped_core.settings import to_plain
from msped_core.threads import parallel_map
from msped_eval.datasets import Dataset
from msped_eval.datasets.images import pixel_digest
from msped_eval.hashes import digest
from msped_eval.preparation import preparation_record
from msped_eval.protocols import load_protocol
from msped_eval.selection import truth_of_frames
from msped_eval.training import runs
from msped_eval.training.recipes import Recipe, load_recipe

# These say only what is kept on disk, so a run may go on with others, such as after a full disk.
STORAGE_SETTINGS = ("snapshot", "cache_gb")
_log = logging.getLogger("msped")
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
        settings = {k: v for k, v in to_plain(self.settings).items() if k not in STORAGE_SETTINGS}
        parts = [common.kind, common.seed, settings, labels, needs]
        parts += getattr(self.settings, "file_digests", [])
        return digest(*parts, image_digest(self.frames))

    def check(self, earlier: Mapping[str, Any]) -> None:
        """Refuse now what would fail after the `needs`, which have these settings, are trained."""
        if check := getattr(self.recipe.trainer, "check", None):
            check(self.settings, self.examples[0], earlier)

    def run(self, folder: Path, earlier: Mapping[str, Path]) -> None:
        """Train in `folder`, or go on there. `earlier` has the finished folders of the `needs`."""
        recipe, seed = self.recipe, self.recipe.common.seed
        about = {"key": self.key, "recipe": recipe.name, "seed": seed, "data": self.data}
        about |= {"images": image_digest(self.frames)}
        about |= {"preparation": preparation_record(self.frames)}

        def work() -> None:
            for role, step in self.needs.items():
                runs.check_model(earlier[role], step.key)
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
    goal, folder = plan(recipe, frames, auxiliary), Path(folder)
    parent = folder.resolve().parent
    # Without any run to reuse, a missing extra need not wait until all frames are hashed.
    if recipe.common.kind == "rpn" or (recipe.needs and not runs.holds_runs(parent)):
        require_extra("train")
    _warn_of_two_heights(recipe)
    for each in (frames, *auxiliary):
        each.check_images()
    runs.check_folder(folder, goal.key)
    pending = list(_pending(goal, folder, parent))
    for step, _ in pending:
        if step.recipe.common.kind == "rpn":
            require_extra("train")
        step.check({role: needed.settings for role, needed in step.needs.items()})
    for step, own_folder in pending:
        earlier = {role: place(needed, parent) for role, needed in step.needs.items()}
        with nullcontext() if step is goal else heading(step.recipe.name):
            step.run(own_folder, earlier)
    runs.check_model(folder, goal.key)
    return folder


def image_digest(frames: Dataset) -> str:
    """A hash of the pixels of all frames, as they are read."""
    if frames not in _image_digests:
        digests = parallel_map(lambda frame: pixel_digest(*frame.images()), frames)
        _image_digests[frames] = digest(*track(digests, "Reading the frames", len(frames)))
    return _image_digests[frames]


def place(step: Training, parent: Path) -> Path:
    """The folder in `parent` that has this run already, or else a new one with its hash."""
    usual = parent / f"{step.recipe.name}-{step.key[:8]}"
    if runs.is_finished(usual, step.key):
        return usual
    found = runs.find(parent, step.key)
    return found[0] if found else usual


def _pending(step: Training, folder: Path, parent: Path) -> Iterator[tuple[Training, Path]]:
    """The trainings that are left to do, each with its folder and after those that it needs."""
    if not runs.is_finished(folder, step.key):
        for needed in step.needs.values():
            yield from _pending(needed, place(needed, parent), parent)
        yield step, folder


def _warn_of_two_heights(recipe: Recipe) -> None:
    net, least = recipe.needs.get("rpn"), recipe.common.min_height
    if net and least is not None and least < net.settings.min_height:
        _log.warning(
            f"The forest learns persons from {least:g} pixels, but its net drops boxes under "
            f"{net.settings.min_height:g}. To retrain the nets, add --set rpn.min_height={least:g}."
        )
