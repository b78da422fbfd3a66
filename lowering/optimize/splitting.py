"""Split what reads an assembled array where its source changes, so that it is never assembled.

`concatenate`, `stack` and `pad` are writes into a new array. A stencil on a padded array becomes
one kernel for the interior, which reads the array itself, and a small one for each edge and corner.
"""

from __future__ import annotations

import dataclasses
import functools

from ...ir.analysis import viewed_base
from ...ir.builder import Builder
from ...ir.core import Block, Function, Op, Value
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.bases import Pointwise, Routine, View, other_axes
from ...ir.layouts import permute
from ...ir.sizes import estimate, product
from ..analysis.combiners import identity_of, only_chooses, primitive_of
from ..analysis.costs import cost
from ..analysis.indexing import is_computable
from ..analysis.pieces import (
    MOST_PIECES,
    Pieces,
    one_piece,
    pieces_of,
    reduce_part,
    shape_of,
    starts_of,
    whole_box,
)
from ..analysis.users import users_in
from ..canonical.simplify import simplify, splat_scalar

# Elements of an assembled array that repay compiling and starting one more kernel.
ELEMENTS_FOR_A_PIECE = 2**12
# The code of all the pieces together, in vector instructions.
LONGEST_SPLIT_CODE = 640


def split_consumers(function: Function) -> Function | None:
    blocks = [function.body, *(region for op in function.body.walk() for region in op.regions)]
    found = [_Splitter(block).run() for block in blocks if any(map(_starts_assembly, block.ops))]
    return simplify(function) if any(found) else None


def _starts_assembly(op: Op) -> bool:
    if not isinstance(op, tensor.InsertSlice) or op.in_place:
        return False
    is_new = isinstance(op.dest.producer, tensor.Empty) or splat_scalar(op.dest)
    # A border on three axes gives 27 pieces, which take seconds to compile for unknown sizes.
    borders = sum(size != whole for size, whole in zip(op.sizes, op.dest.shape, strict=True))
    if borders > 2 and op.used_symbols:
        return False
    return bool(is_new) and _size(op.dest) >= 2 * ELEMENTS_FOR_A_PIECE


def _size(value: Value) -> int:
    return estimate(product(value.shape))


