"""LLVM for loops, branches and errors."""

from collections.abc import Sequence

from ...ir.core import Values
from ...ir.dialects import lmhlo, scf, vector
from .descriptors import llvm_type
from .emit_tasks import call_outlined, is_worth_outlining
from .emitter import Emitter, emit
from .failures import FIRST_CHECK, Check
from .llvm import LIKELY, UNLIKELY, Ref, i32, i64

WORK_BETWEEN_POLLS = 2**25


def _types(values: Values) -> list[str]:
    return [llvm_type(value.type) for value in values]


@emit.register
def _(op: scf.For, emitter: Emitter) -> Sequence[Ref]:
    if emitter.outlines_loops and is_worth_outlining(op):
        call_outlined(op, emitter)
        return ()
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
def _(op: lmhlo.Poll, emitter: Emitter) -> None:
    code = emitter.code
    done = code.binary("add", code.load("i64", emitter.work_done), emitter.size(op.work))
    code.store(done, emitter.work_done)
    is_early = code.compare("ult", done, i64(WORK_BETWEEN_POLLS))
    code.branch(is_early, after := code.label("after"), poll := code.label("poll"), LIKELY)
    code.start(poll)
    code.store(i64(0), emitter.work_done)
    emitter.poll()
    code.jump(after)
    code.start(after)


@emit.register
def _(op: lmhlo.Assert, emitter: Emitter) -> None:
    checks = emitter.unit.checks
    checks.append(Check(op.error, op.message, len(op.shown), op.location))
    status = i32(FIRST_CHECK + len(checks) - 1)
    emitter.require(emitter[op.condition], status, emitter.all(op.shown))
