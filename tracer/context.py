"""The trace in progress on this thread."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

from ..ir.builder import Builder
from ..ir.core import Block, Op, Value
from ..ir.dialects import mhlo, tensor
from ..ir.signature import Signature
from ..ir.sizes import Size, Sizes
from .errors import refusal, user_location
from .facts import SizeFacts

if TYPE_CHECKING:
    from .arrays.values import TracedArray

T = TypeVar("T")

MOST_TRACED_OPS = 50_000

_current: ContextVar[Trace | None] = ContextVar("trace", default=None)


class _LocatingBuilder(Builder):
    def __init__(self, block: Block) -> None:
        super().__init__(block)
        self.enclosing: list[Block] = []
        self.count = 0

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        self.enclosing.append(self.block)
        try:
            with super().inside(block):
                yield block
        finally:
            self.enclosing.pop()

    def prepare(self, op: Op) -> None:
        self.location = user_location()
        self.count += 1
        if self.count > MOST_TRACED_OPS:
            raise refusal(
                f"unrolling its loops and calls gives this function over {MOST_TRACED_OPS:,} ops",
                "Let its loops go through ranges or arrays, and write recursion as a loop.",
            )
        super().prepare(op)


class Trace:
    def __init__(self, signature: Signature) -> None:
        self.body = Block()
        self.build = _LocatingBuilder(self.body)
        self.signature = signature
        self.facts = SizeFacts()
        # Is told of each array that has been written to, and of its new contents.
        self.after_write: Callable[[TracedArray, Value], None] | None = None
        # An array, or a copy of it where a test fails, as one array that is dense in C order.
        self.copy_unless: Callable[[Value, TracedArray], TracedArray]
        self._built: dict[tuple[Block, Hashable], Any] = {}
        self._wordings: dict[BaseException, tuple[str, Sizes]] = {}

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

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` builds, unless code that always runs before this has built it already."""
        for block in (*self.build.enclosing, self.build.block):
            if (block, key) in self._built:
                return self._built[block, key]  # type: ignore[no-any-return]
        self._built[self.build.block, key] = made = make()
        return made

    def require(
        self,
        left: Size,
        direction: str,
        right: Size,
        error: type[Exception],
        message: str,
        *shown: Size,
    ) -> None:
        """Raise unless a comparison holds: now if that is known, or else when run."""
        holds = self.facts.decide(left, direction, right)
        if holds is False:
            raise self.failure(error, message, *shown)
        if holds or (direction == "GE" and self.facts.assume_at_least(left, right)):
            return
        self.once(
            (direction, left - right),
            lambda: self.check(self.compare(left, direction, right), error, message, *shown),
        )

    def failure(self, error: type[Exception], message: str, *shown: Size) -> Exception:
        """An error to raise now. It shows this call's sizes, and puts no guard on them."""
        examples = map(self.facts.example, shown)
        failure = error(message.format(*("?" if each is None else each for each in examples)))
        self._wordings[failure] = message, shown
        return failure

    def wording(self, error: BaseException) -> tuple[str, Sizes]:
        """The message and sizes with which `check` repeats an error rightly in later calls."""
        return self._wordings.get(error) or (str(error).replace("{", "{{").replace("}", "}}"), ())

    def reshaped_as(self, value: Value, shape: Sizes) -> Value:
        """A value whose shape has been shown to equal another, with that one as its type's."""
        return value if value.shape == shape else self.build(tensor.Cast(value, shape))


def shape_pattern(shape: Sizes) -> str:
    """The part of a message that shows a shape."""
    return f"({','.join(['{}'] * len(shape))}{',' if len(shape) == 1 else ''})"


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
