"""The functions of `math` and `cmath`, and random draws that are shifted and scaled."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ....ir.types import Array
from ..custom import stopped
from .registry import formula

_GENERATORS = "numpy.random.Generator numpy.random.RandomState numpy.random"


@formula("cmath", "phase")
def _phase(z: complex) -> object:
    return np.angle(z)


for _name in ("acos", "acosh", "asin", "asinh", "atan", "atanh", "log10", "tan", "tanh"):

    @formula("cmath", _name)
    def _of_complex(z: complex, function: np.ufunc = getattr(np, _name)) -> object:  # noqa: B008
        return function(np.complex128(z))


@formula("cmath", "log")
def _logarithm(z: complex, base: complex = math.e) -> object:
    return np.log(np.complex128(z)) / np.log(np.complex128(base))


@formula("cmath", "polar")
def _polar(z: complex) -> object:
    return np.abs(z), np.angle(z)


@formula("cmath", "rect")
def _rectangular(radius: float, angle: float) -> object:
    return radius * np.exp(1j * angle)


@formula("math", "gamma", takes_result=True)
def _gamma(result: float, x: float) -> object:
    return np.sign(stopped(result)) * np.exp(math.lgamma(x))


@formula("math", "fsum")
def _sum(items: Sequence[float]) -> object:
    return np.sum(np.asarray(items, float))


@formula("math", "remainder")
def _remainder(x: float, y: float) -> object:
    return x - np.rint(np.divide(x, y)) * y


@formula("math", "ldexp")
def _scaled(x: float, exponent: int) -> object:
    return x * np.exp2(exponent)


@formula("math", "fma")
def _fused(x: float, y: float, z: float) -> object:
    return x * y + z


@formula("math", "frexp", takes_result=True)
def _mantissa(result: tuple[float, int], x: float) -> object:
    return (x * np.exp2(-result[1]),)


@formula("math", "modf")
def _parts(x: float) -> object:
    return x - np.trunc(x), np.trunc(x)


@formula("builtins", "round")
def _rounded(number: float, ndigits: int) -> object:
    return 0.0


@formula(_GENERATORS, "normal laplace logistic gumbel", takes_result=True)
def _shifted(result: Array, loc: float = 0.0, scale: float = 1.0, size: object = None) -> object:
    return loc + scale * stopped(np.divide(result - loc, scale))


@formula(_GENERATORS, "exponential rayleigh", takes_result=True)
def _stretched(result: Array, scale: float = 1.0, size: object = None) -> object:
    return scale * stopped(np.divide(result, scale))


@formula(_GENERATORS, "lognormal", takes_result=True)
def _lognormal(result: Array, mean: float = 0.0, sigma: float = 1.0, size: object = None) -> object:
    return np.exp(mean + sigma * stopped(np.divide(np.log(result) - mean, sigma)))


@formula(_GENERATORS, "uniform", takes_result=True)
def _uniform(result: Array, low: float = 0.0, high: float = 1.0, size: object = None) -> object:
    return _shifted(result, low, high - low)
