"""The ufuncs of `scipy.special`, through their own inner loops."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...ir.dialects import mhlo
from ...ir.layouts import permute
from ...ir.sizes import product
from ...ir.targets import find_ufunc
from ..arrays.broadcasting import assign, broadcast_shape, read_as
from ..arrays.layouts import result_order
from ..arrays.values import Traced, as_array, compilable, new_result
from ..context import current_trace


def is_special(function: object) -> bool:
    return (
        isinstance(function, np.ufunc)
        and function.signature is None
        and "scipy.special" in sys.modules
        and find_ufunc(f"special.{function.__name__}") is function
    )


def call_special(ufunc: np.ufunc, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """None for a call with options other than `out`."""
    inputs, outs = args[: ufunc.nin], kwargs.get("out") if "out" in kwargs else args[ufunc.nin :]
    outs = tuple(outs) if isinstance(outs, tuple | list) else (outs,)
    outs += (None,) * (ufunc.nout - len(outs))
    if set(kwargs) - {"out"} or len(inputs) < ufunc.nin:
        return None
    build, arrays = current_trace().build, list(map(as_array, inputs))
    kinds = (each.python_type if isinstance(each, Traced) else type(each) for each in inputs)
    given = [
        kind if kind in (int, float, complex) else array.element.dtype
        for kind, array in zip(kinds, arrays, strict=True)
    ]
    wanted = [None if out is None else out.dtype for out in outs]
    elements = list(map(compilable, ufunc.resolve_dtypes((*given, *wanted))))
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
    for position, out in enumerate(outs):
        if out is not None:
            assign(out, results[position])
            results[position] = out
    return tuple(results) if ufunc.nout > 1 else results[0]
