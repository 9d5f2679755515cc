"""Reads the trials that trials.cc exports, and compares weft's results with PyTorch's."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from expressions import DTYPES, NumpyAsTorch, function_of
from peer import Json, numbered

# PyTorch stores these, but has few kernels for them.
WIDE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)
# How PyTorch and NumPy say that they lack an operation or a dtype.
UNSUPPORTED = (RuntimeError, TypeError, AttributeError, ValueError, IndexError)
# A correct generator strays this many standard errors about once in 10^9 comparisons.
STANDARD_ERRORS = 6
FEWEST_DRAWS = 100


@dataclass(frozen=True)
class Trial:
    name: str
    expression: str
    dtype: torch.dtype
    random: bool
    inputs: list[Tensor]
    varied: list[int]
    cotangent: Tensor | None
    results: list[Tensor]
    """weft's value, then its gradient for each varied input."""
    tolerances: list[float]

    def function(self, library: object = torch) -> Callable[..., Tensor]:
        return function_of(self.expression, len(self.inputs), library)


def read_trial(description: Json, tensors: Mapping[str, Tensor]) -> Trial:
    key = description["key"]
    return Trial(
        name=description["name"],
        expression=description["torch"],
        dtype=DTYPES[description["dtype"]],
        random=description["random"],
        inputs=numbered(tensors, f"{key}.inputs.{{}}"),
        varied=description["varied"],
        cotangent=tensors.get(f"{key}.cotangent"),
        results=numbered(tensors, f"{key}.results.{{}}"),
        tolerances=description["tolerances"],
    )


def with_gradients(trial: Trial, inputs: Sequence[Tensor]) -> list[Tensor]:
    """The value, then the gradients."""
    leaves = [x.detach().requires_grad_(i in trial.varied) for i, x in enumerate(inputs)]
    value, varied = trial.function()(*leaves), [leaves[i] for i in trial.varied]
    if trial.cotangent is None or not value.requires_grad:
        return [value, *map(torch.zeros_like, varied)]
    cotangent = trial.cotangent.to(value.dtype)
    return [value, *torch.autograd.grad(value, varied, cotangent, materialize_grads=True)]


def in_f64(trial: Trial) -> list[Tensor]:
    """More accurate than PyTorch's 16-bit kernels, and open to integers."""
    # An integer is first rounded to the dtype that weft computes in, as its sine depends on that.
    computed_in = torch.promote_types(trial.results[0].dtype, torch.float32)

    def widen(x: Tensor) -> Tensor:
        if x.is_floating_point():
            return x.double()
        return x.to(computed_in).double() if x.dtype == trial.dtype else x

    return with_gradients(trial, [widen(x) for x in trial.inputs])


def in_numpy(trial: Trial) -> list[Tensor]:
    with np.errstate(all="ignore"):
        value = trial.function(NumpyAsTorch())(*(x.numpy() for x in trial.inputs))
    return [torch.from_numpy(np.array(value, order="C"))]


def in_i64(trial: Trial) -> list[Tensor]:
    """Right for all that moves elements, adds or multiplies, once it is wrapped back."""
    return [trial.function()(*(x.long() if x.dtype == trial.dtype else x for x in trial.inputs))]


def opinions(trial: Trial) -> Iterator[list[Tensor]]:
    """The results that weft's may agree with. Only PyTorch's own have their own dtypes."""

    def in_our_dtypes(results: list[Tensor]) -> list[Tensor]:
        return [x.to(ours.dtype) for x, ours in zip(results, trial.results, strict=True)]

    native = None
    if trial.dtype not in WIDE_UNSIGNED:
        with suppress(*UNSUPPORTED):
            native = with_gradients(trial, trial.inputs)
    if native is not None:
        yield native
        if native[0].dtype != trial.results[0].dtype:
            return
    if trial.results[0].is_floating_point():
        yield in_our_dtypes(in_f64(trial))
    elif native is None:
        try:
            yield in_our_dtypes(in_numpy(trial))
        except UNSUPPORTED:
            yield in_our_dtypes(in_i64(trial))


def first_difference(ours: Tensor, theirs: Tensor, tolerance: float) -> str | None:
    if ours.is_floating_point():
        close = torch.isclose(ours.double(), theirs.double(), 0, tolerance, equal_nan=True)
    else:
        close = ours.long() == theirs.long()
    if close.all():
        return None
    wrong = (~close).flatten().nonzero()
    at = int(wrong[0])
    return (
        f"element {at} is {ours.flatten()[at].item()}, not {theirs.flatten()[at].item()}"
        f" within {tolerance:.2g}; {len(wrong)} of {ours.numel()} differ"
    )


def moment_difference(ours: Tensor, theirs: Tensor) -> str | None:
    """Compares two random samples by the means of their first two powers."""
    if ours.numel() < FEWEST_DRAWS:
        return None
    for power in (1, 2):
        a, b = ours.double() ** power, theirs.double() ** power
        standard_error = math.sqrt((a.var() + b.var()) / a.numel())
        if not abs(a.mean() - b.mean()) <= STANDARD_ERRORS * standard_error:
            return f"moment {power} is {a.mean():.4g}, not {b.mean():.4g}"
    return None


def difference(trial: Trial, results: Sequence[Tensor]) -> str | None:
    """How weft's results differ from these, if they do."""
    parts = ["the value", *(f"the gradient of x{i}" for i in trial.varied)]
    if not all(x.isfinite().all() for x in trial.inputs if x.is_floating_point()):
        parts = parts[:1]  # Nothing defines a gradient at NaN or infinity.
    for i, part in enumerate(parts):
        ours, theirs = trial.results[i], results[i].detach()
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"{part} is {ours.dtype} {[*ours.shape]}, not {theirs.dtype} {[*theirs.shape]}"
        if trial.random:
            found = moment_difference(ours, theirs)
        else:
            found = first_difference(ours, theirs, trial.tolerances[i])
        if found:
            return f"in {part}, {found}"
    return None


def disagreement(trial: Trial) -> str | None:
    """None if weft's results agree with some opinion; else how they differ from the last."""
    found = None
    try:
        for results in opinions(trial):
            found = difference(trial, results)
            if found is None:
                break
    except UNSUPPORTED as error:
        return found or f"PyTorch throws {error!r}"
    return found
