"""The boundary between a Python call and a compiled function.

A signature says which calls a compiled version may serve, where in a call its inputs are found,
and how its outputs become the Python result. The tracer writes it; each back end carries it out.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import field
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from .core import Location
from .error_state import ErrorState
from .sizes import Size, Sizes, Symbol
from .support.records import entity, record
from .support.threads import STRIPE_WORDS, STRIPES
from .types import Array


@entity
class Argument:
    """An argument of the call. Keyword arguments follow the positional ones."""

    position: int


@entity
class Known:
    """An object that is the same for every call."""

    value: Any


@entity
class Computed:
    """What a Python callable gives for other terms, such as `getattr` of an argument."""

    function: Callable[..., Any]
    arguments: tuple[Term, ...]


@entity
class Output:
    """A result of the compiled function, as an ndarray, a NumPy scalar or a Python scalar.

    Results are numbered without those whose role is `Viewed` or `Written`. An array comes in
    its memory order, and `axes` transposes it to the caller's.
    """

    position: int
    python_type: type
    dtype: np.dtype[Any]
    axes: tuple[int, ...] = ()


@entity
class Caught:
    """The `Failure` that has ended a run."""


@entity
class ArrayView:
    """A view of an ndarray. The offset, from its first element, and the strides are in bytes."""

    base: Term
    dtype: np.dtype[Any]
    offset: Size
    shape: Sizes
    strides: Sizes
    read_only: bool


# A term is evaluated at most once in a call, so one term always gives one object.
Term: TypeAlias = Argument | Known | Computed | Output | Caught | ArrayView


def pack(*items: object) -> tuple[object, ...]:
    """The function of a `Computed` term that makes a tuple."""
    return items


@record
class Same:
    """The term must give this very object."""

    term: Term
    expected: object


@record
class Equal:
    """The term must give an equal object of the same type."""

    term: Term
    expected: object


@record
class ScalarInput:
    """The next input: an object of exactly this Python or NumPy type, or a 0-d ndarray.

    An integer that is used as a size defines `symbol`, and must lie in its range.
    """

    term: Term
    python_type: type
    dtype: np.dtype[Any]
    symbol: Symbol | None = None


@entity
class ArrayInput:
    """The next input: an aligned ndarray with this dtype, shape and strides (in elements).

    A symbol takes its value where it first stands alone; every other size must match. The strides
    of an empty array, and of an axis of size 1, match anything.
    """

    term: Term
    dtype: np.dtype[Any]
    shape: Sizes
    strides: Sizes
    writable: bool | None = None
    is_written: bool = False
    # The array whose memory this input stands for, if it is a copy or a field.
    memory: Term | None = None
    # Whether it need not be aligned, and has its strides in bytes.
    is_packed: bool = False

    @property
    def stride_unit(self) -> int:
        return 1 if self.is_packed else self.dtype.itemsize


@record
class Condition:
    """`size` must stand in this relation ("eq", "ne" or "ge") to zero."""

    size: Size
    relation: str
    location: Location | None = field(default=None, compare=False)


Guard: TypeAlias = Same | Equal | ScalarInput | ArrayInput


@entity
class Signature:
    """A call is served if it passes the guards, in order, and then the conditions.

    An exception while a guard's term is evaluated fails that guard. A written input must not
    share memory with any other input.
    """

    positional_count: int
    keywords: tuple[str, ...]
    guards: list[Guard] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)
    error_state: ErrorState | None = None
    # Reentrant locks, which are held while the function runs.
    locks: list[Term] = field(default_factory=list)
    # Evaluated once the function has run, whether or not it failed.
    afterwards: list[Term] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    # The outputs that give the sizes of `ArrayView`s which were not known at entry.
    late_sizes: dict[Symbol, int] = field(default_factory=dict)
    # Evaluated for the result of a run that has failed. Without it, the error is raised.
    on_failure: Term | None = None
    # The count of runs, in stripes.
    runs: Array = field(default_factory=lambda: np.zeros((STRIPES, STRIPE_WORDS), np.int64)[:, 0])
    result: Term = field(default_factory=lambda: Known(None))

    @property
    def inputs(self) -> list[ScalarInput | ArrayInput]:
        return [guard for guard in self.guards if isinstance(guard, ScalarInput | ArrayInput)]

    @property
    def run_count(self) -> int:
        return int(sum(self.runs.tolist()))

    def locking(self) -> tuple[list[Term], list[Term]]:
        """The terms that take the locks, and those that release them."""
        if not self.locks:
            return [], []
        kind = type(threading.RLock())
        taking = Computed(_take_in_order if self.locks[1:] else kind.acquire, tuple(self.locks))
        return [taking], [Computed(kind.release, (each,)) for each in self.locks]

    def memories(self) -> tuple[list[Term], list[Term]]:
        """The arrays behind the inputs: those that are written, and the others."""
        is_written: dict[Term, bool] = {}
        for each in self.inputs:
            if isinstance(each, ArrayInput):
                term = each.memory or each.term
                is_written[term] = is_written.get(term, False) or each.is_written
            elif each.python_type is np.ndarray:
                is_written.setdefault(each.term, False)
        written = [term for term in is_written if is_written[term]]
        return written, [term for term in is_written if not is_written[term]]


class Failure(BaseException):
    """Why a run has ended early. `error` makes the exception that stands for it.

    `location` is that of a check, if one has failed. If an exit was armed, `number` is its, and
    `state` has its values: copies of the arrays, and Python's or NumPy's scalars.
    """

    number: int | None = None
    state: Sequence[object] = ()

    def __init__(
        self, error: Callable[[], BaseException], is_check: bool, location: Location | None = None
    ) -> None:
        self.error, self.is_check, self.location = error, is_check, location

    @staticmethod
    def of(error: BaseException) -> Failure:
        if isinstance(error, Failure):
            return error.with_traceback(None)  # Its frames hold it, and so its state.
        return Failure(lambda: error, False)


def _take_in_order(*locks: threading.RLock) -> None:
    """Two threads must not each hold one that the other wants."""
    with contextlib.ExitStack() as taken:
        for lock in sorted(locks, key=id):
            taken.enter_context(lock)
        taken.pop_all()


def share_memory(one: Array, other: Array) -> bool:
    """Exact for the likes of two columns of a matrix. Where that takes too long, it says yes."""
    try:
        return np.shares_memory(one, other, max_work=10_000)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def array_at(
    address: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...] | None,
    dtype: np.dtype[np.generic],
    owner: object,
    is_writable: bool,
) -> Array:
    """An array over memory that `owner` keeps alive. Strides are in bytes."""
    interface = {
        "version": 3,
        "typestr": f"|V{dtype.itemsize}",
        "data": (address, not is_writable),
        "shape": shape,
        "strides": strides,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).view(dtype)
