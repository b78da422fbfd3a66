"""The stages of one compilation. What `text` prints is what the next stage is made from."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from ._cache import compile_or_load
from ._forking import between_forks
from .backends import cpu
from .backends.cpu import jit
from .backends.version import Call, Version
from .ir.core import Function, Returned, Written
from .ir.dialects.derivatives import NotDifferentiable, asks_for_derivatives
from .ir.export import Example, NotExportable, export, without_integers
from .ir.signature import Signature
from .ir.target import Target
from .tracer.errors import TraceError, no_derivative, refusal, unseen

STAGES = ("mhlo", "stablehlo", "canonical", "lhlo", "schedule", "loops", "memref", "llvm", "asm")


class Lowered:
    """A traced function, which goes through each stage when that is first needed.

    The passes are imported then too, since a process that only uses the disk cache needs none.
    """

    def __init__(
        self,
        function: Function,
        signature: Signature,
        target: Target | None = None,
        fastmath: bool = False,
    ) -> None:
        self._mhlo, self._signature, self._target = function, signature, target or jit.host()
        self._fastmath, self._stages = fastmath, {"mhlo": function}
        self._examples: list[Example] = []

    def _made_for(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Self:
        """Note the call whose sizes the StableHLO export is to have."""
        call = Call(self._signature, args, kwargs)
        call.first_failure()
        self._examples = list(map(Example.of, call.inputs))
        return self

    @cached_property
    def _plain(self) -> Function:
        """The trace with its derivatives worked out, for the back ends that run no passes."""
        if not asks_for_derivatives(self._mhlo):
            return self._mhlo
        from .lowering.pipeline import without_derivatives

        with _as_break():
            return without_derivatives(self._mhlo)

    @cached_property
    def _stablehlo(self) -> Function:
        """Integer arguments stay arguments, unless a size depends on one."""
        roles = list(enumerate(self._mhlo.roles))
        shown = [k for k, role in roles if not (isinstance(role, Returned) and role.hidden)]
        shown.sort(key=lambda k: isinstance(self._mhlo.roles[k], Written))
        with contextlib.suppress(NotExportable):
            return export(self._plain, without_integers(self._examples), shown)
        try:
            return export(self._plain, self._examples, shown)
        except NotExportable as error:
            raise _refused(error) from None

    def _at(self, stage: str) -> Function:
        """Each stage is made afresh from the trace, since passes change what they are given."""
        if stage not in self._stages:
            from .lowering.pipeline import passes_between, run_passes

            passes = passes_between("mhlo", stage)
            with _as_break():
                self._stages[stage] = run_passes(passes, self._mhlo, self._target)
        return self._stages[stage]

    @cached_property
    def _llvm(self) -> cpu.Program:
        from .backends.cpu.codegen.main import emit_main

        unit = emit_main(self._at("memref"), self._target, self._fastmath)
        return cpu.Program.of(unit, self._signature)

    @np.errstate(all="ignore")
    def _compile(self, backend: str) -> Version:
        if backend == "reference":
            from .backends import reference

            return _hidden(reference.compile_function(self._plain, self._signature))
        if backend == "xla":
            from .backends import xla

            return _hidden(xla.compile_function(self._plain, self._signature, _refused))
        with jit.lock:
            return compile_or_load(self._mhlo, self._signature, self._fastmath, lambda: self._llvm)

    @staticmethod
    def check_stage(stage: str) -> None:
        if stage not in STAGES:
            raise ValueError(f"unknown stage {stage!r}: choose from {', '.join(STAGES)}")

    @between_forks()
    def text(self, stage: str, *, generic: bool = False) -> str:
        """The program at one of the stages. `generic` is MLIR's generic form, for outside tools."""
        self.check_stage(stage)
        if stage == "llvm":
            return str(self._llvm)
        if stage == "asm":
            return jit.assembly(str(self._llvm), self._target)
        from .ir.text import to_text  # Only those who print pay for importing the syntax.

        if stage == "stablehlo":
            return to_text(self._stablehlo, generic=generic, dialect=stage)
        return to_text(self._at(stage), generic=generic)


@contextlib.contextmanager
def _as_break() -> Iterator[None]:
    try:
        yield
    except NotDifferentiable as error:
        raise no_derivative(error.cause, error.location) from None


def _hidden(version: Version) -> Version:
    """An entry that is written in Python must keep its frames out of tracebacks."""
    version.entry = unseen(version.entry)
    return version


def _refused(error: NotExportable) -> TraceError:
    advice = 'Use backend="cpu", and the "mhlo" stage for its text.'
    return refusal(f"cannot export to StableHLO: {error.cause}", advice, error.location)
