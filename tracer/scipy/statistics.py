"""The normal distribution of `scipy.stats`, and distances between points."""

from __future__ import annotations

import functools
import sys
from typing import Literal

import numpy as np

from ..arrays.broadcasting import select
from ..arrays.declining import Unsupported, assume_size
from ..arrays.types import Operand
from ..arrays.values import TracedArray, as_array, copy_of
from ..capture import Opaque, current_world
from ..numpy.registry import AsArray
from ..numpy.special import call_special
from ..numpy.ufuncs import apply
from .registry import implements

_ROOT_OF_TWO_PI = float(np.sqrt(2 * np.pi))


def _below(z: TracedArray) -> TracedArray:
    """Only finite points go to the special function, which may be set to raise for the others."""
    is_finite, function = apply(np.isfinite, z), sys.modules["scipy.special"].ndtr
    inner = as_array(call_special(function, [select(is_finite, z, 0.0)], {}))
    return select(is_finite, inner, z.clip(0.0, 1.0))


def _normal(
    name: str, owner: object, x: Operand, loc: Operand = 0, scale: Operand = 1
) -> TracedArray:
    points, centre, width = arrays = list(map(as_array, (x, loc, scale)))
    if type(owner) is not Opaque or owner.example is not sys.modules["scipy.stats"].norm:
        raise Unsupported
    if any(each.dtype.char not in "dlq" for each in arrays):
        raise Unsupported
    current_world().expect(owner.place, owner.example)
    z = select(width > 0, (points - centre) / width, np.nan)
    if name == "pdf":
        result = apply(np.exp, -(z * z) / 2) / _ROOT_OF_TWO_PI / width
    elif name == "logpdf":
        result = -(z * z) / 2 - np.log(_ROOT_OF_TWO_PI).item() - apply(np.log, width)
    else:
        result = _below(z if name == "cdf" else -z)
    return copy_of(result, range(result.ndim)).unboxed()


for _name in ("pdf", "logpdf", "cdf", "sf"):
    implements("scipy.stats.norm_gen", _name)(functools.partial(_normal, _name))


@implements("scipy.spatial.distance", "cdist")
def cdist(
    XA: AsArray,
    XB: AsArray,
    metric: Literal["euclidean", "sqeuclidean", "cityblock"] = "euclidean",
) -> TracedArray:
    if any(x.ndim != 2 or x.dtype.char not in "dlq" for x in (XA, XB)):
        raise Unsupported
    assume_size(XA.sizes[1], "EQ", XB.sizes[1], "a distance between points of two spaces")
    steps = XA.astype(float)[:, None] - XB.astype(float)
    totals = (abs(steps) if metric == "cityblock" else steps * steps).sum(-1)
    return copy_of(apply(np.sqrt, totals) if metric == "euclidean" else totals, (0, 1))
