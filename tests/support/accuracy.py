"""The errors of the math functions in ULP, against long doubles or mpmath."""

import functools

import mpmath
import numpy as np
import scipy.special

import stridewise as sw
from support import strict

HAS_LONG_DOUBLE = np.finfo(np.longdouble).nmant > 60
# mpmath is slow, so it sees only a sample of the arguments.
MPMATH_SHARE = 40


def with_mpmath(function):
    def exact(x):
        with mpmath.workprec(90):
            return np.array([np.longdouble(mpmath.nstr(function(float(each)), 25)) for each in x])

    return exact


def everywhere(rng, dtype, count):
    """Finite floats of every exponent and both signs, subnormal ones included."""
    x = rng.integers(0, 256, count * np.dtype(dtype).itemsize, np.uint8).view(dtype)
    return np.where(np.isfinite(x), x, 1)


def between(low, high):
    return lambda rng, dtype, count: rng.uniform(low, high, count).astype(dtype)


def near(centre):
    def sample(rng, dtype, count):
        distance = 2.0 ** rng.uniform(-np.finfo(dtype).nmant, 0, count)
        return (centre + distance * rng.choice([-1, 1], count)).astype(dtype)

    return sample


def exponents(rng, dtype, count):
    """From past underflow to past overflow, for the bases e and 2."""
    return (rng.uniform(-1.2, 1.05, count) * np.finfo(dtype).maxexp).astype(dtype)


def right_angles(rng, dtype, count):
    return (np.rint(2.0 ** rng.uniform(0, 45, count)) * (np.pi / 2)).astype(dtype)


def subnormal(rng, dtype, count):
    return (np.finfo(dtype).smallest_normal * 2.0 ** rng.uniform(-23, 2, count)).astype(dtype)


EXPONENTIAL = (everywhere, exponents, between(-3, 3), near(0))
LOGARITHMIC = (everywhere, between(0, 4), near(1), subnormal)
PERIODIC = (everywhere, between(-7, 7), between(-2e5, 2e5), right_angles)
IN_UNIT = (between(-1, 1), near(0), near(1), near(-1))
ANY = (everywhere, between(-4, 4), near(0), subnormal)

# Each function's name in `sw.hlo`, its exact meaning, and where to look for errors.
FUNCTIONS = {
    "exponential": (np.exp, EXPONENTIAL),
    "exp2": (np.exp2, EXPONENTIAL),
    "exponential_minus_one": (np.expm1, EXPONENTIAL),
    "logistic": (lambda x: 1 / (1 + np.exp(-x)), EXPONENTIAL),
    "sinh": (np.sinh, EXPONENTIAL),
    "cosh": (np.cosh, EXPONENTIAL),
    "tanh": (np.tanh, EXPONENTIAL),
    "log": (np.log, LOGARITHMIC),
    "log2": (np.log2, LOGARITHMIC),
    "log10": (np.log10, LOGARITHMIC),
    "log_plus_one": (np.log1p, (everywhere, between(-1, 3), near(0), near(-1))),
    "asinh": (np.arcsinh, ANY),
    "acosh": (np.arccosh, LOGARITHMIC),
    "atanh": (np.arctanh, IN_UNIT),
    "sine": (np.sin, PERIODIC),
    "cosine": (np.cos, PERIODIC),
    "tan": (np.tan, PERIODIC),
    "asin": (np.arcsin, IN_UNIT),
    "acos": (np.arccos, IN_UNIT),
    "atan": (np.arctan, ANY),
    "cbrt": (np.cbrt, ANY),
    "atan2": (np.arctan2, ANY),
    "power": (np.power, LOGARITHMIC),
    "erf": (with_mpmath(mpmath.erf), (between(-7, 7), between(-2, 2), near(0), subnormal)),
    "erfc": (with_mpmath(mpmath.erfc), (between(-3, 28), between(-1, 3), between(0, 11), near(0))),
}


def arguments(name, dtype, count):
    rng = np.random.default_rng(0)

    def sample():
        return np.concatenate([where(rng, dtype, count) for where in FUNCTIONS[name][1]])

    x = sample()
    if name == "power":
        return abs(x), (exponents(rng, dtype, x.size) / np.log2(abs(x))).astype(dtype)
    return (x, sample()) if name == "atan2" else (x,)


def ulps(found, exact):
    """Infinite where a NaN, an infinity or the sign of a zero is wrong."""
    nearest = exact.astype(found.dtype)
    spacing = np.spacing(np.minimum(abs(nearest), np.finfo(found.dtype).max / 1.5))
    error = np.nan_to_num(abs(found - exact) / spacing, nan=np.inf)
    error[(found == nearest) & np.isinf(found) | np.isnan(found) & np.isnan(exact)] = 0
    error[(np.signbit(found) != np.signbit(exact)) & ~np.isnan(exact)] = np.inf
    return error


@functools.cache
@np.errstate(all="ignore")
def largest_errors(dtype, count):
    errors = {}
    for name, (exact, _) in FUNCTIONS.items():
        operands = arguments(name, dtype, count if "erf" not in name else count // MPMATH_SHARE)
        found = strict.jit(lambda *x, name=name: getattr(sw.hlo, name)(*x))(*operands)
        errors[name] = ulps(found, exact(*(x.astype(np.longdouble) for x in operands))).max()
    return errors


@np.errstate(all="ignore")
def swept_error(name, step):
    """The largest error at every `step`th float32, against float64. A second operand is random."""
    exact = getattr(scipy.special, name) if "erf" in name else FUNCTIONS[name][0]
    compiled, worst = strict.jit(lambda *x: getattr(sw.hlo, name)(*x), dynamic=True), 0
    for first in range(0, 2**32, step << 18):
        x = (
            np.arange(first, min(first + (step << 18), 2**32), step)
            .astype(np.uint32)
            .view(np.float32)
        )
        operands, rng = [x], np.random.default_rng(first)
        if name == "power":
            operands = abs(x), (exponents(rng, x.dtype, x.size) / np.log2(abs(x))).astype(x.dtype)
        elif name == "atan2":
            operands = x, (x * rng.normal(size=x.size)).astype(x.dtype)
        operands = [np.where(np.isnan(each), np.float32(np.nan), each) for each in operands]
        worst = max(
            worst,
            ulps(compiled(*operands), exact(*(each.astype(float) for each in operands))).max(),
        )
    return worst
