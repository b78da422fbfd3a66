"""Gathers, scatters and masks. The transpose of each is another."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Callable, Sequence

from ....ir.dialects import mhlo, tensor
from ....ir.dialects.derivatives import NotDifferentiable
from ....ir.dialects.searches import Compress
from ....ir.sizes import Sizes, fits, product
from ....ir.types import I32, I64, U64
from .regions import overwrites, primitive_of, takes_an_extreme
from .terms import Linear, Maker, Share, Term, is_linear_op, linearizes, transposes

is_linear_op(mhlo.Gather, Compress)


class Places:
    """The windows of an array that a gather reads, or that a scatter writes."""

    def __init__(self, make: Maker, addressing: mhlo.Addressing, window: Sizes) -> None:
        self.make, self.addressing, self.window = make, addressing, window
        self.indices, self.spans = make(addressing.indices), addressing.spans(window)
        self.shape = addressing.joined(addressing.batch_shape, window)

    def _starts_and_limits(self) -> tuple[Term, Term]:
        """The start indices as `i64`, and the largest that fit."""
        at, starts = self.addressing, self.indices
        starts = (starts.minimum(2**63 - 1) if starts.element is U64 else starts).to(I64)
        limits = starts.like(0)
        for k, axis in enumerate(at.start_dims):
            last = starts.like(self.make.size(at.operand.shape[axis] - self.spans[axis]))
            place = k and self.make.places(starts.shape, at.index_vector_dim)
            limits = place.eq(k).select(last, limits) if isinstance(place, Term) else last
        return starts, limits

    def clamp(self) -> None:
        starts, limits = self._starts_and_limits()
        self.indices = starts.minimum(limits).maximum(0)

    def are_within(self) -> Term:
        """For each element of the windows, whether its window lies within the array."""
        at, (starts, limits) = self.addressing, self._starts_and_limits()
        vector = [at.index_vector_dim] if at.index_vector_dim < starts.rank else []
        holds = ((starts >= 0) & (starts <= limits)).reduce(vector, True, operator.and_)
        return holds.broadcast(self.shape, at.batch_dims)

    def _of(self, array: Term) -> mhlo.Addressing:
        return self.addressing._replace(operand=array.value, indices=self.indices.value)

    def read(self, array: Term) -> Term:
        return self.make(self._of(array).gather(self.spans))

    def write(self, array: Term, updates: Term, combine: Callable[[Term, Term], Term]) -> Term:
        body = self.make.combiner(array.element, combine)
        return self.make(self._of(array).scatter(updates.value, body))

    def add(self, array: Term, updates: Term) -> Term:
        return self.write(array, updates, operator.add)

    def are_last(self) -> Term:
        """For each element of the windows, whether no later window overwrites it."""
        element = I32 if fits(count := product(self.shape), 32) else I64
        numbers = self.make(mhlo.Iota((count,), element, 0)).reshape(self.shape)
        # Only what has been written is read, so this takes no time in the array's own size.
        board = self.make(tensor.Empty(self.addressing.operand.shape, element))
        return self.read(self.write(board, numbers, _second)).eq(numbers)


def _second(old: Term, new: Term) -> Term:
    return new


@transposes(mhlo.Gather)
def scatter_back(op: mhlo.Gather, make: Maker, _: object, cotangent: Term) -> Share:
    def add(total: Term) -> Term:
        places = Places(make, op.addressing, op.window_shape)
        places.clamp()
        return places.add(total, cotangent)

    return add


@linearizes(mhlo.Scatter)
def scatter(op: mhlo.Scatter, make: Maker, *tangents: Linear) -> Linear:
    body = op.update_computation
    if len(op.inputs) > 1:
        raise NotDifferentiable("no derivative of a scatter of several arrays is known")
    (x, _, u), (dx, _, du), result = make.all(op.operands), tangents, make(op.result)
    primitive, places = primitive_of(body), Places(make, op.addressing, op.window_shape)
    if primitive in (mhlo.ADD, mhlo.SUBTRACT) and not du:
        return dx
    if primitive in (mhlo.ADD, mhlo.SUBTRACT) or overwrites(body):
        inputs, updates = ((t or like.like(0)).value for t, like in ((dx, x), (du, u)))
        return make(dataclasses.replace(op, inputs=(inputs,), updates=(updates,), in_place=False))
    scale = None
    if takes_an_extreme(body):
        by_x, by_u = x.eq(result).to(x.element), u.eq(places.read(result)).to(x.element)
        scale = 1 / places.add(by_x, by_u)
    elif primitive is mhlo.MULTIPLY:
        by_x, by_u = _other_factors(places, x, u)
    elif primitive is mhlo.DIVIDE:
        by_x, by_u = places.write(x.like(1), u, operator.truediv), -places.read(result) / u
    else:
        raise NotDifferentiable("no derivative of a scatter by this function is known")
    change = dx * by_x if dx else x.like(0)
    change = places.add(change, du * by_u) if du else change
    return change * scale if scale else change


def _other_factors(places: Places, x: Term, u: Term) -> tuple[Term, Term]:
    """For each factor of a product, that of the others.

    The zeros are counted, and are also summed, since a second derivative goes through them.
    """
    rest = places.write(x.or_one(), u.or_one(), operator.mul)
    count = places.add(x.eq(0).to(I64), u.eq(0).to(I64))
    zeros = places.add(x.eq(0).select(x, 0), u.eq(0).select(u, 0))

    def without(own: Term, rest: Term, count: Term, zeros: Term) -> Term:
        count, zeros = count - own.eq(0).to(I64), zeros - own.eq(0).select(own, 0)
        return rest / own.or_one() * count.eq(0).select(1, count.eq(1).select(zeros, 0))

    return without(x, rest, count, zeros), without(u, *map(places.read, (rest, count, zeros)))


@transposes(mhlo.Scatter)
def gather_back(op: mhlo.Scatter, make: Maker, is_linear: Sequence[bool], c: Term) -> list[Linear]:
    body, places = op.update_computation, Places(make, op.addressing, op.window_shape)
    counts = [places.are_within()]
    if overwrites(body) and not op.unique_indices and product(op.addressing.batch_shape) != 1:
        counts.append(places.are_last())
    share = functools.reduce(operator.and_, counts).select(places.read(c), 0)
    rest = places.write(c, share.like(0), _second) if overwrites(body) and is_linear[0] else c
    return [rest, None, -share if primitive_of(body) is mhlo.SUBTRACT else share]


@transposes(Compress)
def expand(op: Compress, make: Maker, _: object, cotangent: Term) -> list[Share]:
    def add(total: Term) -> Term:
        positions = make(Compress(op.mask, make.places(total.shape, 0).value, op.count))
        return take(total, positions, 0).add(total, cotangent)

    return [None, add]


def take(array: Term, positions: Term, axis: int, is_along: bool = False) -> Places:
    """The places of `np.take`, for a vector of positions, or those of `np.take_along_axis`."""
    others = tuple(k for k in range(array.rank) if k != axis)
    windows, batching = ((), others) if is_along else (others, ())
    operands = array.value, positions.value
    addressing = mhlo.Addressing(
        *operands, windows, (axis,), (axis,), positions.rank, batching, batching
    )
    return Places(array.make, addressing, tuple(array.shape[k] for k in windows))
