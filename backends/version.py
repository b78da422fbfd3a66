"""One compiled version of a function, and the Python form of the call boundary."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..ir import signature as sig
from ..ir.signature import array_at
from ..ir.sizes import Size, Symbol, all_static, fits_i64, inner_first, interval, substitute_all
from ..ir.types import Array
from .signals import came_from_handler

_RELATIONS = {"eq": operator.eq, "ne": operator.ne, "ge": operator.ge}


class Version:
    """`entry` serves the calls that fit the signature, and passes the rest to `otherwise[0]`.

    That callable sits in a list so that native code can read it, and it can be replaced.
    """

    def __init__(
        self, signature: sig.Signature, entry: Callable[..., Any], otherwise: list[Any]
    ) -> None:
        self.signature, self.entry, self._otherwise = signature, entry, otherwise

    def fall_back_to(self, otherwise: Callable[..., Any]) -> None:
        self._otherwise[0] = otherwise


def interpreted(signature: sig.Signature, run: Callable[..., Sequence[Array]]) -> Version:
    """A version whose guards are checked in Python. `run` maps the inputs to the outputs."""
    otherwise: list[Any] = [None]

    def entry(*args: Any, **kwargs: Any) -> Any:
        call = Call(signature, args, kwargs)
        if call.first_failure() is not None:
            return otherwise[0](*args, **kwargs)
        if signature.error_state and not signature.error_state.is_quiet():
            return signature.error_state.instead(*args, **kwargs)
        signature.runs[0] += 1
        taking, releasing = signature.locking()
        for term in taking:
            call.evaluate(term)
        try:
            call.outputs = run(*call.inputs)
        except sig.Failure as failure:
            call.failure = sig.Failure.of(failure)
        finally:
            for term in (*releasing, *signature.afterwards):
                call.evaluate(term)
        if call.failure and signature.on_failure:
            return call.evaluate(signature.on_failure)
        if call.failure:
            raise call.failure.error()
        call.sizes.update({size: int(call.outputs[k]) for size, k in signature.late_sizes.items()})
        return call.evaluate(signature.result)

    return Version(signature, entry, otherwise)


class Call:
    """A Python call, as a signature sees it."""

    def __init__(
        self, signature: sig.Signature, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> None:
        self.signature, self.form = signature, (len(args), tuple(kwargs))
        self.arguments = (*args, *kwargs.values())
        self.inputs: list[Array] = []
        self.outputs: Sequence[Array] = ()
        self.failure: sig.Failure | None = None
        self.sizes: dict[Symbol, Size] = {}
        self._objects: dict[sig.Term, Any] = {}

    def first_failure(self) -> sig.Guard | sig.Condition | str | None:
        """Why the signature does not fit, if it does not. Otherwise the inputs are now known."""
        signature = self.signature
        if self.form != (signature.positional_count, signature.keywords):
            return "the arguments are passed differently"
        for guard in signature.guards:
            try:
                if not self.passes(guard):
                    return guard
            except Exception as error:
                if came_from_handler(error.__traceback__):
                    raise
                return guard
        for condition in signature.conditions:
            if not self._holds(condition):
                return condition
        written, others = signature.memories()
        arrays = list(map(self.evaluate, written + others))
        for k, array in enumerate(arrays[: len(written)]):
            if any(sig.share_memory(array, other) for other in arrays[k + 1 :]):
                return "a written argument overlaps another"
        return None

    def _holds(self, condition: sig.Condition) -> bool:
        """A native entry may turn away a call that overflows 64 bits, so none fits here."""
        sides = (side for part in inner_first(condition.size) for side in (part.left, part.right))
        value, *parts = self._static([condition.size, *sides])
        return all(map(fits_i64, (value, *parts))) and _RELATIONS[condition.relation](value, 0)

    def passes(self, guard: sig.Guard) -> bool:
        found = self.evaluate(guard.term)
        if isinstance(guard, sig.Same):
            return found is guard.expected
        if isinstance(guard, sig.Equal):
            return type(found) is type(guard.expected) and [found] == [guard.expected]
        if isinstance(guard, sig.ArrayInput):
            return type(found) is np.ndarray and self._fits(guard, found)
        if type(found) is not guard.python_type:
            return False
        if type(found) is np.ndarray and (
            found.ndim or found.dtype != guard.dtype or not found.flags.aligned
        ):
            return False
        self.inputs.append(scalar := np.asarray(found, guard.dtype))
        if guard.symbol is None:
            return True
        self.sizes[guard.symbol] = int(scalar)
        low, high = interval(guard.symbol)
        return low <= int(scalar) <= high

    def _fits(self, guard: sig.ArrayInput, array: Array) -> bool:
        is_placed, unit = array.flags.aligned or guard.is_packed, guard.stride_unit
        if (array.dtype, array.ndim) != (guard.dtype, len(guard.shape)) or not is_placed:
            return False
        self.inputs.append(array)
        strides = [stride // unit for stride in array.strides]
        for size, found in zip(guard.shape + guard.strides, (*array.shape, *strides), strict=True):
            if isinstance(size, Symbol):
                self.sizes.setdefault(size, found)
        expected = zip(array.shape, array.strides, self._static(guard.strides), strict=True)
        return (
            guard.writable in (None, array.flags.writeable)
            and self._static(guard.shape) == array.shape
            and (not array.size or all(n == 1 or got == want * unit for n, got, want in expected))
        )

    def _static(self, sizes: Sequence[Size]) -> tuple[int, ...]:
        return all_static(substitute_all(sizes, self.sizes))

    def evaluate(self, term: sig.Term) -> Any:
        if term not in self._objects:
            self._objects[term] = self._evaluate(term)
        return self._objects[term]

    def _evaluate(self, term: sig.Term) -> Any:
        match term:
            case sig.Argument():
                return self.arguments[term.position]
            case sig.Known():
                return term.value
            case sig.Computed():
                return term.function(*map(self.evaluate, term.arguments))
            case sig.Caught():
                return self.failure
            case sig.Output():
                array = np.array(self.outputs[term.position], term.dtype, order="C")
                if term.python_type is np.ndarray:
                    return array.transpose(term.axes or None).copy(order="K")
                is_numpys = issubclass(term.python_type, np.generic)
                return array.view(term.dtype)[()] if is_numpys else array.item()
            case sig.ArrayView():
                return view_for(term, self.evaluate(term.base), self.sizes)


def view_for(term: sig.ArrayView, base: Array, sizes: Mapping[Symbol, Size]) -> Array:
    offset, *strides = all_static(substitute_all([term.offset, *term.strides], sizes))
    # An axis that is never stepped along may have any stride, even one beyond 64 bits.
    strides = [stride if abs(stride) < 2**63 else 0 for stride in strides]
    shape = all_static(substitute_all(term.shape, sizes))
    writable = base.flags.writeable and not term.read_only
    return array_at(base.ctypes.data + offset, shape, tuple(strides), term.dtype, base, writable)
