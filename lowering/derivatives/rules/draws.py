"""A random draw is a function of its parameters and of random bits, which are constants."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ....ir.dialects import mhlo
from ....ir.dialects.derivatives import NotDifferentiable
from ....ir.dialects.draws import Draw
from .terms import Linear, Maker, Term, linearizes, plus

_SHIFTED_AND_SCALED = (lambda y, loc, scale: y.like(1), lambda y, loc, scale: (y - loc) / scale)
# The derivative in each parameter, from the number drawn and the parameters. A number that is drawn
# by rejection has none in its shape.
PARTIALS: dict[str, Sequence[Callable[..., Term] | None]] = {
    "laplace": _SHIFTED_AND_SCALED,
    "logistic": _SHIFTED_AND_SCALED,
    "gumbel": _SHIFTED_AND_SCALED,
    "lognormal": [lambda y, mean, sigma: y, lambda y, mean, sigma: y * (y.log() - mean) / sigma],
    "gamma": [None, lambda y, shape, scale: y / scale],
    "rayleigh": [lambda y, scale: y / scale],
    "vonmises": [lambda y, mu, kappa: y.like(1), None],
    "weibull": [lambda y, a: -y * y.or_one().log() / a],
    "power": [lambda y, a: -y * y.or_one().log() / a],
    "pareto": [lambda y, a: -(y + 1) * y.apply(mhlo.LOG_PLUS_ONE) / a],
}


@linearizes(Draw)
def draw(op: Draw, make: Maker, _: None, *tangents: Linear) -> Linear:
    drawn, partials = make(op.result), PARTIALS.get(op.method, [None] * len(tangents))

    def share(tangent: Term, partial: Callable[..., Term] | None) -> Term:
        if partial is None:
            raise NotDifferentiable(f"a draw from `{op.method}` has no derivative in its shape")
        return drawn.like(tangent) * partial(drawn, *map(drawn.like, make.all(op.parameters)))

    return plus(*(t and share(t, each) for t, each in zip(tangents, partials, strict=True)))
