"""Random numbers, calls out of compiled code, and the tokens that order transfers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from ..ir.core import Value, Values
from ..ir.dialects import mhlo
from ..ir.sizes import Symbol
from ..ir.types import Tensor
from ..tracer.context import current_trace
from ._building import builder, element, emit, fitted, one, peers, several, shape_of, value

# The shape and dtype of each result.
Results = Sequence[tuple[Sequence[int | None], DTypeLike]]


@builder
def rng(a: Any, b: Any, shape: Sequence[int], rng_distribution: str) -> Value:
    """New numbers on each run: "UNIFORM" in [a, b), or "NORMAL" with mean a and deviation b."""
    a, b = peers(a, b)
    return one(mhlo.Rng(a, b, shape_of(shape), rng_distribution))


@builder
def rng_bit_generator(
    rng_algorithm: str, initial_state: Any, shape: Sequence[int], dtype: DTypeLike = "uint32"
) -> Values:
    """The next state and XLA's bits, by "THREE_FRY", "PHILOX" or "DEFAULT". States are uint64."""
    state, facts = value(initial_state), current_trace().facts
    state = fitted(state, enumerate(facts.concrete(size) or 2 for size in state.shape))
    return emit(mhlo.RngBitGenerator(state, rng_algorithm, shape_of(shape), element(dtype)))


@builder
def custom_call(call_target_name: str, *inputs: Any, results: Results = ()) -> Values:
    """Call a registered function, which gives a tuple of arrays as `results` describes them.

    A Python function may choose each size that is None.
    """
    types, new_sizes = list[Tensor](), list[Symbol]()
    for shape, dtype in results:
        chosen = {axis: Symbol() for axis, size in enumerate(shape) if size is None}
        fixed = iter(shape_of(size for size in shape if size is not None))
        sizes = tuple(chosen.get(axis) or next(fixed) for axis in range(len(shape)))
        types.append(Tensor(sizes, element(dtype)))
        new_sizes += chosen.values()
    op = mhlo.CustomCall(
        tuple(map(value, inputs)), call_target_name, tuple(types), tuple(new_sizes)
    )
    op.target()
    return emit(op)


@builder
def create_token() -> Value:
    """A token that nothing comes before."""
    return one(mhlo.CreateToken())


@builder
def after_all(*inputs: Any) -> Value:
    """A token that comes after all the given ones."""
    return one(mhlo.AfterAll(tuple(map(value, inputs))))


@builder
def infeed(token: Any, results: Results, infeed_config: str = "") -> Values:
    """Wait for the next item on `infeed_queue(infeed_config)`. Gives its arrays, then a token."""
    types = tuple(Tensor(shape_of(shape), element(dtype)) for shape, dtype in results)
    return emit(mhlo.Infeed(value(token), types, infeed_config))


@builder
def outfeed(inputs: Any, token: Any, outfeed_config: str = "") -> Value:
    """Put a tuple of arrays on `outfeed_queue(outfeed_config)`. Gives a token."""
    return one(mhlo.Outfeed(tuple(map(value, several(inputs))), value(token), outfeed_config))
