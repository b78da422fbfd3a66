"""The compiled versions of a function or a region, and when one more is worth compiling."""

from __future__ import annotations

import itertools
import os
import threading
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal, TypeAlias, get_args

from . import tracer
from ._cache import start_runtime
from ._exits import Taken, handle_failures, raise_as_is
from ._forking import between_forks
from ._misses import warn_if_declined, why_missed
from ._pipeline import Lowered
from .backends.cpu.entry.forwarding import Forwarder
from .backends.cpu.runtime import require_support
from .backends.cpu.support import UnsupportedPlatform
from .backends.version import Call, Version
from .ir import signature as sig
from .ir.core import Location
from .ir.support.collector import paused_collection
from .ir.support.records import record
from .tracer import Policy, Recording
from .tracer.costs import Costs
from .tracer.errors import Break, Kind, break_for, logger, refusal, unseen
from .tracer.history import History
from .tracer.python import Stretch
from .tracer.split.continuations import Resumer

Backend = Literal["cpu", "reference", "xla"]
Arguments: TypeAlias = Sequence[object]
Keywords: TypeAlias = Mapping[str, object]

# A call that misses tries every version. Beyond this many, Python runs the call; and under
# `fallback=False`, the oldest is dropped.
MOST_VERSIONS = 64
# So many compilations of one function are seldom meant.
COMPILES_BEFORE_A_WARNING = 16
# A value is no longer compiled for after this many changes, nor its container after two more.
_MOST_CHANGES = 3
# After this many versions for changed values, as of a tree that is new in each call, the next needs
# the earlier ones to have saved the time that they took to compile.
_MOST_UNPAID = 6
# A container of more items than this may cost a call more than compiled code can save.
_MOST_FREE_ITEMS = 32
# LLVM's time grows faster than the number of inputs. Beyond this, Python goes through containers.
_MOST_INPUTS = 256
# The nanoseconds that compiled code may cost a call beyond what it saves.
_ALLOWANCE = 1000


@record
class Options:
    dynamic: bool | None
    backend: Backend
    fastmath: bool
    fallback: bool

    def __post_init__(self) -> None:
        if self.backend not in get_args(Backend):
            raise ValueError(f"backend must be one of {get_args(Backend)}, got {self.backend!r}")
        if not isinstance(self.dynamic, bool | None):
            raise TypeError(f"dynamic must be True, False or None, got {self.dynamic!r}")
        for name in ("fastmath", "fallback"):
            if not isinstance(flag := getattr(self, name), bool):
                raise TypeError(f"{name} must be True or False, got {flag!r}")


