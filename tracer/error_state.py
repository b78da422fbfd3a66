"""Which errors NumPy could report for what is being traced, and so which its version guards."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from ..ir.core import Block, Function, Op, Value
from ..ir.dialects import mhlo
from ..ir.dialects.bases import Pointwise
from ..ir.dialects.flow import Branch
from ..ir.error_state import KINDS, QUIET_MODES, ErrorState, modes_of
from .context import Trace, current_trace
from .errors import unmodelled

_NONE = frozenset[str]()
_KIND_OF_FLAG = {1: "divide", 2: "over", 4: "under", 8: "invalid"}
_EXACT = {
    *(mhlo.MAXIMUM, mhlo.MINIMUM, mhlo.NEGATE, mhlo.COPY, mhlo.REAL, mhlo.IMAG, mhlo.COMPLEX),
    *(mhlo.CONJ, mhlo.FLOOR, mhlo.CEIL, mhlo.ROUND_NEAREST_EVEN, mhlo.IS_FINITE, mhlo.IS_INF),
    *(mhlo.IS_POS_INF, mhlo.IS_NEG_INF),
}
# NumPy's integer scalars report when these wrap, and its arrays do not.
_WRAPPING = {mhlo.ADD, mhlo.SUBTRACT, mhlo.MULTIPLY, mhlo.NEGATE, mhlo.ABS, mhlo.POWER}
_ROUTINES = (
    *(mhlo.DotGeneral, mhlo.Convolution, mhlo.Fft, mhlo.Cholesky, mhlo.TriangularSolve),
    mhlo.Ufunc,
)


class ErrorWatch:
    """A trace runs under an error state of its own, so that the caller's does not shape it."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        # The errors that have come up as constants were folded.
        self._folded: set[str] = set()
        self.has_folded_special = False
        # The kinds that an `np.errstate` of the function's own silences, for the ops within it.
        self._silenced: dict[Op, frozenset[str]] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        with np.errstate(all="call", call=self._note):
            yield

    def _note(self, name: str, flags: int) -> None:
        self._folded.update(kind for flag, kind in _KIND_OF_FLAG.items() if flags & flag)

    def note_possible(self, *kinds: str) -> None:
        """NumPy could report these for something whose ops would not suggest them."""
        self._folded.update(kinds)

    @contextmanager
    def within(self, state: np.errstate | None) -> Iterator[None]:
        modes = modes_of(state) if state else {}
        if not set(modes.values()).issubset(QUIET_MODES):
            raise unmodelled(
                "compiled code cannot report floating-point errors",
                "Test the results with `np.isfinite`.",
            )
        block, folded, self._folded = self._trace.build.block, self._folded, set()
        earlier, added = set(block.ops if modes else ()), Block()
        try:
            yield
        finally:
            self._folded = folded | self._folded.difference(modes)
            added.ops = [op for op in block.ops if op not in earlier] if modes else []
            for op in added.walk():
                self._silenced[op] = self._silenced.get(op, _NONE).union(modes)

    def guard(self, code: object, finished: Function, is_pure: bool) -> ErrorState | None:
        """None if no state could change the outcome. `finished` has lost its unused ops."""
        kinds = set(self._folded)
        for op, is_scalar in _numpy_ops(self._trace.body, self._numpy_scalars()):
            kinds |= _errors_of(op, is_scalar) - self._silenced.get(op, _NONE)
        for op, silenced in self._silenced.items():
            if type(op) is mhlo.CustomCall:  # It is made under the caller's state.
                kinds |= silenced
        # SciPy's state is slow to read. Its loops report for themselves, which is enough if all of
        # them run, and nothing could show how far the call had come.
        enough = _special_ops(finished.body) if is_pure and callable(code) else 0
        has_special = self.has_folded_special or _special_ops(self._trace.body) > enough
        instead = code if callable(code) else _decline
        is_quiet = _special_test() if has_special else None
        return ErrorState(frozenset(kinds), instead, is_quiet) if kinds or is_quiet else None

    def _numpy_scalars(self) -> set[Op]:
        """The ops of rank 0 that may be NumPy's. The others are Python's own arithmetic."""
        found, pending = set[Op](), [value.producer for value in self._trace.numpy_scalars]
        while pending:
            if isinstance(op := pending.pop(), Pointwise) and op not in found:
                found.add(op)
                pending += (operand.producer for operand in op.operands)
        return found


def error_watch() -> ErrorWatch:
    return current_trace().part(ErrorWatch)


def _decline(*args: object) -> None:
    """What a region gives when its driver is to run its statements."""


def _special_ops(block: Block) -> int:
    return sum(type(op) is mhlo.Ufunc and op.ufunc.startswith("special.") for op in block.walk())


def fold(function: Callable[..., object], *args: object, **kwargs: object) -> object:
    """Call a pure function while tracing, and note whether SciPy has an error to report."""
    if (special := sys.modules.get("scipy.special")) is None:
        return function(*args, **kwargs)
    try:
        with special.errstate(all="raise"):
            return function(*args, **kwargs)
    except special.SpecialFunctionError:
        error_watch().has_folded_special = True
    with special.errstate(all="ignore"):
        return function(*args, **kwargs)


@functools.cache
def _special_test() -> Callable[[], bool]:
    """SciPy shows its state only through `geterr`. Lack of memory raises by default."""
    from scipy.special import geterr

    default = {kind: "raise" if kind == "memory" else "ignore" for kind in geterr()}
    ignoring = dict.fromkeys(default, "ignore")
    return lambda: geterr() in (default, ignoring)


def _numpy_ops(block: Block, scalars: set[Op]) -> Iterator[tuple[Op, bool]]:
    """Each comes with whether it works on NumPy's scalars, rather than within an array."""
    for op in block.ops:
        if not isinstance(op, Pointwise) or op.result.shape or op in scalars:
            yield op, op in scalars
        for region in op.regions:
            if isinstance(op, mhlo.While | Branch):
                yield from _numpy_ops(region, scalars)
            else:
                yield from ((each, False) for each in region.walk())


def _errors_of(op: Op, is_scalar: bool) -> frozenset[str]:
    if isinstance(op, mhlo.Convert):
        return _errors_of_cast(op.operand, op.result)
    if isinstance(op, _ROUTINES):
        is_inexact = any(each.element.kind in "fc" for each in (*op.operands, *op.results))
        return KINDS if is_inexact else _NONE
    if not isinstance(op, mhlo.Elementwise):
        return _NONE
    primitive, kind = op.primitive, op.inputs[0].element.kind
    if kind in "fc":
        is_exact = primitive in _EXACT or (kind == "f" and primitive in (mhlo.ABS, mhlo.SIGN))
        return _NONE if is_exact else KINDS
    if primitive in (mhlo.DIVIDE, mhlo.REMAINDER):
        divisor = mhlo.constant_value(op.inputs[1])
        is_safe = divisor is not None and divisor.item() not in (0, -1)
        return _NONE if is_safe else frozenset({"divide", "over"})
    return frozenset({"over"}) if is_scalar and kind != "b" and primitive in _WRAPPING else _NONE


def _errors_of_cast(source: Value, result: Value) -> frozenset[str]:
    old, new = source.element, result.element
    if new.kind in "iu":
        return frozenset({"invalid"}) if old.kind in "fc" else _NONE
    if new.kind == "b" or old.kind == "b":
        return _NONE
    is_narrower = new.real.bits < (old.real.bits if old.kind in "fc" else 32)
    return frozenset({"over", "under"}) if is_narrower else _NONE
