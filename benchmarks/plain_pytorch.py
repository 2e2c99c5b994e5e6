"""The peer for training: the Conv3 Fusion RPN as anyone would write it in PyTorch."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional


def _block(*depths, pool=True):
    layers = [nn.MaxPool2d(2, ceil_mode=True)] if pool else []
    for inputs, outputs in pairwise(depths):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True)]
        nn.init.kaiming_normal_(layers[-2].weight)
    return nn.Sequential(*layers)


def _stream():
    frozen = nn.Sequential(_block(3, 64, 64, pool=False), _block(64, 128, 128))
    return nn.Sequential(frozen.requires_grad_(False), _block(128, 256, 256, 256))


def training_step(height, width, channels_last):
    layout = torch.channels_last if channels_last else torch.contiguous_format
    rows, columns = -(-height // 16), -(-width // 16)
    nin = nn.Conv2d(512, 256, 1), nn.ReLU(inplace=True)
    shared = nn.Sequential(*nin, _block(256, 512, 512, 512), _block(*[512] * 5))
    net = nn.ModuleList(
        [_stream(), _stream(), shared, nn.Conv2d(512, 18, 1), nn.Conv2d(512, 36, 1)]
    )
    visible, thermal, shared, scores, offsets = net.to(memory_format=layout)
    optimiser = torch.optim.SGD(net.parameters(), 0.001, momentum=0.9, weight_decay=0.0005)
    image = torch.randn(1, 3, height, width).to(memory_format=layout)
    labels, targets = torch.randint(2, (1, 9 * rows, columns)), torch.randn(1, 36, rows, columns)

    def step():
        optimiser.zero_grad()
        features = shared(torch.cat([visible(image), thermal(image)], 1))
        loss = functional.cross_entropy(scores(features).reshape(1, 2, -1, columns), labels)
        (loss + functional.smooth_l1_loss(offsets(features), targets)).backward()
        optimiser.step()

    return step