class Shared:
    """What all the versions behind one decorated function have in common."""

    def __init__(self, options: Options, home: str) -> None:
        self.options, self.policy = options, Policy(not options.fallback, home)
        self.policy.watches_flags = options.backend != "xla"
        self.compiles, self.patience = 0, _MOST_CHANGES
        self.resumer = Resumer(lambda stretch: LoopVersions(stretch, self).entry)
        self.exits = Taken()
        self._locks: dict[int, threading.RLock] = {}

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A forked child needs its own lock, since a thread of its parent may hold the other."""
        lock = self._locks.setdefault(os.getpid(), threading.RLock())
        with between_forks(), lock, paused_collection():
            yield


class Versions:
    """A call goes to the first version. Each passes what it cannot serve to the next.

    `connect` is given the first whenever that changes, and the last passes calls to `otherwise`.
    """

    def __init__(
        self,
        code: Callable[..., object] | Stretch,
        shared: Shared,
        connect: Callable[[Callable[..., object]], None],
        otherwise: Callable[..., object],
    ) -> None:
        self.code, self.shared, self.connect, self.otherwise = code, shared, connect, otherwise
        self.history = History(shared.options.dynamic)
        self.kept: list[Version] = []
        self.compiles = 0
        self.recompiles: deque[str] = deque(maxlen=MOST_VERSIONS)
        self._newest: Recording | None = None
        self._changes, self._for_values = Counter[Hashable](), 0
        self._costs: deque[tuple[sig.Signature, Costs]] = deque(maxlen=MOST_VERSIONS)

    def fitting(self, args: Arguments, kwargs: Keywords) -> Version | None:
        calls = ((each, Call(each.signature, args, kwargs)) for each in self.kept)
        return next((version for version, call in calls if call.first_failure() is None), None)

    def why_missed(self, args: Arguments, kwargs: Keywords) -> str | None:
        """The guard of the newest version that a call fails."""
        newest = self.kept[-1:]
        return why_missed(self.code, Call(newest[0].signature, args, kwargs)) if newest else None

    def serve(self, args: Arguments, kwargs: Keywords) -> Version:
        """Another thread may have compiled it since the miss, or changed what the trace read."""
        for compiled in itertools.count():
            if version := self.fitting(args, kwargs):
                return version
            reason = self.why_missed(args, kwargs)
            if compiled == 3:
                break
            if reason and self.shared.options.fallback:
                self._note_change(args, kwargs, reason)
            self.add(self.record(args, kwargs))
            if reason:
                self.recompiles.append(f"Compilation {self.shared.compiles} was needed as {reason}")
            if reason and self.compiles == COMPILES_BEFORE_A_WARNING:
                message = "`%s` has now been compiled %d times, as %s. See its explain()."
                logger.warning(message, self.name, self.compiles, reason)
        raise refusal(
            f"what the function reads changes while it is being compiled ({reason})",
            "Pass what changes as an argument.",
        )

    @property
    def name(self) -> str:
        return str(getattr(self.code, "__name__", type(self.code).__name__))

    def _note_change(self, args: Arguments, kwargs: Keywords, reason: str) -> None:
        """Stop compiling for each value of something that keeps changing."""
        assert self._newest
        failure, history = Call(self._newest.signature, args, kwargs).first_failure(), self.history
        self._for_values += isinstance(failure, sig.Same | sig.Equal)
        if self.compiles >= MOST_VERSIONS or self._is_in_debt():
            cause = f"it has been compiled {self.compiles} times, most lately as {reason}"
            raise Break(cause, "Keep that the same.", self._location(), Kind.UNPAID)
        if self._is_worth_redoing(self._newest):
            return
        if isinstance(failure, sig.Condition) and self._has_worn_out(failure.location, 0):
            history.unguarded.add(failure.location)
        elif isinstance(failure, sig.Same | sig.Equal):
            is_typed = getattr(failure.term, "function", None) is not type
            for depth, path in enumerate(reversed(self._newest.subjects.get(failure.term, ()))):
                if self._has_worn_out(path, 2 * bool(depth)):
                    history.opaque[path] = f"it keeps changing: {reason}", is_typed

    def _is_in_debt(self) -> bool:
        debt = sum(costs.compiling - each.run_count * costs.work for each, costs in self._costs)
        return self._for_values > _MOST_UNPAID and debt > 0

    def _is_worth_redoing(self, recording: Recording) -> bool:
        return recording.costs.work > recording.costs.compiling

    def _has_worn_out(self, subject: Hashable, grace: int) -> bool:
        self._changes[subject] += 1
        if is_worn_out := self._changes[subject] >= self.shared.patience + grace:
            self.shared.patience = 1  # What is computed from it will change as well.
        return is_worn_out

    def record(self, args: Arguments, kwargs: Keywords) -> Recording:
        """Trace a call that is to be compiled. Raises a `Break` if it cannot or should not be."""
        with self.as_break_if_unsupported():
            if self.shared.options.backend == "cpu":
                start_runtime()
            else:
                require_support()
        while True:
            history = self.history.copy()
            recording = tracer.trace(self.code, args, kwargs, history, self.shared.policy)
            counts = recording.costs.item_counts.items()
            large = [path for path, count in counts if count > _MOST_FREE_ITEMS]
            is_wide = (
                len(recording.signature.inputs) > _MOST_INPUTS and self.shared.options.fallback
            )
            if self._pays(recording) and not (large and is_wide):
                self.accept(recording)
                self.history = history
                return recording
            if not (large and self.shared.options.fallback):
                cause = "it does less work than a call of compiled code would take"
                advice = "Compile the loop or the function around it."
                raise Break(cause, advice, self._location(), Kind.UNPAID)
            why = "a container has too many items to pass to compiled code in each call"
            self.history.opaque.update(dict.fromkeys(large, (why, True)))

    @contextmanager
    def as_break_if_unsupported(self) -> Iterator[None]:
        try:
            yield
        except UnsupportedPlatform as error:
            advice = "The README lists the platforms."
            raise Break(str(error), advice, self._location(), Kind.UNSUPPORTED) from None

    def _pays(self, recording: Recording) -> bool:
        return recording.costs.gain >= -_ALLOWANCE or not self.shared.options.fallback

    def _location(self) -> Location | None:
        code = getattr(self.code, "__code__", None)
        return Location(code.co_filename, code.co_firstlineno) if code else None

    def accept(self, recording: Recording) -> None:
        handle_failures(recording, self, self.shared.resumer, self.shared.exits)

    def restart(self, signature: sig.Signature, arguments: Sequence[object]) -> object:
        assert callable(self.code)
        count = signature.positional_count
        keywords = dict(zip(signature.keywords, arguments[count:], strict=True))
        return self.code(*arguments[:count], **keywords)

    def fail(self, error: BaseException) -> object:
        return raise_as_is(error)

    def judge(self, signature: sig.Signature, location: Location | None, is_costly: bool) -> None:
        """An exit that loses more time than its version saves becomes a break."""
        policy = self.shared.policy
        if not policy.is_strict and (is_costly or location in policy.frequent_exits):
            with self.shared.locked():
                policy.frequent_exits.add(location)
                self._keep([each for each in self.kept if each.signature is not signature])

    def add(self, recording: Recording) -> None:
        options = self.shared.options
        try:
            with self.as_break_if_unsupported():
                version = self.lowered(recording)._compile(options.backend)
        except Exception as error:
            raise break_for(error, self._location(), is_tracing=False) from None
        self._keep([*self.kept, version][-MOST_VERSIONS:])
        self._newest = recording
        self._costs.append((recording.signature, recording.costs))
        warn_if_declined(recording.signature, self.shared.policy, self._location())
        self.compiles += 1
        self.shared.compiles += 1

    def _keep(self, versions: list[Version]) -> None:
        self.kept, following = versions, self.otherwise
        for version in reversed(versions):
            version.fall_back_to(following)
            following = version.entry
        self.connect(following)

    def lowered(self, recording: Recording) -> Lowered:
        fastmath = self.shared.options.fastmath
        return Lowered(recording.function, recording.signature, fastmath=fastmath)


class _Entry(Forwarder):
    pass


def _decline(*args: object) -> None:
    pass


class StretchVersions(Versions):
    """Their `entry` gives None for whatever they cannot serve, which Python then runs."""

    def __init__(self, stretch: Stretch, shared: Shared) -> None:
        self.stretch, self.entry = stretch, _Entry(self._miss)
        super().__init__(stretch, shared, self.entry.forward_to, self._miss)

    @unseen
    def _miss(self, *args: object) -> object:
        with self.shared.locked():
            try:
                serve = self.serve(args, {}).entry
            except Break as found:
                if self.is_final(found):
                    self.connect(_decline)
                return None
        return serve(*args)

    def is_final(self, found: Break) -> bool:
        """Whether a break leaves the statements to Python from now on."""
        return True

    def restart(self, signature: sig.Signature, arguments: Sequence[object]) -> None:
        pass

    def fail(self, error: BaseException) -> object:
        return self.stretch.raising(error)

    def _location(self) -> Location:
        return self.stretch.location


class LoopVersions(StretchVersions):
    """The rest of a loop that an exit has left. What Python changes there, it will change again."""

    def _is_worth_redoing(self, recording: Recording) -> bool:
        return False

    def _has_worn_out(self, subject: Hashable, grace: int) -> bool:
        return not grace

    def judge(self, signature: sig.Signature, location: Location | None, is_costly: bool) -> None:
        super().judge(signature, location, is_costly)
        if is_costly:
            with self.shared.locked():
                self.connect(_decline)
