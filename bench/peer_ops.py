"""Single operations in PyTorch eager, for race_ops.py."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load
from torch import Tensor

from expressions import function_of
from peer import Json, answer_requests, median_ms
from trials import Trial, disagreement, read_trial

ALL_THREADS = torch.get_num_threads()


def lay_out(x: Tensor, strided: bool) -> Tensor:
    """A copy in PyTorch's own aligned memory; if strided, as every other element of it."""
    return x.repeat_interleave(2, -1)[..., ::2] if strided and x.dim() > 0 else x.clone()


def is_view(result: Tensor, arguments: Sequence[Tensor]) -> bool:
    """Whether it lacks the dense memory of its own that weft's results have."""
    address = result.untyped_storage().data_ptr()
    shares = any(address == x.untyped_storage().data_ptr() for x in arguments)
    return shares or not result.is_contiguous()


def dense(x: Tensor) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format)


def forward_pass(trial: Trial, inputs: list[Tensor]) -> Callable[[], object]:
    expression = trial.expression
    if is_view(trial.function()(*inputs), inputs):
        expression = f"({expression}).clone(memory_format=torch.contiguous_format)"
    return partial(function_of(expression, len(inputs)), *inputs)


def backward_pass(trial: Trial, inputs: list[Tensor], cotangent: Tensor) -> Callable[[], object]:
    """The value and the gradients, since a compiled function computes both in one call."""
    leaves = [x.detach().requires_grad_(i in trial.varied) for i, x in enumerate(inputs)]
    varied = [leaves[i] for i in trial.varied]
    function = trial.function()

    def compute() -> tuple[Tensor, ...]:
        value = function(*leaves)
        return value, *torch.autograd.grad(value, varied, cotangent, materialize_grads=True)

    views = [i for i, x in enumerate(compute()) if is_view(x, [*leaves, cotangent])]

    def compute_dense() -> object:
        results = compute()
        return results, [dense(results[i].detach()) for i in views]

    return compute_dense if views else compute


class Workbench:
    """Prepares a trial, and times the one prepared last."""

    def __init__(self) -> None:
        self.passes: dict[str, Callable[[], object]] = {}

    def prepare(self, description: Json, path: str) -> Json:
        torch.set_num_threads(ALL_THREADS)
        trial = read_trial(description, load(Path(path).read_bytes()))
        if found := disagreement(trial):
            return {"error": found}
        inputs = [lay_out(x, description["strided"]) for x in trial.inputs]
        self.passes = {"forward": forward_pass(trial, inputs)}
        if trial.cotangent is not None:
            self.passes["backward"] = backward_pass(trial, inputs, trial.cotangent.clone())
        return {}

    def time(self, threads: int, seconds: float) -> Json:
        torch.set_num_threads(threads)
        times = {}
        for name, work in self.passes.items():
            with torch.inference_mode(name == "forward"):
                times[name] = median_ms(work, seconds)
        return times

    def answer(self, request: Json) -> Json:
        if "trial" in request:
            return self.prepare(request["trial"], request["path"])
        counts = sorted({1, ALL_THREADS})
        return {"by_threads": {count: self.time(count, request["seconds"]) for count in counts}}


if __name__ == "__main__":
    torch.manual_seed(0)
    answer_requests(str(torch.__version__), Workbench().answer)
