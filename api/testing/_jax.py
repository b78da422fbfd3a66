"""A second opinion: the user's function, run with `jax.numpy` wherever it names NumPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from types import CellType, FunctionType, MethodType
from typing import Any

import ml_dtypes
import numpy as np

from ..ir.text.jaxlib import import_jax
from ..ir.types import Array
from ._compare import Comparison, Mismatch, Outcome, is_inexact
from ._memory import arrays_in
from ._namespaces import is_users_function, outer_names, undecorated


def compare_with_jax(
    comparison: Comparison, actual: Outcome, function: Callable[..., Any], arguments: Sequence[Any]
) -> None:
    """Only values are compared: JAX neither raises nor writes, and promotes in its own way."""
    if actual.error or any(map(_has_subnormals, arrays_in(arguments))):
        return
    jax = import_jax('check(against="jax")')

    def on_device(leaf: Any) -> Any:
        is_array = isinstance(leaf, np.ndarray)
        return jax.numpy.array(leaf.astype(leaf.dtype.newbyteorder("="))) if is_array else leaf

    try:
        with jax.enable_x64(True):
            result = _ported(function, jax.numpy, {})(*jax.tree.map(on_device, arguments))
    except Exception as error:
        raise TypeError(f"jax.numpy cannot run this function: {error}") from error
    (ours, structure), (theirs, expected) = map(jax.tree.flatten_with_path, (actual.result, result))
    if structure != expected:
        raise Mismatch(f"result: got {structure}, expected {expected}")
    for (path, mine), (_, other) in zip(ours, theirs, strict=True):
        label = f"result{jax.tree_util.keystr(path)}"
        _compare_values(comparison, np.asarray(mine), np.asarray(other), label)


@np.errstate(all="ignore")
def _compare_values(comparison: Comparison, ours: Array, theirs: Array, label: str) -> None:
    """In the narrower of the two dtypes. XLA flushes subnormal results to zero."""
    inexact = [each.dtype for each in (ours, theirs) if is_inexact(each.dtype)]
    dtype = min(inexact or [ours.dtype, theirs.dtype], key=lambda each: each.itemsize)
    if inexact:
        info = ml_dtypes.finfo(dtype)
        comparison = replace(comparison, scale=max(comparison.scale, float(info.tiny / info.eps)))
    comparison.values(ours.astype(dtype), theirs.astype(dtype), label)


def _has_subnormals(array: Array) -> bool:
    if not is_inexact(array.dtype):
        return False
    tiny = ml_dtypes.finfo(array.dtype.newbyteorder("=")).tiny
    return any(((part != 0) & (abs(part) < tiny)).any() for part in (array.real, array.imag))


def _ported(thing: Any, jnp: Any, done: dict[Any, Any]) -> Any:
    """NumPy's module or function as JAX's, or a copy of the user's function that names those."""
    thing = undecorated(thing)
    for ours, theirs in ((np, jnp), (np.linalg, jnp.linalg), (np.fft, jnp.fft)):
        if thing is ours:
            return theirs
        if callable(thing) and vars(ours).get(name := getattr(thing, "__name__", "")) is thing:
            return getattr(theirs, name, thing)
    if isinstance(thing, MethodType):
        return MethodType(_ported(thing.__func__, jnp, done), thing.__self__)
    if not is_users_function(thing):
        return thing
    if thing not in done:
        cells = {name: CellType() for name in thing.__code__.co_freevars}
        names = dict(thing.__globals__)
        done[thing] = FunctionType(
            thing.__code__, names, thing.__name__, thing.__defaults__, tuple(cells.values())
        )
        done[thing].__kwdefaults__ = thing.__kwdefaults__
        for name, value in outer_names(thing).items():
            if name in cells:
                cells[name].cell_contents = _ported(value, jnp, done)
            else:
                names[name] = _ported(value, jnp, done)
    return done[thing]
