"""What compiled code can call: Python and C functions, the host's queues, and NumPy's ufuncs."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import queue
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..support.records import entity
from ..types import Array, Tensor

# In a shape that a result must have: a size that the callee decides.
ANY_SIZE = -1


@entity
class PythonTarget:
    """A Python function of the operands, which gives a tuple of results, or its only result.

    Arrays are lent to it as views that must not outlive the call, writable only if it updates them.
    `boxes` has the Python type in which each operand is passed, by default an ndarray; `object`
    stands for the object whose address an `i64` holds. If `scalar` is set, the one result is of
    exactly that type. `complaint` makes the exception for results that are not the declared ones.
    One that `is_pure` changes nothing, and gives the same results for the same operands.
    """

    function: Callable[..., Any]
    boxes: tuple[type, ...] = ()
    scalar: type | None = None
    complaint: Callable[[str], BaseException] = TypeError
    is_pure: bool = False

    def box(self, position: int) -> type:
        return self.boxes[position] if self.boxes else np.ndarray

    def accept(self, types: Sequence[Tensor], returned: Any, *sizes: int) -> tuple[Array, ...]:
        """The results as dense arrays. `sizes` has the entries of all their shapes in a row."""
        if self.scalar and type(returned) is not self.scalar:
            raise self.complaint(f"gave a {type(returned).__name__}, not a {self.scalar.__name__}")
        if not isinstance(returned, tuple | list):
            returned = () if returned is None else (returned,)
        if len(returned) != len(types):
            raise self.complaint(f"gave {len(returned)} results, not {len(types)}")
        arrays, start = [], 0
        for given, declared in zip(returned, types, strict=True):
            array, dtype = np.asarray(given, order="C"), declared.element.dtype
            shape = sizes[start : (start := start + declared.rank)]
            if array.dtype != dtype or not (array.shape == shape or _fits(array.shape, shape)):
                expected = str(shape).replace(str(ANY_SIZE), "?")
                raise self.complaint(
                    f"gave {array.dtype} of shape {array.shape}, not {dtype} of shape {expected}"
                )
            arrays.append(array)
        return tuple(arrays)


def _fits(shape: tuple[int, ...], pattern: tuple[int, ...]) -> bool:
    return len(shape) == len(pattern) and all(
        expected in (ANY_SIZE, size) for size, expected in zip(shape, pattern, strict=True)
    )


@entity
class CTarget:
    """`void f(void *out, const void **in)` on dense buffers, as XLA's original convention has it.

    With several results, `out` is an array of pointers.
    """

    pointer: Any

    @property
    def address(self) -> int:
        return ctypes.cast(self.pointer, ctypes.c_void_p).value or 0

    def call(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        def pointers(arrays: Sequence[Array]) -> Any:
            return (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))

        function = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(self.address)
        out = outputs[0].ctypes.data if len(outputs) == 1 else pointers(outputs)
        function(out, pointers(inputs))


Target: TypeAlias = PythonTarget | CTarget

_REGISTERED: dict[str, Target] = {}
_QUEUES: dict[tuple[str, str], queue.Queue[Any]] = {}


def register_custom_call(name: str, function: Any) -> None:
    """Name a Python function or a C function pointer, for functions compiled from now on.

    A Python function takes a read-only copy of each operand, which it may keep, and returns an
    array for each result. A C function (a ctypes function or an address) is
    `void f(void *out, const void **in)` on dense buffers; for several results, `out` is an array
    of pointers.
    """
    if not isinstance(name, str):
        raise TypeError(f"the name of a custom call must be a str, not {type(name).__name__}")
    if type(function) is int or isinstance(function, ctypes.c_void_p | ctypes._CFuncPtr):  # type: ignore[attr-defined]
        target = CTarget(function)
        if not target.address:
            raise ValueError(f"the custom call {name!r} cannot be a null pointer")
        _REGISTERED[name] = target
    elif callable(function):
        _REGISTERED[name] = PythonTarget(
            on_copies(function), complaint=lambda fault: TypeError(f"custom call {name!r} {fault}")
        )
    else:
        raise TypeError(f"{function!r} is neither a Python function nor a C function pointer")


def on_copies(function: Callable[..., Any]) -> Callable[..., Any]:
    """For code that may keep what it is given, if only in a traceback, and so must not borrow."""

    def call(*operands: Any) -> Any:
        lent = {k: each for k, each in enumerate(operands) if type(each) is np.ndarray}
        operands = tuple([_copy(each) if k in lent else each for k, each in enumerate(operands)])
        try:
            returned = function(*operands)
            for position in lent:
                if lent[position].flags.writeable:
                    lent[position][...] = operands[position]
            return returned
        finally:
            lent.clear()

    return call


def _copy(array: Array) -> Array:
    copy = array.copy("K")
    copy.flags.writeable = array.flags.writeable
    return copy


def registered_target(name: str) -> Target | None:
    return _REGISTERED.get(name)


def infeed_queue(name: str = "") -> queue.Queue[Any]:
    """The queue that `infeed` waits on. Each item is an array, or a tuple of arrays."""
    return _QUEUES.setdefault(("infeed", name), queue.Queue())


def next_infeed(name: str) -> object:
    """It waits in short turns, since Windows does not end a wait for Ctrl-C."""
    while True:
        with contextlib.suppress(queue.Empty):
            return infeed_queue(name).get(timeout=0.1)


def outfeed_queue(name: str = "") -> queue.Queue[Any]:
    """The queue on which each `outfeed` puts a tuple of arrays."""
    return _QUEUES.setdefault(("outfeed", name), queue.Queue())


_UFUNC_MODULES = {
    "": "numpy",
    "linalg": "numpy.linalg._umath_linalg",
    "fft": "numpy.fft._pocketfft_umath",
    "special": "scipy.special._ufuncs",
}
# The sizes that other generalized ufuncs take are not all fixed by their signatures.
_GENERALIZED_UFUNCS = {
    "matmul",
    *(f"linalg.{name}" for name in ("solve", "inv", "det", "slogdet")),
    *(f"linalg.{name}_{x}" for name in ("cholesky", "eigh", "eigvalsh") for x in ("lo", "up")),
    *(f"linalg.{name}" for name in ("svd", "svd_s", "svd_f", "lstsq")),
    *(f"linalg.qr_{name}" for name in ("r_raw", "reduced", "complete")),
    *(f"fft.{name}" for name in ("fft", "ifft", "rfft_n_even", "rfft_n_odd", "irfft")),
}


def find_ufunc(name: str) -> np.ufunc | None:
    """The ufunc with a name such as "matmul", "linalg.inv", "fft.irfft" or "special.erf"."""
    group, _, last = name.rpartition(".")
    if name not in _GENERALIZED_UFUNCS and group != "special":
        return None
    found = getattr(importlib.import_module(_UFUNC_MODULES[group]), last, None)
    return found if isinstance(found, np.ufunc) else None


def loop_position(ufunc: np.ufunc, dtypes: Sequence[np.dtype[Any]]) -> int | None:
    """Which of a ufunc's inner loops takes exactly these inputs and outputs."""
    loops = ([np.dtype(code) for code in types.replace("->", "")] for types in ufunc.types)
    return next((k for k, loop in enumerate(loops) if loop == list(dtypes)), None)
