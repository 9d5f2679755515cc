"""Functions of functions: `compile` and the derivatives."""

import functools
from collections.abc import Callable
from types import MethodType
from typing import Any, Generic, TypeVar, cast

from weft._core import Plans, Recording, record, run_as_checkpoint, with_backward
from weft._core.tensors import Tensor, stop_gradient
from weft._readers import tracing

__all__ = [
    "Compiled",
    "checkpoint",
    "compile",
    "custom_vjp",
    "grad",
    "hessian",
    "jacfwd",
    "jacrev",
    "jvp",
    "value_and_grad",
    "vjp",
]

Result = TypeVar("Result")
Function = Callable[..., Any]


class Compiled(Generic[Result]):
    """What `compile` returns. Any number of threads may call it."""

    def __init__(
        self,
        fn: Callable[..., Result],
        check: bool,
        prepares_weights: bool,
        memory_budget: int | None,
    ) -> None:
        functools.update_wrapper(self, fn, updated=())
        self._fn, self._options = fn, (check, prepares_weights, memory_budget)
        self._forget_plans()

    def _forget_plans(self) -> None:
        self._plans = Plans(*self._options)

    def _trace(self, /, *args: object, **kwargs: object) -> Result:
        with tracing(self):
            return self._fn(*args, **kwargs)

    def __call__(self, *args: object, **kwargs: object) -> Result:
        return self._plans.call(self._trace, args, kwargs)  # type: ignore[return-value]

    def into(self, outputs: object, /, *args: object, **kwargs: object) -> None:
        """Like a call, but writes the result's tensors into an array, or a sequence of them."""
        arrays = outputs if isinstance(outputs, list | tuple) else [outputs]
        self._plans.call_into(self._trace, arrays, args, kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Result]:
        return self if instance is None else MethodType(self, instance)


def compile(
    fn: Callable[..., Result],
    *,
    check: bool = False,
    prepares_weights: bool = True,
    memory_budget: int | None = None,
) -> Compiled[Result]:
    """Traces `fn` once for each signature of its arguments, and then only replays the plan.

    Variables are read afresh on each call, and captured Python values are frozen. With `check`, it
    traces on every call, and raises if one of those has changed. Without `prepares_weights`,
    it keeps no second copy of the weights, laid out for speed. `memory_budget` limits the bytes of
    a call's intermediate values, some of which are then computed again in place of being kept.
    """
    if memory_budget is not None and not (isinstance(memory_budget, int) and memory_budget >= 0):
        raise ValueError(
            f"compile: memory_budget is a whole number of bytes, not {memory_budget!r}"
        )
    return Compiled(fn, check, prepares_weights, memory_budget)


def checkpoint(fn: Callable[..., Result]) -> Callable[..., Result]:
    """A function like `fn`, whose intermediate values are computed again for the gradient."""
    return lambda *args, **kwargs: cast(Result, run_as_checkpoint(lambda: fn(*args, **kwargs)))


def _record(fn: Function, x: object, /, *args: object, **kwargs: object) -> Recording:
    return record(lambda first: fn(first, *args, **kwargs), x)


def value_and_grad(fn: Callable[..., Result]) -> Callable[..., tuple[Result, Any]]:
    """A function for `fn`'s result, and the gradient of its first tensor for the first argument.

    For tensors, the gradient has the argument's form. For a variable or a module it is `Gradients`.
    """

    def both(*args: object, **kwargs: object) -> tuple[Result, Any]:
        recording = _record(fn, *args, **kwargs)
        return cast(Result, recording.result), recording.gradient()

    return both


def grad(fn: Function) -> Function:
    """Like `value_and_grad`, for the gradient alone. It nests to any order."""
    return lambda *args, **kwargs: _record(fn, *args, **kwargs).gradient()


def vjp(fn: Callable[[Any], Result], x: object) -> tuple[Result, Callable[[Any], Any]]:
    """`fn(x)`, and a function from the result's gradient to x's."""
    recording = record(fn, x)
    return cast(Result, recording.result), recording.pull_back


def jvp(fn: Callable[[Any], Result], x: object, tangent: object) -> tuple[Result, Result]:
    """`fn(x)`, and its derivative along `tangent`, which has the form of x's gradient."""
    recording = record(fn, x)
    return cast(Result, recording.result), cast(Result, recording.push_forward(tangent))


def jacrev(fn: Function) -> Function:
    """A function for the Jacobian, a row at a time; a list of them for several results."""
    return lambda *args, **kwargs: _record(fn, *args, **kwargs).jacobian(forward=False)


def jacfwd(fn: Function) -> Function:
    """Like `jacrev`, a column at a time, which is faster when the argument is the smaller."""
    return lambda *args, **kwargs: _record(fn, *args, **kwargs).jacobian(forward=True)


def hessian(fn: Function) -> Function:
    """A function for the second derivatives."""
    return jacrev(grad(fn))


def custom_vjp(forward: Callable[..., Tensor], backward: Function) -> Callable[..., Tensor]:
    """`forward` with the rule `backward(*inputs, result, gradient)`: a tensor for each input."""
    return lambda *inputs: with_backward(forward(*map(stop_gradient, inputs)), inputs, backward)
