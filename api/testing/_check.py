"""`check`: run a function compiled and plain, shrink any difference, and find its stage."""

from __future__ import annotations

import contextlib
import dataclasses
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, TypeAlias, get_args

import hypothesis
from hypothesis import strategies as st

from .._jit import Jitted, jit
from ..backends import reference
from ._compare import Comparison, Mismatch, Outcome
from ._jax import compare_with_jax
from ._memory import clone
from ._script import script
from ._strategies import calls

Oracle: TypeAlias = Literal["numpy", "jax", "both"]
Arguments: TypeAlias = Sequence[Any]

# The first call compiles for its sizes, the second for any, and the third reuses that version.
_CALLS_IN_AN_EXAMPLE = 3
# The stages that the reference back end can interpret.
_INTERPRETED = ("mhlo", "simplified", "fused")
_OF_BACKEND = {"cpu": "native", "xla": "stablehlo", "reference": "mhlo"}
_BLAME = {
    "mhlo": "the trace differs already",
    "simplified": "the trace agrees, and simplifying changes it",
    "fused": "the simplified program agrees, and fusion changes it",
    "native": "the stages that can be interpreted agree, so the cause is in lhlo, loops or llvm",
    "stablehlo": "the trace agrees, so the cause is in the export or in XLA",
}


def check(
    function: Callable[..., Any],
    /,
    *arguments: Any,
    inputs: st.SearchStrategy[Arguments] | None = None,
    against: Oracle = "numpy",
    ulps: float = 32,
    scale: float = 1.0,
    examples: int = 25,
    seed: int = 0,
) -> None:
    """Raise `Mismatch` unless the function, compiled, does what it does in NumPy.

    Args:
        function: A plain function, or a jitted one, whose options then apply.
        arguments: Each is a value or a strategy. The function is given copies.
        inputs: A strategy for a tuple of leading arguments that depend on one another.
        against: "numpy", "jax" (the function with `jax.numpy` in NumPy's place) or "both".
        ulps: How many units in the last place floats may differ by. 0 asks for the same bits.
        scale: Smaller floats are allowed the error that one of this size is.
        examples: How many times to compile the function afresh, and call it up to three times.
        seed: The same seed gives the same inputs.
    """
    if against not in get_args(Oracle):
        raise ValueError(f"against must be one of {get_args(Oracle)}, got {against!r}")
    compiled: Any = function if isinstance(function, Jitted) else jit(function)
    checker = _Checker(compiled, against, Comparison(ulps, scale, False))
    if inputs is None and not any(isinstance(each, st.SearchStrategy) for each in arguments):
        is_its_own = not compiled._router.options.fallback and compiled is function
        failure = checker.first_mismatch(compiled if is_its_own else checker.fresh(), [arguments])
    else:
        each = (x if isinstance(x, st.SearchStrategy) else st.just(x) for x in arguments)
        both = st.tuples(st.just(()) if inputs is None else inputs, st.tuples(*each))
        failure = checker.search(both.map(lambda two: (*two[0], *two[1])), examples, seed)
    if failure:
        raise checker.report(failure)


@dataclasses.dataclass
class _Failure:
    """The last of the calls went wrong."""

    compiled: Any
    calls: Sequence[Arguments]
    difference: str
    cause: Exception | None


class _Checker:
    def __init__(self, compiled: Any, against: Oracle, comparison: Comparison) -> None:
        self.plain, self.against, self.comparison = compiled.__wrapped__, against, comparison
        self.options: dict[str, Any] = dataclasses.asdict(compiled._router.options) | {
            "fallback": False
        }
        self._errors: list[Exception | None] = []

    def fresh(self) -> Any:
        """With no versions yet, and compiling even under STRIDEWISE_DISABLE."""
        compiled = jit(self.plain, **self.options)
        compiled.forward_to(compiled._router)
        return compiled

    def search(
        self, arguments: st.SearchStrategy[Arguments], examples: int, seed: int
    ) -> _Failure | None:
        failures: list[_Failure] = []

        def fails(example: list[Arguments]) -> bool:
            failure = self.first_mismatch(self.fresh(), example)
            failures[:] = [failure] if failure else failures
            return failure is not None

        settings = hypothesis.settings(
            max_examples=examples, deadline=None, database=None, derandomize=False
        )
        with contextlib.suppress(hypothesis.errors.NoSuchExample):
            example = calls(arguments, _CALLS_IN_AN_EXAMPLE)
            hypothesis.find(example, fails, settings=settings, random=random.Random(seed))
            return failures[-1]
        if all(self._errors):
            problem = f"every call raised, so nothing was compared: {self._errors[0]!r}"
            raise ValueError(problem) from self._errors[0]
        return None

    def first_mismatch(self, compiled: Any, example: Sequence[Arguments]) -> _Failure | None:
        for count, arguments in enumerate(example, 1):
            actual = Outcome.of(compiled, arguments)
            self._errors.append(actual.error)
            if difference := self._difference(actual, arguments):
                return _Failure(compiled, example[:count], difference, actual.error)
        return None

    def _difference(self, actual: Outcome, arguments: Arguments) -> str | None:
        oracle = "NumPy"
        try:
            if self.against != "jax" or actual.error:
                self.comparison.outcomes(actual, Outcome.of(self.plain, arguments))
            if self.against != "numpy":
                oracle = "jax.numpy"
                compare_with_jax(self.comparison, actual, self.plain, arguments)
        except Mismatch as mismatch:
            return f"differs from {oracle}\n  {mismatch}"
        return None

    def _wrong_stages(self, compiled: Any, arguments: Arguments) -> Iterator[str]:
        """A stage that cannot be built is wrong. One that cannot be interpreted is passed over."""
        backend, lowered = self.options["backend"], None
        for stage in _INTERPRETED[: None if backend == "cpu" else 1]:
            try:
                lowered = lowered or compiled.lower(*clone(arguments))
                program = lowered._at(stage)
            except Exception:
                yield stage
                return
            version = reference.compile_function(program, lowered._signature)
            version.fall_back_to(self.plain)
            actual = Outcome.of(version.entry, arguments)
            can_run = not isinstance(actual.error, NotImplementedError)
            if can_run and self._difference(actual, arguments):
                yield stage
        yield _OF_BACKEND[backend]

    def report(self, failure: _Failure) -> Mismatch:
        stage = next(self._wrong_stages(failure.compiled, failure.calls[-1]))
        tolerance = {"ulps": self.comparison.ulps, "scale": self.comparison.scale}
        settings = _changed({"against": self.against, **tolerance}, check)
        text = script(
            self.plain, _changed(self.options | {"fallback": True}, jit), failure.calls, settings
        )
        name = getattr(self.plain, "__name__", "the function")
        mismatch = Mismatch(
            f"{name} {failure.difference}\n"
            f"First stage that differs: {stage} ({_BLAME[stage]})\n"
            f"To reproduce it, save this as a file and run it:\n\n{text}"
        )
        mismatch.stage, mismatch.script, mismatch.__cause__ = stage, text, failure.cause
        return mismatch


def _changed(keywords: dict[str, Any], function: Any) -> dict[str, Any]:
    """Those that differ from the function's defaults."""
    return {key: value for key, value in keywords.items() if value != function.__kwdefaults__[key]}