class _Splitter:
    """A value is *absorbed* if all its users can take it in pieces, so that it need not exist."""

    def __init__(self, block: Block) -> None:
        self.block, self.build, self.users = block, Builder(block), users_in(block)
        # The values that come of an assembled array, with its size; and those that only show one.
        self.derived: dict[Value, int] = {}
        self.moved: set[Value] = set()
        self.absorbed: set[Value] = set()
        self.pieces: dict[Value, Pieces] = {}
        for op in block.ops:
            self._trace(op)
        for value in reversed(self.derived):
            if value.shape and all(self._takes_pieces(op, value) for op in self.users[value]):
                self.absorbed.add(value)

    def _trace(self, op: Op) -> None:
        if isinstance(op, tensor.InsertSlice):
            if _starts_assembly(op) or (op.dest in self.moved and not op.in_place):
                self.derived[op.result] = _size(op.result)
                self.moved.add(op.result)
        elif isinstance(op, Pointwise | View | mhlo.Reduce) and len(op.results) == 1:
            if size := max(self.derived.get(each, 0) for each in op.operands):
                self.derived[op.result] = size
            if isinstance(op, View) and op.operand in self.moved:
                self.moved.add(op.result)

    def _takes_pieces(self, user: Op | None, value: Value) -> bool:
        if user is None or len(user.results) != 1:
            return False
        is_absorbed = user.result in self.absorbed
        if isinstance(user, tensor.InsertSlice) and value is not user.dest and not is_absorbed:
            # The first piece to be written would overwrite what the others read.
            return viewed_base(user.dest) not in _sources(value)
        if isinstance(user, Pointwise | mhlo.Reduce):
            return is_absorbed or self._is_stored(user.result)
        # Whether to compute an element again for each place where it shows is for fusion to decide.
        is_once = isinstance(user, View) and user.keeps_every_element
        return is_absorbed and (is_once or value in self.moved)

    def _is_stored(self, value: Value) -> bool:
        """Whether a value that is not absorbed is likely to be put in memory anyway."""
        users = self.users[value]
        return (
            not value.shape
            or sum(isinstance(user, tensor.ExtractSlice) for user in users) > 1
            or isinstance(value.producer, mhlo.Reduce)
            or any(self._needs_memory(user, value) for user in users)
        )

    def _needs_memory(self, user: Op | None, value: Value) -> bool:
        if isinstance(user, tensor.Update):
            return value is user.dest or user.result in self.absorbed
        if isinstance(user, Routine):
            return value not in user.streamed
        return user is None or not is_computable(user)

    def run(self) -> bool:
        ops, self.block.ops = self.block.ops, []
        has_changed = False
        for op in ops:
            self.build.location = op.location
            if new := self._split(op):
                self.build(last := tensor.Cast(new, new.shape))
                last.results, op.result.producer, has_changed = op.results, last, True
            else:
                self.block.ops.append(op)
        return has_changed

    def _known(self, value: Value) -> Pieces:
        return self.pieces.get(value) or one_piece(value, self.build)

    def _split(self, op: Op) -> Value | None:
        """What takes the place of the op's result, if it is made of pieces and has to exist."""
        if not (_starts_assembly(op) or any(each in self.pieces for each in op.operands)):
            return None
        if isinstance(op, tensor.InsertSlice) and op.result not in self.absorbed:
            pieces = self.pieces.get(op.source)
            return self._written(pieces, op) if pieces and self._pays(pieces, op.source) else None
        pieces = pieces_of(op, self._known, self.build)
        if pieces is None and isinstance(op, mhlo.Reduce):
            return self._combined(op)
        if pieces and op.result in self.absorbed:
            self.pieces[op.result] = pieces
        elif pieces and self._pays(pieces, result := op.result):
            ones = (1,) * len(result.shape)
            dest = self.build(tensor.Empty(result.shape, result.element))
            return self._written(
                pieces, tensor.InsertSlice(result, dest, (0,) * len(ones), result.shape, ones)
            )
        return None

    def _pays(self, pieces: Pieces, value: Value) -> bool:
        most = min(self.derived[value] // ELEMENTS_FOR_A_PIECE, MOST_PIECES)
        costs = (
            cost(op) for x in _sources(value, False) if (op := x.producer) and is_computable(op)
        )
        return len(pieces) <= most and len(pieces) * sum(costs) <= LONGEST_SPLIT_CODE

    def _written(self, pieces: Pieces, write: tensor.InsertSlice) -> Value:
        result, kept = write.dest, other_axes(len(write.sizes), write.dropped)
        for box, make in pieces:
            extents = dict(zip(kept, shape_of(box), strict=True))
            sizes = tuple(extents.get(axis, 1) for axis in range(len(write.sizes)))
            offsets = write.source_index(starts_of(box))
            result = self.build(
                dataclasses.replace(
                    write, source=make(box), dest=result, offsets=offsets, sizes=sizes
                )
            )
        return result

    def _combined(self, op: mhlo.Reduce) -> Value | None:
        """A reduction across the pieces, of which each starts from the init value."""
        primitive, identity = primitive_of(op.body, 0), identity_of(op.body, 0)
        start, pieces = mhlo.constant_value(op.init_values[0]), self._known(op.inputs[0])
        whole = whole_box(op.result.shape)
        if (
            primitive is None
            or not (only_chooses(op.body, 0) or (identity is not None and start == identity))
            or any(permute(piece.box, op.kept_axes) != whole for piece in pieces)
            or not self._pays(pieces, op.inputs[0])
        ):
            return None
        totals = (reduce_part(op, make(box), self.build) for box, make in pieces)
        return functools.reduce(lambda a, b: self.build(primitive(a, b)), totals)


def _sources(value: Value, past_writes: bool = True) -> set[Value]:
    """The arrays that a kernel for the value may compute or read."""
    found, pending = set[Value](), [value]
    while pending:
        if (value := pending.pop()).shape and value not in found:
            found.add(value)
            op = value.producer
            is_write = isinstance(op, tensor.InsertSlice) and not op.in_place
            if op and (is_computable(op) or (is_write and past_writes)):
                pending += op.operands
    return found
