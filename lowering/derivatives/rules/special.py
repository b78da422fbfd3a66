"""The ufuncs of `scipy.special`, whose derivatives are mostly other ones of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from ....ir.dialects import mhlo
from ....ir.dialects.derivatives import NotDifferentiable
from ....ir.host.targets import find_ufunc, loop_position
from ....ir.sizes import product
from ....ir.types import C128, F64
from .terms import Linear, Maker, Term, plus
from .ufuncs import linearizes_ufuncs

# It takes the function's arguments and then its results.
Partial: TypeAlias = Callable[..., Term]

_TWO_OVER_ROOT_PI = 2 / math.sqrt(math.pi)
_ROOT_TWO_PI = math.sqrt(2 * math.pi)


def special(name: str, *arguments: Term) -> Term:
    """A ufunc of one result, in double precision."""
    make, like, ufunc = arguments[0].make, arguments[-1], f"special.{name}"
    dtypes = [C128 if each.is_complex else F64 for each in (*arguments, like)]
    function = find_ufunc(ufunc)
    if function is None or loop_position(function, [each.dtype for each in dtypes]) is None:
        raise NotDifferentiable(f"the derivative needs `scipy.special.{name}` of {like.element}")
    flat = (product(like.shape),)
    inputs = [x.to(dtype).reshape(flat).value for x, dtype in zip(arguments, dtypes, strict=False)]
    (result,) = mhlo.apply_ufunc(make.build, ufunc, inputs, flat, [((), dtypes[-1])])
    return make(result).reshape(like.shape).to(like.element)


def _psi(x: Term) -> Term:
    return special("psi", x)


def _bell(x: Term) -> Term:
    return (-x * x).exp()


def _ratio(x: Term, y: Term, at_zero: float) -> Term:
    """x / y, where x is 0 if y is."""
    return y.eq(0).select(at_zero, x / y.or_one())


def _over_unless_zero(x: Term, y: Term) -> Term:
    return x / (x.eq(0) & y.eq(0)).select(1, y)


def _neighbours(name: str, below: float, above: float) -> Partial:
    """A Bessel function's derivative, from those of the next orders."""

    def slope(order: Term, x: Term, y: Term) -> Term:
        v = order.to(x.element.real)
        return below / 2 * special(name, v - 1, x) + above / 2 * special(name, v + 1, x)

    return slope


def _of_order(order: int, slope: Partial) -> Partial:
    return lambda x, y: slope(x.real.like(order), x, y)


def _gamma_density(a: Term, x: Term, y: Term) -> Term:
    return (special("xlogy", a - 1, x) - x - special("gammaln", a)).exp()


def _beta_density(a: Term, b: Term, x: Term, y: Term) -> Term:
    return (
        special("xlogy", a - 1, x) + special("xlog1py", b - 1, -x) - special("betaln", a, b)
    ).exp()


def _sign(x: Term) -> Term:
    if x.is_complex:
        raise NotDifferentiable("a scaled Bessel function of a complex number has no derivative")
    return x.apply(mhlo.SIGN)


_J, _Y = _neighbours("jv", 1, -1), _neighbours("yv", 1, -1)
_I, _K = _neighbours("iv", 1, 1), _neighbours("kv", -1, -1)
_SCALED_I, _SCALED_K = _neighbours("ive", 1, 1), _neighbours("kve", -1, -1)

