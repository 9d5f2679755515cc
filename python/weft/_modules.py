"""Modules that are written in Python, and the names of their variables."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from weft._core import note_replaced
from weft._core.nn import Mode
from weft._core.tensors import Tensor, Variable

Named = tuple[str, Variable]


class Module:
    """Its variables are those of its attributes, which may be lists, tuples and dicts of modules.

    Define `forward`, with a parameter named `mode` if it has dropout or batch norm.
    """

    forward: Callable[..., Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    def __setattr__(self, name: str, value: object) -> None:
        old = vars(self).get(name, value)
        if isinstance(old, Variable) and isinstance(value, Tensor):
            raise TypeError(f"{name} is a variable; use {name}.assign(tensor) to change its value")
        super().__setattr__(name, value)
        if old is value:
            return
        # A trace that called the old layer need not have read a variable of it, but it read ours.
        is_layer = callable(old) or callable(value) or any(_walk([old, value], "", ()))
        if is_layer:
            note_replaced([variable for _, variable in _walk([old, self], "", ())])

    def _variables(self) -> list[Named]:
        """Those that are not attributes, as a built-in layer's are not. It marks a module."""
        return []


def _children(tree: object) -> Iterable[tuple[object, object]]:
    if isinstance(tree, list | tuple):
        return enumerate(tree)
    if isinstance(tree, dict):
        return tree.items()
    if hasattr(tree, "_variables") and not isinstance(tree, type):
        return [*tree._variables(), *getattr(tree, "__dict__", {}).items()]
    return ()


def _walk(tree: object, path: str, ancestors: tuple[int, ...]) -> Iterator[Named]:
    if isinstance(tree, Variable):
        yield path, tree
    elif id(tree) not in ancestors:
        for name, child in _children(tree):
            yield from _walk(child, f"{path}.{name}" if path else str(name), (*ancestors, id(tree)))


def _require_modules(tree: object) -> None:
    """Anything else would be left out of a file, or of training, without a word."""
    if isinstance(tree, list | tuple | dict):
        for _, part in _children(tree):
            _require_modules(part)
    elif not isinstance(tree, Variable) and not hasattr(tree, "_variables"):
        raise TypeError(
            f"{type(tree).__name__} is not a module; derive a class from weft.nn.Module, "
            "keep a number or a tensor in a weft.Variable, or use weft.save_tensors"
        )


def named_variables(module: object) -> list[Named]:
    """Every variable, under PyTorch's name for it. A tied one appears under each name."""
    _require_modules(module)
    return list(_walk(module, "", ()))


def _takes_mode(layer: Callable[..., Any]) -> bool:
    function = layer.forward if isinstance(layer, Module) else layer
    if hasattr(layer, "_takes_mode"):
        return True
    try:
        return "mode" in inspect.signature(function).parameters
    except ValueError:  # The extension's functions have no signature.
        return False


class Sequential(Module):
    """Layers and functions in a row, whose variables have names such as "0.weight"."""

    def __init__(self, *layers: Callable[..., Any]) -> None:
        self._mode_takers = [_takes_mode(layer) for layer in layers]
        for number, layer in enumerate(layers):
            setattr(self, str(number), layer)

    def __len__(self) -> int:
        return len(self._mode_takers)

    def __getitem__(self, number: int) -> Any:
        return getattr(self, str(range(len(self))[number]))

    def forward(self, x: Any, mode: Mode | None = None) -> Tensor:
        for number, takes_mode in enumerate(self._mode_takers):
            layer = self[number]
            if takes_mode and mode is None and not isinstance(layer, Sequential):
                raise TypeError(f"layer {number} needs the mode; call with nn.train or nn.eval")
            x = layer(x, mode=mode) if takes_mode else layer(x)
        return x  # type: ignore[no-any-return]
