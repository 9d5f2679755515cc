"""The training step in PyTorch: eager, or through torch.compile if given --compile."""

import itertools
import sys
from collections.abc import Iterator

import torch
from safetensors.torch import load_file
from torch.nn import functional

from peer import Json, Step, batches, layers, serve

COMPILE = "--compile" in sys.argv
ALL_THREADS = torch.get_num_threads()


def make_optimizer(parameters: list[torch.Tensor], update: Json) -> torch.optim.Optimizer:
    if update["kind"] == "adamw":
        return torch.optim.AdamW(parameters, lr=update["lr"], fused=True)
    return torch.optim.SGD(parameters, lr=update["lr"], momentum=update["momentum"], fused=True)


def make_step(workload: Json, path: str, channels_last: bool, threads: int) -> Step:
    def lay_out(x: torch.Tensor) -> torch.Tensor:
        moves = channels_last and x.dim() == 4
        return x.clone(memory_format=torch.channels_last if moves else torch.contiguous_format)

    tensors = {name: lay_out(x) for name, x in load_file(path).items()}
    convs, linears = layers(tensors, "convs"), layers(tensors, "linears")
    parameters = [x.requires_grad_() for layer in convs + linears for x in layer]
    optimizer = make_optimizer(parameters, workload["update"])
    stream = batches(tensors)

    def forward(x: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        for index, layer in enumerate(workload["convs"]):
            x = functional.conv2d(x, *convs[index], padding=layer["padding"]).relu_()
            if layer["pool"] > 1:
                x = functional.max_pool2d(x, layer["pool"])
        x = x.flatten(1)
        for linear in linears[:-1]:
            x = functional.linear(x, *linear).relu_()
        return functional.cross_entropy(functional.linear(x, *linears[-1]), labels)

    loss_of = torch.compile(forward, dynamic=False) if COMPILE else forward

    def step() -> float:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        optimizer.zero_grad()
        loss = loss_of(*next(stream))
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def variants(workload: Json, path: str) -> Iterator[tuple[str, Step]]:
    has_convs = bool(workload["convs"])
    if COMPILE:
        # Each variant would compile for many seconds, and the compiler picks its own layouts.
        torch.compiler.reset()
        choices = [(has_convs, ALL_THREADS)]
    else:
        choices = list(itertools.product({False, has_convs}, {ALL_THREADS, 1}))
    for channels_last, threads in choices:
        settings = f"{'channels-last, ' if channels_last else ''}threads: {threads}"
        yield settings, make_step(workload, path, channels_last, threads)


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    serve(str(torch.__version__), variants)
