"""Group ops into kernels, each an `mhlo.fusion`.

Going from consumers to producers, each value is either recomputed at every index where a kernel
reads it, kept a row at a time within one kernel, or stored whole by a kernel of its own.
"""

from __future__ import annotations

import dataclasses
import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from ...ir.analysis import captured_by, inputs_of, viewed_base
from ...ir.builder import Builder, Copier
from ...ir.core import Block, Function, Op, Value, Values, types_of
from ...ir.dialects import lmhlo, mhlo, scf, tensor
from ...ir.dialects.bases import Pointwise, Routine, View
from ...ir.dialects.flow import Branch
from ...ir.rewrite import remove_dead_code
from ...ir.sizes import Sizes, estimate, product
from ...ir.support.records import entity
from ..analysis.costs import cost
from ..analysis.indexing import Read, evaluations, is_computable, loop_nest, reads

# What a stored value costs for each element written and read, in vector instructions.
STORE_COST = 6
LOAD_COST = 1
# Rows this long fill a vector and stay in the cache.
CACHED_ROW_LENGTHS = range(16, 2**15 + 1)
# Kernels are emitted by recursion, and LLVM is slower than linear in the length of a loop body.
DEEPEST_KERNEL = 96
# What these add to the depth: a gather loads each lane, and a rotation nests the index in itself.
_DEPTHS: dict[type[Op], int] = {mhlo.Gather: 8, lmhlo.Rotate: 16}
# How often one op's code may be emitted. Each `x[:h] + x[h:]` doubles that, yet recomputes nothing.
MOST_COPIES = 32
# Elements from which it matters how many arrays are held at once.
LARGE_TEMPORARY = 2**14


def group_kernels(function: Function) -> Function:
    body = _Grouper(_Plan(function.body)).region(function.body)
    remove_dead_code(body)
    return function.with_body(body)


@entity
class _Kernel:
    position: int


