"""The names that the case table's expressions may use, for PyTorch and for NumPy."""

import functools
import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import TypeVar

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.nn import functional

Array = TypeVar("Array", Tensor, ndarray)

DTYPES = {
    "bool": torch.bool,
    **{f"u{bits}": getattr(torch, f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"i{bits}": getattr(torch, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": getattr(torch, f"float{bits}") for bits in (16, 32, 64)},
    "bf16": torch.bfloat16,
}


def axes(x: Tensor) -> tuple[int, ...]:
    return tuple(range(x.ndim))


def over(reduce: Callable[[Tensor], Tensor], x: Tensor, which: list[int], keep: bool) -> Tensor:
    """Applies a reduction of the last axis to several axes, which not all of PyTorch's take."""
    result = reduce(x.movedim(which, list(range(-len(which), 0))).flatten(-len(which)))
    return (
        result.reshape([1 if i in which else n for i, n in enumerate(x.shape)]) if keep else result
    )


def or_zero(divide: Callable[[Array, Array], Array], a: Array, b: Array) -> Array:
    """Integer division that gives 0 over 0, where PyTorch throws."""
    return divide(a, b + (b == 0)) * (b != 0)


def saturated(x: Tensor, dtype: torch.dtype) -> Tensor:
    """A cast by weft's rules. PyTorch leaves floats that an integer cannot hold undefined."""
    if not x.is_floating_point() or dtype.is_floating_point or dtype == torch.bool:
        return x.to(dtype)
    limits = torch.iinfo(dtype)
    values = [int(min(max(v, limits.min), limits.max)) for v in x.double().nan_to_num().tolist()]
    return torch.tensor(values, dtype=dtype)


def from_blocks(codes: Tensor, scales: Tensor) -> Tensor:
    """The padded weight, by the layout in docs/precision.md."""
    bits = codes.shape[1] // scales.shape[1]
    fields = (codes.mT.flatten(0, 1)[..., None] >> torch.arange(0, 32, bits)) & (2**bits - 1)
    steps = (fields - 2 ** (bits - 1)).flatten(1).float()
    return steps * scales.mT.flatten(0, 1).float().repeat_interleave(32, 1)


def scatter_last_wins(x: Tensor, indices: Tensor, values: Tensor) -> Tensor:
    """Scatters along the last axis. PyTorch's own gives a gradient to overwritten values too."""
    own = torch.arange(x.shape[-1]).expand(x.shape)
    written = x.shape[-1] + torch.arange(values.shape[-1]).expand(values.shape)
    return torch.cat((x, values), -1).gather(-1, own.scatter_reduce(-1, indices, written, "amax"))


def scan(
    body: Callable[[Tensor, Tensor], Sequence[Tensor]], carry: Tensor, rows: Tensor
) -> tuple[Tensor, Tensor]:
    outputs = []
    for row in rows:
        carry, output = body(carry, row)
        outputs.append(output)
    return carry, torch.stack(outputs)


def recurrent(
    layer: Callable[..., Sequence[Tensor]], x: Tensor, weights: list[Tensor], *states: Tensor
) -> Tensor:
    """One layer's outputs, and after them an LSTM's last cell."""
    first = [state[None] for state in states]
    has_biases, is_lstm = len(weights) == 4, len(states) == 2
    settings = (has_biases, 1, 0.0, torch.is_grad_enabled(), False, False)
    outputs, *last = layer(x, first if is_lstm else first[0], weights, *settings)
    return torch.cat((outputs, last[1])) if is_lstm else outputs


def first_statistics(channels: int, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Batch norm's running mean and variance, as in tests/cases/learning.cc."""
    mean = torch.linspace(-0.5, 0.5, channels, dtype=dtype)
    return mean, torch.linspace(0.5, 2, channels, dtype=dtype)


@functools.cache
def kept_statistics(channels: int, dtype: torch.dtype, training: bool) -> tuple[Tensor, Tensor]:
    return first_statistics(channels, dtype)


def statistics(weight: Tensor, training: bool) -> tuple[Tensor, Tensor]:
    """Made once, so that making them is not timed. Training changes its own, which it ignores."""
    return kept_statistics(weight.numel(), weight.dtype, training)


def updated_statistics(x: Tensor, weight: Tensor, momentum: float) -> Tensor:
    running = first_statistics(weight.numel(), weight.dtype)
    functional.batch_norm(x, *running, training=True, momentum=momentum)
    return torch.stack(running)


class NumpyAsTorch:
    """NumPy under PyTorch's names. Most are the same in both."""

    def __getattr__(self, name: str) -> object:
        return getattr(np, name)

    @staticmethod
    def clamp(x: ndarray, low: int, high: int) -> ndarray:
        return np.clip(x, low, high)

    @staticmethod
    def relu(x: ndarray) -> ndarray:
        return np.maximum(x, 0)

    @staticmethod
    def div(a: ndarray, b: ndarray, rounding_mode: str) -> ndarray:
        """Only unsigned integers come here, and both modes round them down."""
        return a // b

    @staticmethod
    def sort(x: ndarray, stable: bool) -> SimpleNamespace:
        return SimpleNamespace(values=np.sort(x))


HELPERS = [
    axes,
    over,
    or_zero,
    recurrent,
    saturated,
    from_blocks,
    scatter_last_wins,
    scan,
    statistics,
    updated_statistics,
]
NAMES = {"F": functional, "inf": math.inf, **DTYPES, **{fn.__name__: fn for fn in HELPERS}}


def function_of(
    expression: str, input_count: int, library: object = torch
) -> Callable[..., Tensor]:
    """The expression as a function of x0, x1 and so on, in which `torch` is the library."""
    parameters = ", ".join(f"x{i}" for i in range(input_count))
    function: Callable[..., Tensor] = eval(
        f"lambda {parameters}: {expression}", NAMES | {"torch": library}
    )
    return function
