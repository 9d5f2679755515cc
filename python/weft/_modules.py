"""Modules that are written in Python, and the names of their variables."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from weft import _readers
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

    if not TYPE_CHECKING:  # A checker would take any name for an attribute.

        def __getattribute__(self, name: str) -> Any:
            _readers.note_read(self)
            return super().__getattribute__(name)

    def __setattr__(self, name: str, value: object) -> None:
        old = _attribute(self, name)
        is_array = hasattr(value, "__dlpack__") and not isinstance(value, Variable)
        if isinstance(old, Variable) and is_array:
            raise TypeError(f"{name} is a variable; use {name}.assign(value) to change its value")
        super().__setattr__(name, value)
        _note_replaced(self, old, value)

    def __delattr__(self, name: str) -> None:
        old = _attribute(self, name)
        super().__delattr__(name)
        _note_replaced(self, old, None)

    def _variables(self) -> list[Named]:
        """Those that are not attributes, as a built-in layer's are not. It marks a module."""
        return []


def _attribute(module: Module, name: str) -> object:
    """Without running a property, or counting as a read."""
    own = object.__getattribute__(module, "__dict__")
    return own.get(name, getattr(type(module), name, None))


def _note_replaced(module: Module, old: object, new: object) -> None:
    if old is not new and _readers.was_read(module) and _has_layer((old, new), ()):
        _readers.note_changed(module)


def _has_layer(tree: object, ancestors: tuple[int, ...]) -> bool:
    """A function or a variable counts as one."""
    if callable(tree) or isinstance(tree, Variable) or hasattr(tree, "_variables"):
        return True
    children = () if id(tree) in ancestors else _children(tree)
    return any(_has_layer(child, (*ancestors, id(tree))) for _, child in children)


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


def has_parameter(function: Callable[..., Any], name: str) -> bool:
    try:
        return name in inspect.signature(function).parameters
    except ValueError:  # The extension's functions have no signature.
        return False


def _takes_mode(layer: Callable[..., Any]) -> bool:
    function = layer.forward if isinstance(layer, Module) else layer
    return hasattr(layer, "_takes_mode") or has_parameter(function, "mode")


class Sequential(Module):
    """Layers and functions in a row, whose variables have names such as "0.weight"."""

    def __init__(self, *layers: Callable[..., Any]) -> None:
        self._mode_takers: dict[int, bool] = {}
        for number, layer in enumerate(layers):
            setattr(self, str(number), layer)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.isdecimal():
            self._mode_takers[int(name)] = _takes_mode(value)
        super().__setattr__(name, value)

    def __len__(self) -> int:
        return len(self._mode_takers)

    def __getitem__(self, number: int) -> Any:
        return getattr(self, str(range(len(self))[number]))

    def __setitem__(self, number: int, layer: Callable[..., Any]) -> None:
        setattr(self, str(range(len(self))[number]), layer)

    def forward(self, x: Any, mode: Mode | None = None) -> Tensor:
        for number, takes_mode in self._mode_takers.items():
            layer = self[number]
            if takes_mode and mode is None and not isinstance(layer, Sequential):
                raise TypeError(f"layer {number} needs the mode; call with nn.train or nn.eval")
            x = layer(x, mode=mode) if takes_mode else layer(x)
        return x  # type: ignore[no-any-return]
