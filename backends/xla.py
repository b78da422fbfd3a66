"""The XLA back end: the StableHLO export, compiled for each set of sizes on JAX's device."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..ir.core import Function, Viewed
from ..ir.export import Example, NotExportable, export, without_integers
from ..ir.signature import Signature
from ..ir.text import to_text
from ..ir.text.jaxlib import import_jax
from ..ir.types import Array
from .reference import deliver
from .reference import run as interpret
from .version import Version, interpreted


def load(text: str) -> Callable[..., list[Array]]:
    """A StableHLO module's `main`, as a function from arrays to a list of arrays."""
    jax = import_jax('backend="xla"')
    from jax.extend.backend import get_compile_options

    device = jax.local_devices()[0]
    executable = device.client.compile_and_load(text, [device], get_compile_options(1, 1))

    def run(*arrays: Array) -> list[Array]:
        with jax.enable_x64(True):
            results = executable.execute([jax.device_put(each, device) for each in arrays])
        return list(map(np.asarray, results))

    return run


def compile_function(
    function: Function, signature: Signature, refuse: Callable[[NotExportable], Exception]
) -> Version:
    import_jax('backend="xla"')
    kept = [k for k, role in enumerate(function.roles) if not isinstance(role, Viewed)]
    computed = dataclasses.replace(function, roles=tuple(function.roles[k] for k in kept))
    executables: dict[tuple[Example, ...], Any] = {}

    def executable_for(examples: tuple[Example, ...]) -> Any:
        """Integer arguments stay arguments, unless a size depends on one."""
        for key in (without_integers(examples), examples):
            if key not in executables:
                try:
                    exported = export(function, key, kept, checked=True)
                    executables[key] = load(to_text(exported, dialect="stablehlo"))
                except NotExportable as error:
                    executables[key] = error
            if not isinstance(executables[key], NotExportable):
                return executables[key]
        raise refuse(executables[examples])

    def run(*inputs: Array) -> Sequence[Array]:
        *results, passed = executable_for(tuple(map(Example.of, inputs)))(*inputs)
        if passed:
            return deliver(computed, inputs, results)
        # XLA cannot raise. The interpreter does, after making the writes that come earlier.
        return deliver(function, inputs, interpret(function, *inputs))

    return interpreted(signature, run)
