"""What serves one call, found without running anything: its compiled parts, and its breaks."""

from __future__ import annotations

import ast
import dataclasses
from collections.abc import Callable, Iterable, Sequence
from dataclasses import field
from types import CellType, FunctionType
from typing import NamedTuple, TypeAlias

from ._exits import Taken
from ._pipeline import Lowered
from ._regions import RegionVersions
from ._routing import Router
from ._versions import Arguments, Keywords
from .backends.cpu.entry.dispatch import key_of
from .ir.core import Location
from .ir.support.records import entity
from .tracer import Recording
from .tracer.errors import Break, Kind
from .tracer.split import Plan, Region, Split
from .tracer.split.callables import with_function
from .tracer.split.steps import Step

Lines: TypeAlias = frozenset[Location]


@entity
class Part:
    """A function that is compiled whole, or one region. `versions` are those to be shown."""

    function: str
    lines: Lines
    versions: Sequence[Lowered]
    is_waiting: bool = False


class Stop(NamedTuple):
    """A break, and whether a loop meets it again and again."""

    found: Break
    is_repeated: bool = False


@entity
class Survey:
    name: str
    is_whole: bool = False
    parts: list[Part] = field(default_factory=list)
    breaks: list[Stop] = field(default_factory=list)
    # The lines with a step that is in no region,
    outside: Lines = frozenset()
    # and among them those that do too little to compile, and those that no call has traced yet.
    unpaid: Lines = frozenset()
    unreached: Lines = frozenset()
    exits: Taken = field(default_factory=Taken)
    # Why each compilation but the first was needed, and why this call would need another.
    history: list[str] = field(default_factory=list)


class LoweredRegions:
    """What `lower` gives for a function that is not compiled whole. It may have no regions."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts, self.regions = parts, [part.versions[-1] for part in parts]

    def text(self, stage: str, *, generic: bool = False) -> str:
        """The regions at one of the stages, each a module of its own under a comment."""
        Lowered.check_stage(stage)
        comment = {"llvm": ";", "asm": "#"}.get(stage, "//")
        texts = [
            f"{comment} Region {number}: {part.function}, from line {min(part.lines).line}\n"
            + part.versions[-1].text(stage, generic=generic)
            for number, part in enumerate(self._parts, 1)
        ]
        nothing = f"{comment} No region is compiled. `explain` says why.\n"
        return f"{comment} -----\n".join(texts) or nothing


def lower(router: Router, args: Arguments, kwargs: Keywords) -> Lowered | LoweredRegions:
    found = survey(router, args, kwargs)
    return found.parts[0].versions[0] if found.is_whole else LoweredRegions(found.parts)


def survey(router: Router, args: Arguments, kwargs: Keywords) -> Survey:
    with router.locked():
        is_served = bool(router.whole.fitting(args, kwargs))
        key = key_of(router.inner, args, kwargs) if router.splits else b""
        plan, found = router.splits.get(key, (None, None))
        if is_served or found is None or found.kind is Kind.RAISES:
            result = _Preview(router).survey(args, kwargs)
        else:
            result = of_split(router, plan, found, _newest)
        result.history, result.exits = recompiles_of(router), router.exits
        if result.is_whole and not is_served and (why := router.whole.why_missed(args, kwargs)):
            result.history.append(f"This call would compile again, as {why}")
        return result


def recompiles_of(router: Router) -> list[str]:
    return [why for each in (router.whole, *router.regions) for why in each.recompiles]


def _newest(versions: RegionVersions) -> Sequence[Lowered]:
    return [versions.shown]


def of_whole(router: Router, versions: Sequence[Lowered]) -> Survey:
    name = router.whole.name
    return Survey(name, True, [Part(name, _all_lines(router.inner), versions)])


def of_split(
    router: Router,
    plan: Plan | None,
    found: Break,
    shown: Callable[[RegionVersions], Sequence[Lowered]],
) -> Survey:
    """`found` is the break that keeps the function from being compiled whole."""
    result, versions = Survey(router.whole.name), {x.region: x for x in router.regions}
    stops, broken = list[Stop](), set[Location]()
    for each in plan.with_helpers() if plan else ():
        steps, covered = each.outline.steps, set[Step]()
        for region in sorted(each.regions.values(), key=lambda region: region.first.number):
            covered.update(within := steps[region.first.number : region.end])
            own = _lines_of(each, within)
            spanned = _span(min(own).file, min(own).line, max(own).line) if own else own
            lines = spanned or frozenset([region.stretch.location])
            name = each.outline.definition.name
            result.parts.append(Part(name, lines, shown(versions[region]), not region.is_compiled))
        unpaid = {step for step, why in each.breaks.items() if why.kind is Kind.UNPAID}
        result.outside |= _lines_of(each, (x for x in steps if x not in covered))
        result.unpaid |= _lines_of(each, unpaid)
        broken |= _lines_of(each, each.breaks.keys() - unpaid)
        result.unreached |= _lines_of(each, (x for x in steps if each.is_open(x) and x.has_work))
        stops += [
            Stop(why, any(isinstance(x.node, ast.For | ast.While) for x in step.outward()))
            for step, why in each.breaks.items()
            if step not in unpaid
        ]
    result.unpaid = result.unpaid.difference(broken, *(part.lines for part in result.parts))
    if found.stack:
        stops.append(Stop(found))
    elif not stops:  # It is in no statement, but in the function as such.
        first = min(_all_lines(router.inner), default=None)
        stops.append(Stop(Break(found.cause, found.advice, first, found.kind)))
    # The steps around a break, and those that call its function, have it too.
    stops.sort(key=lambda stop: stop.is_repeated)
    result.breaks = list({(x.found.location, x.found.cause): x for x in stops}.values())
    return result


def _span(file: str, first: int, last: int) -> Lines:
    return frozenset(Location(file, line) for line in range(first, max(first, last) + 1))


def _all_lines(function: FunctionType | None) -> Lines:
    if not function:
        return frozenset()
    code = function.__code__
    last = max((end or 0 for _, end, *_ in code.co_positions()), default=0)
    return _span(code.co_filename, code.co_firstlineno, last)


def _lines_of(plan: Plan, steps: Iterable[Step]) -> Lines:
    """A compound statement counts by its first line. The `return` that is implied has none."""
    file, lines = plan.outline.definition.code.co_filename, set[Location]()
    for step in steps:
        node = step.node
        if not (isinstance(node, ast.Return) and node.value is None):
            lines |= _span(file, node.lineno, 0 if step.blocks else node.end_lineno or 0)
    return frozenset(lines)


class Copy(Router):
    """A router for the same function. It knows the original's history, and shares its warnings."""

    def __init__(self, original: Router) -> None:
        super().__init__(original.function, original.options, lambda _: None)
        with original.locked():
            plain_calls = set(original.policy.plain_calls)
            frequent = set(original.policy.frequent_exits)
            self.policy = dataclasses.replace(
                original.policy, plain_calls=plain_calls, frequent_exits=frequent
            )
            self.whole.history = original.whole.history.copy()


