"""ResNet18 and Inception v1 with their published layer sizes, for grey images."""

import torch
from torch import nn


def _convolution(n_in, n_out, kernel, stride=1, relu=True):
    return nn.Sequential(
        nn.Conv2d(n_in, n_out, kernel, stride, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(n_out),
        nn.ReLU() if relu else nn.Identity(),
    )


def _halve():
    return nn.MaxPool2d(3, stride=2, padding=1)


class ResidualBlock(nn.Module):
    def __init__(self, n_in, n_out):
        super().__init__()
        stride = 1 if n_in == n_out else 2
        self.body = nn.Sequential(
            _convolution(n_in, n_out, 3, stride), _convolution(n_out, n_out, 3, relu=False)
        )
        self.shortcut = (
            nn.Identity() if stride == 1 else _convolution(n_in, n_out, 1, stride, relu=False)
        )

    def forward(self, X):
        return torch.relu(self.body(X) + self.shortcut(X))


class ResNet18(nn.Sequential):
    """He et al. 2015."""

    def __init__(self, n_classes=10):
        widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
        super().__init__(
            _convolution(1, 64, 7, stride=2),
            _halve(),
            *map(ResidualBlock, widths, widths[1:]),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(512, n_classes),
        )


class InceptionBlock(nn.ModuleList):
    def __init__(self, n_in, n_1x1, into_3x3, n_3x3, into_5x5, n_5x5, n_pooled):
        super().__init__(
            [
                _convolution(n_in, n_1x1, 1),
                nn.Sequential(_convolution(n_in, into_3x3, 1), _convolution(into_3x3, n_3x3, 3)),
                nn.Sequential(_convolution(n_in, into_5x5, 1), _convolution(into_5x5, n_5x5, 5)),
                nn.Sequential(nn.MaxPool2d(3, 1, padding=1), _convolution(n_in, n_pooled, 1)),
            ]
        )

    def forward(self, X):
        return torch.cat([branch(X) for branch in self], dim=1)


class InceptionV1(nn.Sequential):
    """Szegedy et al. 2014, with batch normalisation and without the auxiliary outputs."""

    def __init__(self, n_classes=10):
        super().__init__(
            _convolution(1, 64, 7, stride=2),
            _halve(),
            _convolution(64, 64, 1),
            _convolution(64, 192, 3),
            _halve(),
            InceptionBlock(192, 64, 96, 128, 16, 32, 32),
            InceptionBlock(256, 128, 128, 192, 32, 96, 64),
            _halve(),
            InceptionBlock(480, 192, 96, 208, 16, 48, 64),
            InceptionBlock(512, 160, 112, 224, 24, 64, 64),
            InceptionBlock(512, 128, 128, 256, 24, 64, 64),
            InceptionBlock(512, 112, 144, 288, 32, 64, 64),
            InceptionBlock(528, 256, 160, 320, 32, 128, 128),
            _halve(),
            InceptionBlock(832, 256, 160, 320, 32, 128, 128),
            InceptionBlock(832, 384, 192, 384, 48, 128, 128),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Dropout(0.4),
            nn.Linear(1024, n_classes),
        )
