"""`from_jax`: JAX traces the function to StableHLO, and we compile that."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ._mlir import always_compiled
from ._versions import Backend
from .ir.dialects import mhlo
from .ir.sizes import all_static
from .ir.types import element_of
from .tracer.arrays.values import Traced, TracedNumber, as_array, new_array
from .tracer.context import current_trace

_PASSED_AS_THEY_ARE = {np.ndarray, int, float, complex}


def from_jax(function: Callable[..., Any], *, backend: Backend = "cpu") -> Callable[..., Any]:
    """Compile a JAX function. It takes pytrees as `jax.jit` does, and gives NumPy arrays in them.

    It is compiled anew for each structure, shape and dtype of its arguments.
    """
    from .ir.text.jaxlib import import_jax

    jax = import_jax("from_jax")
    if not callable(function):
        raise TypeError(f"from_jax takes a function, got {function!r}")
    flatten, config = jax.tree_util.default_registry.flatten, jax.config
    compiled: dict[object, Callable[..., Any]] = {}
    # How to build the result from a version's arrays. Each version returns its key.
    builders: dict[int, Callable[[Any], Any]] = {}

    def prepared(args: Any, kwargs: Any) -> tuple[Any, list[Any]]:
        leaves, tree = flatten((args, kwargs))
        keys: tuple[Any, ...] = ()
        if not _PASSED_AS_THEY_ARE.issuperset(map(type, leaves)):
            leaves, keys = zip(*(_host_leaf(jax, leaf) for leaf in leaves), strict=True)
        kind = (tree, keys, config.jax_enable_x64)
        if (flat := compiled.get(kind)) is None:
            traced = functools.partial(_trace, jax, function, tree, keys, builders)
            flat = compiled[kind] = always_compiled(_named(traced, function), False, backend)
        return flat, leaves

    @functools.wraps(function, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        flat, leaves = prepared(args, kwargs)
        version, arrays = flat(*leaves)
        return builders[version](arrays)

    def lower(*args: Any, **kwargs: Any) -> Any:
        flat, leaves = prepared(args, kwargs)
        return flat.lower(*leaves)

    vars(call).update(lower=lower)
    return call


def _named(traced: Callable[..., Any], original: object) -> Callable[..., Any]:
    """A function of our own, so that the tracer leaves what it calls to JAX."""

    def flat(*leaves: Any) -> Any:
        return traced(leaves)

    flat.__name__ = getattr(original, "__name__", "main")
    return flat


def _is_key(jax: Any, dtype: Any) -> bool:
    return bool(jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key))


def _host_leaf(jax: Any, leaf: Any) -> tuple[Any, Any]:
    """A leaf as the tracer takes it, and its JAX type if its dtype and shape do not say that."""
    if type(leaf) in _PASSED_AS_THEY_ARE or isinstance(leaf, Traced | np.number | np.bool_):
        return leaf, None
    if not isinstance(leaf, jax.Array | np.ndarray | np.generic | bool):
        raise TypeError(f"a JAX function cannot take a {type(leaf).__name__} as an argument")
    if not isinstance(leaf, jax.Array):
        return np.asarray(leaf), None
    is_key = _is_key(jax, leaf.dtype)
    described = (leaf.shape, leaf.dtype, not is_key and leaf.weak_type)
    array = np.asarray(jax.random.key_data(leaf) if is_key else leaf)
    return array, described if is_key or leaf.weak_type else None


def _trace(
    jax: Any,
    function: Callable[..., Any],
    tree: Any,
    described: tuple[Any, ...],
    builders: dict[int, Callable[[Any], Any]],
    leaves: tuple[Any, ...],
) -> tuple[int, tuple[Any, ...]]:
    from ._program import Program
    from .ir.text.parser import Parser

    trace, arrays, types = current_trace(), [], []
    for leaf, given in zip(leaves, described or [None] * len(leaves), strict=True):
        value = as_array(leaf).read()
        dtype = jax.dtypes.canonicalize_dtype(value.element.dtype)
        shape = all_static(map(trace.facts.concrete, value.shape))  # type: ignore[arg-type]
        is_weak = isinstance(leaf, TracedNumber | int | float | complex)
        array = new_array(trace.build(mhlo.Convert(value, element_of(dtype))))
        arrays.append(leaf if is_weak else array)
        shape, dtype, is_weak = given or (shape, dtype, is_weak)
        types.append(jax.ShapeDtypeStruct(shape, dtype, weak_type=is_weak))
    args, kwargs = tree.unflatten(types)
    lowered = (
        jax.jit(function, keep_unused=True)
        .trace(*args, **kwargs)
        .lower(lowering_platforms=("cpu",))
    )
    text = lowered.compiler_ir().operation.get_asm(print_generic_op_form=True)
    results = Program(Parser(text).module()).call(arrays)
    builder = _builder(jax, *jax.tree.flatten(lowered.out_info))
    builders[id(builder)] = builder
    return id(builder), results


def _builder(jax: Any, types: list[Any], tree: Any) -> Callable[[Any], Any]:
    """Random keys, and the gradients of integers, have dtypes that only JAX knows."""

    def restored(array: Any, dtype: Any) -> Any:
        if _is_key(jax, dtype):
            return jax.random.wrap_key_data(array, dtype=dtype)
        return np.zeros(array.shape, dtype) if dtype == jax.dtypes.float0 else array

    dtypes = [type.dtype for type in types]
    if not any(_is_key(jax, dtype) or dtype == jax.dtypes.float0 for dtype in dtypes):
        return tree.unflatten  # type: ignore[no-any-return]
    return lambda arrays: tree.unflatten(map(restored, arrays, dtypes))