class _Plan:
    """Decides which ops are `inlined` into the kernels that read them, and which are `roots`.

    Each root, and each value that must be stored, comes with the reason.
    """

    def __init__(self, body: Block) -> None:
        self.inlined: set[Op] = set()
        self.roots: dict[Op, str] = {}
        self.cached_axes: dict[Op, int] = {}
        self._stored: dict[Value, str] = {}
        # For each value: the kernels that read it, at which index, and how far below their root.
        self._uses: dict[Value, dict[tuple[_Kernel, Sizes], int]] = defaultdict(dict)
        self._next_write: dict[Value, int] = {}
        self._costs, self._held = _recomputation_costs(body), _temporaries_held(body)
        self._next_temporary = math.inf
        self._block(body)

    def _block(self, block: Block) -> None:
        self._store(block.results, "it is passed on from a loop's body or a branch")
        next_temporary = math.inf
        for position, op in reversed(list(enumerate(block.ops))):
            self._next_temporary = next_temporary
            self._decide(op, position)
            next_temporary = position if _makes_temporary(op) else next_temporary
            for base in map(viewed_base, _overwritten_by(op)):
                if base.shape:
                    self._next_write[base] = position
        # Kernels do not reach across blocks, except for values that read no memory.
        used = (value for value in captured_by(block) if self._uses[value] and not is_free(value))
        self._store(used, "it is read inside a later loop or branch")

    def _store(self, values: Iterable[Value], reason: str) -> None:
        self._stored.update(dict.fromkeys(values, reason))

    def _decide(self, op: Op, position: int) -> None:
        if isinstance(op, tensor.Update) and op.source.shape:
            self._store([op.dest], "part of it is overwritten")
            self._record([Read(op.source, loop_nest(op.source.shape))], _Kernel(position), 0)
        elif isinstance(op, Routine):
            self.roots[op] = f"{_title(op)} gives its whole result at once"
            self._store(_operands_in_memory(op), f"{_title(op)} needs it in memory")
            # It writes in any order, so to what it reads it is a kernel after its own write.
            streams = [Read(value, loop_nest(value.shape)) for value in op.streamed]
            self._record(streams, _Kernel(position + 1), 0)
        elif not is_computable(op) or not any(value.shape for value in op.operands + op.results):
            self._store(op.operands, f"{_title(op)} needs it in memory")
            for region in op.regions:
                self._block(region)
        else:
            self._store((x for region in op.regions for x in captured_by(region)), "it is captured")
            self._place(op, position)

    def _place(self, op: Op, position: int) -> None:
        uses = {use: depth for value in op.results for use, depth in self._uses[value].items()}
        shape = op.results[0].shape
        reasons = (self._stored[value] for value in op.results if value in self._stored)
        must_store = next(reasons, "" if shape else "it is a scalar")
        if must_store and isinstance(op, View) and _is_best_viewed(op):
            self._stored[op.operand] = must_store
            return
        if is_free(op.results[0]) or (not must_store and self._inlines(op, uses)):
            self.inlined.add(op)
            for (kernel, index), depth in uses.items():
                self._record(reads(op, index), kernel, depth + _DEPTHS.get(type(op), 1))
        elif not must_store and (row := self._cached_row(op, uses)):
            self.inlined.add(op)
            self.cached_axes[op] = len(row)
            index = row + loop_nest(shape[len(row) :], row)
            self._record(reads(op, index), next(iter(uses))[0], max(uses.values()) + 1)
        else:
            repeats = "its elements are read many times, and recomputing them would cost more"
            must_store = must_store or self._obstacle(op, uses) or repeats
        if must_store:
            self.roots[op] = must_store
            self._record(reads(op, loop_nest(shape)), _Kernel(position), 1)

    def _record(self, found: list[Read] | None, kernel: _Kernel, depth: int) -> None:
        for value, index in found or ():
            uses = self._uses[value]
            uses[kernel, index] = max(depth, uses.get((kernel, index), 0))

    def _inlines(self, op: Op, uses: dict[tuple[_Kernel, Sizes], int]) -> bool:
        if isinstance(op, View):
            return True
        size = estimate(product(op.results[0].shape))
        computed = sum(estimate(evaluations(index)) for _, index in uses)
        recomputing = (computed - size) * self._costs[op]
        return (
            not self._obstacle(op, uses) and recomputing <= size * STORE_COST + computed * LOAD_COST
        )

    def _obstacle(self, op: Op, uses: dict[tuple[_Kernel, Sizes], int]) -> str:
        """Why an op must not move down into the kernels that read it, if there is a reason."""
        latest = max((kernel.position for kernel, _ in uses), default=0)
        if self._held[op] > 1 and self._next_temporary < latest:
            return "computing it now frees memory for the next large result"
        # Moved past that write, the op would force a copy of the whole array.
        writes = (self._next_write.get(viewed_base(operand), latest) for operand in op.operands)
        if min(writes, default=latest) < latest:
            return "what it is computed from is overwritten before it is used"
        if len(uses) > MOST_COPIES:
            return "its code would be repeated in too many places"
        return "the kernel that reads it is too long" * (
            max(uses.values(), default=0) >= DEEPEST_KERNEL
        )

    def _cached_row(self, op: Op, uses: dict[tuple[_Kernel, Sizes], int]) -> Sizes:
        """The leading indices that all reads share, if the rest is worth keeping in a buffer."""
        if len(op.results) > 1 or len({kernel for kernel, _ in uses}) > 1:
            return ()
        shape, indices = op.result.shape, [index for _, index in uses]
        for shared in reversed(range(1, len(shape))):
            row, *others = {index[:shared] for index in indices}
            if not others and estimate(evaluations(row)) == estimate(product(shape[:shared])) > 1:
                fits = estimate(product(shape[shared:])) in CACHED_ROW_LENGTHS
                return row if fits and not self._obstacle(op, uses) else ()
        return ()


def _title(op: Op) -> str:
    if isinstance(op, scf.For | scf.While | Branch):
        return "a branch" if isinstance(op, Branch) else "a loop"
    return f"`{getattr(op, 'call_target_name', None) or getattr(op, 'ufunc', op.name)}`"


def _operands_in_memory(op: Routine) -> set[Value]:
    return set(Counter(inputs_of(op)) - Counter(op.streamed))


def is_free(value: Value) -> bool:
    """Whether an array is made from scalars and indices alone."""
    base = viewed_base(value)
    is_source = not base.shape or isinstance(base.producer, mhlo.Iota)
    return bool(value.shape) and is_source and _is_linear_view(value, base)


def _is_linear_view(value: Value, base: Value) -> bool:
    while value is not base and value.producer and is_computable(value.producer):
        value = value.producer.operands[0]
    return value is base


def _is_best_viewed(op: View) -> bool:
    """Whether a view that is wanted in memory should be one, rather than a kernel's result."""
    if not op.operand.shape or is_free(op.operand):
        return False
    base = viewed_base(op.operand).producer
    reads_everything = op.keeps_every_element or isinstance(op, mhlo.BroadcastInDim)
    return reads_everything or base is None or not is_computable(base)


