"""LLVM for draws from the user's generators, which works on the generators' own state."""

from __future__ import annotations

import ctypes
import functools
import random
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ....ir.dialects.draws import Draw
from ....ir.support.threads import IS_FREE_THREADED
from .. import runtime
from ..llvm import NULL, TRUE, UNLIKELY, Code, Ref, i32, i64
from .descriptors import llvm_type
from .emitter import Emitter, emit
from .ziggurats import ZIGGURATS, numpy_function, table_address

# Room for NumPy's `binomial_t`, in which it keeps what it has worked out for the last parameters.
_BINOMIAL_WORDS = 32
_SIGN_BIT = 2**8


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
        with _critical_section(code, generator):
            return _own(code, result, f"python_{op.method}", state, *parameters)
    is_pcg = op.bit_generator == "PCG64" and _knows_pcg()
    if is_pcg and op.family == "Generator" and op.method in ("random", *ZIGGURATS):
        return _from_pcg(code, op.method, state)
    if op.method == "random":
        return _own(code, result, "double", state)
    if op.method in ("integers", "randint"):
        return _integer(code, state, parameters, is_pcg, is_masked=op.method == "randint")
    if op.method == "binomial":
        parameters = [*reversed(parameters), code.zeroed(_BINOMIAL_WORDS)]
    if op.family == "Generator" or op.method == "poisson":
        return _numpys(code, result, op.method, state, *parameters)
    if op.method == "standard_normal":
        return _own(code, result, "legacy_normal", code.offset(generator, "i8", _pair_offset()))
    return _own(code, result, "legacy_exponential", state)


@contextmanager
def _critical_section(code: Code, generator: Ref) -> Iterator[None]:
    """The lock that a `random.Random` has where there is no GIL."""
    if IS_FREE_THREADED:
        section = code.alloca("[2 x ptr]")
        code.call("void", "PyCriticalSection_Begin", section, generator)
    yield
    if IS_FREE_THREADED:
        code.call("void", "PyCriticalSection_End", section)


def _hold_gil(emitter: Emitter) -> None:
    """It is the lock of a `random.Random`. A critical section too needs an attached thread."""
    code = emitter.code
    is_released = code.compare("ne", code.load("ptr", emitter.context), NULL)
    code.branch(is_released, retake := code.label("retake"), held := code.label("held"), UNLIKELY)
    code.start(retake)
    code.call("void", "sw_retake_gil", emitter.context)
    code.jump(held)
    code.start(held)


def _integer(code: Code, bitgen: Ref, bounds: list[Ref], is_pcg: bool, is_masked: bool) -> Ref:
    """NumPy's own function fills arrays, and its call for one element is slow."""
    (low, high), out = bounds, code.alloca("i64")
    most = code.binary("add", code.binary("sub", high, low), i64(-1))
    is_short = code.compare("ult", code.binary("add", most, i64(-1)), i64(2**32 - 1))
    with code.when(is_short):
        method, flag = "masked" if is_masked else "multiplied", i32(int(is_pcg))
        code.store(code.binary("add", low, _own(code, "i64", method, bitgen, flag, most)), out)
    with code.when(code.binary("xor", is_short, TRUE)):
        options = i64(1), i32(int(is_masked))
        _numpys(code, "void", "bounded_uint64_fill", bitgen, low, most, *options, out)
    return code.load("i64", out)


def _from_pcg(code: Code, method: str, bitgen: Ref) -> Ref:
    state = code.load("ptr", code.load("ptr", bitgen))
    if method == "random":
        return _own(code, "double", "pcg_random", state)
    shape = ZIGGURATS[method]
    table = code.module.imported(f"ziggurat.{method}", table_address, method)
    fields = shape.layer_shift, shape.position_shift, 2**shape.position_bits - 1
    bits = map(i64, (*fields, _SIGN_BIT * shape.is_signed))
    return _own(code, "double", "pcg_ziggurat", state, table, *bits, _import(code, method), bitgen)


@functools.cache
def _knows_pcg() -> bool:
    """Whether a `PCG64` is laid out as `draws.c` takes it to be. No header says."""
    state = (bits := np.random.PCG64(0)).state
    state["state"] = {"state": 2**64 + 2, "inc": 3 * 2**64 + 5}
    state["has_uint32"], state["uinteger"] = 1, 7
    bits.state = state
    held, *half = struct.unpack("PII", ctypes.string_at(bits.ctypes.state_address, 16))
    return half == [1, 7] and ctypes.string_at(held, 32) == struct.pack("4Q", 2, 1, 5, 3)


def _import(code: Code, name: str) -> Ref:
    return code.module.imported(f"numpy.random_{name}", numpy_function, name)


def _numpys(code: Code, result: str, name: str, *arguments: Ref) -> Ref:
    return code.call_pointer(result, _import(code, name), *arguments)


def _own(code: Code, result: str, name: str, *arguments: Ref) -> Ref:
    """Call a function of `draws.c`, which joins the module with all that it needs."""
    module, pending = code.module, [f"draw_{name}"]
    while pending:
        text = _functions()[needed := pending.pop()]
        (module.declarations if text.startswith("declare") else module.definitions)[needed] = text
        pending += set(re.findall(r"@([\w.]+)", text)) - {needed}
    return code.call_pointer(result, Ref("ptr", f"@draw_{name}"), *arguments)


@functools.cache
def _functions() -> dict[str, str]:
    paragraphs = (
        runtime.text("draws", None)
        .replace("\ndefine dso_local ", "\ndefine internal ")
        .split("\n\n")
    )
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
