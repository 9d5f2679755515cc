"""A workload in PyTorch: eager, or through torch.compile."""

import argparse
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import cast

import torch
import torch._dynamo  # Else the first optimizer would, and that would count as its memory.
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from networks import Layer, Weights, make_network
from peer import Json, Recipe, Step, batches, serve, trains

ALL_THREADS = torch.get_num_threads()


@dataclass(frozen=True)
class Variant:
    device: str
    compiles: bool
    channels_last: bool
    threads: int

    def __str__(self) -> str:
        parts = ["channels-last"] if self.channels_last else []
        return ", ".join([*parts, f"threads: {self.threads}"] if self.device == "cpu" else parts)


def compiled(
    function: Callable[..., Tensor], weights: Weights, variant: Variant
) -> Callable[..., Tensor]:
    if variant.device == "cpu":
        return cast(Callable[..., Tensor], torch.compile(function, dynamic=False))
    for tensor in weights.used:
        torch._dynamo.mark_static_address(tensor)  # Else each replay would copy it.
    # The first is mode="reduce-overhead". Without the second, Inductor moves to channels-last.
    options = {"triton.cudagraphs": True, "layout_optimization": variant.channels_last}
    graphed = torch.compile(function, dynamic=False, options=options)

    def replay(*arguments: Tensor) -> Tensor:
        torch.compiler.cudagraph_mark_step_begin()
        return graphed(*arguments)

    return replay


def make_optimizer(parameters: list[Tensor], update: Json) -> torch.optim.Optimizer:
    if update["kind"] == "adamw":
        return torch.optim.AdamW(parameters, lr=update["lr"], fused=True)
    return torch.optim.SGD(parameters, lr=update["lr"], momentum=update["momentum"], fused=True)


def training_step(network: Layer, weights: Weights, update: Json, variant: Variant) -> Step:
    optimizer = make_optimizer([x for x in weights.used if x.requires_grad], update)
    # The network has its own copies, and keeping the file's would count against its memory.
    data = {name: x for name, x in weights.tensors.items() if name.startswith(("inputs", "labels"))}
    weights.tensors.clear()
    stream = batches({name: weights.lay_out(data.pop(name)) for name in list(data)})

    def forward(x: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(network(x), labels)

    loss_of = compiled(forward, weights, variant) if variant.compiles else forward

    def step() -> float:
        if torch.get_num_threads() != variant.threads:
            torch.set_num_threads(variant.threads)
        optimizer.zero_grad()
        loss = loss_of(*next(stream))
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def inference_step(network: Layer, weights: Weights, variant: Variant) -> Step:
    inputs = weights.lay_out(weights.tensors["inputs.0"])
    forward = compiled(network, weights, variant) if variant.compiles else network
    mode = torch.no_grad if variant.compiles else torch.inference_mode
    wait = torch.get_device_module(variant.device).synchronize

    def step() -> Tensor:
        with mode():
            outputs = forward(inputs)
        wait()
        return outputs

    return step


def make_step(workload: Json, path: str, variant: Variant) -> Step:
    weights = Weights(load_file(path, variant.device), trains(workload), variant.channels_last)
    network = make_network(weights, workload["network"])
    if trains(workload):
        return training_step(network, weights, workload["update"], variant)
    return inference_step(network, weights, variant)


def variants(options: argparse.Namespace, workload: Json, path: str) -> Iterator[Recipe]:
    has_convs = bool(workload["network"]["convs"])
    layouts, thread_counts = {False, has_convs}, {ALL_THREADS}
    if options.compile:
        # Each variant compiles for many seconds, so another layout is left to another process.
        torch.compiler.reset()
        layouts = {has_convs and not options.channels_first}
    elif options.device == "cpu" and trains(workload):
        thread_counts.add(1)
    for channels_last, threads in itertools.product(layouts, thread_counts):
        variant = Variant(options.device, options.compile, channels_last, threads)
        yield str(variant), partial(make_step, workload, path, variant)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--channels-first", action="store_true", help="the layout to compile for")
    options = parser.parse_args()

    torch.set_flush_denormal(True)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    serve(str(torch.__version__), partial(variants, options))


if __name__ == "__main__":
    main()
