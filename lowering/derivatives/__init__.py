"""Derivatives, from canonical MHLO to canonical MHLO.

Forward mode linearizes the ops between some variables and their outputs. Reverse mode does the
same, and then transposes the linear ops. What comes out is plain ops, so derivatives nest.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ...ir.builder import Builder
from ...ir.core import Block, Function, Op, Value, Values
from ...ir.dialects.derivatives import (
    CustomVjp,
    Derivative,
    PullBack,
    PushForward,
    StopGradient,
    Variables,
)
from ...ir.rewrite import Rules
from ..canonical import control
from ..canonical.dead_carries import remove_dead_carries
from ..canonical.simplify import simplify
from . import preparation, rules  # noqa: F401  (they register themselves)
from .checkpoints import checkpointed
from .linearize import linearize, raise_if_unavailable
from .regions import alias, block_of, cast_like, pruned
from .registry import or_zeros
from .replay import Replayer, results_of_effects, still_at_hand
from .reverse import Reversal

_canonical = simplify + control.rules
_prepared = _canonical + preparation.rules
_uncustomized, _unmarked = Rules(), Rules()


@_uncustomized.rule(CustomVjp)
def drop_rule(op: CustomVjp, build: Builder) -> Values:
    return op.outputs


@_unmarked.rule(Variables, StopGradient)
def drop_mark(op: Op, build: Builder) -> Values:
    return op.operands


def differentiate(function: Function, may_checkpoint: bool = True) -> Function:
    """Replace each op that asks for a derivative. The first in the function is an innermost one."""
    while function.find(Derivative):
        function = _prepared(function)
        remove_dead_carries(function)
        if found := list(_derivatives_in(function.body)):
            _expand_first(function, found, may_checkpoint)
    if function.find(CustomVjp):  # It would not verify without its variables.
        function = _uncustomized(function)
    function = (_unmarked + _canonical)(function)
    remove_dead_carries(function)
    raise_if_unavailable(function.body.ops)
    return function


def _blocks_in(block: Block) -> Iterator[Block]:
    yield block
    for op in block.walk():
        yield from op.regions


def _derivatives_in(block: Block) -> Iterator[tuple[Derivative, Block]]:
    for op in block.ops:
        if isinstance(op, Derivative):
            yield op, block
        for region in op.regions:
            yield from _derivatives_in(region)


def _expand_first(
    function: Function, found: list[tuple[Derivative, Block]], may_checkpoint: bool
) -> None:
    first, site = found[0]
    if not first.variables:
        _answer(first, site, Builder(Block()), [None] * len(first.results))
        return
    mark = first.variables[0].producer
    assert isinstance(mark, Variables)
    home = next(block for block in _blocks_in(function.body) if mark in block.ops)
    if isinstance(first, PushForward):
        _push_forward(first, site, home, _span(home, mark, first.outputs))
        return
    # The pullbacks of one run of a function share its tape.
    pulls = [
        (op, block)
        for op, block in found
        if isinstance(op, PullBack) and op.outputs == first.outputs
        if op.variables and op.variables[0].producer is mark
    ]
    _pull_back(pulls, home, _span(home, mark, first.outputs), may_checkpoint)


def _span(home: Block, mark: Variables, outputs: Values) -> slice:
    """The ops after the mark, up to the last that gives an output."""
    start, producers = home.ops.index(mark) + 1, {output.producer for output in outputs}
    ends = (k + 1 for k, op in enumerate(home.ops) if op in producers)
    return slice(start, max(start, *ends, 0))


def _results_of(ops: Iterable[Op]) -> list[Value]:
    return [result for op in ops for result in op.results]


def _answer(op: Derivative, site: Block, build: Builder, values: Sequence[Value | None]) -> None:
    """Put the builder's ops in the place of a derivative, whose results are the values."""
    build.location = op.location
    for result, value in zip(op.results, values, strict=True):
        alias(build, result, cast_like(build, or_zeros(build, value, result), result))
    position = site.ops.index(op)
    site.ops[position : position + 1] = build.block.ops


def _push_forward(op: PushForward, site: Block, home: Block, span: slice) -> None:
    """Tangents that are known in time go through the function with its values.

    Others go through a replay of it, of which only the loops and branches are not shared.
    """
    ops, build = home.ops[span], Builder(Block())
    is_in_time = site is home and set(op.seeds).isdisjoint(_results_of(home.ops[span.start - 1 :]))
    tangents = dict(zip(op.variables, op.seeds, strict=True))
    mixed = linearize(ops, tangents, is_reverse=False)
    if is_in_time:
        home.ops[span] = mixed
        _answer(op, site, build, [tangents.get(output) for output in op.outputs])
        return
    replayer = Replayer(build, still_at_hand(results_of_effects(ops)))
    replayer.inline(block_of((), mixed, ()), ())
    found = (tangents.get(output) for output in op.outputs)
    _answer(op, site, build, [each and replayer.value(each) for each in found])


def _pull_back(
    pulls: Sequence[tuple[PullBack, Block]], home: Block, span: slice, may_checkpoint: bool
) -> None:
    ops, outputs = home.ops[span], pulls[0][0].outputs
    inputs = {variable: Value(variable.type) for pull, _ in pulls for variable in pull.variables}
    tangents = dict(inputs)
    mixed = linearize(ops, tangents, is_reverse=True)
    found = [tangents.get(output) for output in outputs]
    needed = [*_results_of(ops), *filter(None, found)]
    mixed = pruned(mixed, needed)
    raise_if_unavailable(mixed)
    if may_checkpoint:
        mixed = checkpointed(mixed, list(inputs.values()), needed, is_replay=False)
    reversal = Reversal(forward := Builder(Block()), mixed, inputs.values())
    home.ops[span] = forward.block.ops
    for pull, site in pulls:
        build = Builder(Block())
        build.location, seeds = pull.location, zip(found, pull.seeds, strict=True)
        totals = reversal.pull_back(build, seeds, [inputs[each] for each in pull.variables])
        _answer(pull, site, build, totals)
