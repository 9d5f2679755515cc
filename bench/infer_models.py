"""Exports the inference race's networks, with random weights, as NAME.onnx and NAME.npz."""

import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torchvision import models

from onnx_cases import Feed
from onnx_models import Wrapped, export, floats, text


class Residual(nn.Sequential):  # type: ignore[misc]
    def forward(self, x: Tensor) -> Tensor:
        return (super().forward(x) + x).relu()


def normed(channels: int, filters: int) -> list[nn.Module]:
    return [nn.Conv2d(channels, filters, 3, padding=1, bias=False), nn.BatchNorm2d(filters)]


def linears(*widths: int) -> list[nn.Module]:
    pairs = pairwise(widths)
    return [layer for pair in pairs for layer in (nn.Linear(*pair), nn.ReLU())][:-1]


def lenet5() -> nn.Module:
    first, second = nn.Conv2d(1, 6, 5), nn.Conv2d(6, 16, 5)
    convs = [first, nn.ReLU(), nn.MaxPool2d(2), second, nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*convs, nn.Flatten(), *linears(256, 128, 84, 10))


def tower(blocks: int, width: int, side: int = 8) -> nn.Module:
    stem = [nn.Conv2d(16, width, 3, padding=1), nn.ReLU()]
    body = [
        Residual(*normed(width, width), nn.ReLU(), *normed(width, width)) for _ in range(blocks)
    ]
    head = [nn.Conv2d(width, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(2 * side**2, side**2)]
    return nn.Sequential(*stem, *body, *head)


def bert(layers: int, width: int, heads: int) -> nn.Module:
    config = transformers.BertConfig(
        num_hidden_layers=layers,
        hidden_size=width,
        num_attention_heads=heads,
        intermediate_size=4 * width,
    )
    return Wrapped(transformers.BertModel(config), lambda net, *x: net(*x).last_hidden_state)


def recurrent(layers: nn.Module, outputs: int) -> nn.Module:
    both = nn.ModuleList([layers, nn.Linear(layers.hidden_size, outputs)])
    return Wrapped(both, lambda net, x: net[1](net[0](x)[0]))


def unet(width: int) -> nn.Module:
    def twice(channels: int, filters: int) -> nn.Module:
        first, second = normed(channels, filters), normed(filters, filters)
        return nn.Sequential(*first, nn.ReLU(), *second, nn.ReLU())

    def call(net: nn.Module, x: Tensor) -> Tensor:
        skips = []
        for down in net[:3]:
            skips.append(down(x))
            x = nn.functional.max_pool2d(skips[-1], 2)
        x = net[3](x)
        for up in net[4:7]:
            x = up(torch.cat([nn.functional.interpolate(x, scale_factor=2), skips.pop()], 1))
        return net[7](x)

    downs = [twice(3, width), *(twice(width << i, width << i + 1) for i in range(3))]
    ups = [twice(3 * width << i, width << i) for i in (2, 1, 0)]
    return Wrapped(nn.ModuleList([*downs, *ups, nn.Conv2d(width, 4, 1)]), call)


def detector() -> nn.Module:
    """Like Tiny YOLO."""
    layers: list[nn.Module] = []
    for channels, filters in (3, 16), (16, 32), (32, 64), (64, 128), (128, 256):
        layers += [*normed(channels, filters), nn.LeakyReLU(0.1), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, *normed(256, 512), nn.LeakyReLU(0.1), nn.Conv2d(512, 125, 1))


def audio_encoder() -> nn.Module:
    """Like the front of wav2vec."""
    layers = [nn.Conv1d(1, 128, 10, 5), nn.GELU()]
    for size in 3, 3, 3, 3, 2:
        layers += [nn.Conv1d(128, 128, size, 2), nn.GELU()]
    return nn.Sequential(*layers)


def vit() -> nn.Module:
    network = models.VisionTransformer(224, 16, 12, 3, 192, 768)
    nn.init.normal_(network.heads.head.weight)
    return network


def x(*shape: int) -> Feed:
    return {"x": floats(*shape)}


Maker = Callable[[], tuple[nn.Module, Feed]]
MAKERS: dict[str, Maker] = {
    "mlp-b1": lambda: (nn.Sequential(*linears(784, 256, 128, 10)), x(1, 784)),
    "lenet5-b1": lambda: (lenet5(), x(1, 1, 28, 28)),
    "lenet5-b1000": lambda: (lenet5(), x(1000, 1, 28, 28)),
    "tower8x64-b1": lambda: (tower(8, 64), x(1, 16, 8, 8)),
    "tower16x128-b64": lambda: (tower(16, 128), x(64, 16, 8, 8)),
    "resnet18-b1": lambda: (models.resnet18(), x(1, 3, 224, 224)),
    "resnet18-b16": lambda: (models.resnet18(), x(16, 3, 224, 224)),
    "resnet50-b1": lambda: (models.resnet50(), x(1, 3, 224, 224)),
    "mobilenetv2-b1": lambda: (models.mobilenet_v2(), x(1, 3, 224, 224)),
    "minilm-s16": lambda: (bert(6, 384, 12), text(1, 16)),
    "minilm-b8-s128": lambda: (bert(6, 384, 12), text(8, 128)),
    "lstm40-s64": lambda: (recurrent(nn.LSTM(1, 40, 2), 1), x(64, 1, 1)),
    "tower6x96-b7-9x9": lambda: (tower(6, 96, 9), x(7, 16, 9, 9)),
    "resnet34-b3-160": lambda: (models.resnet34(), x(3, 3, 160, 160)),
    "mobilenetv3-b2-192": lambda: (models.mobilenet_v3_large(), x(2, 3, 192, 192)),
    "efficientnet-b1": lambda: (models.efficientnet_b0(), x(1, 3, 224, 224)),
    "detector-b1-320": lambda: (detector(), x(1, 3, 320, 320)),
    "unet16-b1-176": lambda: (unet(16), x(1, 3, 176, 176)),
    "audio-encoder-1s": lambda: (audio_encoder(), x(1, 1, 16000)),
    "gru96-b3-s100": lambda: (recurrent(nn.GRU(24, 96, 2), 12), x(100, 3, 24)),
    "vit-tiny-b1": lambda: (vit(), x(1, 3, 224, 224)),
    "bert4x256-b3-s50": lambda: (bert(4, 256, 4), text(3, 50)),
}


VARYING = {"tower8x64-any": ("tower8x64-b1", [0]), "minilm-any": ("minilm-s16", [0, 1])}
"""The same networks with these axes free."""


def calibrate(network: nn.Module, feed: Feed) -> None:
    """Gives batch norms real statistics, without which the activations fade or blow up."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None
    for bias in (x for x in network.parameters() if not x.any()):
        nn.init.uniform_(bias, -0.1, 0.1)  # Or the exporter merges them.
    with torch.no_grad():
        network.train()(*map(torch.from_numpy, feed.values()))


def exact_output(network: nn.Module, feed: Feed) -> np.ndarray:
    """Computed in f64. It leaves the network in that dtype."""
    inputs = [torch.from_numpy(each) for each in feed.values()]
    with torch.no_grad():
        output = network.double()(*(v.double() if v.is_floating_point() else v for v in inputs))
    return np.asarray(output)


def write(folder: Path, name: str) -> None:
    torch.manual_seed(0)
    maker, axes = VARYING.get(name, (name, []))
    network, feed = MAKERS[maker]()
    calibrate(network, feed)
    np.savez(folder / f"{name}.npz", **feed)
    export(folder / f"{name}.onnx", network.eval(), feed, dict.fromkeys(feed, axes), dynamo=False)
    np.save(folder / f"{name}.f64.npy", exact_output(network.eval(), feed))
    np.savez(folder / f"{name}.calibration.npz", **MAKERS[maker]()[1])


if __name__ == "__main__":
    for each in sys.argv[2:]:
        write(Path(sys.argv[1]), each)
