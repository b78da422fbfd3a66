"""Building parts of a loop's range, for transforms that split it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from ...ir.builder import Builder
from ...ir.core import Value, Values, types_of
from ...ir.dialects import mhlo, scf, tensor
from ...ir.sizes import Size, Symbol, ceildiv, estimate, is_nonnegative, minimum, mod
from ...ir.types import Index
from ..batching.vectorize import independent_iterations_to_array_ops

# The reason of a loop that is what remains of a transformed one.
REMAINDER = "it runs the iterations that the faster form cannot"


def new_loop(
    build: Builder,
    bounds: tuple[Size, Size],
    inits: Values,
    body: Callable[[Symbol, Values], Iterable[Value]],
    limits: tuple[Size, Size] | None = None,
) -> scf.For:
    """A loop that is in no block yet. Proofs take its index to lie within the `limits`."""
    lower, upper = limits or bounds
    middle = (estimate(bounds[0]) + estimate(bounds[1])) // 2
    index = Symbol("i", lower, upper - 1, middle).renewed({})
    block = build.region([Index(index), *types_of(inits)], lambda _, *xs: body(index, xs))
    loop = scf.For(*bounds, 1, inits, block)
    build.prepare(loop)
    return loop


def part_of(
    build: Builder,
    loop: scf.For,
    bounds: tuple[Size, Size],
    inits: Values,
    sizes: Mapping[Symbol, Size] | None = None,
) -> scf.For:
    """A loop over some of another's iterations."""

    def body(index: Symbol, carries: Values) -> Values:
        arguments = (loop.body.arguments[0], *carries)
        return build.inline(loop.body, arguments, {**(sizes or {}), loop.index: index})

    return new_loop(build, bounds, inits, body)


def run_part(build: Builder, loop: scf.For, bounds: tuple[Size, Size], inits: Values) -> Values:
    """Run some iterations as they are."""
    if is_nonnegative(bounds[0] - bounds[1]):
        return inits
    if bounds[1] - bounds[0] == 1:
        return build.inline(loop.body, (loop.body.arguments[0], *inits), {loop.index: bounds[0]})
    return build.emit(part_of(build, loop, bounds, inits).because(REMAINDER))


def limits_of(loop: scf.For) -> tuple[Size, Size]:
    """What is known of the index, which may be more than its loop's bounds say."""
    lower, upper = loop.index.lower, loop.index.upper
    return (loop.lower, loop.upper) if lower is None or upper is None else (lower, upper + 1)


def strip_mine(
    build: Builder, loop: scf.For, length: int, strip: Callable[[Size, Size, Values], Values]
) -> Values:
    """`strip` takes its first index, its length, which is at least 1, and the carries."""
    trips = loop.upper - loop.lower
    if isinstance(trips, int) and 0 < trips <= length:
        return strip(loop.lower, trips, loop.inits)

    def body(number: Symbol, carries: Values) -> Values:
        start = loop.lower + number * length
        if mod(trips, length) == 0:
            return strip(start, length, carries)
        # The mask changes nothing, but keeps the symbol and its range from being folded away.
        sizes = minimum(loop.upper - start, length), 2**31 - 1
        rest = build(mhlo.AND(*(tensor.size_value(build, size) for size in sizes)))
        symbol = Symbol("n", 1, length, max(min(estimate(trips), length), 1))
        return strip(start, tensor.as_size(build, rest, symbol), carries)

    strips = new_loop(build, (0, ceildiv(trips, length)), loop.inits, body)
    return build.emit(strips.because(REMAINDER))


def vectorized(build: Builder, loop: scf.For) -> Values | None:
    """The results of a loop as whole-array ops, if its iterations are independent."""
    results = independent_iterations_to_array_ops(loop, build)
    return (results,) if isinstance(results, Value) else results


def attempt(build: Builder, make: Callable[[], Values | None]) -> Values | None:
    """Keep what `make` builds only if it gives results."""
    block = build.region((), lambda: make() or ())
    return build.inline(block, ()) if block.results else None


def if_it_runs(build: Builder, loop: scf.For, make: Callable[[], Values | None]) -> Values | None:
    """As `attempt`, for code that stands for a loop and needs it to have an iteration."""
    if is_nonnegative(loop.upper - loop.lower - 1):
        return attempt(build, make)
    taken = build.region((), lambda: make() or ())
    if not taken.results:
        return None
    lower, upper = (tensor.size_value(build, size) for size in (loop.lower, loop.upper))
    runs = build(tensor.Extract(build(mhlo.Compare(lower, upper, "LT"))))
    branches = taken, build.region((), lambda: loop.inits)
    return build.emit(scf.If(runs, branches, types_of(loop.inits)))
