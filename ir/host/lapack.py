"""The custom calls to LAPACK that JAX emits for the CPU: as MHLO ops, or as calls to SciPy."""

from __future__ import annotations

import functools
import importlib
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..builder import Builder
from ..core import Value, Values, require
from ..dialects import mhlo
from ..sizes import all_static
from ..types import Array, Tensor
from .targets import PythonTarget

Config = Mapping[str, int]
_TRANSPOSES = {"N": "NO_TRANSPOSE", "T": "TRANSPOSE", "C": "ADJOINT"}
# The routines for complex matrices that have names of their own.
_REAL_NAMES = {"ungqr": "orgqr", "heevd": "syevd", "hetrd": "sytrd", "unmqr": "ormqr"}


def import_lapack(
    build: Builder,
    target_name: str,
    operands: Values,
    result_types: Sequence[Tensor],
    config: Config,
) -> Values | None:
    """The results of such a call, or None if the target is another."""
    match = re.fullmatch(r"lapack_([sdcz](\w+))_ffi", target_name)
    if match is None:
        return None
    name = _REAL_NAMES.get(match[2], match[2])
    if name == "trsm":
        require(len(operands) == 2, "trsm takes two operands")
        flags = _is(config, "side", "L"), _is(config, "uplo", "L"), _is(config, "diag", "U")
        transpose = _TRANSPOSES.get(_letter(config, "trans_x"), "")
        return build.emit(mhlo.TriangularSolve(operands[0], operands[1], *flags, transpose))
    if name == "potrf":
        require(len(operands) == 1 and len(result_types) == 2, "potrf gives a factor and a status")
        # A failure shows as NaNs, which is all that JAX makes of the status.
        factor = build(mhlo.Cholesky(operands[0], _is(config, "uplo", "L")))
        return factor, _zeros(build, result_types[1])
    if name not in _ROUTINES:
        return None
    require(operands, f"{name} takes a matrix")
    sizes = (size for type in result_types for size in type.shape)
    require(all(isinstance(size, int) for size in sizes), "a LAPACK call needs static sizes")
    run = functools.partial(_run, name, match[1], dict(config), tuple(result_types))
    call = mhlo.CustomCall(operands, target_name, tuple(result_types), callee=PythonTarget(run))
    return build.emit(call)


def _zeros(build: Builder, type: Tensor) -> Value:
    return build(mhlo.BroadcastInDim(build(mhlo.constant(0, type.element)), type.shape, ()))


def _letter(config: Config, key: str) -> str:
    require(0 < config.get(key, 0) < 128, f"the configuration must give a letter for {key}")
    return chr(config[key])


def _is(config: Config, key: str, letter: str) -> bool:
    return _letter(config, key) == letter


def _run(name: str, routine: str, config: Config, types: Sequence[Tensor], *operands: Array) -> Any:
    """Applies a routine to each matrix of a batch. What it gives as None stays zero."""
    operands = tuple(map(np.array, operands))  # A traceback must not keep lent memory.
    function = getattr(importlib.import_module("scipy.linalg.lapack"), routine)
    results = [np.zeros(all_static(type.shape), type.element.dtype) for type in types]
    batch = operands[0].shape[: -1 if name == "gtsv" else -2]
    for index in np.ndindex(batch) if operands[0].size else ():
        found = _ROUTINES[name](function, config, *(operand[index] for operand in operands))
        for result, part in zip(results, found, strict=True):
            if part is not None:
                result[index] = part
    return results


def _getrf(function: Any, config: Config, a: Array) -> Any:
    factors, pivots, status = function(a)
    return factors, pivots + 1, status


def _geqp3(function: Any, config: Config, a: Array, pivots: Array) -> Any:
    return function(a)[:3]


def _syevd(function: Any, config: Config, a: Array) -> Any:
    wants_vectors = _is(config, "mode", "V")
    values, vectors, status = function(a, wants_vectors, _is(config, "uplo", "L"))
    return vectors if wants_vectors else None, values, status


def _svd(function: Any, config: Config, a: Array) -> Any:
    wants_vectors = not _is(config, "mode", "N")
    if not np.isfinite(a).all():  # LAPACK may never return.
        return None, None, None, None, -1
    left, values, right, status = function(a, wants_vectors, _is(config, "mode", "A"))
    return None, values, *((left, right) if wants_vectors else (None, None)), status


def _geev(function: Any, config: Config, a: Array) -> Any:
    wanted = _is(config, "compute_left", "V"), _is(config, "compute_right", "V")
    if not np.isfinite(a).all():
        return (None,) * (3 if a.dtype.kind == "c" else 4) + (-1,)
    *values, left, right, status = function(a, *wanted)
    vectors = [
        each if is_wanted else None for each, is_wanted in zip((left, right), wanted, strict=True)
    ]
    if a.dtype.kind != "c":
        vectors = [None if each is None else _unpacked(each, values[1]) for each in vectors]
    return *values, *vectors, status


def _unpacked(vectors: Array, imaginary: Array) -> Array:
    """For a conjugate pair, LAPACK gives a column of real parts and one of imaginary parts."""
    result, (first,) = vectors.astype(complex), np.nonzero(imaginary > 0)
    result[:, first] += 1j * vectors[:, first + 1]
    result[:, first + 1] = result[:, first].conj()
    return result


def _gees(function: Any, config: Config, a: Array) -> Any:
    wants_vectors = _is(config, "mode", "V")
    form, count, *values, vectors, _, status = function(lambda *_: None, a, wants_vectors)
    return form, vectors if wants_vectors else None, *values, count, status


def _gtsv(function: Any, config: Config, lower: Array, main: Array, upper: Array, b: Array) -> Any:
    if main.size == 1:
        return None, None, None, b / main, 0
    return None, None, None, *function(lower[1:], main, upper[:-1], b)[3:]


def _ormqr(function: Any, config: Config, a: Array, tau: Array, c: Array) -> Any:
    transpose = ("C" if a.dtype.kind == "c" else "T") if config.get("transpose") else "N"
    side = "L" if config.get("left") else "R"
    return function(side, transpose, a[:, : tau.size], tau, c, 64 * max(c.shape))[:1]


_ROUTINES: dict[str, Callable[..., Any]] = {
    "getrf": _getrf,
    "geqrf": lambda function, config, a: function(a)[:2],
    "geqp3": _geqp3,
    "orgqr": lambda function, config, a, tau: function(a, tau)[:1],
    "ormqr": _ormqr,
    "syevd": _syevd,
    "gesdd": _svd,
    "gesvd": _svd,
    "geev": _geev,
    "gees": _gees,
    "gehrd": lambda function, config, a: function(a, config["low"] - 1, config["high"] - 1),
    "sytrd": lambda function, config, a: function(a, _is(config, "uplo", "L")),
    "gtsv": _gtsv,
}
