"""`sw.ufunc` stands for many functions, so its rules are looked up by the function's name."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ....ir.dialects import mhlo
from ....ir.dialects.derivatives import NotDifferentiable
from ....ir.sizes import Sizes
from ....ir.types import Element
from .terms import ARule, Linear, Maker, Share, Term, linearizes, transposes

_LINEARIZATIONS: dict[str, Callable[..., Share | Sequence[Share]]] = {}
_TRANSPOSITIONS: dict[str, Callable[..., Share | Sequence[Share]]] = {}


def _registering(
    table: dict[str, Callable[..., Share | Sequence[Share]]], group: str, names: str
) -> Callable[[ARule], ARule]:
    def register(rule: ARule) -> ARule:
        table.update((f"{group}.{name}", rule) for name in names.split())
        return rule

    return register


def linearizes_ufuncs(group: str, names: str) -> Callable[[ARule], ARule]:
    return _registering(_LINEARIZATIONS, group, names)


def transposes_ufuncs(group: str, names: str) -> Callable[[ARule], ARule]:
    return _registering(_TRANSPOSITIONS, group, names)


@linearizes(mhlo.Ufunc)
def linearize_by_name(op: mhlo.Ufunc, make: Maker, *tangents: Linear) -> Share | Sequence[Share]:
    if op.ufunc not in _LINEARIZATIONS:
        raise NotDifferentiable(f"no derivative of `{op.ufunc}` is known")
    return _LINEARIZATIONS[op.ufunc](op, make, *tangents)


@transposes(mhlo.Ufunc)
def transpose_by_name(
    op: mhlo.Ufunc, make: Maker, _: object, cotangent: Term
) -> Share | Sequence[Share]:
    return _TRANSPOSITIONS[op.ufunc](op, make, cotangent)


def linalg(name: str, inputs: Sequence[Term], *outputs: tuple[Sizes, Element]) -> list[Term]:
    """One of NumPy's loops on stacks of matrices. `outputs` has core shapes and element types."""
    make, values = inputs[0].make, [each.value for each in inputs]
    return make.all(
        mhlo.apply_ufunc(make.build, f"linalg.{name}", values, inputs[0].shape[:-2], outputs)
    )
