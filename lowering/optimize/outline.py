"""Make a function of code that is repeated, as a large helper or an unrolled body is.

The tracer inlines everything, which is always right. This finds runs of ops that have come from the
same lines and are wired alike, so that the later stages and LLVM see each of them once.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Container, Hashable, Iterator, Sequence
from typing import NamedTuple

from ...ir.analysis import inputs_of
from ...ir.builder import Builder, Copier
from ...ir.core import Block, Function, Op, Returned, Value, Values, types_of
from ...ir.dialects import func, mhlo
from ...ir.dialects.bases import View
from ...ir.dialects.flow import Branch
from ...ir.fingerprint import Fingerprint
from ...ir.rewrite import Rules, remove_dead_code
from ...ir.sizes import Size, Symbol, estimate, product, substitute_all, symbols_in
from ...ir.types import Index, sizes_of, substitute_type

# Kernels do not fuse across a call. So a function has at least this many ops,
SHORTEST_FUNCTION = 40
# spares the later stages this many,
FEWEST_OPS_SAVED = 150
# and computes this many elements for each one that it returns.
WORK_PER_RESULT = 8
# In a loop it also computes this many in all: a loop of less is better vectorized, or in registers.
LEAST_WORK_IN_LOOPS = 50_000
# A run's length is chosen by comparing it with this many later ones.
_MOST_COMPARED = 32

inlining = Rules()


@inlining.rule(func.Call)
def _inline_where_more_is_known(op: func.Call, build: Builder) -> Values | None:
    """A size has turned out to be static, and the callee's types no longer fit."""
    body = op.callee.body
    declared = (*op.parameters, *types_of(body.results))
    if list(map(str, declared)) == [str(each.type) for each in (*op.inputs, *op.results)]:
        return None
    inlined = Block()
    inlined.arguments, inlined.ops = body.arguments[len(op.sizes) :], body.ops
    inlined.results = body.results
    return build.inline(inlined, op.inputs, op.bindings)


class _Run(NamedTuple):
    """Consecutive ops, less those that are remade wherever they are needed."""

    ops: list[Op]
    # What they take from around them.
    symbols: list[Symbol]
    inputs: list[Value]
    remade: list[Op]

    @property
    def values(self) -> list[Value]:
        return [value for op in self.ops for value in op.results]


class _Site(NamedTuple):
    run: _Run
    callee: Function
    results: Values


def outline(function: Function) -> Function:
    sites = dict(_sites_in(function.body, is_in_loop=False))
    if not sites:
        return function
    # A symbol that only bounds others may have lost its definition, and so cannot be passed.
    given = (size for each in function.body.arguments for size in sizes_of(each.type))
    defined = _defined_by(function.body.ops) | symbols_in(*given)
    sites = {op: site for op, site in sites.items() if defined.issuperset(site.run.symbols)}
    body = _Caller(sites).region(function.body)
    remove_dead_code(body)
    return function.with_body(body)


def _sites_in(block: Block, is_in_loop: bool) -> Iterator[tuple[Op, _Site]]:
    """Each op that a call is to replace, with that call."""
    if sum(1 for _ in block.walk()) < SHORTEST_FUNCTION + FEWEST_OPS_SAVED:
        return
    ops, replaced = [op for op in block.ops if not _is_remade(op)], set[Op]()
    found = list(_repeats_in(ops))
    last_uses = _last_uses(ops, block.results) if found else {}
    for repeats in found:
        alike = defaultdict(list)
        for run in map(_run_of, repeats):
            alike[_digest(run)].append(run)
        for runs in alike.values():
            for site in _sites_for(runs, last_uses, is_in_loop):
                replaced.update(site.run.ops)
                yield from ((op, site) for op in site.run.ops)
    for op in ops:
        is_open = isinstance(op, mhlo.While | Branch) and op not in replaced
        for region in op.regions[isinstance(op, mhlo.While) :] if is_open else ():
            yield from _sites_in(region, is_in_loop or isinstance(op, mhlo.While))


def _is_remade(op: Op) -> bool:
    """Whether an op costs nothing. The tracer has merged those of different runs."""
    is_view = isinstance(op, View) and bool(op.result.shape)
    return is_view or isinstance(op, mhlo.Constant | mhlo.Iota)


def _within(op: Op) -> list[Op]:
    return [op, *op.nested()]


