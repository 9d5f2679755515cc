"""Trains each layer and optimizer in weft and in PyTorch, and compares the losses.

PyTorch starts from weft's weights, and weft then loads those that PyTorch has trained.
"""

import argparse
import math
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn, optim
from torch.nn import functional

from harness import Settings, print_table, run_weft
from peer import Json

TOLERANCE = 1e-4


class Lamb:
    """Algorithm 2 of You and others (2020), with the identity as its scaling function."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float,
        betas: tuple[float, float],
        eps: float,
        decay: float,
    ) -> None:
        self.moments = [(x, torch.zeros_like(x), torch.zeros_like(x)) for x in parameters]
        self.lr, self.betas, self.eps, self.decay = lr, betas, eps, decay
        self.steps = 0

    def step(self, closure: Callable[[], Tensor]) -> Tensor:
        loss = closure()
        self.steps += 1
        with torch.no_grad():
            for x, m, v in self.moments:
                self.update(x, m, v)
        return loss

    def update(self, x: Tensor, m: Tensor, v: Tensor) -> None:
        beta1, beta2 = self.betas
        m.copy_(beta1 * m + (1 - beta1) * x.grad)
        v.copy_(beta2 * v + (1 - beta2) * x.grad**2)
        ratio = m / (1 - beta1**self.steps) / ((v / (1 - beta2**self.steps)).sqrt() + self.eps)
        move = ratio + self.decay * x
        x.sub_(self.lr * x.norm() / move.norm() * move)


@dataclass
class Trainer:
    optimizer: optim.Optimizer | Lamb
    schedule: optim.lr_scheduler.LRScheduler | None = None
    max_norm: float | None = None
    max_value: float | None = None

    def step(self, module: nn.Module, loss: Callable[[], Tensor]) -> float:
        def closure() -> Tensor:
            module.zero_grad()
            value = loss()
            value.backward()
            if self.max_norm is not None:
                nn.utils.clip_grad_norm_(module.parameters(), self.max_norm)
            if self.max_value is not None:
                nn.utils.clip_grad_value_(module.parameters(), self.max_value)
            return value.detach()

        before = float(self.optimizer.step(closure))
        if self.schedule:
            self.schedule.step()
        return before


def end_to_end(parts: Tensor | Sequence[Tensor]) -> Tensor:
    """All the elements of a recurrent layer's nested results."""
    if isinstance(parts, Tensor):
        return parts.flatten()
    return torch.cat([end_to_end(part) for part in parts])


def future(x: Tensor) -> Tensor:
    """What a causal layer must not see."""
    return torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).triu(1)


def rotary_attention(layer: nn.MultiheadAttention, x: Tensor, base: float) -> Tensor:
    """Causal self-attention with the layer's weights, and the half-split rotary positions."""
    projected = functional.linear(x, layer.in_proj_weight, layer.in_proj_bias)
    q, k, v = projected.unflatten(-1, (3, layer.num_heads, -1)).permute(2, 0, 3, 1, 4)
    speeds = base ** -(torch.arange(0, layer.head_dim, 2) / layer.head_dim)
    angles = torch.outer(torch.arange(x.shape[1]), speeds).repeat(1, 2)

    def turned(y: Tensor) -> Tensor:
        first, second = y.chunk(2, -1)
        return y * angles.cos() + torch.cat((-second, first), -1) * angles.sin()

    mixed = functional.scaled_dot_product_attention(turned(q), turned(k), v, is_causal=True)
    return layer.out_proj(mixed.transpose(1, 2).flatten(2))


# What the expressions in export_training.cc may use.
NAMES = {
    **vars(optim),
    **vars(optim.lr_scheduler),
    "torch": torch,
    "nn": nn,
    **{x.__name__: x for x in (Lamb, Trainer, end_to_end, future, rotary_attention)},
}


def train(stem: str, run: Json) -> list[float]:
    """Saves the trained weights. Gives each step's loss, and then one in eval mode."""
    batches = load_file(f"{stem}.batches.safetensors")
    inputs, targets = batches["inputs"], batches["targets"]
    module = eval(run["module"], NAMES).to(targets.dtype).train(run["training"])
    module.load_state_dict(load_file(f"{stem}.weights.safetensors"), strict=True)
    made = eval(run["trainer"], NAMES | {"m": module})
    trainer = made if isinstance(made, Trainer) else Trainer(made)

    def loss(batch: int) -> Tensor:
        output = eval(run["call"], NAMES | {"m": module, "x": inputs[batch]})
        return functional.mse_loss(output, targets[batch])

    steps = range(len(run["losses"]) - 1)
    losses = [trainer.step(module, partial(loss, step % len(inputs))) for step in steps]
    save_file(module.state_dict(), f"{stem}.trained.safetensors")
    module.eval()
    return [*losses, float(loss(0).detach())]


def largest_difference(ours: list[float | None], theirs: list[float]) -> float:
    # weft's JSON has null for a number that is not finite.
    return max(
        math.inf if a is None or not math.isfinite(b) else abs(a - b)
        for a, b in zip(ours, theirs, strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/crosscheck-training", description=__doc__)
    parser.add_argument("prefix", nargs="?", default="", help="such as Conv; all runs by default")
    parser.add_argument("--device", default="cpu", help="weft's")
    arguments = parser.parse_args()

    torch.set_num_threads(1)  # The layers are too small to gain from more.
    with tempfile.TemporaryDirectory() as folder:
        options = ["--folder", folder, "--prefix", arguments.prefix, "--device", arguments.device]
        runs = run_weft("export_training", Settings(), *options)["runs"]
        if not runs:
            parser.error("no run matches")
        expected = {name: train(f"{folder}/{name}", run) for name, run in runs.items()}
        loaded = run_weft("export_training", Settings(), "--load", *options)["runs"]

    rows, differences = [], []
    for name, losses in expected.items():
        ours = [*runs[name]["losses"], loaded[name]]
        differences.append(largest_difference(ours, [*losses, losses[-1]]))
        verdict = "" if differences[-1] <= TOLERANCE else " DIFFERS"
        rows.append(
            [name, f"{losses[0]:.4f}", f"{losses[-1]:.4f}", f"{differences[-1]:.1e}{verdict}"]
        )
    print_table(["run", "first loss", "last loss", "largest difference"], rows)
    agreeing = sum(difference <= TOLERANCE for difference in differences)
    print(
        f"{agreeing} of {len(rows)} runs agree with PyTorch {torch.__version__} within "
        f"{TOLERANCE:.0e}; the largest difference is {max(differences):.1e}"
    )
    sys.exit(0 if agreeing == len(rows) else 1)


if __name__ == "__main__":
    main()
