"""Fourier transforms. The matrix of a complex one is symmetric, so it is its own transpose."""

from __future__ import annotations

import dataclasses

from ....ir.dialects import mhlo, scf, tensor
from ....ir.sizes import Size, floordiv, mod
from ....ir.types import Element, Tensor
from .terms import Linear, Maker, Term
from .ufuncs import linearizes_ufuncs, transposes_ufuncs


@linearizes_ufuncs("fft", "fft ifft rfft_n_even rfft_n_odd irfft")
def transform(op: mhlo.Ufunc, make: Maker, tangent: Term, scale: Linear) -> Term:
    assert scale is None, "the scale is made of sizes"
    return make(dataclasses.replace(op, inputs=(tangent.value, op.inputs[1])))


def _run(op: mhlo.Ufunc, name: str, source: Term, length: Size, element: Element) -> Term:
    """Another transform on the op's axis, with the op's scale."""
    type = Tensor(source.resized(op.axis, length), element)
    return source.make(mhlo.Ufunc((source.value, op.inputs[1]), name, (type,), op.axis))


def _fitted(op: mhlo.Ufunc, share: Term) -> Term:
    """Undo the cutting or padding of the op's input."""
    wanted = op.inputs[0].shape
    return share.padded(op.axis, 0, wanted[op.axis] - share.shape[op.axis]).cast(wanted)


def _with_weights(half: Term, axis: int, length: Size, weight: float) -> Term:
    """Scale the frequencies of a real signal that also stand for their conjugates."""
    places = half.make.places(half.shape, axis)
    is_own = places.eq(0) | (places + places).eq(half.make.size(length))
    factors = is_own.select(1, half.real.like(weight))
    return (half.real * factors).apply(mhlo.COMPLEX, half.imag * -factors)


@transposes_ufuncs("fft", "fft ifft")
def transpose_complex(op: mhlo.Ufunc, make: Maker, cotangent: Term) -> Term:
    return _fitted(op, _run(op, op.ufunc, cotangent, cotangent.shape[op.axis], cotangent.element))


@transposes_ufuncs("fft", "rfft_n_even rfft_n_odd")
def transpose_real(op: mhlo.Ufunc, make: Maker, cotangent: Term) -> Term:
    length = 2 * (cotangent.shape[op.axis] - 1) + op.ufunc.endswith("odd")
    half = _with_weights(cotangent, op.axis, length, 0.5)
    return _fitted(op, _run(op, "fft.irfft", half, length, cotangent.element.real))


@transposes_ufuncs("fft", "irfft")
def transpose_inverse_real(op: mhlo.Ufunc, make: Maker, cotangent: Term) -> Term:
    build, length = make.build, cotangent.shape[op.axis]

    def run(parity: str) -> Term:
        count = floordiv(length, 2) + 1
        return _run(op, f"fft.rfft_n_{parity}", cotangent, count, op.inputs[0].element)

    if isinstance(is_odd := mod(length, 2), int):
        half = run("odd" if is_odd else "even")
    else:
        odd, even = (build.region((), lambda x=x: [run(x).value]) for x in ("odd", "even"))
        selector = build(tensor.Extract(make.size(is_odd).ne(0).value))
        half = make(scf.If(selector, (odd, even), (odd.results[0].type,)))
    return _fitted(op, _with_weights(half, op.axis, length, 2))
