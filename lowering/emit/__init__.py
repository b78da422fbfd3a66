"""Kernels become loops over explicit vectors, and rank-0 tensors become scalars."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import singledispatchmethod

from ...ir.builder import Builder
from ...ir.core import Block, Function, Op, Returned, Value, Values, types_of
from ...ir.dialects import arith, func, lmhlo, memref, mhlo, scf, tensor
from ...ir.dialects.bases import Pointwise, Routine
from ...ir.dialects.flow import Branch
from ...ir.numbers import Number
from ...ir.rewrite import remove_dead_code
from ...ir.sizes import Symbol
from ...ir.target import Target
from ...ir.types import I64, Tensor, Type, Types
from ..analysis.accesses import part_count
from ..analysis.buffers import VIEWS
from ..analysis.work import is_brief, work_of
from ..schedule.kernels import inside
from ..schedule.steps import stepping_kernel
from ..schedule.tasks import Surroundings
from . import elements, indexed, reductions, scalars  # noqa: F401  (they register rules)
from .access import Array, from_stored, to_stored
from .delayed_stores import fill_one_block_behind
from .kernel import Kernel, Stack
from .nests import fill
from .overflow import check_allocation, check_kernel
from .pointwise import lower_pointwise
from .routines import run_routine
from .rows import output_arrays, when
from .scalars import Scalar, flatten, real_number
from .steps import fill_after_steps


def lower_to_loops(function: Function, target: Target) -> Function:
    return lower_with_record(function, target)[0]


def lower_with_record(function: Function, target: Target) -> tuple[Function, dict[Op, list[Op]]]:
    """Also gives the ops that each op has become."""
    lowering = _Lowering(Surroundings(target), function, {})
    return lowering.function(), lowering.made_from


def _lowered_types(types: Iterable[Type]) -> Types:
    return tuple(
        lowered
        for type in types
        for lowered in (
            [type.element.real.signless] * part_count(type.element)
            if isinstance(type, Tensor)
            else [type]
        )
    )


class _Lowering:
    """Maps each value to those that replace it: two for a complex scalar, and otherwise one."""

    def __init__(
        self, around: Surroundings, source: Function, made_from: dict[Op, list[Op]]
    ) -> None:
        self.name, self.main, self.build = source.name, source.body, Builder(Block())
        self.around, self.stack = around, Stack(self.build.block, [])
        self.values: dict[Value, Values] = {}
        self.loops: list[scf.For | scf.While] = []
        self.made_from, self.may_poll = made_from, True
        self.callees: dict[tuple[Function, bool], Function] = {}

    def function(self) -> Function:
        body = self.region(self.main, has_own_stack=True)
        remove_dead_code(body)
        strides, roles = (None,) * len(body.arguments), (Returned(),) * len(body.results)
        return Function(self.name, body, strides, roles)

    def region(self, block: Block, has_own_stack: bool = False) -> Block:
        def body(*arguments: Value) -> Values:
            if has_own_stack:
                self.stack = Stack(self.build.block, [])
            self._define(block.arguments, arguments)
            self._lower_all(block.ops)
            return self._all(block.results)

        return self.build.region(_lowered_types(types_of(block.arguments)), body)

    def _lower_all(self, ops: Iterable[Op]) -> None:
        for op in ops:
            self.build.location, first = op.location, len(self.build.block.ops)
            self._define(op.results, self.lower(op))
            self.made_from[op] = self.build.block.ops[first:]

    def _body_of(self, loop: scf.For | scf.While | scf.Parallel, is_task: bool = False) -> Block:
        outer = self.around, self.stack
        self.around = inside(loop, self.around)
        body = self.region(loop.body, has_own_stack=is_task)
        self.around, self.stack = outer
        return body

    def _loop_body(self, loop: scf.For | scf.While) -> Block:
        self.loops.append(loop)
        body = self._body_of(loop)
        self.loops.pop()
        has_poll = any(getattr(op, "polls", False) for op in loop.body.ops)
        if self.may_poll and not (is_brief(loop) or has_poll):
            with self.build.inside(body):
                self.build.emit(lmhlo.Poll(work_of(loop.body, with_loops=False)))
        return body

    def _kernel_for(self, op: lmhlo.Fusion) -> Kernel:
        kernel = Kernel(self.build, self.around, self.stack)
        kernel.scheduled = dict(zip(op.nested_loops, op.nests[1:], strict=False))
        pairs = zip(op.body.arguments, op.inputs, strict=True)
        kernel.buffers = {inner: self._one(operand) for inner, operand in pairs if inner.shape}
        may_share = not isinstance(op.body.results[0].producer, Routine)
        kernel.arrays = Array.all_of(self.build, kernel.buffers, may_share)
        return kernel

    def _pass_scalars(self, op: lmhlo.Fusion, kernel: Kernel) -> None:
        pairs = zip(op.body.arguments, op.inputs, strict=True)
        kernel.scalars.update((inner, self._scalar(x)) for inner, x in pairs if not inner.shape)

    def _run_inside(self, loop: scf.For, fusion: lmhlo.Fusion) -> None:
        views = [op for op in loop.body.ops if isinstance(op, VIEWS)]
        self._lower_all(views)
        kernel = self._kernel_for(fusion)

        def start_step(step: Symbol) -> None:
            self.build(arith.ToIndex(self.build(arith.FromIndex(step)), loop.index))
            self._lower_all(op for op in loop.body.ops if op is not fusion and op not in views)
            self._pass_scalars(fusion, kernel)

        outputs = output_arrays(kernel, self._all(fusion.outputs), fusion.body.results)
        fill_after_steps(kernel, fusion, outputs, (loop.lower, loop.upper), start_step)

    def _define(self, old: Values, new: Sequence[Value]) -> None:
        remaining = iter(new)
        for value in old:
            self.values[value] = tuple([next(remaining) for _ in _lowered_types([value.type])])

    def _all(self, values: Iterable[Value]) -> Values:
        return tuple(lowered for value in values for lowered in self.values[value])

    def _one(self, value: Value) -> Value:
        (lowered,) = self.values[value]
        return lowered

    def _scalar(self, value: Value) -> Scalar:
        return scalars.take(self.build, value.element, iter(self.values[value]))

    @singledispatchmethod
    def lower(self, op: Op) -> Values:
        return self.build.emit(op.rebuilt(self._one, {}, self.region))

    @lower.register
    def _(self, op: memref.Alloc) -> Values:
        check_allocation(self.build, op)
        return self.build.emit(op.rebuilt(self._one, {}, self.region))

    @lower.register(tensor.Extract)
    @lower.register(tensor.FromElements)
    def _(self, op: Op) -> Values:
        return self._all(op.operands)

    @lower.register
    def _(self, op: mhlo.Constant) -> Values:
        return flatten([scalars.constant(self.build, op.value, op.result.element)])

    @lower.register
    def _(self, op: Pointwise) -> Values:
        return flatten([lower_pointwise(op, *map(self._scalar, op.operands))])

    @lower.register
    def _(self, op: mhlo.Check) -> Values:
        if mhlo.constant_value(op.pred):  # It has only kept passes from moving writes.
            return ()
        shown = flatten(real_number(self._scalar(value)).to(I64) for value in op.shown)
        return self.build.emit(lmhlo.Assert(self._one(op.pred), shown, op.error, op.message))

    @lower.register
    def _(self, op: func.Call) -> Values:
        around = replace(self.around, loops=())
        if (key := (op.callee, around.is_in_task)) not in self.callees:
            self.callees[key] = _Lowering(around, op.callee, self.made_from).function()
        return self.build.emit(func.Call(op.sizes, self._all(op.inputs), self.callees[key]))

    @lower.register
    def _(self, op: mhlo.ArmExit) -> Values:
        return self.build.emit(mhlo.ArmExit(self._all(op.state), op.number, op.types))

    @lower.register
    def _(self, op: mhlo.DisarmExit) -> Values:
        if op.polls and self.loops and not is_brief(self.loops[-1]):
            self.build.emit(lmhlo.Poll(work_of(self.loops[-1].body, with_loops=False)))
        return self.build.emit(mhlo.DisarmExit(()))

    @lower.register
    def _(self, op: lmhlo.Load) -> Values:
        if op.element.kind == "c":
            array = Array.of(self.build, self._one(op.memref), op.element)
            return flatten([array.load(array.position(op.index))])
        stored = self.build(memref.Load(self._one(op.memref), op.index))
        return flatten([from_stored(Number(self.build, stored), op.element)])

    @lower.register
    def _(self, op: lmhlo.Store) -> Values:
        scalar, buffer = self._scalar(op.value), self._one(op.memref)
        if isinstance(scalar, Number):
            return self.build.emit(memref.Store(to_stored(scalar).value, buffer, op.index))
        array = Array.of(self.build, buffer, scalar.element)
        array.store(scalar, array.position(op.index))
        return ()

    @lower.register
    def _(self, op: scf.For) -> Values:
        if kernel := stepping_kernel(op):
            lower, upper = (Number.of_size(self.build, size) for size in (op.lower, op.upper))
            self._define(op.carries, inits := self._all(op.inits))
            when(lower < upper, lambda: self._run_inside(op, kernel))
            return inits
        inits, body = self._all(op.inits), self._loop_body(op)
        return self.build.emit(scf.For(op.lower, op.upper, op.step, inits, body, op.lanes))

    @lower.register
    def _(self, op: scf.Parallel) -> Values:
        """A function with a parallel loop may be called from a task too."""
        if self.around.is_in_task or op.count == 1:
            return self.build.emit(scf.For(0, op.count, 1, (), self._body_of(op)))
        return self.build.emit(scf.Parallel(op.count, self._body_of(op, is_task=True)))

    @lower.register
    def _(self, op: lmhlo.Uninterrupted) -> Values:
        outer, self.may_poll = self.may_poll, False
        self._lower_all(op.body.ops)
        self.may_poll = outer
        return self._all(op.body.results)

    @lower.register
    def _(self, op: scf.While) -> Values:
        cond, body = self.region(op.cond), self._loop_body(op)
        return self.build.emit(scf.While(self._all(op.inits), cond, body))

    @lower.register
    def _(self, op: Branch) -> Values:
        branches = tuple(map(self.region, op.branches))
        return self.build.emit(type(op)(self._one(op.selector), branches, _lowered_types(op.types)))

    @lower.register
    def _(self, op: lmhlo.Fusion) -> Values:
        check_kernel(self.build, op)
        kernel = self._kernel_for(op)
        self._pass_scalars(op, kernel)
        results = _run_kernel(kernel, op, self._all(op.outputs))
        kernel.release_scratch()
        return flatten(results)


def _run_kernel(kernel: Kernel, op: lmhlo.Fusion, outputs: Values) -> Sequence[Scalar]:
    results = op.body.results
    if isinstance(root := results[0].producer, Routine):
        return run_routine(root, kernel, outputs)
    if not outputs:
        return [kernel.element(result, ()) for result in results]
    arrays = output_arrays(kernel, outputs, results)
    if op.reach:
        fill_one_block_behind(kernel, arrays[0], results[0], op.reach)
    else:
        pairs = list(zip(arrays, results, strict=True))
        fill(kernel, pairs, results[0].shape, loops=op.nests[0] if op.nests else None)
    return ()
