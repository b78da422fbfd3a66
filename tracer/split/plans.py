"""Which steps of a function are in regions, and which in Python. Calls find out as they run."""

from __future__ import annotations

import ast
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from types import CellType, CodeType, FunctionType, MethodType
from typing import NamedTuple, Protocol, TypeVar, cast

from ...ir.core import Location
from .. import Policy
from ..capture.kinds import Missing, is_installed, is_library, package_of
from ..capture.namespaces import contents_of
from ..errors import Break, Kind, break_for, hide_own_frames, logger
from ..python.frames import Jump
from ..syntax.scopes import Loop, own_nodes
from ..syntax.source import definition_of
from .callables import with_function
from .continuations import drop_repeated_frame
from .drivers import BEYOND, Driver
from .regions import Region, may_swallow
from .steps import Outline, Step

T = TypeVar("T")

# Most tries end at once, so a long block is first tried only this many steps far.
_WINDOW = 24
# A step that raises may have had bad arguments. It is tried again until it has done so this often.
MOST_ERRORS = 3
# A loop that has gone round this often has shown what it can compile.
_TELLING_LAPS = 16
_MOST_HELPERS_OF_A_CALL = 8


class Compiler(Protocol):
    """What a split function needs of its decorator."""

    policy: Policy

    def locked(self) -> AbstractContextManager[object]: ...

    def probe(self, region: Region, args: Sequence[object]) -> None:
        """Trace a region, which may raise a `Break`."""

    def install(
        self, region: Region, args: Sequence[object], give_up: Callable[[Break], bool]
    ) -> None:
        """As `probe`, and set its `entry`. `give_up` says whether a later break is final."""

    def forget_routes(self) -> None:
        """The drivers that have been handed out are out of date."""


class _Made(NamedTuple):
    """A driver, and what it was made from."""

    # Not `FunctionType`, which a type checker would bind as a method.
    driver: object
    function: object
    epoch: int
    defaults: object
    keywords: object


class Split:
    """The plans of one function and of the helpers that it calls."""

    def __init__(self, compiler: Compiler) -> None:
        self.compiler, self.plans, self.epoch = compiler, list["Plan"](), 0
        self.helpers: dict[tuple[ast.AST, CodeType, int], Plan | None] = {}

    def changed(self) -> None:
        self.epoch += 1
        self.compiler.forget_routes()

    def plan_for(
        self, function: FunctionType, found: Break, is_repeated: bool = False
    ) -> Plan | None:
        """None if the function can only be called. `found` is a break within the call."""
        if is_library(function) and package_of(function) != self.compiler.policy.home:
            return None
        if not (source := definition_of(function.__code__)):
            return None
        self.plans.append(plan := Plan(self, Outline(source), function.__globals__, is_repeated))
        if found.stack and found.stack[0].code == source.code:
            step = plan.outline.step_of(found.stack[0].node)
            (plan.mark if found.is_certain else plan.suspect)(step, found)
        return plan


