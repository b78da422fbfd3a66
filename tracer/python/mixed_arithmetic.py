"""Operators and ufuncs on mixed numbers, with no branch on their tags.

Each combination of the operands' types is a case. The cases in which the promoted values give the
right value share one computation. Any other is computed too, and its result selected by the tags.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias, cast

import numpy as np

from ...ir.core import Block, Value
from ...ir.dialects import mhlo
from ..arrays.elements import Elements
from ..arrays.types import DType
from ..arrays.values import Traced, TracedArray, TracedNumber
from ..context import current_trace
from ..errors import TraceError
from .either import Either
from .mixed import (
    OneOf,
    constants_of,
    dtype_of,
    identity,
    is_any_number,
    is_constant_in,
    is_mixed,
    mixed,
    promoted,
    selected,
    serves,
    tag_of,
    variants,
)
from .regions import distribute
from .scalars import PYTHON_NUMBERS, as_value, both, equals, is_number, negated, type_of

_Case: TypeAlias = tuple[object, ...]
_Function: TypeAlias = Callable[..., object]

# Where Python's operators do not fail, these give the values that NumPy's do, by dtype kind.
_COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge"}
_TOTAL = {"add", "sub", "mul", "neg", "pos", "abs"}
_DIVISIONS = {"truediv", "floordiv", "mod"}
_AS_NUMPY = {
    "f": _TOTAL | _DIVISIONS | _COMPARISONS,
    "i": _TOTAL | _COMPARISONS | {"floordiv", "mod", "and", "or", "xor", "invert"},
    "b": _COMPARISONS | {"and", "or", "xor"},
}
_MOST_CASES = 16
UFUNC = "any ufunc"


def computed(name: str, function: _Function, *operands: object) -> object:
    """A pure function of operands that may be mixed: the operator with this name, or a `UFUNC`."""
    if not any(map(is_mixed, operands)):
        return distribute(function, *operands)
    if all(is_any_number(x) or type(x) is TracedArray for x in operands):
        cases = _Cases(name, function, operands)
        if all(map(cases.is_shared, cases.all)):
            return function(*cases.wide)
        if all(map(is_any_number, operands)) and len(cases.all) <= _MOST_CASES:
            try:
                with current_trace().build.inside(block := Block()):
                    result = cases.result()
            except (ArithmeticError, TraceError, TypeError, ValueError):
                result = None  # Only the calls that have the case at fault are to fail.
            if result is not None:
                for op in block.ops:
                    current_trace().build.block.ops.append(op)
                return result
    return _on_each_case(function, operands)


def _on_each_case(function: _Function, operands: _Case) -> object:
    """As `distribute`, but an operand that is given twice has one type at a time."""
    distinct = {id(each): each for each in operands}

    def given(*chosen: object) -> object:
        options = dict(zip(distinct, chosen, strict=True))
        return function(*(options[id(each)] for each in operands))

    return distribute(given, *distinct.values())


def _example(operand: object) -> complex | DType:
    """Something that NumPy promotes as it does the operand."""
    kind = type_of(operand)
    if kind in PYTHON_NUMBERS:
        return cast(complex, kind())
    return operand.element.dtype if isinstance(operand, Traced) else np.dtype(kind)


class _Cases:
    def __init__(self, name: str, function: _Function, operands: _Case) -> None:
        self.name, self.function, self.operands = name, function, operands
        self.wide = tuple(map(promoted, operands))
        self.dtype = np.result_type(*map(_example, self.wide))
        distinct = {id(each): variants(each).values() for each in operands}
        chosen = (
            dict(zip(distinct, x, strict=True)) for x in itertools.product(*distinct.values())
        )
        self.all = [tuple(options[id(each)] for each in operands) for options in chosen]

    def _is_pythons(self, case: _Case) -> bool:
        return self.name != UFUNC and all(type_of(each) in PYTHON_NUMBERS for each in case)

    def _has_same_inputs(self, case: _Case) -> bool:
        """Whether the case computes in the dtype that the promoted values do, on equal values."""
        pairs = zip(self.operands, case, strict=True)
        is_alike = np.result_type(*map(_example, case)) == self.dtype
        return is_alike and all(serves(number, self.dtype, option) for number, option in pairs)

    def is_shared(self, case: _Case) -> bool:
        """Whether the case is just as the promoted values are, in its type and errors too."""
        if self._is_pythons(case):
            return list(map(type_of, case)) == list(map(type_of, self.wide))
        return self._has_same_inputs(case)

    def _has_same_value(self, case: _Case) -> bool:
        if not self._has_same_inputs(case) or self.name not in _AS_NUMPY.get(self.dtype.kind, ()):
            return False
        if self.dtype.kind != "f" or self.name not in _COMPARISONS:
            return True
        # Python compares an int with a float exactly.
        return all(type_of(each) is not int or is_constant_in(each, self.dtype) for each in case)

    @np.errstate(all="ignore")
    def _folds_alike(self, constants: _Case, result: object) -> bool:
        given = (_cast(each, like) for each, like in zip(constants, self.wide, strict=True))
        shared = self.function(*given)
        is_equal = dtype_of(shared).kind == "f" or is_constant_in(result, dtype_of(shared))
        return is_equal and identity(_cast(result, shared)) == identity(shared)

    def _folded(self, case: _Case, shared: object) -> tuple[object, bool]:
        """The result of a case of constants, and whether it has the shared value."""
        choices = list(itertools.product(*map(constants_of, case)))
        results = [self.function(*each) for each in choices]
        if not all(map(is_number, results)) or len(set(map(type, results))) > 1:
            return None, False
        is_same = all(map(self._folds_alike, choices, results))
        if len(constants := constants_of(*results)) == 1:
            return constants[0], is_same
        result = _speculated(self.function, case, lambda: False)
        if constants and isinstance(result, TracedNumber):
            result = OneOf(result.python_type, result.read(), constants)
        return result, is_same and (bool(constants) or dtype_of(result) == dtype_of(shared))

    def _apart(self, case: _Case, test: Callable[[], Value], shared: object) -> tuple[object, bool]:
        """As `_folded`, for any case."""
        if all(map(constants_of, case)):
            return self._folded(case, shared)
        is_same = self._has_same_value(case)
        is_safe = is_same and self._cannot_fail(case)
        result = _speculated(self.function, case, (lambda: False) if is_safe else test)
        return result, is_same and is_number(result) and dtype_of(result) == dtype_of(shared)

    def _cannot_fail(self, case: _Case) -> bool:
        """For a case of Python's that has the shared value."""
        if self.dtype.kind != "f" or self.name not in _DIVISIONS:
            return self.dtype.kind == "f"
        divisor = case[1]
        if type(divisor) is not TracedNumber or isinstance(divisor.held, Value):
            return False
        return current_trace().facts.assume_at_least(divisor.held, 1)

    def _test(self, case: _Case) -> Value:
        pairs = {id(x): (x, option) for x, option in zip(self.operands, case, strict=True)}
        tests = (
            equals(number.tag, key)
            for number, option in pairs.values()
            if type(number) is Either
            for key, each in number.options.items()
            if each is option
        )
        return as_value(functools.reduce(both, tests))

    def result(self) -> object:
        """None if the function gives anything but a number."""
        apart = [case for case in self.all if not self.is_shared(case)]
        tests = [functools.cache(functools.partial(self._test, case)) for case in apart]
        is_shared = len(apart) < len(self.all)

        def is_none_apart() -> bool | Value:
            return is_shared and functools.reduce(both, (negated(test()) for test in tests))

        shared, results = _speculated(self.function, self.wide, is_none_apart), []
        for case, test in zip(apart, tests, strict=True):
            result, is_same = (
                self._apart(case, test, shared) if is_number(shared) else (None, False)
            )
            if not is_number(result):
                return None
            results.append(mixed(tag_of(result), [result], shared) if is_same else result)
        return selected(tests, results + [shared] * is_shared)


