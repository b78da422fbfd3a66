"""Sending a jitted function to another process, which may be unable to import it."""

from __future__ import annotations

import functools
import io
import pickle
import sys
from typing import Any

import cloudpickle

from ._jit import Jitted


def reduce(function: Jitted[..., Any]) -> Any:
    if _is_importable(function):
        return function.__qualname__
    _Pickler(file := io.BytesIO()).dump(function)
    return _restored, (file.getvalue(),)


def _is_importable(function: Jitted[..., Any]) -> bool:
    module, name = function.__module__, getattr(function, "__qualname__", "<none>")
    found: object = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    by_value = module == "__main__" or module in cloudpickle.list_registry_pickle_by_value()
    return found is function and not by_value


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, Jitted) and not _is_importable(thing):
            return Jitted, (thing.__wrapped__, thing._router.options)
        return super().reducer_override(thing)


@functools.lru_cache(maxsize=64)
def _restored(contents: bytes) -> Any:
    """A worker gets the function anew with each task, and must not lose its compiled versions."""
    return pickle.loads(contents)
