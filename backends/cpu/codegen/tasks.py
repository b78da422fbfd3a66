"""Loops that become functions of their own: for the thread pool, or to keep `main` short."""

from ....ir.analysis import captured_by
from ....ir.core import Block, Value, Values
from ....ir.dialects import func, lmhlo, memref, mhlo, scf
from ....ir.sizes import Size, Symbol, estimate
from ....ir.types import Index, MemRef, sizes_of
from ..llvm import NULL, Code, Ref, i32, i64, struct
from .descriptors import Place
from .emitter import Emitter, emit
from .ufuncs import prepare_tasks


@emit.register
def _(op: scf.Parallel, emitter: Emitter) -> None:
    job = *_outlined(op.body, emitter), emitter.size(op.count), i64(emitter.unit.most_shown)
    suits_workers = prepare_tasks(op, emitter)
    polls = any(isinstance(each, lmhlo.Poll | func.Call) for each in op.body.walk())
    flags = emitter.code.cast("zext", suits_workers, "i32"), i32(int(polls))
    emitter.pass_on(emitter.code.call("i32", "sw_parallel", emitter.context, *job, *flags))


@emit.register
def _(op: lmhlo.ThreadCount, emitter: Emitter) -> Ref:
    return emitter.code.call("i64", "sw_threads_for", emitter.context, emitter.size(op.tasks))


def is_worth_outlining(loop: scf.For) -> bool:
    """Whether a loop only reads and writes memory, and for long enough to repay a call."""
    ops = list(loop.body.walk())
    counted_or_held = lmhlo.Poll, memref.Alloc, memref.Dealloc, mhlo.ArmExit, func.Call
    is_long = any(op.regions for op in ops) or estimate(loop.upper - loop.lower) >= 32
    is_plain = not any(isinstance(op, counted_or_held) for op in ops)
    return is_long and is_plain and not loop.results


def call_outlined(loop: scf.For, emitter: Emitter) -> None:
    body = Block([Index(Symbol())])
    body.ops.append(loop)
    function, closure = _outlined(body, emitter)
    emitter.pass_on(emitter.code.call_pointer("i32", function, emitter.context, closure, i64(0)))


def _outlined(body: Block, emitter: Emitter) -> tuple[Ref, Ref]:
    """A function for a block that takes an index, and a struct of what it captures."""
    code, unit = emitter.code, emitter.unit
    values = tuple(captured_by(body))
    sizes = emitter.size.parts_in_scope(_sizes_used(body, values))
    refs = [*map(emitter.size, sizes), *(ref for x in values for ref in _essentials(emitter, x))]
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
    task.size.inherit(emitter.size, {size: next(remaining) for size in sizes})
    for value in values:
        if isinstance(value.type, MemRef):
            task.places[value] = Place(NULL, next(remaining), next(remaining))
        else:
            task.values[value] = next(remaining)
    task.block(body, [number])
    if "work_done" in vars(task):  # A task's own count may be too small ever to reach a poll.
        task.poll()
    task.finish()
    return unit.module.first_like(task.code.name), closure


def _essentials(emitter: Emitter, value: Value) -> list[Ref]:
    """Another core must fetch whatever is passed, and a descriptor's sizes follow from its type."""
    if not isinstance(type := value.type, MemRef):
        return [emitter[value]]
    place = emitter.places[value]
    return [place.aligned, i64(type.offset) if isinstance(type.offset, int) else place.offset]


def _sizes_used(block: Block, captured: Values) -> set[Size]:
    ops = list(block.walk())
    values = [*captured, *(result for op in ops for result in op.results)]
    in_types = (size for value in values for size in sizes_of(value.type))
    return {*in_types, *(size for op in ops for size in op.sizes_used)}
