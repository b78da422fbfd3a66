"""The operators, attributes and NumPy protocols of a traced array."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import refusal
from ..values import Traced, TracedArray, python_int
from .registry import FUNCTIONS, attribute, method
from .ufuncs import call_ufunc

_OPERATORS = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide}


def _define_operator(name: str, ufunc: np.ufunc) -> None:
    method(f"__{name}__")(lambda self, other: call_ufunc(ufunc, self, other))
    method(f"__r{name}__")(lambda self, other: call_ufunc(ufunc, other, self))
    method(f"__i{name}__")(lambda self, other: call_ufunc(ufunc, self, other, out=(self,)))


for _name, _ufunc in _OPERATORS.items():
    _define_operator(_name, _ufunc)


@method("__array_ufunc__", of=Traced)
def _array_ufunc(self: Traced, ufunc: np.ufunc, how: str, *inputs: Any, **options: Any) -> Any:
    return call_ufunc(ufunc, *inputs, **options)


@method("__array_function__", of=Traced)
def _array_function(
    self: Traced, function: Callable[..., Any], types: Any, args: Any, kwargs: Any
) -> Any:
    if function not in FUNCTIONS:
        raise refusal(
            f"numpy.{function.__name__} cannot be compiled", "Call it outside the function."
        )
    return FUNCTIONS[function](*args, **kwargs)


@attribute("shape")
def _shape(self: TracedArray) -> tuple[Any, ...]:
    return tuple(map(python_int, self.sizes))


@attribute("T")
def _transposed(self: TracedArray) -> TracedArray:
    return self.transposed(range(len(self.sizes))[::-1])
