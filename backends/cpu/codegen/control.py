"""LLVM for loops, branches and errors."""

import itertools
from collections.abc import Sequence

from ....ir.core import Values
from ....ir.dialects import lmhlo, scf, vector
from ....ir.sizes import estimate
from ....ir.types import Vector
from ..entry.failures import FIRST_CHECK, Check
from ..llvm import LIKELY, UNLIKELY, Ref, i32, i64
from .descriptors import llvm_type
from .emitter import Emitter, emit
from .tasks import call_outlined, is_worth_outlining

WORK_BETWEEN_POLLS = 2**25


# Which loops have their bodies repeated. Each copy has its own test for the end.
LEAST_UNROLLED_TRIPS, MOST_UNROLLED_OPS, UNROLLED_COPIES = 10_000, 40, 4


def _types(values: Values) -> list[str]:
    return [llvm_type(value.type) for value in values]


@emit.register
def _(op: scf.For, emitter: Emitter) -> Sequence[Ref]:
    if emitter.outlines_loops and is_worth_outlining(op):
        call_outlined(op, emitter)
        return ()
    code = emitter.code
    lower, upper, step = map(emitter.size, (op.lower, op.upper, op.step))
    inits = emitter.all(op.inits)
    with emitter.size.loop():
        before = code.jump(header := code.label("for"))
        code.start(header)
        phis = code.phis(_types(op.body.arguments))
        (index, *carries), after, ends = phis.values, code.label("end"), []
        for _ in range(_copies_of(op)):
            ends.append((code.block, carries))
            code.proceed_if(code.compare("slt", index, upper), after)
            carries = list(emitter.block(op.body, [index, *carries]))
            index = code.binary("add nsw", index, step)
    phis.add(before, [lower, *inits])
    phis.add(code.jump(header), [index, *carries])
    return _join(emitter, after, op.body.arguments[1:], ends)


def _join(
    emitter: Emitter, label: str, values: Values, incoming: Sequence[tuple[str, Sequence[Ref]]]
) -> list[Ref]:
    """Start a block that several jump to, each with its own results."""
    emitter.code.start(label)
    phis = emitter.code.phis(_types(values))
    for block, results in incoming:
        phis.add(block, results)
    return phis.values


def _copies_of(loop: scf.For) -> int:
    """A brief scalar body that branches spends much of its time in the jump back to its start."""
    if estimate(loop.upper - loop.lower) < LEAST_UNROLLED_TRIPS or loop.step != 1:
        return 1
    ops = list(itertools.islice(loop.body.walk(), MOST_UNROLLED_OPS + 1))
    is_scalar = not any(isinstance(each.type, Vector) for op in ops for each in op.results)
    has_only_branches = {type(op) for op in ops if op.regions} == {scf.If}
    is_brief = len(ops) <= MOST_UNROLLED_OPS
    return UNROLLED_COPIES if is_scalar and has_only_branches and is_brief else 1


@emit.register
def _(op: scf.While, emitter: Emitter) -> Sequence[Ref]:
    code, inits = emitter.code, emitter.all(op.inits)
    with emitter.size.loop():
        before = code.jump(header := code.label("while"))
        code.start(header)
        phis = code.phis(_types(op.carries))
        proceed, *passed = emitter.block(op.cond, phis.values)
        code.proceed_if(proceed, after := code.label("end"))
        results = emitter.block(op.body, passed)
    phis.add(before, inits)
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
    return _join(emitter, after, op.results, incoming)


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
    check = Check(op.error, op.message, len(op.shown), op.location)
    # A kernel's loop has a copy of its check for the last vector. An export lists each status.
    if not (op.reason and checks[-1:] == [check] and checks[-1].location is op.location):
        checks.append(check)
    status = i32(FIRST_CHECK + len(checks) - 1)
    emitter.require(emitter[op.condition], status, emitter.all(op.shown))
