"""A router for one profiled call. Its versions have timers, so those of other calls need none."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from time import perf_counter_ns
from types import MappingProxyType

from .._explain.times import Time, Times
from .._pipeline import Lowered
from .._regions import RegionVersions
from .._routing import Router
from .._survey import Copy, Survey, of_split, of_whole, recompiles_of
from .._versions import Arguments, Versions
from ..backends import cpu
from ..backends.cpu import jit
from ..backends.cpu.codegen.main import emit_main
from ..backends.version import Version
from ..ir.core import Op
from ..lowering.pipeline import STAGES, run_passes
from ..tracer import Recording
from ..tracer.errors import Break, hide_own_frames
from ..tracer.split import Region
from .lines import LineTimer
from .timers import Timer, with_timers


class _TimedVersion(Version):
    """Its time includes its guards, and leaves out whatever serves a call that fails them."""

    def __init__(self, version: Version) -> None:
        super().__init__(version.signature, self._call, [None])
        self._entry, self.nanoseconds, self.runs = version.entry, 0, 0
        version.fall_back_to(self._miss)

    def _call(self, /, *args: object, **kwargs: object) -> object:
        # Guards and host calls run Python, which a trace function would slow.
        trace = sys.gettrace()
        sys.settrace(None)
        self.runs += 1
        entry, start = self._entry, perf_counter_ns()
        try:
            return entry(*args, **kwargs)
        except BaseException as error:
            hide_own_frames(error)
            raise
        finally:
            end = perf_counter_ns()
            self.nanoseconds += end - start
            sys.settrace(trace)

    def _miss(self, /, *args: object, **kwargs: object) -> object:
        self.runs -= 1
        start = perf_counter_ns()
        try:
            return self._otherwise[0](*args, **kwargs)
        finally:
            self.nanoseconds -= perf_counter_ns() - start


class _TimedLowered(Lowered):
    """The stages that it shows have no timers."""

    version: _TimedVersion | None = None
    timers: Mapping[Op, Timer] = MappingProxyType({})

    def _compile(self, backend: str) -> Version:
        self.version = _TimedVersion(
            self._native() if backend == "cpu" else super()._compile(backend)
        )
        return self.version

    def _native(self) -> Version:
        with jit.lock:
            loops, self.timers = with_timers(self._at("schedule"), self._target)
            expanded = run_passes(STAGES["memref"], loops, self._target)
            unit = emit_main(expanded, self._target, self._fastmath)
            program = cpu.Program.of(unit, self._signature)
            return cpu.load(program, jit.object_code(str(program), self._target))


class _Timed(Versions):
    @cached_property
    def _made(self) -> list[_TimedLowered]:
        return []

    @property
    def compiled(self) -> list[_TimedLowered]:
        return [each for each in self._made if each.version]

    def lowered(self, recording: Recording) -> Lowered:
        fastmath = self.shared.options.fastmath
        self._made.append(_TimedLowered(recording.function, recording.signature, fastmath=fastmath))
        return self._made[-1]


class _TimedRegion(_Timed, RegionVersions):
    pass


class TimedRouter(Copy):
    whole: _Timed

    def __init__(self, original: Router) -> None:
        super().__init__(original)
        history, self.whole = self.whole.history, _Timed(self.function, self, lambda _: None, self)
        self.whole.history = history
        self._earlier = {_identity(each.region): each for each in original.regions}
        self._timed: dict[RegionVersions, _TimedRegion] = {}

    @contextmanager
    def locked(self) -> Iterator[None]:
        """All compiling is done within this. A trace function would make it much slower."""
        trace = sys.gettrace()
        sys.settrace(None)
        try:
            with super().locked():
                yield
        finally:
            sys.settrace(trace)

    def install(self, region: Region, args: Arguments, give_up: Callable[[Break], bool]) -> None:
        versions = _TimedRegion(region, self, give_up)
        if earlier := self._earlier.get(_identity(region)):
            versions.history = earlier.history.copy()
            region.is_repeated |= earlier.region.is_compiled  # Then it does not wait again.
        versions.start(args)
        self.regions.append(versions)
        self._timed[versions] = versions

    def survey(self) -> Survey:
        """What has served the call."""
        if self.splits:
            plan, found = next(iter(self.splits.values()))
            result = of_split(self, plan, found, lambda x: self._timed[x].compiled or [x.shown])
        else:
            compiled = self.whole.compiled
            result = of_whole(self, compiled) if compiled else Survey(self.whole.name)
        result.history, result.exits = recompiles_of(self), self.exits
        return result

    def times(self, lines: LineTimer) -> Times:
        made = [each for x in (self.whole, *self._timed.values()) for each in x.compiled]
        versions: dict[Lowered, Time] = {
            each: Time(each.version.nanoseconds, each.version.runs) for each in made if each.version
        }
        ops = {op: timer.time for each in made for op, timer in each.timers.items()}
        return Times(versions, ops, dict(lines.times), lines.elapsed)


def _identity(region: Region) -> Hashable:
    """What is the same for a region in any plan."""
    return region.stretch.location, region.first.number, region.end