def _length(ops: Sequence[Op]) -> int:
    return sum(len(_within(op)) for op in ops)


# ---- Finding repeats


def _repeats_in(ops: list[Op]) -> Iterator[list[list[Op]]]:
    """Sets of runs that have the same kinds of op from the same lines, and do not overlap."""
    numbers: dict[Hashable, int] = {}
    keys: list[int | None] = [
        numbers.setdefault(_key(op), len(numbers)) if _can_move(op) else None for op in ops
    ]
    totals = [0, *itertools.accumulate(len(_within(op)) for op in ops)]
    positions = defaultdict(list)
    for position, key in enumerate(keys):
        positions[key].append(position)

    def matched(first: int, other: int, most: int) -> int:
        pairs = zip(keys[first : first + most], keys[other : other + most], strict=False)
        return sum(1 for _ in itertools.takewhile(lambda x: x[0] == x[1] is not None, pairs))

    def starts_for(first: int, count: int, matches: dict[int, int]) -> list[int]:
        starts = [first]
        for other, length in matches.items():
            starts += [other] * (length >= count and other >= starts[-1] + count)
        return starts

    first = 0
    while first < len(ops):
        later = [k for k in positions[keys[first]] if k > first] if keys[first] is not None else []
        matches = {k: matched(first, k, k - first) for k in later[:_MOST_COMPARED]}
        lengths = {count: totals[first + count] - totals[first] for count in matches.values()}
        saved = {
            count: length * (len(starts_for(first, count, matches)) - 1)
            for count, length in sorted(lengths.items())
            if length >= SHORTEST_FUNCTION
        }
        if not saved:
            first += 1
            continue
        # Long runs have few boundaries, and what repeats within them is outlined in its turn.
        count = max(count for count in saved if 2 * saved[count] >= max(saved.values()))
        starts = starts_for(first, count, {k: matched(first, k, count) for k in later})
        yield [ops[start : start + count] for start in starts]
        for start in starts:
            keys[start : start + count] = [None] * count


def _key(op: Op) -> Hashable:
    static = () if op.sizes_used else (x for x in op.attributes if type(x) in (int, tuple))
    return op.name, op.location, *static


def _can_move(op: Op) -> bool:
    """A callee may fail a check. It has no other effect, and no exit of its own."""
    effects = {type(each) for each in _within(op) if each.has_effects and not each.regions}
    return effects <= {mhlo.Check} and not any(each.writes_in_place for each in _within(op))


def _last_uses(ops: list[Op], results: Values) -> dict[Value | Symbol, Op | None]:
    """None stands for the block's terminator."""
    last: dict[Value | Symbol, Op | None] = {}
    for op in [*ops, None]:
        run = _run_of([op]) if op else _run_of([], results)
        last |= dict.fromkeys((*run.inputs, *run.symbols), op)
    return last


def _run_of(ops: list[Op], others: Values = (), shared: Container[Value] = ()) -> _Run:
    """A constant float is an input, so that it may differ, unless it is `shared`."""
    own, remade, inputs = set(ops), dict[Op, None](), dict[Value, None]()

    def visit(value: Value) -> None:
        is_parameter = _is_constant_float(value) and value not in shared
        if (op := value.producer) is None or is_parameter or not (op in own or _is_remade(op)):
            inputs[value] = None
        elif op not in own and op not in remade:
            for operand in op.operands:
                visit(operand)
            remade[op] = None

    for value in (*(each for op in ops for each in inputs_of(op)), *others):
        visit(value)
    used = _symbols_of([*ops, *remade], list(inputs)) - _defined_by(ops)
    return _Run(ops, sorted(used, key=hash), list(inputs), list(remade))


def _is_constant_float(value: Value) -> bool:
    return type(value.producer) is mhlo.Constant and not value.shape and value.element.kind == "f"


def _defined_by(ops: Sequence[Op]) -> set[Symbol]:
    return {symbol for op in ops for each in _within(op) for symbol in each.defined_symbols}


def _symbols_of(ops: Sequence[Op], values: Sequence[Value] = ()) -> set[Symbol]:
    """Those that the ops and values mention, and those that their ranges do."""
    inner = [each for op in ops for each in _within(op)]
    mentioned = [*values, *(value for op in inner for value in op.results)]
    sizes: list[Size] = [size for value in mentioned for size in sizes_of(value.type)]
    sizes += (size for op in inner for size in op.sizes_used)
    found, pending = set[Symbol](), set(symbols_in(*sizes))
    while pending:
        found.add(symbol := pending.pop())
        pending |= symbols_in(*(x for x in (symbol.lower, symbol.upper) if x is not None)) - found
    return found


