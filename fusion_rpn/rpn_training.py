"""Trains an RPN. Importing this module imports PyTorch."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from caffe_port.caffemodel import Weights
from caffe_port.fillers import set_random_seed
from caffe_port.solver import Solver, train_model
from caffe_port.torch_net import Blobs
from caffe_port.weight_files import write_weights
from fusion_rpn import checkpoints
from fusion_rpn.anchors import to_rows
from fusion_rpn.labelling import LABEL_INPUTS, sample
from fusion_rpn.losses import write_losses
from fusion_rpn.starting_weights import folded, unfolded
from fusion_rpn.training_settings import TrainingSettings
from fusion_rpn.views import Views
from msped_core.errors import CheckFailedError
from msped_core.examples import Example
from msped_core.progress import track
from msped_core.threads import parallel_map

SCORES = "proposal_cls_score"
SNAPSHOT = "snapshot.caffemodel"
DIVERGED_FROM = 1e4  # Sound losses stay below 100 or so, even in the first step.
_filling = threading.Lock()  # All trainings of a process share the random numbers of the fillers.
_log = logging.getLogger("msped.training")


def train_rpn(
    solver_prototxt: Path,
    start: Weights,
    examples: Sequence[Example],
    settings: TrainingSettings,
    seed: int = 0,
    device: str | None = None,
) -> Weights:
    """Run a solver to its `max_iter`, and return weights for the test net.

    `start` has the weights of any layers that are not left to their fillers. The solver's folder
    gets the losses and, every `snapshot` steps, a checkpoint, from which another call goes on.
    """
    folder = solver_prototxt.parent
    inputs = [name for name in train_model(solver_prototxt).inputs if name not in LABEL_INPUTS]
    views = Views(examples, inputs, settings, seed)
    start = unfolded(start, views.normalisation)
    with _filling:
        set_random_seed(seed)
        solver = Solver(solver_prototxt, start, device, settings.warm_up)
    param, history = solver.param, checkpoints.restore(solver, folder)
    first, upcoming = solver.iter, passes(solver, views)
    started = time.perf_counter() - (history[-1]["seconds"] if history else 0)
    if first:
        _log.info("Going on from step %s.", f"{first:,}")

    for step in track(range(first, param.max_iter), "Training"):
        losses = solver.differentiate(lambda: next(upcoming))
        if not sum(losses.values()) < DIVERGED_FROM:
            write_losses(history, folder)
            raise _diverged(f"the loss of step {step + 1:,} is {sum(losses.values()):.3g}", folder)
        if param.snapshot and step % param.snapshot == 0 and step > first:
            # Only now are the weights of the last update known to be good.
            checkpoints.save(solver, history, folder)
            weights = folded(solver.net.weights(), views.normalisation)
            types = {layer.name: layer.type for layer in solver.net.model.layers}
            write_weights(weights, checkpoints.path(folder).with_name(SNAPSHOT), types)
            write_losses(history, folder)
        history.append({"rate": solver.rate, **losses, "seconds": time.perf_counter() - started})
        solver.update()
        if param.display and solver.iter % param.display == 0:
            recent = history[-param.display :]
            means = (f"{name} {np.mean([row[name] for row in recent]):.4f}" for name in losses)
            _log.info("Step %s of %s: %s", f"{step + 1:,}", f"{param.max_iter:,}", ", ".join(means))

    write_losses(history, folder)
    weights = folded(solver.net.weights(), views.normalisation)
    if not all(np.isfinite(blob).all() for blobs in weights.values() for blob in blobs):
        raise _diverged("the last step left weights that are not finite", folder)
    return weights


def passes(solver: Solver, views: Views) -> Iterator[Blobs]:
    """The solver's remaining forward passes. Other threads prepare the views of the next few."""
    param, settings = solver.param, views.settings
    numbers = range(solver.iter * param.iter_size, param.max_iter * param.iter_size)
    for number, batch in zip(numbers, parallel_map(views.at, numbers), strict=True):
        blobs = solver.net.forward(_stacked([view.images for view in batch]))
        background, person = np.split(blobs[SCORES].numpy(force=True), 2, axis=1)
        random, samples = np.random.default_rng([views.seed, number, 2]), []
        for view, margins in zip(batch, person - background, strict=True):
            scores = to_rows(margins[None], len(margins))[:, 0]
            samples.append(sample(view.labels, scores, views.normalisation, settings, random))
        yield solver.net.forward(_stacked(samples), blobs)
        del blobs  # Or two passes' activations would be held at once.


def _stacked(items: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([item[name] for item in items]) for name in items[0]}


def _diverged(sign: str, folder: Path) -> CheckFailedError:
    kept = checkpoints.path(folder)
    return CheckFailedError(
        f"The training diverged: {sign}. "
        + (f"The last good checkpoint is in {kept.parent}. " if kept.exists() else "")
        + "Train in another folder with a lower base_lr, or with clip_gradients."
    )
