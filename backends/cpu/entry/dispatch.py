"""A callable that picks another by the kinds of its arguments, and calls it with no frame between.

The user's function must have its caller right behind it, for `stacklevel` and `sys._getframe`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import cast

import numpy as np

from .. import jit, numpy_api, runtime


@functools.cache
def _method() -> numpy_api.MethodDef:
    return numpy_api.method_def(b"dispatch", runtime.load_dispatch())


def dispatcher(
    routes: dict[bytes, Callable[..., object]],
    choose: Callable[..., Callable[..., object]],
    function: FunctionType | None,
) -> Callable[..., object]:
    """`choose` gets the key, then the arguments. An edit of `function` makes a new key."""
    function = function or cast(FunctionType, key_of)
    with jit.lock:
        return numpy_api.native_function(_method(), (routes, choose, function, np.ndarray, bool))


def key_of(
    function: FunctionType | None, args: Sequence[object], kwargs: Mapping[str, object]
) -> bytes:
    def choose(key: bytes, /, *args: object, **kwargs: object) -> Callable[..., bytes]:
        return lambda *args, **kwargs: key

    return cast(bytes, dispatcher({}, choose, function)(*args, **kwargs))
