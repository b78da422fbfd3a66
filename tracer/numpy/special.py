"""The ufuncs of `scipy.special`, through their own inner loops."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence

import numpy as np

from ...ir.dialects import mhlo
from ...ir.layouts import permute
from ...ir.sizes import product
from ...ir.targets import find_ufunc
from ..arrays.broadcasting import broadcast_shape, read_as, stored, writable
from ..arrays.layouts import result_order
from ..arrays.promotion import is_weak
from ..arrays.values import TracedArray, as_array, compilable, new_result, python_type_of
from ..context import current_trace
from .ufuncs import dtype_of


def is_special(function: object) -> bool:
    return (
        isinstance(function, np.ufunc)
        and function.signature is None
        and "scipy.special" in sys.modules
        and find_ufunc(f"special.{function.__name__}") is function
    )


def call_special(
    ufunc: np.ufunc, args: Sequence[object], kwargs: Mapping[str, object]
) -> TracedArray | tuple[TracedArray, ...] | None:
    """Trace a call of one. This gives None if it has options other than `out`."""
    inputs, out = args[: ufunc.nin], kwargs.get("out", args[ufunc.nin :])
    if set(kwargs) - {"out"} or len(inputs) < ufunc.nin:
        return None
    listed = out if isinstance(out, tuple | list) else [out]
    outs = [None if each is None else writable(each) for each in listed]
    outs += [None] * (ufunc.nout - len(outs))
    build, arrays = current_trace().build, list(map(as_array, inputs))
    pairs = zip(inputs, arrays, strict=True)
    given = [python_type_of(x) if is_weak(x) else array.dtype for x, array in pairs]
    elements = list(map(compilable, ufunc.resolve_dtypes((*given, *map(dtype_of, outs)))))
    shape = broadcast_shape([array.sizes for array in arrays])
    order = result_order(arrays, len(shape))
    flat = (product(shape),)
    values = [
        build(mhlo.Reshape(read_as(array, shape, order, element), flat))
        for array, element in zip(arrays, elements, strict=False)
    ]
    outputs = [((), element) for element in elements[ufunc.nin :]]
    results = [
        new_result(build(mhlo.Reshape(value, permute(shape, order))), order)
        for value in mhlo.apply_ufunc(build, f"special.{ufunc.__name__}", values, flat, outputs)
    ]
    results = list(map(stored, results, outs))
    return tuple(results) if ufunc.nout > 1 else results[0]
