"""LLVM for draws from the user's generators, which works on the generators' own state."""

from __future__ import annotations

import ctypes
import functools
import random
import re
import struct
from pathlib import Path

import numpy as np

from ...ir.dialects.draws import Draw
from .descriptors import llvm_type
from .emitter import Emitter, emit
from .llvm import NULL, UNLIKELY, Code, Ref, i64

# Room for NumPy's `binomial_t`, in which it keeps what it has worked out for the last parameters.
_BINOMIAL_WORDS = 32


@emit.register
def _(op: Draw, emitter: Emitter) -> Ref:
    code, result = emitter.code, llvm_type(op.result.type)
    generator, parameters = (
        code.cast("inttoptr", emitter[op.generator], "ptr"),
        emitter.all(op.parameters),
    )
    state = code.offset(generator, "i8", _state_offset(op.family))
    if op.family == "Random":
        _hold_gil(emitter)
        if op.method == "gauss":
            parameters = [generator, *map(emitter.unit.known, ("gauss_next", None))]
        return _own(code, result, f"python_{op.method}", state, *parameters)
    if op.method == "random":
        return _own(code, result, "double", state)
    if op.method in ("integers", "randint"):
        low, high = parameters
        span, out = code.binary("add", code.binary("sub", high, low), i64(-1)), code.alloca("i64")
        is_masked = Ref("i32", str(int(op.family == "RandomState")))
        _numpys(code, "void", "bounded_uint64_fill", state, low, span, i64(1), is_masked, out)
        return code.load("i64", out)
    if op.method == "binomial":
        parameters = [*reversed(parameters), code.zeroed(_BINOMIAL_WORDS)]
    if op.family == "Generator" or op.method == "poisson":
        return _numpys(code, result, op.method, state, *parameters)
    if op.method == "standard_normal":
        return _own(code, result, "legacy_normal", code.offset(generator, "i8", _pair_offset()))
    return _own(code, result, "legacy_exponential", state)


def _hold_gil(emitter: Emitter) -> None:
    """It is the only lock that a `random.Random` has."""
    code = emitter.code
    is_released = code.compare("ne", code.load("ptr", emitter.context), NULL)
    code.branch(is_released, retake := code.label("retake"), held := code.label("held"), UNLIKELY)
    code.start(retake)
    code.call("void", "sw_retake_gil", emitter.context)
    code.jump(held)
    code.start(held)


def _numpys(code: Code, result: str, name: str, *arguments: Ref) -> Ref:
    function = code.module.imported(f"numpy.random_{name}", _address, f"random_{name}")
    return code.call_pointer(result, function, *arguments)


def _address(symbol: str) -> int:
    library = ctypes.CDLL(np.random._generator.__file__)
    return ctypes.cast(library[symbol], ctypes.c_void_p).value or 0


def _own(code: Code, result: str, name: str, *arguments: Ref) -> Ref:
    """Call a function of `draws.ll`, which joins the module with all that it needs."""
    module, pending = code.module, [f"draw.{name}"]
    while pending:
        text = _functions()[needed := pending.pop()]
        (module.declarations if text.startswith("declare") else module.definitions)[needed] = text
        pending += set(re.findall(r"@([\w.]+)", text)) - {needed}
    return code.call_pointer(result, Ref("ptr", f"@draw.{name}"), *arguments)


@functools.cache
def _functions() -> dict[str, str]:
    paragraphs = Path(__file__).with_name("draws.ll").read_text().split("\n\n")
    return {found[1]: each for each in paragraphs if (found := re.search(r"@([\w.]+)", each))}


@functools.cache
def _state_offset(family: str) -> int:
    """Where a generator holds its `bitgen_t`, or its Mersenne Twister. No header says."""
    if family == "Random":
        *words, index = (example := random.Random(0)).getstate()[1]
        return _memory_of(example).index(struct.pack("625I", index, *words))
    bitgen = (bits := np.random.MT19937(0)).ctypes.bit_generator
    return _memory_of(getattr(np.random, family)(bits)).index(ctypes.string_at(bitgen, 40))


@functools.cache
def _pair_offset() -> int:
    """Where a `RandomState` points to its own `bitgen_t`, before the normal that it has kept."""
    example = np.random.RandomState(0)
    return _memory_of(example).index(struct.pack("P", id(example) + _state_offset("RandomState")))


def _memory_of(thing: object) -> bytes:
    return ctypes.string_at(id(thing), type(thing).__basicsize__)
