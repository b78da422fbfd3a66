"""The trace in progress on this thread."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ..ir.builder import Builder
from ..ir.core import Block, Op, Value, Values
from ..ir.dialects import mhlo, tensor
from ..ir.signature import Signature
from ..ir.sizes import Size, Sizes
from .errors import Cursor, TraceError, active, over_budget, refusal, user_location
from .facts import SizeFacts

if TYPE_CHECKING:
    from .arrays.values import TracedArray
    from .capture import Recipe

T = TypeVar("T")

# The reasons of a check whose failure is no error, and of one whose error Python would not raise.
ASSUMED, FINAL = "compiled code assumes this", "only compiled code checks this"
# The reason of a loop that takes a step or two on average, as a hash table's loops do.
AMORTIZED = "it takes constant time on average"


class _LocatingBuilder(Builder):
    def __init__(self, block: Block) -> None:
        super().__init__(block)
        self.enclosing: list[Block] = []
        self.count, self.budget = 0, math.inf
        # Sees each op that has effects or writes, and is given the way to emit it.
        self.intercept: Callable[[Op, Callable[[Op], Values]], Values] | None = None

    def emit(self, op: Op) -> Values:
        if self.intercept and (op.destinations or (not op.regions and op.has_effects)):
            return self.intercept(op, super().emit)
        return super().emit(op)

    @contextmanager
    def unobserved(self) -> Iterator[None]:
        intercept, self.intercept = self.intercept, None
        try:
            yield
        finally:
            self.intercept = intercept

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
        if self.count > self.budget:
            raise over_budget(
                f"unrolling its loops and calls gives this function over {self.budget:,} ops",
                "Let its loops go through ranges or arrays, and write recursion as a loop.",
            )
        super().prepare(op)


class Trace(Cursor):
    """One attempt to trace a call. `marks` are what earlier attempts have learnt."""

    def __init__(self, signature: Signature, marks: set[Hashable] | None = None) -> None:
        self.marks = set() if marks is None else marks
        self.body = Block()
        self.build = _LocatingBuilder(self.body)
        self.signature = signature
        self.facts = SizeFacts()
        # The values of rank 0 that are NumPy's, and not Python's numbers.
        self.numpy_scalars: list[Value] = []
        # Is told of each array that has been written to, and of its new contents.
        self.after_write: Callable[[TracedArray, Value], None] | None = None
        # Takes a host call, its arguments, keywords and result. It gives a result to go on with.
        self.after_host_call: Callable[..., object] | None = None
        # How many derivatives are being taken of the code that is traced.
        self.derivative_depth = 0
        # An array, or a copy of it where a test fails, as one array that is dense in C order.
        self.copy_unless: Callable[[Value, TracedArray], TracedArray]
        # How a call makes an object that is in a pool. It gives None for any other.
        self.pooled_recipe: Callable[[object], Recipe | None] = lambda thing: None
        self._parts: dict[type, object] = {}
        self._built: dict[tuple[Block, Hashable], Any] = {}
        self._wordings: dict[BaseException, tuple[str, Sizes]] = {}

    @contextmanager
    def active(self) -> Iterator[Trace]:
        token = active.set(self)
        try:
            yield self
        finally:
            active.reset(token)
            self._parts.clear()

    def attach(self, part: T) -> T:
        """Keep the state of a higher layer, such as the interpreter's, while this is active."""
        self._parts[type(part)] = part
        return part

    def has_part(self, kind: type) -> bool:
        return kind in self._parts

    def part(self, kind: type[T]) -> T:
        if kind not in self._parts:
            raise escaped()
        return cast(T, self._parts[kind])

    def check(self, pred: Value, error: type[Exception], message: str, *shown: Size) -> None:
        """Stage an error. Each `{}` in the message shows one of the sizes."""
        values = tuple(tensor.size_value(self.build, size) for size in shown)
        self.build.emit(mhlo.Check(pred, values, error, message))

    def assume(self, pred: Value, message: str, error: type[Exception] = TraceError) -> None:
        """Stage a test of what the code that follows needs, though Python would go on without it.

        Where there is no Python to go on in, the error is raised.
        """
        self.build.emit(mhlo.Check(pred, (), error, message).because(ASSUMED))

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

    def recall(self, key: Hashable) -> object:
        """What `once` would give without building anything, or else None."""
        blocks = (*self.build.enclosing, self.build.block)
        return next((self._built[x, key] for x in blocks if (x, key) in self._built), None)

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
    return active.get() is not None


def current_trace() -> Trace:
    trace = active.get()
    if not isinstance(trace, Trace):
        raise escaped()
    return trace


def escaped() -> Exception:
    return refusal(
        "a traced value was used after its function had been compiled",
        "Return it from the function instead of keeping it in a global, list or attribute.",
    )
