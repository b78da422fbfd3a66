"""Sets, order statistics, covariances, and the densities of `scipy.stats`."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ....ir.types import Array
from ...python.calls import interpreted
from .registry import formula


@formula("numpy", "delete")
def _delete(arr: Array, obj: int) -> Array:
    return np.asarray(arr)[np.delete(np.arange(len(arr)), obj)]


@formula("numpy", "insert")
def _insert(arr: Array, obj: int, values: float) -> Array:
    return np.append(arr, values)[np.insert(np.arange(len(arr)), obj, len(arr))]


@formula("numpy", "unique", takes_result=True)
def _unique(
    result: Array | tuple[Array, ...], ar: Array, *flags: bool, axis: None = None, **options: bool
) -> object:
    if axis is not None or flags[3:]:
        return None
    items, values = np.ravel(ar), result[0] if isinstance(result, tuple) else result
    order = np.argsort(items, kind="stable")
    chosen = items[order[np.searchsorted(items[order], values)]]
    return (chosen,) if isinstance(result, tuple) else chosen


@formula("numpy", "quantile nanquantile")
def _quantile(
    a: Array, q: Array, axis: int | None = None, *, method: str = "linear", keepdims: bool = False
) -> Array | None:
    if method != "linear" or keepdims or isinstance(axis, tuple):
        return None
    ordered = np.sort(np.ravel(a) if axis is None else np.moveaxis(a, axis, 0), axis=0)
    last = np.maximum((ordered == ordered).sum(axis=0) - 1, 0)
    places = np.multiply.outer(np.ravel(q), last)
    below = np.floor(places).astype(np.intp)
    low = np.take_along_axis(ordered, below, 0)
    high = np.take_along_axis(ordered, np.minimum(below + 1, last), 0)
    found: Array = low + (places - below) * (high - low)
    return found if np.ndim(q) else found[0]


@formula("numpy", "percentile nanpercentile")
def _percentile(a: Array, q: Array, *args: object, **options: object) -> Array | None:
    return _quantile(a, np.divide(q, 100), *args, **options)  # type: ignore[arg-type]


@formula("numpy", "nanmedian")
def _median(a: Array, axis: int | None = None) -> Array | None:
    return _quantile(a, np.asarray(0.5), axis)


@interpreted
def _in_rows(variables: Array, rowvar: bool) -> Array:
    return np.atleast_2d(variables if rowvar else np.transpose(variables))


@formula("numpy", "cov")
def _covariance(
    m: Array,
    y: Array | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Array | None = None,
    aweights: Array | None = None,
) -> Array:
    rows = _in_rows(m, rowvar)
    rows = rows if y is None else np.concatenate([rows, _in_rows(y, rowvar)])
    trust = np.ones(rows.shape[1]) if aweights is None else np.asarray(aweights)
    weights = trust if fweights is None else trust * np.asarray(fweights)
    total = weights.sum()
    centred = rows - (rows @ weights / total)[:, None]
    freedom = total - (int(not bias) if ddof is None else ddof) * (weights @ trust) / total
    found: Array = (centred * weights) @ centred.conj().T / freedom
    return found[0, 0] if np.ndim(m) == 1 and y is None else found


@formula("numpy", "corrcoef")
def _correlation(x: Array, y: Array | None = None, rowvar: bool = True) -> Array:
    found = _covariance(x, y, rowvar)
    spreads = np.sqrt(np.diag(found).real)
    scaled: Array = found / np.outer(spreads, spreads)
    return scaled


@formula("numpy", "polyfit")
def _polyfit(x: Array, y: Array, deg: int, *, w: Array | None = None) -> Array:
    weights = np.ones(len(x)) if w is None else np.asarray(w)
    powers = np.asarray(x, float)[:, None] ** np.arange(deg, -1, -1) * weights[:, None]
    scales = np.sqrt((powers * powers).sum(axis=0))
    found: Array = np.linalg.lstsq(powers / scales, weights * np.asarray(y))[0] / scales
    return found


@formula("scipy.stats.gamma_gen", "logpdf")
def _gamma(x: Array, a: float, loc: float = 0.0, scale: float = 1.0) -> object:
    from scipy.special import gammaln

    z = np.divide(x - loc, scale)
    return (a - 1) * np.log(z) - z - gammaln(a) - np.log(scale)


@formula("scipy.stats.chi2_gen", "logpdf")
def _chi_square(x: Array, df: float, loc: float = 0.0, scale: float = 1.0) -> object:
    return _gamma(x, df / 2, loc, 2 * scale)


@formula("scipy.stats.beta_gen", "logpdf")
def _beta(x: Array, a: float, b: float, loc: float = 0.0, scale: float = 1.0) -> object:
    from scipy.special import gammaln

    z, whole = np.divide(x - loc, scale), gammaln(a) + gammaln(b) - gammaln(a + b)
    return (a - 1) * np.log(z) + (b - 1) * np.log1p(-z) - whole - np.log(scale)


@formula("scipy.stats.t_gen", "logpdf")
def _student(x: Array, df: float, loc: float = 0.0, scale: float = 1.0) -> object:
    from scipy.special import gammaln

    z, height = np.divide(x - loc, scale), gammaln((df + 1) / 2) - gammaln(df / 2)
    return height - np.log(np.pi * df) / 2 - (df + 1) / 2 * np.log1p(z * z / df) - np.log(scale)


def _register_density(name: str, logarithm: Callable[..., object]) -> None:
    @formula(f"scipy.stats.{name}_gen", "pdf")
    def density(*args: object, own: Callable[..., object] = logarithm, **options: object) -> object:
        return np.exp(np.asarray(own(*args, **options)))


_register_density("gamma", _gamma)
_register_density("chi2", _chi_square)
_register_density("beta", _beta)
_register_density("t", _student)


@formula("scipy.stats.norm_gen", "logcdf")
def _normal_tail(x: Array, loc: float = 0.0, scale: float = 1.0) -> object:
    from scipy.special import log_ndtr

    return log_ndtr(np.divide(x - loc, scale))


@formula("scipy.stats.norm_gen", "ppf")
def _normal_quantile(q: Array, loc: float = 0.0, scale: float = 1.0) -> object:
    from scipy.special import ndtri

    return loc + scale * ndtri(q)