class _Traced(RegionVersions):
    def add(self, recording: Recording) -> None:
        self.region.is_compiled = True


class _Preview(Copy):
    """Traces what a first call would, and compiles nothing."""

    def install(self, region: Region, args: Arguments, give_up: Callable[[Break], bool]) -> None:
        (versions := _Traced(region, self, give_up)).start(args)
        self.regions.append(versions)

    def survey(self, args: Arguments, kwargs: Keywords) -> Survey:
        try:
            self.check_eager()
            recording = self.whole.record(args, kwargs)
        except Break as found:
            if found.kind is Kind.RAISES:
                raise found.as_error() from None
            if self.policy.is_strict:
                found.raise_unless_allowed()
            kept = found.without_frames()
        else:
            return of_whole(self, [self.whole.lowered(recording)._made_for(args, kwargs)])
        return of_split(self, self._begun(kept, args, kwargs), kept, _newest)

    def _begun(self, found: Break, args: Arguments, kwargs: Keywords) -> Plan | None:
        """Only the first region can be traced, since the others read what Python has computed."""
        if not (function := self.inner) or not found.may_split:
            return None
        if not (plan := Split(self).plan_for(function, found)):
            return None
        definition, first = plan.outline.definition, plan.outline.body[0]
        binder = definition.binder(function.__defaults__ or (), function.__kwdefaults__ or {})
        assert isinstance(binder, FunctionType)
        given = with_function(self.function, lambda _: binder)(*args, **kwargs)
        assert isinstance(given, dict)
        cells = {name: CellType() for name in definition.locals | definition.cells}
        cells |= {name: CellType(value) for name, value in given.items()}
        cells |= zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        if plan.is_open(first):
            plan.explore(first, len(plan.outline.steps), cells)
        return plan
