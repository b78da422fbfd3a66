"""Random numbers from a generator of NumPy's or Python's, which moves on as it would there."""

from __future__ import annotations

import ctypes

import numpy as np

from ..core import Effect, Value, Values, op, require
from ..sizes import Sizes, all_static
from ..types import F64, I64, Array, Element, Tensor

_INTEGRAL = ("integers", "randint", "randrange", "binomial", "geometric", "poisson")
_INDEXING = ("choice", "permutation")
# What Python's methods are given, so that they give their standard distributions.
_STANDARD = {"gauss": (0.0, 1.0), "normalvariate": (0.0, 1.0), "expovariate": (1.0,)}


@op("sw.draw")
class Draw(Effect):
    """A method of the object at the address `generator`, whose class is the `family`.

    The parameters are scalars, and must be valid. The caller must hold the generator's lock.
    `bit_generator` names the class of NumPy's behind it, if that is known. A `choice` is of
    distinct numbers, few enough that NumPy takes them by Floyd's method.
    """

    generator: Value
    parameters: Values
    family: str
    method: str
    shape: Sizes = ()
    bit_generator: str = ""

    @property
    def element(self) -> Element:
        return I64 if self.method in _INTEGRAL + _INDEXING else F64

    def infer(self) -> Tensor | Element:
        require(not any(each.shape for each in self.operands), "takes scalars")
        is_lowered = isinstance(self.generator.type, Element)
        return self.element if is_lowered else Tensor(self.shape, self.element)

    def evaluate(self, *operands: Array) -> Array:
        return self._drawn(*(each.item() for each in operands)).astype(self.element.dtype)

    def _drawn(self, address: int, *parameters: float) -> Array:
        method = getattr(ctypes.cast(address, ctypes.py_object).value, self.method)
        if self.method == "permutation":
            return np.asarray(method(*all_static(self.shape)))
        if self.method == "choice":
            return np.asarray(method(*parameters, all_static(self.shape), replace=False))
        options: dict[str, object] = {"size": all_static(self.shape)} if self.shape else {}
        options |= {"dtype": np.int64} if self.method == "randint" else {}
        return np.asarray(method(*_STANDARD.get(self.method, parameters), **options))