def _overwritten_by(op: Op) -> list[Value]:
    if isinstance(op, scf.For | scf.While):
        return list(op.inits)
    if isinstance(op, Branch):
        return [
            value
            for branch in op.branches
            for inner in branch.ops
            for value in _overwritten_by(inner)
        ]
    return list(op.destinations)


def _makes_temporary(op: Op) -> bool:
    is_large = any(estimate(product(value.shape)) >= LARGE_TEMPORARY for value in op.results)
    return is_large and not op.destinations and isinstance(op, Routine | mhlo.CustomCall)


def _temporaries_held(body: Block) -> Counter[Op]:
    """For each op, the large results of routines that only it, or what only it reads, needs."""
    consumers = Counter(value for op in body.walk() for value in set(op.operands))
    held: Counter[Op] = Counter()
    for op in body.walk():
        sources = (x.producer for x in set(op.operands) if consumers[x] == 1 and x.producer)
        is_passed_on = isinstance(op, Pointwise | View)
        held[op] = sum(held[each] for each in sources) if is_passed_on else _makes_temporary(op)
    return held


def _recomputation_costs(body: Block) -> dict[Op, int]:
    """The cost of one element of each op, with that of the producers which only it reads."""
    consumers = Counter(value for op in body.walk() for value in set(op.operands))
    costs: dict[Op, int] = {}
    for op in body.walk():
        if op.results and (found := reads(op, (0,) * len(op.results[0].shape))) is not None:
            costs[op] = cost(op)
            for value, index in set(found):
                is_private = consumers[value] == 1 and not isinstance(op, mhlo.BroadcastInDim)
                each = (
                    costs.get(value.producer, LOAD_COST)
                    if is_private and value.producer
                    else LOAD_COST
                )
                costs[op] += estimate(evaluations(index)) * (
                    each if value.shape and not is_free(value) else 0
                )
    return costs


class _Grouper(Copier):
    """Copies a function, with a fusion in place of each root."""

    def __init__(self, plan: _Plan) -> None:
        super().__init__(Builder(Block()))
        self.plan = plan

    def copy(self, op: Op) -> Values:
        if isinstance(op, tensor.Update) and op.source.shape:
            (source,) = self._fusion((op.source,), None)
            write = op.rebuilt(self.value, self.sizes, self.region)
            return self.build.emit(dataclasses.replace(write, source=source))
        if op in self.plan.roots and not self._is_memory_view(op):
            return self._fusion(op.results, op)
        if op in self.plan.inlined and not self._is_memory_view(op):
            return op.results
        return super().copy(op)

    def _is_computed_in_kernels(self, value: Value) -> bool:
        op = value.producer
        return op is not None and op in self.plan.inlined and not self._is_memory_view(op)

    def _is_memory_view(self, op: Op) -> bool:
        """Views of stored arrays stay outside kernels, which read through them."""
        return (
            isinstance(op, View)
            and bool(op.operand.shape)
            and not self._is_computed_in_kernels(op.operand)
        )

    def _fusion(self, results: Values, root: Op | None) -> Values:
        ops: dict[Op, None] = {}
        inputs: dict[Value, None] = {}
        in_memory = _operands_in_memory(root) if isinstance(root, Routine) else set()

        def visit(value: Value) -> None:
            op = value.producer
            is_inlined = self._is_computed_in_kernels(value) and value not in in_memory
            if op is None or not (is_inlined or op is root):
                inputs[value] = None
            elif op not in ops:
                for operand in inputs_of(op):
                    visit(operand)
                ops[op] = None

        def body(*arguments: Value) -> list[Value]:
            inner = Copier(self.build, self.sizes)
            inner.values.update(zip(inputs, arguments, strict=True))
            for op in ops:
                copies = inner.copy(op)
                if op in self.plan.cached_axes:
                    copies = self.build.emit(lmhlo.RowCache(copies[0], self.plan.cached_axes[op]))
                inner.values.update(zip(op.results, copies, strict=True))
            return list(map(inner.value, results))

        visit(results[0])
        operands = tuple(map(self.value, inputs))
        fusion = mhlo.Fusion(operands, self.build.region(types_of(operands), body))
        overlaps = "it is written over elements that its kernel has yet to read"
        return self.build.emit(fusion.because(self.plan.roots[root] if root else overlaps))
