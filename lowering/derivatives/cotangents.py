"""Adding up the cotangents of one block's values.

The cotangent of a slice is added to that part of its array's, in place. Such terms wait until the
array is next written, so that those of one statement can be combined: `a[i] += x` leaves the
cotangent of `a` as it is, and the neighbours of a stencil are gathered in one pass.
"""

from __future__ import annotations

from collections.abc import Container, Hashable
from dataclasses import field

from ...ir.builder import Builder
from ...ir.core import Op, Value
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.bases import View
from ...ir.sizes import estimate, is_nonnegative, product
from ...ir.support.records import entity
from .masks import Masked
from .registry import Contribution, Increment, or_zeros, transposition_of, zeros
from .stencils import Term, gathered, is_same, rotation
from .updates import Read, add_to, may_repeat, read, read_written, write

# A slice of a view is added to the viewed array's cotangent if the view is so many times larger.
SMALL_PART = 4


@entity
class _Waiting:
    # A write, and the cotangent of its result. What it overwrote has none from that.
    overwritten: tuple[View, Value] | None = None
    terms: list[Term] = field(default_factory=list)
    increments: list[Increment] = field(default_factory=list)


class Cotangents:
    def __init__(self, build: Builder, ops: Container[Op]) -> None:
        self.build, self._ops = build, ops
        self._totals: dict[Value, Masked] = {}
        self._waiting: dict[Value, _Waiting] = {}

    def add(self, value: Value, contribution: Contribution | Masked) -> None:
        if isinstance(contribution, Value):
            self.add(value, Masked(contribution))
        elif isinstance(contribution, Masked):
            assert contribution.value.type == value.type, f"a cotangent does not fit {value}"
            total = self._totals.get(value)
            self._totals[value] = total.plus(self.build, contribution) if total else contribution
        elif contribution is not None:
            self._waiting.setdefault(value, _Waiting()).increments.append(contribution)

    def add_slice(self, part: View, term: Value) -> None:
        array = part.operand
        is_small = SMALL_PART * estimate(product(term.shape)) <= estimate(product(array.shape))
        if is_small and self._is_writable_view(array):
            self._add_through(array, lambda total: add_to(self.build, part, term, total))
            return
        waiting = self._waiting.setdefault(array, _Waiting())
        if waiting.terms and (whole := rotation(self.build, waiting.terms[-1], Term(part, term))):
            waiting.terms.pop()
            self.add(array, whole)
        else:
            waiting.terms.append(Term(part, term))

    def _is_writable_view(self, value: Value) -> bool:
        view = value.producer
        if not isinstance(view, View) or view not in self._ops or not view.operand.shape:
            return False
        return view.keeps_every_element or (isinstance(view, Read) and not may_repeat(view))

    def _add_through(self, value: Value, increment: Increment) -> None:
        """Add to a view's part of the viewed array's cotangent, so that the view needs none."""
        build, view = self.build, value.producer
        assert isinstance(view, View)

        def through(total: Value) -> Value:
            changed = increment(read(build, view, total))
            if isinstance(view, Read):
                return write(build, view, changed, total)
            rule = transposition_of(view)
            undone = rule and rule(view, build, (True,), changed)
            (result,) = undone if isinstance(undone, tuple | list) else (undone,)
            assert isinstance(result, Value)
            return result

        (self._add_through if self._is_writable_view(view.operand) else self.add)(
            view.operand, through
        )

    def pass_through(self, op: tensor.Update, is_linear: tuple[bool, ...]) -> None:
        """The transpose of a write."""
        self.settle()
        if (total := self.take(op.result)) is None:
            return
        if is_linear[0]:
            self.add(op.source, read_written(self.build, op.target(), total))
        if is_linear[1]:
            self._waiting[op.dest] = _Waiting((op.target(), total))

    def take(self, value: Value) -> Value | None:
        """A value's cotangent so far, which then starts again from zero."""
        total = self.take_masked(value)
        return total.applied(self.build) if total else None

    def take_masked(self, value: Value) -> Masked | None:
        if value in self._waiting:
            self._settle(value)
        return self._totals.pop(value, None)

    def settle(self) -> None:
        """Add what waits. The array that was written comes last: the terms are made from it."""
        for value in sorted(self._waiting, key=lambda each: bool(self._waiting[each].overwritten)):
            self._settle(value)

    def _settle(self, value: Value) -> None:
        waiting = self._waiting.pop(value)
        if waiting.overwritten:
            total = self._replace(*waiting.overwritten, waiting.terms)
        elif not waiting.terms and not waiting.increments:
            return
        else:
            total = or_zeros(self.build, self.take(value), value)
            total = self._add_terms(total, gathered(self.build, waiting.terms))
        for increment in waiting.increments:
            total = increment(total)
        self.add(value, total)

    def _replace(self, part: View, total: Value, terms: list[Term]) -> Value:
        """Clear the part that was overwritten, and add the terms."""
        build = self.build
        if may_repeat(part):
            return self._add_terms(write(build, part, zeros(build, part.infer()), total), terms)
        kept = (x for x in terms if is_same(x.part, part) and _is_read(x.value, part, total))
        if found := next(kept, None):
            return self._add_terms(total, gathered(build, [x for x in terms if x is not found]))
        terms = gathered(build, terms, part)
        if any(term.is_replacing for term in terms):
            return self._add_terms(total, sorted(terms, key=lambda term: not term.is_replacing))
        same = [x for x in terms if is_same(x.part, part)] or [
            Term(part, zeros(build, part.infer()))
        ]
        # A term that is computed from the part needs no memory if it is added first.
        apart = [x for x in terms if _are_apart(x.part, part) and x not in same]
        rest = [x for x in terms if x not in same and x not in apart]
        return self._add_terms(
            total, [*apart, same[0]._replace(is_replacing=True), *same[1:], *rest]
        )

    def _add_terms(self, total: Value, terms: list[Term]) -> Value:
        """Those that replace a part must come before any other that reaches it."""
        build = self.build
        sums: dict[Hashable, Term] = {}
        for term in terms:
            if earlier := sums.get(key := (term.part.name, term.part.attributes)):
                term = earlier._replace(value=build(mhlo.ADD(earlier.value, term.value)))
            sums[key] = term
        for part, value, is_replacing in sums.values():
            total = (write if is_replacing else add_to)(build, part, value, total)
        return total


def _is_read(value: Value, part: View, array: Value) -> bool:
    op = value.producer
    return op is not None and is_same(op, part) and op.operands == (array,)


def _are_apart(one: View, other: View) -> bool:
    if not (isinstance(one, tensor.ExtractSlice) and isinstance(other, tensor.ExtractSlice)):
        return False
    return any(
        is_nonnegative(b.offsets[k] - a.offsets[k] - (a.sizes[k] - 1) * a.strides[k] - 1)
        for a, b in ((one, other), (other, one))
        for k in range(len(one.sizes))
    )