class Plan:
    def __init__(
        self, split: Split, outline: Outline, namespace: dict[str, object], is_repeated: bool
    ) -> None:
        self.split, self.outline, self.namespace = split, outline, namespace
        self.in_python = list(map(outline.is_pythons_own, outline.steps))
        # By their first steps.
        self.regions: dict[Step, Region] = {}
        self.breaks: dict[Step, Break] = {}
        self.helpers: dict[Step, list[Plan]] = {}
        self.swallowing: set[Step] = set()
        self.laps, self._errors = Counter[Step](), Counter[Step]()
        self._covered: set[int] = set()
        # The helper that each step has called last.
        self._callees: dict[int, tuple[Plan, FunctionType, CodeType]] = {}
        self._suspects: set[Step] = set()
        self._reached, self._called = {0}, set[Step]()
        self._reported: set[Step | None] = set()
        self._is_repeated, self._epoch = is_repeated, -1
        self._driver: Driver | None = None
        self._last: _Made | None = None

    # ---- Drivers

    def driver_for(self, function: FunctionType) -> FunctionType:
        last = self._last
        if not (
            last
            and last.function is function
            and last.epoch == self.split.epoch
            and last.defaults is function.__defaults__
            and last.keywords is function.__kwdefaults__
        ):
            epoch = self.split.epoch
            with self.split.compiler.locked():
                self._write_driver()
            driver = self._driver.of(function) if self._driver else function
            last = _Made(driver, function, epoch, function.__defaults__, function.__kwdefaults__)
            self._last = last
        return cast(FunctionType, last.driver)

    def _write_driver(self) -> None:
        if self._epoch != self.split.epoch:
            self._epoch = self.split.epoch
            try:
                self._driver = Driver(self)
            except Exception as error:  # Python itself limits how deeply blocks may nest.
                self._driver = None
                self.mark(
                    self.outline.body[0], break_for(error, self.outline.definition.location, False)
                )

    def is_worth_exploring(self, steps: Sequence[Step]) -> bool:
        """Others are run as they are, until a call has reached them."""
        nodes = own_nodes(*(step.node for step in steps))
        is_first = self._driver is None or self.split.compiler.policy.is_strict
        return (
            is_first or steps[0].number in self._reached or any(isinstance(x, Loop) for x in nodes)
        )

    def has_helper(self, step: Step) -> bool:
        """Whether a step calls a function that has regions, or that may turn out to."""
        if step.call and step in self.breaks and step not in self._called:
            return len(self.breaks[step].stack) > 1
        return any(each.regions or each._is_unsettled() for each in self._below(step))

    def _is_unsettled(self) -> bool:
        return any(not self.in_python[k] and k not in self._covered for k in self._reached)

    def _below(self, *steps: Step) -> Iterator[Plan]:
        """The plans of the helpers that these steps call, however deep."""
        seen, pending = set[Plan](), [plan for step in steps for plan in self.helpers.get(step, ())]
        while pending:
            if (plan := pending.pop()) not in seen:
                seen.add(plan)
                pending += itertools.chain.from_iterable(plan.helpers.values())
                yield plan

    def with_helpers(self) -> list[Plan]:
        return list(dict.fromkeys([self, *self._below(*self.helpers)]))

    def unreached(self) -> list[Location]:
        file, steps = self.outline.definition.code.co_filename, self.outline.steps
        return [Location(file, x.node.lineno) for x in steps if self.is_open(x) and x.has_work]

    # ---- What a driver calls

    def begin(self, closure: FunctionType) -> Run:
        names = closure.__code__.co_freevars
        return Run(self, dict(zip(names, closure.__closure__ or (), strict=True)))

    def reach(self, number: int) -> None:
        if number not in self._reached:
            self._reached.add(number)
            self.split.changed()

    def leave(self) -> None:
        drop_repeated_frame()
        if self._epoch != self.split.epoch:
            with self.split.compiler.locked():
                if self is self.split.plans[0]:
                    self.report(None)
                for loop in list(self.laps):
                    self.report(loop)
                self._write_driver()

    def callee(self, number: int, callee: T) -> T:
        """What a step is to call: the callee's own driver, if the break is within that."""
        method = callee if isinstance(callee, MethodType) else None
        plan, known, code = self._callees.get(number, (None, None, None))
        function: object = method.__func__ if method else callee
        if plan and known and known is function and known.__code__ is code:
            driver = plan.driver_for(known)
            return cast(T, MethodType(driver, method.__self__) if method else driver)
        found = self.breaks.get(step := self.outline.steps[number])
        if found is None or found.kind is Kind.UNPAID:
            return callee
        if step not in self._called:
            self._called.add(step)
            self.split.changed()
        return with_function(callee, functools.partial(self._helper, step, found))

    def _helper(self, step: Step, found: Break, function: FunctionType) -> FunctionType:
        code, split = function.__code__, self.split
        if code is self.outline.definition.code and function.__globals__ is self.namespace:
            split.helpers[step.node, code, id(self.namespace)] = self  # It serves every depth.
        if (key := (step.node, code, id(function.__globals__))) not in split.helpers:
            is_others = is_installed(code) and package_of(function) != split.compiler.policy.home
            if is_others or len(self.helpers.get(step, ())) == _MOST_HELPERS_OF_A_CALL:
                return function
            is_repeated = self._is_repeated or any(isinstance(x.node, Loop) for x in step.outward())
            with split.compiler.locked():
                split.helpers[key] = split.plan_for(function, found.without_frames(1), is_repeated)
        if (plan := split.helpers[key]) and plan not in self.helpers.setdefault(step, []):
            self.helpers[step].append(plan)
            split.changed()
        if plan:
            self._callees[step.number] = plan, function, code
        return plan.driver_for(function) if plan else function

    # ---- Exploring

    def is_open(self, step: Step) -> bool:
        return not self.in_python[step.number] and step.number not in self._covered

    def explore(self, first: Step, end: int, cells: Mapping[str, CellType]) -> Region | None:
        """Make the longest region that starts at an open step, or leave the step to Python."""
        compiler, rest = self.split.compiler, first.block[first.block.index(first) :]
        steps = list(itertools.takewhile(lambda x: x.end <= end and self.is_open(x), rest))
        starts = (x.group[0] for x in steps if x in self._suspects)
        if stop := next((x for x in starts if x.number > first.number), None):
            steps = steps[: steps.index(stop)]
        self.split.changed()
        is_probed = False
        while steps := self._trimmed(steps):
            is_whole = is_probed or len(steps) <= _WINDOW
            tried = steps if is_whole else self._trimmed(steps[:_WINDOW]) or steps
            region = Region(self.outline.definition, tried, self.namespace, self.swallowing)
            region.is_repeated |= self._is_repeated
            if first.is_lookup and not set(region.stretch.outputs).isdisjoint(_target(first)):
                break
            try:
                if is_whole:
                    give_up = functools.partial(self._give_up, region)
                    compiler.install(region, arguments_of(region, cells), give_up)
                    return self._add(region)
                compiler.probe(region, arguments_of(region, cells))
                is_probed = True
            except Break as found:
                if not (steps := self._before(found, tried)):
                    return None
        self.in_python[first.number] = True
        return None

    def _trimmed(self, steps: list[Step]) -> list[Step]:
        """A region would only hand back what is merely looked up or moved at its end."""
        is_strict = self.split.compiler.policy.is_strict
        while steps and (steps[-1].is_lookup or not (steps[-1].has_work or is_strict)):
            steps = steps[:-1]
        return steps

    def _add(self, region: Region) -> Region:
        self.regions[region.first] = region
        self._covered.update(numbers := range(region.first.number, region.end))
        for number in numbers:
            self.breaks.pop(self.outline.steps[number], None)
        return region

    def _blamed(self, found: Break, steps: Sequence[Step]) -> tuple[Step | None, Step | None]:
        """The innermost step at which a trace broke, and the one of these that it is in."""
        inner = self.outline.step_of(found.stack[0].node) if found.stack else None
        around = inner.outward() if inner else ()
        return inner, next((each for each in around if each in steps), None)

    def _before(self, found: Break, steps: list[Step]) -> list[Step]:
        """Learn from a break, and give the steps that may still make a region."""
        if found.kind is Kind.UNPAID:
            self._leave_in_python(steps, found)
            return []
        inner, outer = self._blamed(found, steps)
        if outer is None and len(steps) > 1:  # It is in what they give back, or in the lowering.
            whole = [each for each in steps if each.group[-1].end <= steps[-1].end]
            return whole if 0 < len(whole) < len(steps) else steps[: len(steps) // 2]
        outer = outer or steps[0]
        # A helper is best tried on its own, where all of its arguments are known.
        is_helpers = len(found.stack) > 1 and outer in self._suspects and outer is steps[0]
        self.suspect(inner, found)
        if found.is_certain or (is_helpers and found.kind is Kind.UNSTAGED):
            self.mark(inner or outer, found)
        elif not all(each.is_lookup for each in steps[: steps.index(outer)]):
            earlier = [each for each in steps if each.number < outer.group[0].number]
            return earlier or steps[: steps.index(outer)]
        elif self._is_lasting(found, outer):
            self.mark(outer, found)
        else:
            self.breaks[outer] = found.without_frames()
        return steps[: steps.index(outer)]

    def _is_lasting(self, found: Break, step: Step) -> bool:
        self._errors[step] += found.kind is Kind.RAISES
        return found.kind is not Kind.RAISES or self._errors[step] >= MOST_ERRORS

    def _leave_in_python(self, steps: Sequence[Step], found: Break) -> None:
        for step in self.outline.steps[steps[0].number : steps[-1].end]:
            self.in_python[step.number], self.breaks[step] = True, found.without_frames()

    def suspect(self, step: Step | None, found: Break) -> None:
        """A step that has broken may yet compile at a region's start, where more is known."""
        if step and found.kind in (Kind.UNSTAGED, Kind.OVER_BUDGET):
            self._suspects.update(step.outward())

    def mark(self, step: Step | None, found: Break) -> None:
        """Leave a step to Python, with those that it is in."""
        if self.split.compiler.policy.is_strict and (found.stack or found.kind is Kind.FAULT):
            found.raise_unless_allowed()
        for each in step.outward() if step else ():
            if not self.in_python[each.number]:
                self.in_python[each.number], self.breaks[each] = True, found.without_frames()
        if found.kind is Kind.FAULT:
            logger.warning("%s It runs in Python.", found)
            self._reported.update([None, *(step.outward() if step else ())])

    def _give_up(self, region: Region, found: Break) -> bool:
        """A region has broken for new arguments. The next driver explores its steps again."""
        if not self._is_lasting(found, region.first):
            return False
        inner, outer = self._blamed(found, region.steps)
        if found.kind is Kind.UNPAID:
            self._leave_in_python(region.steps, found)
        else:
            self.mark((inner if found.is_certain else outer) or region.steps[-1], found)
        if self.regions.get(region.first) is region:
            del self.regions[region.first]
            self._covered.difference_update(numbers := range(region.first.number, region.end))
            self._reached.update(
                k for k in numbers if self.outline.steps[k].block is region.first.block
            )
        self.split.changed()
        return True

    # ---- Warnings

    def report(self, loop: Step | None) -> None:
        """Warn once if a loop, or with None the whole function, has nothing compiled in it."""
        steps = self.outline.steps[loop.number : loop.end] if loop else self.outline.steps
        plans = list(self._below(*steps))
        if loop in self._reported or (loop and not self.in_python[loop.number]):
            return
        if any(step in self.regions for step in steps) or any(plan.regions for plan in plans):
            return
        causes = [self.breaks[step] for step in steps if step in self.breaks]
        causes.sort(key=lambda found: found.kind is Kind.UNPAID)
        if causes and causes[0].kind is not Kind.RAISES:
            definition = self.outline.definition
            what = f"the loop at line {loop.node.lineno}" if loop else f"`{definition.name}`"
            self.split.compiler.policy.warn(what, causes[0])
            self._reported.update([loop, *steps])


def _target(step: Step) -> list[str]:
    return [x.id for x in cast(ast.Assign, step.node).targets if isinstance(x, ast.Name)]


def arguments_of(region: Region, cells: Mapping[str, CellType]) -> list[object]:
    inputs, shared = region.stretch.inputs, region.stretch.shared
    values = [contents_of(cells[name]) for name in inputs]
    return [*values, tuple(cells[name] for name in shared)] if shared else values


class Run:
    """One call of a driver that has steps to explore. It has the cells of their variables."""

    def __init__(self, plan: Plan, cells: dict[str, CellType]) -> None:
        self._plan, self._cells, self._result = plan, cells, list[object]()

    def at(self, number: int, end: int) -> int:
        """Run any region that starts at a step, and ends by `end`. Gives the step to go on with."""
        plan, cells = self._plan, self._cells
        try:
            if plan.is_open(step := plan.outline.steps[number]):
                with plan.split.compiler.locked():
                    if plan.is_open(step):
                        plan.explore(step, end, cells)
            if not (region := plan.regions.get(step)) or region.end > end:
                return number
            if (outcome := region.entry(*arguments_of(region, cells))) is None:
                return number
        except BaseException as error:
            hide_own_frames(error)
            raise
        for name in region.dropped:
            cells[name].cell_contents = None
        for name, value in zip(region.stretch.outputs, outcome, strict=False):
            if value is not Missing.NAME:
                cells[name].cell_contents = value
        self._result = [outcome[-2]]
        if outcome[-1] == Jump.RAISE:
            del outcome
            try:
                raise cast(BaseException, self._result.pop())
            except BaseException as error:
                hide_own_frames(error)
                raise
        return BEYOND + cast(int, outcome[-1]) if outcome[-1] else region.end

    def result(self) -> object:
        return self._result.pop()

    def lap(self, number: int) -> None:
        plan = self._plan
        plan.laps[loop := plan.outline.steps[number]] += 1
        if plan.laps[loop] == _TELLING_LAPS:
            plan.report(loop)

    def manager(self, number: int, manager: T) -> T:
        if may_swallow(manager):
            self._plan.swallowing.add(self._plan.outline.steps[number])
        return manager
