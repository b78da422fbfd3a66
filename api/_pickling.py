"""Sending a jitted function to another process, which may be unable to import it."""

from __future__ import annotations

import functools
import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

import cloudpickle

from ._derived import Derived
from ._jit import Jitted
from ._transforms import custom_vjp
from .tracer.syntax.source import lines_of


def reduce(function: object) -> str | tuple[Callable[..., object], tuple[object, ...]]:
    if _is_importable(function):
        return str(vars(function)["__qualname__"])
    (pickler := _Pickler(file := io.BytesIO())).dump(function)
    return _restored, (file.getvalue(), tuple(pickler.sources.items()))


def _is_importable(function: object) -> bool:
    module, name = function.__module__, getattr(function, "__qualname__", "<none>")
    found: object = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    by_value = module == "__main__" or module in cloudpickle.list_registry_pickle_by_value()
    return found is function and not by_value


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps the source of all code that goes by value: the receiver may have no such file."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.sources: dict[str, str] = {}

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, CodeType):  # cloudpickle would drop the name of its file.
            self.sources[thing.co_filename] = "".join(lines_of(thing.co_filename))
            # Later formats show reference counts, and equal functions must give equal bytes.
            return marshal.loads, (marshal.dumps(thing, 2),)
        if isinstance(thing, Jitted) and not _is_importable(thing):
            return Jitted, (thing.__wrapped__, thing._router.options)
        if type(thing) is Derived:
            return Derived, (thing.transform, thing.function)
        if isinstance(thing, custom_vjp) and not _is_importable(thing):
            return object.__new__, (custom_vjp,), vars(thing)
        return super().reducer_override(thing)


@functools.lru_cache(maxsize=64)
def _restored(contents: bytes, sources: tuple[tuple[str, str], ...]) -> Any:
    """A worker gets the function anew with each task, and must not lose its compiled versions."""
    for name, text in sources:
        linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    return pickle.loads(contents)
