"""What serves one call, found without running anything: its compiled parts, and its breaks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import field
from types import CellType, FunctionType

from . import tracer
from ._pipeline import Lowered
from ._regions import RegionVersions
from ._routing import Router
from ._versions import Arguments, Keywords
from .backends.cpu.dispatch import key_of
from .ir.core import Location
from .ir.records import entity
from .tracer.errors import Break, Kind
from .tracer.split import Plan, Region, Split
from .tracer.split.plans import with_function


@entity
class Part:
    """A function that is compiled whole, or one region."""

    lowered: Lowered
    region: Region | None = None


@entity
class Survey:
    name: str
    parts: list[Part] = field(default_factory=list)
    breaks: list[Break] = field(default_factory=list)
    # Why each compilation but the first was needed, and why this call would need another.
    history: list[str] = field(default_factory=list)
    # The lines that no call has reached yet.
    unreached: list[Location] = field(default_factory=list)

    @property
    def lowered(self) -> Lowered | Survey:
        return self.parts[0].lowered if self.parts and not self.parts[0].region else self

    def text(self, stage: str, *, generic: bool = False) -> str:
        """The regions at one of the stages, each a module of its own."""
        mark = "; -----\n" if stage == "llvm" else "# -----\n" if stage == "asm" else "// -----\n"
        Lowered.check_stage(stage)
        return mark.join(part.lowered.text(stage, generic=generic) for part in self.parts)


def survey(router: Router, args: Arguments, kwargs: Keywords) -> Survey:
    whole, result = router.whole, Survey(router.whole.name)
    with router.locked():
        is_served = bool(whole.fitting(args, kwargs))
        plan, found = router.splits.get(key_of(router.inner, args, kwargs), (None, None))
        result.history = [why for each in (whole, *router.regions) for why in each.recompiles]
        regions = router.regions
        if is_served or found is None or found.kind is Kind.RAISES:
            try:
                router.check_eager()
                recording = tracer.trace(
                    router.function, args, kwargs, whole.history.copy(), router.policy
                )
            except Break as error:
                if error.kind is Kind.RAISES:
                    raise error.as_error() from None
                if router.policy.is_strict:
                    error.raise_unless_allowed()
                found = error
                plan, regions = _before_any_call(router, found, args, kwargs)
            else:
                if not is_served and (why := whole.why_missed(args, kwargs)):
                    result.history.append(f"This call would compile again, as {why}")
                result.parts.append(Part(whole.lowered(recording)._made_for(args, kwargs)))
                return result
        plans = plan.with_helpers() if plan else []
        reached = {region for each in plans for region in each.regions.values()}
        result.parts = [Part(x.shown, x.region) for x in regions if x.region in reached]
        breaks = [found, *(each for x in plans for each in x.breaks.values())]
        result.breaks = list({(each.location, each.cause): each for each in breaks}.values())
        result.unreached = [line for each in plans for line in each.unreached()]
        return result


class _Preview(Router):
    """Traces regions, and compiles none."""

    def install(self, region: Region, args: Arguments, give_up: Callable[[Break], bool]) -> None:
        (versions := RegionVersions(region, self, give_up)).record(args, {})
        self.regions.append(versions)


def _before_any_call(
    router: Router, found: Break, args: Arguments, kwargs: Keywords
) -> tuple[Plan | None, list[RegionVersions]]:
    """Only the first region can be traced, since the others read what Python has computed."""
    preview, function = _Preview(router.function, router.options, lambda _: None), router.inner
    if not function or not (plan := Split(preview).plan_for(function, found)):
        return None, []
    definition, first = plan.outline.definition, plan.outline.body[0]
    binder = definition.binder(function.__defaults__ or (), function.__kwdefaults__ or {})
    assert isinstance(binder, FunctionType)
    given = with_function(router.function, lambda _: binder)(*args, **kwargs)
    assert isinstance(given, dict)
    cells = {name: CellType() for name in definition.locals | definition.cells}
    cells |= {name: CellType(value) for name, value in given.items()}
    cells |= zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    if plan.is_open(first):
        plan.explore(first, len(plan.outline.steps), cells)
    return plan, preview.regions
