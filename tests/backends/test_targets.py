"""The vector path at each width: run where this processor can, and compiled for the others."""

import llvmlite.binding
import numpy as np
import pytest
from support import strict
from support.compare import check

from stridewise._pipeline import Lowered
from stridewise.backends.cpu import jit
from stridewise.ir.target import Target


def triple(architecture):
    """With this machine's system and calling convention, if it is of that kind."""
    is_own = jit.host().platform.endswith(architecture)
    return jit.host().triple if is_own else f"{architecture}-unknown-linux-gnu"


X86 = triple("x86_64")
TARGETS = {
    "sse": (Target(X86, "x86-64-v2", "+sse4.2"), "xmm"),
    "avx2": (Target(X86, "x86-64-v3", "+avx2,+fma"), "ymm"),
    "avx512": (Target(X86, "x86-64-v4", "+avx512bw,+fma"), "zmm"),
    "neon": (Target(triple("aarch64"), "generic", "+neon"), ".2d"),
}
OWN_FEATURES = {"+neon", *jit.host().features.split(",")}
RUNNABLE = [
    name
    for name, (target, _) in TARGETS.items()
    if target.triple == jit.host().triple and {*target.features.split(",")} <= OWN_FEATURES
]


def many_kinds_of_kernel(x, counts):
    e = np.exp(x[::-1, ::2] - x.max(axis=1, keepdims=True))
    x[1:-1] += np.roll(x, 1, 1)[2:] - x[:-2]
    picked = x[counts[:, None] % 37, (x[0] * 9).astype(int)]
    return e / e.sum(axis=0), (counts + 1 > 3).sum(), x.argmax(1), (x * 1j).T, picked, x @ x.T


def arguments():
    return np.random.default_rng(1).normal(size=(37, 131)), np.arange(77, dtype=np.int8)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("bits", [128, 256, 512])
@pytest.mark.parametrize("name", RUNNABLE)
def test_each_width_gives_numpys_answers(name, bits, dynamic, monkeypatch):
    """LLVM splits a vector that is too wide, so every width's loops run on every processor."""
    strict.jit(lambda x: -x)(np.ones(1))  # The runtime is compiled once, for the real host.
    monkeypatch.setattr(jit, "host", lambda: TARGETS[name][0])
    monkeypatch.setattr(Target, "vector_bits", bits)
    check(many_kinds_of_kernel, *arguments(), ulps=64, scale=64.0, dynamic=dynamic)


@pytest.mark.parametrize("name", TARGETS)
def test_each_target_gets_its_widest_registers(name):
    llvmlite.binding.initialize_all_targets()
    llvmlite.binding.initialize_all_asmprinters()
    target, register = TARGETS[name]
    traced = strict.jit(many_kinds_of_kernel).lower(*arguments())
    assert register in Lowered(traced._mhlo, traced._signature, target).text("asm")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_without_multiply_add_math_functions_are_the_c_librarys(dtype, monkeypatch):
    def f(x):
        return np.exp(x), np.log1p(x), np.tanh(x[0]), x**x, np.arctan2(x, 2), np.sin(x)

    monkeypatch.setattr(Target, "has_multiply_add", False)
    x = np.linspace(0.1, 9, 51, dtype=dtype)
    check(f, x, ulps=4)
    assert "llvm.fma" not in strict.jit(f).lower(x).text("llvm")


@pytest.mark.parametrize("name", RUNNABLE[:1])
def test_every_half_converts_on_the_oldest_processor(name, monkeypatch):
    def convert(halves, singles):
        return halves.astype("f4"), singles.astype("f2")

    strict.jit(lambda x: -x)(np.ones(1))
    monkeypatch.setattr(jit, "host", lambda: TARGETS[name][0])
    halves = np.arange(2**16, dtype="u2").view("f2")
    with np.errstate(all="ignore"):
        exact = halves.astype("f4")
        ties = np.append((exact[1:] + exact[:-1]) / 2, np.float32([65520, 1e9, 1e-30]))
        check(convert, halves, np.stack([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)]))