# The derivative in each argument, if it is known.
PARTIALS: dict[str, Sequence[Partial | None]] = {
    "erf": [lambda x, y: _TWO_OVER_ROOT_PI * _bell(x)],
    "erfc": [lambda x, y: -_TWO_OVER_ROOT_PI * _bell(x)],
    "erfcx": [lambda x, y: 2 * x * y - _TWO_OVER_ROOT_PI],
    "erfi": [lambda x, y: _TWO_OVER_ROOT_PI * (x * x).exp()],
    "erfinv": [lambda x, y: (y * y).exp() / _TWO_OVER_ROOT_PI],
    "erfcinv": [lambda x, y: (y * y).exp() / -_TWO_OVER_ROOT_PI],
    "dawsn": [lambda x, y: 1 - 2 * x * y],
    "wofz": [lambda x, y: 1j * _TWO_OVER_ROOT_PI - 2 * x * y],
    "ndtr": [lambda x, y: (-0.5 * x * x).exp() / _ROOT_TWO_PI],
    "log_ndtr": [lambda x, y: (-0.5 * x * x - y).exp() / _ROOT_TWO_PI],
    "ndtri": [lambda x, y: (0.5 * y * y).exp() * _ROOT_TWO_PI],
    "expit": [lambda x, y: y * (1 - y)],
    "logit": [lambda x, y: 1 / (x * (1 - x))],
    "log_expit": [lambda x, y: special("expit", -x)],
    "expm1": [lambda x, y: y + 1],
    "log1p": [lambda x, y: 1 / (x + 1)],
    "exp2": [lambda x, y: math.log(2) * y],
    "exp10": [lambda x, y: math.log(10) * y],
    "cbrt": [lambda x, y: (1 / 3) / (y * y)],
    "cosm1": [lambda x, y: -x.apply(mhlo.SINE)],
    "gamma": [lambda x, y: y * _psi(x)],
    "rgamma": [lambda x, y: -y * _psi(x)],
    "gammaln": [lambda x, y: _psi(x)],
    "loggamma": [lambda x, y: _psi(x)],
    "psi": [lambda x, y: special("_zeta", x.like(2), x)],
    "_zeta": [None, lambda s, q, y: -s * special("_zeta", s + 1, q)],
    "beta": [
        lambda a, b, y: y * (_psi(a) - _psi(a + b)),
        lambda a, b, y: y * (_psi(b) - _psi(a + b)),
    ],
    "betaln": [lambda a, b, y: _psi(a) - _psi(a + b), lambda a, b, y: _psi(b) - _psi(a + b)],
    "poch": [lambda z, m, y: y * (_psi(z + m) - _psi(z)), lambda z, m, y: y * _psi(z + m)],
    "binom": [
        lambda n, k, y: y * (_psi(n + 1) - _psi(n - k + 1)),
        lambda n, k, y: y * (_psi(n - k + 1) - _psi(k + 1)),
    ],
    "gammainc": [None, _gamma_density],
    "gammaincc": [None, lambda a, x, y: -_gamma_density(a, x, y)],
    "betainc": [None, None, _beta_density],
    "xlogy": [lambda x, v, y: v.log(), lambda x, v, y: _over_unless_zero(x, v)],
    "xlog1py": [
        lambda x, v, y: v.apply(mhlo.LOG_PLUS_ONE),
        lambda x, v, y: _over_unless_zero(x, v + 1),
    ],
    "entr": [lambda x, y: -1 - x.log()],
    "rel_entr": [lambda p, q, y: (p / q).log() + 1, lambda p, q, y: -_over_unless_zero(p, q)],
    "kl_div": [lambda p, q, y: (p / q).log(), lambda p, q, y: 1 - _over_unless_zero(p, q)],
    "huber": [
        lambda d, r, y: (abs(r) - d).maximum(0),
        lambda d, r, y: (abs(r) <= d).select(r, d * r.apply(mhlo.SIGN)),
    ],
    "pseudo_huber": [
        lambda d, r, y: (2 * y - r * r / (1 + (r / d) * (r / d)).sqrt()) / d,
        lambda d, r, y: r / (1 + (r / d) * (r / d)).sqrt(),
    ],
    "expi": [lambda x, y: x.exp() / x],
    "exp1": [lambda x, y: -(-x).exp() / x],
    "spence": [lambda x, y: -_ratio(x.log(), x - 1, 1)],
    "ellipk": [lambda m, y: _ratio(special("ellipe", m) / (1 - m) - y, 2 * m, math.pi / 8)],
    "ellipe": [lambda m, y: _ratio(y - special("ellipk", m), 2 * m, -math.pi / 8)],
    "j0": [lambda x, y: -special("j1", x)],
    "y0": [lambda x, y: -special("y1", x)],
    "i0": [lambda x, y: special("i1", x)],
    "k0": [lambda x, y: -special("k1", x)],
    "j1": [_of_order(1, _J)],
    "y1": [_of_order(1, _Y)],
    "i1": [_of_order(1, _I)],
    "k1": [_of_order(1, _K)],
    "i0e": [lambda x, y: special("i1e", x) - _sign(x) * y],
    "i1e": [lambda x, y: _of_order(1, _SCALED_I)(x, y) - _sign(x) * y],
    "k0e": [lambda x, y: y - special("k1e", x)],
    "k1e": [lambda x, y: _of_order(1, _SCALED_K)(x, y) + y],
    "jv": [None, _J],
    "yv": [None, _Y],
    "yn": [None, _Y],
    "iv": [None, _I],
    "kv": [None, _K],
    "kn": [None, _K],
    "ive": [None, lambda v, x, y: _SCALED_I(v, x, y) - _sign(x) * y],
    "kve": [None, lambda v, x, y: _SCALED_K(v, x, y) + y],
}
# The derivative of each result, for the functions of one argument that have several.
SLOPES: dict[str, Callable[..., Sequence[Term]]] = {
    "sici": lambda x, *_: [_ratio(x.apply(mhlo.SINE), x, 1), x.apply(mhlo.COSINE) / x],
    "fresnel": lambda x, *_: [(math.pi / 2 * x * x).apply(f) for f in (mhlo.SINE, mhlo.COSINE)],
    "airy": lambda x, ai, aip, bi, bip: [aip, x * ai, bip, x * bi],
}


@linearizes_ufuncs("special", " ".join(PARTIALS))
def by_partial_derivatives(op: mhlo.Ufunc, make: Maker, *tangents: Linear) -> Linear:
    name, values = op.ufunc.removeprefix("special."), make.all(op.inputs + op.results)

    def share(position: int, tangent: Term) -> Term:
        if (partial := PARTIALS[name][position]) is None:
            cause = (
                f"no derivative of `scipy.special.{name}` in its argument {position + 1} is known"
            )
            raise NotDifferentiable(cause)
        return tangent.to(op.result.element) * partial(*values)

    return plus(*(tangent and share(k, tangent) for k, tangent in enumerate(tangents)))


@linearizes_ufuncs("special", " ".join(SLOPES))
def by_slopes(op: mhlo.Ufunc, make: Maker, tangent: Term) -> list[Term]:
    slopes = SLOPES[op.ufunc.removeprefix("special.")](*make.all(op.inputs + op.results))
    return [tangent * slope for slope in slopes]
