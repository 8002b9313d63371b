"""The paper's CNN as a tutorial would write it. It shares no code with ci_lib."""

from torch import nn


def textbook_cnn(classes=12):
    layers = []
    pools = [nn.MaxPool2d(2), nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(4)]
    for inputs, outputs, pool in zip([3, 32, 64], [32, 64, 64], pools, strict=True):
        conv = nn.Conv2d(inputs, outputs, 3, padding=1)
        layers += [conv, nn.BatchNorm2d(outputs), nn.ReLU(), pool]
    return nn.Sequential(*layers, nn.Conv2d(64, 64, 4), nn.Flatten(), nn.Linear(64, classes))
