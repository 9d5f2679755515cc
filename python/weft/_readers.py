"""Which compiled functions have looked at a module, and so must hear of a change to its layers."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol


class Reader(Protocol):
    def _forget_plans(self) -> None: ...


_tracing: ContextVar[tuple[Reader, ...]] = ContextVar("tracing", default=())
# By the module's id, since its class may have an equality of its own.
_readers: dict[int, weakref.WeakSet[Reader]] = {}


@contextmanager
def tracing(reader: Reader) -> Iterator[None]:
    token = _tracing.set((*_tracing.get(), reader))
    try:
        yield
    finally:
        _tracing.reset(token)


def note_read(module: object) -> None:
    for reader in _tracing.get():
        if id(module) not in _readers:
            weakref.finalize(module, _readers.pop, id(module), None)
        _readers.setdefault(id(module), weakref.WeakSet()).add(reader)


def was_read(module: object) -> bool:
    return bool(_readers.get(id(module)))


def note_changed(module: object) -> None:
    readers, _readers[id(module)] = _readers[id(module)], weakref.WeakSet()
    for reader in readers:
        reader._forget_plans()
