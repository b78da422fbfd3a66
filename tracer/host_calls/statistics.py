"""Rules for sets and statistics, and for the methods that write to an array."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...ir.sizes import Sizes, Symbol, estimate, maximum, product
from ..arrays.broadcasting import broadcast_shape
from ..arrays.values import TracedArray, python_type_of
from .results import Result, array_or_scalar, inexact, ndarray, number
from .rules import NUMBERS, REALS, Call, at_least, constant, is_integer, require, rule

_DISTRIBUTIONS = " ".join(f"scipy.stats.{x}_gen" for x in ("norm", "t", "gamma", "beta", "chi2"))


@rule("numpy.random.Generator numpy.random.RandomState random.Random", "shuffle: x axis")
@rule("ufunc.add ufunc.subtract ufunc.multiply ufunc.maximum ufunc.minimum", "at: x indices b")
def in_place(call: Call) -> None:
    call.written = x if isinstance(x := call["x"], TracedArray) else None
    require(call.written is not None and call.written.sizes and call.written.is_writable())


@rule("numpy", "unique: ar return_index return_inverse return_counts axis * equal_nan")
def unique(call: Call) -> object:
    a = call.array("ar", NUMBERS)
    cut = len(a.sizes) if call.option("axis", None, 0) is None else 1
    call.new_size = n = Symbol("n", 0, most := product(a.sizes[:cut]), estimate(most))
    shapes = {"return_index": (n,), "return_inverse": a.sizes[:cut], "return_counts": (n,)}
    more = [ndarray(np.intp, shape) for name, shape in shapes.items() if call.flag(name)]
    values = ndarray(a.element.dtype, (n, *a.sizes[cut:]))
    return (values, *more) if more else values


@rule("numpy", "delete: arr obj", "insert: arr obj values")
def one_item(call: Call) -> Result:
    a, step = call.array("arr", NUMBERS, [1]), 1 if "values" in call else -1
    require(is_integer(call["obj"]) and (step < 0 or not call.array("values", NUMBERS, [0]).sizes))
    return ndarray(a.element.dtype, (maximum(a.sizes[0] + step, 0),))


@rule("numpy", "isin: element test_elements assume_unique invert * kind", "lexsort: keys")
def search(call: Call) -> Result:
    if call.function == "lexsort":
        return ndarray(np.intp, call.array("keys", NUMBERS, [2]).sizes[1:])
    return ndarray(bool, call.array("element", NUMBERS, range(65)).sizes)


def _reduced_shape(call: Call) -> Sizes:
    shape, axis = call.array("a", REALS).sizes, call.get("axis")
    listed = range(len(shape)) if axis is None else axis if type(axis) is tuple else [axis]
    require(axes := normalize_axis_tuple(list(map(constant, listed)), len(shape)))
    if len(shape) - len(axes) > 1:
        call.in_c_order("a", REALS)
    keeps = call.flag("keepdims")
    return tuple(1 if k in axes else n for k, n in enumerate(shape) if keeps or k not in axes)


@rule("numpy", "nanmedian: a axis * keepdims")
def reduction(call: Call) -> Result:
    a = call.array("a", REALS)
    return array_or_scalar(inexact(a), _reduced_shape(call))


@rule("numpy", "percentile quantile nanpercentile nanquantile: a q axis * method keepdims")
def quantile(call: Call) -> Result:
    a, q = call.array("a", REALS), call.array("q", "dlq", [0, 1])
    if a.element.dtype != np.float64:  # Other dtypes may be kept or widened, by `method` and `q`.
        call.option("method", "linear")
        require(q.element.kind == "f" or call.function.endswith("percentile"))
        require(a.element.kind != "f" or python_type_of(call["q"]) in (int, float))
    shape = q.sizes + _reduced_shape(call)
    if call.function.startswith("nan") and q.sizes:
        return ndarray(inexact(call.nonempty("a", REALS)), shape, (*range(1, len(shape)), 0))
    return array_or_scalar(inexact(a), shape)


@rule("numpy", "cov: m y rowvar bias ddof fweights aweights", "corrcoef: x y rowvar")
def covariance(call: Call) -> Result:
    x, *y = (call.array(name, NUMBERS, [1, 2]) for name in call.given("m", "x", "y"))
    require((in_rows := call.flag("rowvar", True)) or not y or len(y[0].sizes) == 1)
    counts = [each.sizes[0 if in_rows else 1] if each.sizes[1:] else 1 for each in (x, *y)]
    dtype = np.result_type(inexact(x, *y), np.float64)
    if counts == [1]:
        return ndarray(dtype, ()) if call.function == "cov" else number(dtype.type)
    require(at_least(counts[0], 1) and at_least(sum(counts), 2))
    return ndarray(dtype, (sum(counts),) * 2)


@rule("numpy", "polyfit: x y deg rcond * w")
def polyfit(call: Call) -> Result:
    for name in call.given("x", "y", "w"):
        call.array(name, REALS, [1])
    return ndarray(float, (max(constant(call["deg"]) + 1, 0),))


@rule(_DISTRIBUTIONS, "pdf logpdf cdf logcdf sf ppf: x first second third * loc scale")
def elementwise(call: Call) -> Result:
    shapes = [call.in_c_order(name, "dlq", range(65)).sizes for name in call]
    return array_or_scalar(float, broadcast_shape(shapes))


@rule("scipy.spatial.distance", "cdist: XA XB metric * p")
def cdist(call: Call) -> Result:
    return ndarray(float, tuple(call.array(name, REALS, [2]).sizes[0] for name in ("XA", "XB")))
