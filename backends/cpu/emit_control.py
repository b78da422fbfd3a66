"""LLVM for loops, branches, tasks and errors."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.analysis import captured_by
from ...ir.core import Block, Value, Values
from ...ir.dialects import lmhlo, scf, vector
from ...ir.sizes import Symbol, symbols_in
from ...ir.types import MemRef, sizes_of
from .descriptors import llvm_type
from .emit_memory import describe
from .emitter import FIRST_FAILURE, PYTHON_EXCEPTION, Emitter, emit
from .llvm import LIKELY, NULL, UNLIKELY, Code, Ref, i32, i64, struct

WORK_BETWEEN_POLLS = 2**25


def _types(values: Values) -> list[str]:
    return [llvm_type(value.type) for value in values]


@emit.register
def _(op: scf.For, emitter: Emitter) -> Sequence[Ref]:
    code = emitter.code
    lower, upper, step = map(emitter.size, (op.lower, op.upper, op.step))
    with emitter.size.loop():
        before = code.jump(header := code.label("for"))
        code.start(header)
        phis = code.phis(_types(op.body.arguments))
        index, *carries = phis.values
        code.proceed_if(code.compare("slt", index, upper), after := code.label("end"))
        results = emitter.block(op.body, phis.values)
    following = code.binary("add nsw", index, step)
    phis.add(before, [lower, *emitter.all(op.inits)])
    phis.add(code.jump(header), [following, *results])
    code.start(after)
    return carries


@emit.register
def _(op: scf.While, emitter: Emitter) -> Sequence[Ref]:
    code = emitter.code
    with emitter.size.loop():
        before = code.jump(header := code.label("while"))
        code.start(header)
        phis = code.phis(_types(op.carries))
        proceed, *passed = emitter.block(op.cond, phis.values)
        code.proceed_if(proceed, after := code.label("end"))
        results = emitter.block(op.body, passed)
    phis.add(before, emitter.all(op.inits))
    phis.add(code.jump(header), results)
    code.start(after)
    return passed


@emit.register
def _(op: scf.If, emitter: Emitter) -> Sequence[Ref]:
    code = emitter.code
    labels, after = (code.label("then"), code.label("else")), code.label("end")
    # What is done only if some lane needs it is rare, and should not take the others' registers.
    is_rare = isinstance(op.selector.producer, vector.Reduction) and not op.branches[1].ops
    code.branch(emitter[op.selector], *labels, UNLIKELY * is_rare)
    incoming = []
    for label, branch in zip(labels, op.branches, strict=True):
        code.start(label)
        results = emitter.block(branch, ())
        incoming.append((code.jump(after), results))
    code.start(after)
    phis = code.phis(_types(op.results))
    for block, results in incoming:
        phis.add(block, results)
    return phis.values


@emit.register
def _(op: scf.Parallel, emitter: Emitter) -> None:
    """The body becomes a function, which reads what it captures from a struct."""
    code, unit = emitter.code, emitter.unit
    values = tuple(captured_by(op.body))
    used = _symbols_used(op.body, values)
    symbols = [symbol for symbol in emitter.size.bound_symbols() if symbol in used]
    refs = [*map(emitter.size, symbols), *(ref for x in values for ref in _essentials(emitter, x))]
    passed = [ref for ref in dict.fromkeys(refs) if ref.name.startswith("%")]
    layout = struct([ref.type for ref in passed])

    def slot(code: Code, closure: Ref, k: int) -> Ref:
        return code.value("ptr", f"getelementptr {layout}, {closure}, i32 0, i32 {k}")

    task = Emitter(unit, Code(unit.module, unit.fresh_name("task"), "i32", ["ptr", "ptr", "i64"]))
    _, received, number = task.code.parameters
    closure, inside = code.alloca(layout), {}
    for k, ref in enumerate(passed):
        code.store(ref, slot(code, closure, k), align=1)
        inside[ref] = task.code.load(ref.type, slot(task.code, received, k), align=1)
    remaining = (inside.get(ref, ref) for ref in refs)
    for symbol in symbols:
        task.size.bind(symbol, next(remaining))
    for value in values:
        task.values[value] = next(remaining)
        if isinstance(value.type, MemRef):
            task.values[value] = describe(task, NULL, task[value], value.type, next(remaining))
    task.block(op.body, [number])
    if "work_done" in vars(task):  # A task's own count may be too small ever to reach a poll.
        _poll(task)
    task.finish()
    function, count = unit.module.first_like(task.code.name), emitter.size(op.count)
    shown = i64(max((integers for _, _, integers in unit.failures), default=0))
    job = function, closure, count, shown
    emitter.pass_on(code.call("i32", "sw_parallel", emitter.context, *job))


def _essentials(emitter: Emitter, value: Value) -> list[Ref]:
    """Another core must fetch whatever is passed, and a descriptor's sizes follow from its type."""
    if not isinstance(type := value.type, MemRef):
        return [emitter[value]]
    descriptor = emitter.descriptor(value)
    return [
        descriptor.aligned(),
        i64(type.offset) if isinstance(type.offset, int) else descriptor.offset(),
    ]


def _symbols_used(block: Block, captured: Values) -> frozenset[Symbol]:
    in_types = symbols_in(*(size for value in captured for size in sizes_of(value.type)))
    return in_types.union(*(op.used_symbols for op in block.walk()))


@emit.register
def _(op: lmhlo.Poll, emitter: Emitter) -> None:
    code = emitter.code
    done = code.binary("add", code.load("i64", emitter.work_done), emitter.size(op.work))
    code.store(done, emitter.work_done)
    is_early = code.compare("ult", done, i64(WORK_BETWEEN_POLLS))
    code.branch(is_early, after := code.label("after"), poll := code.label("poll"), LIKELY)
    code.start(poll)
    code.store(i64(0), emitter.work_done)
    _poll(emitter)
    code.jump(after)
    code.start(after)


def _poll(emitter: Emitter) -> None:
    emitter.require(emitter.code.call("i1", "sw_poll", emitter.context), i32(PYTHON_EXCEPTION))


@emit.register
def _(op: lmhlo.Assert, emitter: Emitter) -> None:
    failures = emitter.unit.failures
    failures.append((op.error, op.message, len(op.shown)))
    status = i32(FIRST_FAILURE + len(failures) - 1)
    emitter.require(emitter[op.condition], status, emitter.all(op.shown))
