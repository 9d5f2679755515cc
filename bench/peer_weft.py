"""A training workload in weft's Python package: convolutions, if any, and then linear layers."""

from collections.abc import Iterator
from functools import partial

import weft
from peer import Json, Recipe, Step, batches, numbered, serve


class Network(weft.nn.Module):  # type: ignore[misc]
    def __init__(self, tensors: dict[str, weft.Tensor], description: Json) -> None:
        def layers(pattern: str) -> list[list[weft.Variable]]:
            weights, biases = (numbered(tensors, pattern + x) for x in ("weight", "bias"))
            return [list(map(weft.Variable, pair)) for pair in zip(weights, biases, strict=True)]

        self.convs, self.linears = layers("convs.{}.conv."), layers("linears.{}.")
        self.settings = description["convs"]

    def forward(self, x: weft.Tensor) -> weft.Tensor:
        for conv, settings in zip(self.convs, self.settings, strict=True):
            x = weft.relu(weft.conv2d(x, *conv, padding=settings["padding"]))
            x = weft.max_pool2d(x, settings["pool"])
        x = weft.flatten(x, 1)
        for linear in self.linears[:-1]:
            x = weft.relu(weft.linear(x, *linear))
        return weft.linear(x, *self.linears[-1])


def make_optimizer(net: Network, update: Json) -> weft.optim.Optimizer:
    if update["kind"] == "adamw":
        return weft.optim.AdamW(net, lr=update["lr"])
    return weft.optim.SGD(net, lr=update["lr"], momentum=update["momentum"])


def make_step(workload: Json, path: str) -> Step:
    tensors = weft.load_tensors(path)
    net = Network(tensors, workload["network"])
    optimizer = make_optimizer(net, workload["update"])
    stream = batches({name: x.numpy().copy() for name, x in tensors.items()})

    def train(x: weft.Tensor, labels: weft.Tensor) -> weft.Tensor:
        return optimizer.minimize(lambda: weft.cross_entropy(net(x), labels))

    compiled = weft.compile(train)
    return lambda: float(compiled(*next(stream)))


def variants(workload: Json, path: str) -> Iterator[Recipe]:
    yield "NumPy batches", partial(make_step, workload, path)


if __name__ == "__main__":
    serve("", variants)
