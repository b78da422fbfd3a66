"""The check that calls in Python, in the middle of a derivative, have left its inputs alone."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator, Sequence

import numpy as np

from ._misses import Namer
from ._versions import Arguments, Keywords
from .backends.version import Call
from .ir import signature as sig
from .ir.analysis import inputs_of
from .ir.core import Location
from .tracer import Recording
from .tracer.errors import no_derivative, unseen
from .tracer.transforms.journal import Journal


def as_passed(signature: sig.Signature, arguments: Arguments) -> tuple[Arguments, Keywords]:
    count = signature.positional_count
    return arguments[:count], dict(zip(signature.keywords, arguments[count:], strict=True))


def watch_inputs(
    recording: Recording, arguments: tuple[sig.Term, ...], location: Location | None
) -> sig.Term:
    """Compiled code takes what it reads at entry, so it would not see an assignment by Python.

    The result then raises an error. This gives the term for a function that makes the same test
    after a run which has ended early, and whose code may have lost the uses of its inputs.
    """
    signature, body = recording.signature, recording.function.body
    used = {value for op in body.ops for value in inputs_of(op)}
    watched = [
        (guard.term, value)
        for guard, value in zip(signature.inputs, body.arguments, strict=True)
        if not getattr(guard, "is_written", False)
        if _function_of(guard.term) is not id
    ]
    # Counters and flags are left out, as a container's items are guarded whether or not it is read.
    guards = [x for x in signature.guards if isinstance(x, sig.Same | sig.Equal)]
    guards = [x for x in guards if _function_of(x.term) is not Journal.begun]
    guards = [x for x in guards if not isinstance(x.expected, int) or _function_of(x.term) is len]
    read = functools.partial(_contents, signature, [term for term, _ in watched])

    def changed(before: list[bytes], given: Arguments, has_ended: bool) -> Iterator[sig.Term]:
        call = Call(signature, *as_passed(signature, given))
        yield from (guard.term for guard in guards if not call.passes(guard))
        for (term, value), old, new in zip(watched, before, read(*given), strict=True):
            if old != new and (value in used or (value.element.kind in "fc" and not has_ended)):
                yield term

    def check(before: list[bytes], given: Arguments, has_ended: bool = False) -> None:
        if term := next(changed(before, given, has_ended), None):
            name = Namer(read, signature)(term)
            cause = f"a call in Python, here or later, changes `{name}`, which is also read"
            raise no_derivative(cause, location).as_error()

    before, given = sig.Computed(read, arguments), sig.Computed(sig.pack, arguments)
    signature.guards.append(sig.Same(sig.Computed(type, (before,)), list))
    checked = sig.Computed(unseen(check), (before, given, sig.Known(True)))
    both = sig.Computed(sig.pack, (checked, signature.result))
    signature.result = sig.Computed(operator.getitem, (both, sig.Known(-1)))
    return sig.Computed(functools.partial, (sig.Known(check), before, given))


def _function_of(term: sig.Term) -> object:
    return term.function if isinstance(term, sig.Computed) else None


def _contents(
    signature: sig.Signature, terms: Sequence[sig.Term], *arguments: object
) -> list[bytes]:
    call = Call(signature, *as_passed(signature, arguments))
    return [np.asarray(call.evaluate(term)).tobytes() for term in terms]
