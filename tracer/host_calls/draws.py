"""Rules for `numpy.random` and `random`."""

import numpy as np

from ...ir.sizes import Sizes, fits_i64, maximum
from ..arrays.broadcasting import broadcast_shape
from ..arrays.layouts import is_contiguous
from ..arrays.values import TracedArray, as_size, python_type_of
from ..capture import NumberList
from .results import Result, array_or_scalar, ndarray, number
from .rules import NUMBERS, REALS, Call, always, constant, extent, is_integer, require, rule

_NEW, _LEGACY, _PYTHON = "numpy.random.Generator", "numpy.random.RandomState", "random.Random"
_BOTH = f"{_NEW} {_LEGACY}"

always(None, f"{_LEGACY} {_PYTHON} numpy.random", "seed: ... * seed a version")


def _shape(call: Call) -> Sizes:
    size = call.get("size")
    require(sizes := size if isinstance(size, tuple | list) else [size])
    return tuple(map(extent, call.rest if size is None else sizes))


def _drawn(call: Call, kind: type, default: type) -> Result:
    """An array of the given size, or else of the parameters' shape, or else a `kind` of number."""
    given = call.get("dtype", default)
    given = default if given is int else given
    dtype = np.dtype(given if isinstance(given, type | str | np.dtype) else object)
    require(dtype.char in "?bBhHiIlLqQfd" and dtype.isnative)
    parameters = call.given(*(x for x in call if x not in ("size", "dtype", "method", "endpoint")))
    shapes = [call.array(name, NUMBERS, range(65)).sizes for name in parameters]
    if shape := _shape(call) or broadcast_shape(shapes):
        return ndarray(dtype, shape)
    return number(dtype.type if kind is np.generic else kind)


def _index_type(call: Call) -> type:
    return np.long if call.name.startswith(_LEGACY) else np.int64


@rule(_BOTH, "random standard_normal standard_exponential standard_cauchy: size dtype * out method")
@rule(_LEGACY, "random_sample: size", "rand randn: ...")
@rule("numpy.random", "ranf sample: size")
@rule(_BOTH, "normal laplace logistic gumbel: loc scale size", "uniform: low high size")
@rule(_BOTH, "exponential rayleigh: scale size", "pareto power weibull: a size", "beta: a b size")
@rule(_BOTH, "chisquare standard_t: df size", "gamma: shape scale size", "f: dfnum dfden size")
@rule(_BOTH, "lognormal: mean sigma size", "vonmises: mu kappa size", "wald: mean scale size")
@rule(_BOTH, "noncentral_chisquare: df nonc size", "noncentral_f: dfnum dfden nonc size")
@rule(_BOTH, "triangular: left mode right size", "standard_gamma: shape size dtype")
def continuous(call: Call) -> object:
    if not isinstance(out := call.get("out"), TracedArray):
        return _drawn(call, float, float)
    # NumPy rejects an array with gaps, and would not see them in what it is lent.
    require(out.sizes and out.is_writable() and is_contiguous(out))
    call.written = out
    return out


@rule(_BOTH, "binomial negative_binomial: n p size", "geometric logseries: p size")
@rule(_BOTH, "poisson: lam size", "zipf: a size", "hypergeometric: ngood nbad nsample size")
@rule(_NEW, "integers: low high size dtype endpoint")
@rule(_LEGACY, "randint: low high size dtype")
def discrete(call: Call) -> Result:
    given = call.get("dtype", np.int64 if call.function == "integers" else int)
    kind = int if given is int else bool if given is bool else np.generic
    return _drawn(call, kind, _index_type(call))


@rule(_BOTH, "choice: a size replace p * shuffle")
def choice(call: Call) -> Result:
    if is_integer(call["a"]):
        return ndarray(_index_type(call), shape) if (shape := _shape(call)) else number(int)
    a = call.array("a", NUMBERS)
    return array_or_scalar(a.element.dtype, _shape(call) + a.sizes[1:])


@rule(_BOTH, "permutation: x")
@rule(_NEW, "permuted: x * axis")
def permutation(call: Call) -> Result:
    if is_integer(call["x"]):
        return ndarray(_index_type(call), (maximum(as_size(call["x"]), 0),))
    call.needs_copies = True  # It shuffles an empty array in place.
    return ndarray((x := call.in_c_order("x", NUMBERS)).element.dtype, x.sizes)


@rule(_BOTH, "multivariate_normal: mean cov size check_valid tol * method")
@rule(_BOTH, "dirichlet: alpha size", "multinomial: n pvals size")
def vectors(call: Call) -> Result:
    ranks = {"n": 0, "cov": 2, "mean": 1, "alpha": 1, "pvals": 1}
    *_, vector = (call.array(name, REALS, [ranks[name]]) for name in call.given(*ranks))
    return ndarray(_index_type(call) if "n" in call else float, _shape(call) + vector.sizes)


@rule(_PYTHON, "random", "uniform: a b", "gauss normalvariate: mu sigma", "expovariate: lambd")
@rule(_PYTHON, "betavariate gammavariate weibullvariate: alpha beta", "paretovariate: alpha")
@rule(_PYTHON, "lognormvariate: mu sigma", "vonmisesvariate: mu kappa", "triangular: low high mode")
def python_float(call: Call) -> Result:
    kinds = set(map(python_type_of, call.values())) - {int, float}
    is_linear = call.function in ("uniform", "gauss", "normalvariate", "expovariate")
    require(not kinds or (is_linear and kinds <= {np.int64, np.float64}))
    if "mode" in call and python_type_of(call.get("low")) is int:  # An empty range gives `low`.
        require(constant(call["low"]) != constant(call["high"]))
    return number(np.float64 if kinds else float)


@rule(_PYTHON, "randrange: start stop step", "randint: a b", "getrandbits: k")
def python_integer(call: Call) -> Result:
    require(all(is_integer(x) and (type(x) is not int or fits_i64(x)) for x in call.values()))
    require(constant(call.get("k", 0)) < 64)
    return number(int)


@rule(_PYTHON, "choice: seq")
def python_choice(call: Call) -> Result:
    if type(items := call["seq"]) is NumberList:
        items.recipe()  # Unless it is a list of ints or of floats, this restarts with its items.
        return number(int if items.element.kind == "i" else float)
    if isinstance(items, TracedArray):
        return number(call.array("seq", NUMBERS, [1]).element.dtype.type)
    ends = (items.start, items.stop) if type(items) is range else items
    listed = ends if isinstance(ends, tuple | list) else ()
    (kind,) = {object if type(x) is int and not fits_i64(x) else python_type_of(x) for x in listed}
    require(issubclass(kind, int | float | np.number) and np.dtype(kind).char in NUMBERS)
    return number(kind)