# ---- Making the calls


class _Callee(Copier):
    """Copies a run, and remakes what it needs at the first use."""

    def __init__(self, run: _Run) -> None:
        super().__init__(Builder(Block()))
        self._run, self._remade = run, set(run.remade)
        for symbol in run.symbols:
            self.sizes[symbol] = symbol.renewed(self.sizes)

    def function(self, results: Values) -> Function:
        run = self._run
        indices = [substitute_type(Index(symbol), self.sizes) for symbol in run.symbols]
        types = [*indices, *(substitute_type(value.type, self.sizes) for value in run.inputs)]

        def body(*arguments: Value) -> Values:
            self.values.update(zip(run.inputs, arguments[len(indices) :], strict=True))
            for op in run.ops:
                self._add(op)
            return tuple(map(self.value, results))

        block = self.build.region(types, body)
        return Function("outlined", block, (None,) * len(types), (Returned(),) * len(results))

    def _add(self, op: Op) -> None:
        for value in inputs_of(op):
            if value not in self.values and value.producer in self._remade:
                self._add(value.producer)
        self.values.update(zip(op.results, self.copy(op), strict=True))


def _digest(run: _Run) -> str:
    return Fingerprint(_Callee(run).function(()), with_locations=False).digest


def _sites_for(
    runs: list[_Run], last_uses: dict[Value | Symbol, Op | None], is_in_loop: bool
) -> list[_Site]:
    """No site, unless a call is possible and pays."""
    if _length(runs[0].ops) * (len(runs) - 1) < FEWEST_OPS_SAVED:
        return []
    columns = list(zip(*(run.inputs for run in runs), strict=True))
    varying = {value for column in columns if len(set(column)) > 1 for value in column}
    shared = {column[0] for column in columns} - varying
    runs, needed = [_run_of(run.ops, shared=shared) for run in runs], set[int]()
    for run in runs:
        own, first = set(run.ops), run.ops[0]
        needed.update(k for k, x in enumerate(run.values) if last_uses.get(x, first) not in own)
        if any(last_uses.get(symbol, first) not in own for symbol in _defined_by(run.ops)):
            return []
    results = [tuple(run.values[k] for k in sorted(needed)) for run in runs]
    callee = _Callee(runs[0]).function(results[0])
    work = _work(callee.body)
    is_worth_it = work >= WORK_PER_RESULT * sum(map(_elements, callee.body.results))
    if not is_worth_it or (is_in_loop and work < LEAST_WORK_IN_LOOPS):
        return []
    sites = [_Site(run, callee, given) for run, given in zip(runs, results, strict=True)]
    fit = (_call(site, site.run.inputs, {}).infer() == types_of(site.results) for site in sites)
    return sites if all(fit) else []


def _elements(value: Value) -> int:
    return estimate(product(value.shape))


def _work(block: Block) -> int:
    """The elements that are computed. An update of an array is taken to be of few."""
    ops = (op for op in block.walk() if not (_is_remade(op) or op.destinations or op.regions[1:]))
    return sum(_elements(value) for op in ops for value in op.results)


def _call(site: _Site, inputs: Sequence[Value], sizes: dict[Symbol, Size]) -> Op:
    return func.Call(substitute_all(tuple(site.run.symbols), sizes), tuple(inputs), site.callee)


class _Caller(Copier):
    """Copies a function, with a call in place of the first op of each run."""

    def __init__(self, sites: dict[Op, _Site]) -> None:
        super().__init__(Builder(Block()))
        self._sites = sites

    def copy(self, op: Op) -> Values:
        if (site := self._sites.get(op)) is None:
            return super().copy(op)
        if op is site.run.ops[0]:
            call = _call(site, list(map(self._input, site.run.inputs)), self.sizes)
            self.values.update(zip(site.results, self.build.emit(call), strict=True))
        return tuple(map(self.value, op.results))

    def _input(self, value: Value) -> Value:
        """A constant may have come after the run's first op."""
        op = value.producer
        return super().copy(op)[0] if type(op) is mhlo.Constant else self.value(value)
