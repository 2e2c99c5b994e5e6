"""Training the RPNs and their forest."""

import numpy as np
from jobs import Job, Library, sizes

import msped_eval
import prototxt
from msped_core.examples import Example
from msped_eval.streets import write_streets


def _step(height, width, channels_last=False):
    """Our step includes preparing the images and labelling the anchors; PyTorch's does not."""
    from plain_pytorch import training_step

    from caffe_port.solver import Solver, train_model
    from fusion_rpn.rpn_training import passes
    from fusion_rpn.starting_weights import random_backbone
    from fusion_rpn.training_settings import TrainingSettings
    from fusion_rpn.views import Views

    random, file = np.random.default_rng(0), prototxt.path("conv3-fusion/solver")
    image = random.integers(256, size=(height * 2 // 3, width * 2 // 3, 3), dtype=np.uint8)
    example = Example(lambda: (image, image[..., 0]), np.array([[20, 5, 23, 56, 0]], float))
    views = Views([example], ["data_vis", "data_ir"], TrainingSettings(), seed=0)
    solver = Solver(file, random_backbone(train_model(file), seed=0), device="cpu")
    upcoming = passes(solver, views)

    def step():
        solver.step(lambda: next(upcoming))

    step()
    name = "PyTorch, channels last" if channels_last else "PyTorch"
    peer = Library(name, lambda: training_step(height, width, channels_last))
    job = Job("Conv3 Fusion training step", f"{height} x {width}", step, amount=height * width)
    job.peer, job.faster = peer, 2 if height == 768 else None
    return job


@sizes((99, 129), (243, 303), (768, 960))
def step(size):
    """The usual size is the last: ten times that does not fit in memory."""
    return _step(*size)


@sizes((768, 960))
def step_against_channels_last(size):
    return _step(*size, channels_last=True)


@sizes(4, 20, 200)
def chain(frames):
    """Both RPNs, their fusion and the forest, a sixteenth as wide, with one step for each frame."""
    root, recipe = write_streets("streets", frames, 0, (128, 192)), "conv3-fusion-bdf-short-narrow"
    changes = {"max_iter": frames, "crop": 96, "scale": 1, "n_weak": 32}

    def call():
        msped_eval.train(recipe, msped_eval.open_dataset(root, "train"), "out/run", **changes)

    options = [word for key, value in changes.items() for word in ("--set", f"{key}={value}")]
    command = "train", recipe, "--dataset", root, "-o", "out/run", *options
    return Job("Train a narrow RPN + BDF", f"{frames} pairs", call, command, frames)
