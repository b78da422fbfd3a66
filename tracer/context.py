"""The trace in progress on this thread."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..ir.builder import Builder
from ..ir.core import Block, Op, Value
from ..ir.dialects import mhlo, tensor
from ..ir.signature import Signature
from ..ir.sizes import Size, Sizes
from ..ir.types import BOOL
from .errors import refusal, user_location
from .facts import SizeFacts

_current: ContextVar[Trace | None] = ContextVar("trace", default=None)


class _LocatingBuilder(Builder):
    def prepare(self, op: Op) -> None:
        self.location = user_location()
        super().prepare(op)


class Trace:
    def __init__(self, signature: Signature) -> None:
        self.body = Block()
        self.build = _LocatingBuilder(self.body)
        self.signature = signature
        self.facts = SizeFacts()

    @contextmanager
    def active(self) -> Iterator[Trace]:
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)

    def check(self, pred: Value, error: type[Exception], message: str, *shown: Size) -> None:
        """Stage an error. Each `{}` in the message shows one of the sizes."""
        values = tuple(tensor.size_value(self.build, size) for size in shown)
        self.build.emit(mhlo.Check(pred, values, error, message))

    def compare(self, left: Size, direction: str, right: Size) -> Value:
        lhs, rhs = (tensor.size_value(self.build, size) for size in (left, right))
        return self.build(mhlo.Compare(lhs, rhs, direction))

    def require(
        self,
        left: Size,
        direction: str,
        right: Size,
        error: type[Exception],
        message: str,
        *shown: Size,
    ) -> None:
        """Raise unless `left` is "EQ" or "GE" to `right`: now if that is known, or else when run."""
        holds = (self.facts.equal if direction == "EQ" else self.facts.at_least)(left, right)
        examples = [self.facts.example(size) for size in shown]
        if holds is False and None not in examples:
            raise error(message.format(*map(self.facts.concrete, shown)))
        if not holds:
            never = self.build(mhlo.constant(False, BOOL))
            self.check(
                never if holds is False else self.compare(left, direction, right),
                error,
                message,
                *shown,
            )

    def reshaped_as(self, value: Value, shape: Sizes) -> Value:
        """A value whose shape has been shown to equal another, with that one as its type's."""
        return value if value.shape == shape else self.build(tensor.Cast(value, shape))


def is_tracing() -> bool:
    return _current.get() is not None


def current_trace() -> Trace:
    trace = _current.get()
    if trace is None:
        raise escaped()
    return trace


def escaped() -> Exception:
    return refusal(
        "a traced value was used after its function had been compiled",
        "Return it from the function instead of keeping it in a global, list or attribute.",
    )
