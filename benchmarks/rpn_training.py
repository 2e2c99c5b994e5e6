"""One training step of the Conv3 Fusion RPN, against the same net written in plain PyTorch."""

from itertools import pairwise

import numpy as np
import torch
from timing import against, seconds
from torch import nn
from torch.nn import functional

import prototxt
from caffe_port.solver import Solver, train_model
from fusion_rpn.rpn_training import passes
from fusion_rpn.starting_weights import random_backbone
from fusion_rpn.training_settings import TrainingSettings
from fusion_rpn.views import Views
from msped_core import set_threads
from msped_core.examples import Example

LAYOUTS = {"plain PyTorch": torch.contiguous_format, "PyTorch, channels last": torch.channels_last}


def run(data, options):
    """Our step includes preparing the images and labelling the anchors; PyTorch's does not."""
    set_threads(None)
    random, file = np.random.default_rng(0), prototxt.path("conv3-fusion/solver")
    pair = random.integers(256, size=(512, 640, 3), dtype=np.uint8)
    example = Example(lambda: (pair, pair[..., 0]), np.array([[200, 150, 41, 100, 0]], float))
    views = Views([example], ["data_vis", "data_ir"], TrainingSettings(), seed=0)
    solver = Solver(file, random_backbone(train_model(file), seed=0), device="cpu")
    upcoming = passes(solver, views)

    work = "Conv3 Fusion RPN training step, 768 x 960"
    ours = seconds(lambda: solver.step(lambda: next(upcoming)), 3)
    for peer, layout in LAYOUTS.items():
        yield against(work, ours, peer, seconds(_plain_step(layout), 3), "measured", 2)


def _block(*depths, pool=True):
    layers = [nn.MaxPool2d(2, ceil_mode=True)] if pool else []
    for inputs, outputs in pairwise(depths):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True)]
        nn.init.kaiming_normal_(layers[-2].weight)
    return nn.Sequential(*layers)


def _stream():
    frozen = nn.Sequential(_block(3, 64, 64, pool=False), _block(64, 128, 128))
    return nn.Sequential(frozen.requires_grad_(False), _block(128, 256, 256, 256))


def _plain_step(layout):
    nin = nn.Conv2d(512, 256, 1), nn.ReLU(inplace=True)
    shared = nn.Sequential(*nin, _block(256, 512, 512, 512), _block(*[512] * 5))
    net = nn.ModuleList(
        [_stream(), _stream(), shared, nn.Conv2d(512, 18, 1), nn.Conv2d(512, 36, 1)]
    )
    visible, thermal, shared, scores, offsets = net.to(memory_format=layout)
    optimiser = torch.optim.SGD(net.parameters(), 0.001, momentum=0.9, weight_decay=0.0005)
    image = torch.randn(1, 3, 768, 960).to(memory_format=layout)
    labels, targets = torch.randint(2, (1, 9 * 48, 60)), torch.randn(1, 36, 48, 60)

    def step():
        optimiser.zero_grad()
        features = shared(torch.cat([visible(image), thermal(image)], 1))
        loss = functional.cross_entropy(scores(features).reshape(1, 2, -1, 60), labels)
        (loss + functional.smooth_l1_loss(offsets(features), targets)).backward()
        optimiser.step()

    return step