def _speculated(function: _Function, case: _Case, is_taken: Callable[[], bool | Value]) -> object:
    """Compute a case whether or not it is taken. Its checks hold only if it is."""
    build = current_trace().build
    with build.inside(block := Block()), build.unobserved():
        result = function(*case)
    if any(op.has_effects and not isinstance(op, mhlo.Check) for op in block.ops):
        return None
    for op in block.ops:
        if not isinstance(op, mhlo.Check):
            build.block.ops.append(op)
        elif (taken := is_taken()) is not False:
            holds = Elements(op.pred) | ~Elements(as_value(taken))
            build.emit(op.rebuilt(_replacing(op.pred, holds.value), {}, lambda region: region))
    return result


def _cast(constant: object, like: object) -> object:
    return cast(_Function, type_of(like))(constant)


def _replacing(old: Value, new: Value) -> Callable[[Value], Value]:
    return lambda value: new if value is old else value


def for_numpy(operand: object, others: Sequence[object]) -> object:
    """A plain number for a mixed one, if NumPy would promote each of its types alike."""
    if type(operand) is tuple and any(map(is_mixed, operand)):
        items = tuple(for_numpy(each, others) for each in operand)
        return operand if all(map(operator.is_, items, operand)) else items
    if not is_mixed(operand):
        return operand
    examples = list(map(_example, (operand.promoted, *operand.options.values())))
    dtypes = (np.dtype(bool), *_dtype_in(tuple(others)))
    is_alike = all(len({np.result_type(x, dtype) for x in examples}) == 1 for dtype in dtypes)
    return operand.promoted if is_alike else operand


def _dtype_in(operand: object) -> list[DType]:
    """The dtypes with which an argument of a NumPy function may have a number promoted."""
    if type(operand) is tuple or type(operand) is list:
        return [dtype for each in operand for dtype in _dtype_in(each)]
    if isinstance(operand, TracedArray | np.generic | np.dtype):
        return [np.dtype(getattr(operand, "dtype", operand))]
    if isinstance(operand, type) and issubclass(operand, np.number):
        return [np.dtype(operand)]
    if type(operand) is str and operand in np.sctypeDict:
        return [np.dtype(operand)]
    return [each for x in operand.parts() for each in _dtype_in(x)] if is_mixed(operand) else []
