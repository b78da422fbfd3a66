"""Write ir/coefficients.py: the polynomials and split constants of the math functions.

Run `python scripts/fit_coefficients.py`. Each polynomial is the shortest weighted least-squares fit
on Chebyshev nodes, which is close to the minimax one, that meets its tolerance.
"""

from __future__ import annotations

import itertools
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from mpmath import mp

mp.dps = 90
PRECISIONS = {32: 24, 64: 53}
NODES = 96
OUTPUT = Path(__file__).parents[1] / "ir" / "coefficients.py"


class Fit(NamedTuple):
    """`weight` turns the polynomial's error into the relative error of the whole function."""

    formula: str
    function: Callable[[Any], Any]
    interval: tuple[Any, Any]
    weight: Callable[[Any], Any] | None = None
    tolerance: float = 0.15  # In units of 2**-precision.
    widths: tuple[int, ...] = (32, 64)


def of_root(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda square: function(mp.sqrt(square))


def erfc_correction(u: Any) -> Any:
    t = (u + 1) / 2
    x = 3 * t / (1 - t)
    return (mp.erfc(x) * mp.exp(x * x) * (1 + 2 * x) - 1) / t


def erf_inv_ratio(w: Any) -> Any:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


HALF_LN2 = mp.ln2 / 2 * 1.001
LOG_SQUARES = (0, (3 - 2 * mp.sqrt(2)) ** 2 * 1.001)
OCTANT_SQUARES = (0, (mp.pi / 4 * 1.01) ** 2)

FITS = {
    "EXP": Fit(
        "exp(x) = 1 + x + x^2 P(x)",
        lambda x: (mp.expm1(x) - x) / x**2,
        (-HALF_LN2, HALF_LN2),
        lambda x: x * x / mp.exp(x),
        tolerance=0.2,
    ),
    "EXPM1": Fit(
        "expm1(x) = x + x^2 P(x)",
        lambda x: (mp.expm1(x) - x) / x**2,
        (-HALF_LN2, HALF_LN2),
        lambda x: x * x / mp.expm1(x),
    ),
    "EXP2": Fit("2^x = 1 + x P(x)", lambda x: (2**x - 1) / x, (-0.5, 0.5), lambda x: x / 2**x, 0.2),
    "LOG": Fit(
        "2 atanh(x) = 2 x + x^3 P(x^2)",
        of_root(lambda x: 2 * (mp.atanh(x) - x) / x**3),
        LOG_SQUARES,
        lambda z: z / 2,
    ),
    "PRECISE_LOG": Fit(
        "2 atanh(x) = 2 x + 2/3 x^3 + x^5 P(x^2)",
        of_root(lambda x: 2 * (mp.atanh(x) - x - x**3 / 3) / x**5),
        LOG_SQUARES,
        lambda z: z * z / 2,
        tolerance=2e-4,
    ),
    "CBRT": Fit("cbrt(x) = P(x), to 15 bits", mp.cbrt, (0.35, 2.83), None, 2**9, (32,)),
    "SIN": Fit(
        "sin(x) = x + x^3 P(x^2)",
        of_root(lambda x: (mp.sin(x) - x) / x**3),
        OCTANT_SQUARES,
        lambda z: z,
    ),
    "COS": Fit(
        "cos(x) = 1 + x^2 P(x^2)",
        of_root(lambda x: (mp.cos(x) - 1) / x**2),
        OCTANT_SQUARES,
        lambda z: z,
    ),
    "ASIN": Fit(
        "asin(x) = x + x^3 P(x^2)",
        of_root(lambda x: (mp.asin(x) - x) / x**3),
        (0, 0.25),
        lambda z: z,
        tolerance=0.25,
    ),
    "ATAN": Fit(
        "atan(x) = x + x^3 P(x^2)",
        of_root(lambda x: (mp.atan(x) - x) / x**3),
        (0, 0.25),
        lambda z: z,
    ),
    "SMALL_ERF": Fit(
        "erf(x) = x + x P(x^2)", of_root(lambda x: mp.erf(x) / x - 1), (0, 1), lambda z: 1
    ),
    "LARGE_ERF": Fit(
        "erf(x) = 1 - 2^P(x - 1)",
        lambda t: mp.log(mp.erfc(t + 1), 2),
        (0, 5),
        lambda t: mp.erfc(t + 1) + 2.0**-52,
        tolerance=0.3,
    ),
    "ERFC": Fit(
        "erfc(x) exp(x^2) (1 + 2 x) = 1 + t P(2 t - 1), where t = x / (x + 3)",
        erfc_correction,
        (-1, 0.81),
        lambda u: (u + 1) / 2,
    ),
    "CENTRAL_ERF_INV": Fit(
        "erf_inv(x) = x P(w - 3), where w = -log(1 - x^2) < 6.25",
        lambda t: erf_inv_ratio(t + 3),
        (-3, 3.25),
        tolerance=0.5,
    ),
    "OUTER_ERF_INV": Fit(
        "erf_inv(x) = x P(sqrt(w) - 3.25), where w < 16",
        lambda t: erf_inv_ratio((t + 3.25) ** 2),
        (-0.75, 0.75),
        tolerance=0.5,
    ),
    "OUTERMOST_ERF_INV": Fit(
        "erf_inv(x) = x P(sqrt(w) - 5)",
        lambda t: erf_inv_ratio((t + 5) ** 2),
        (-1, 1.01),
        tolerance=0.5,
        widths=(64,),
    ),
    "LGAMMA": Fit(
        "lgamma(2 + x) = x P(x)", lambda x: mp.loggamma(2 + x) / x, (-0.5, 0.5), widths=(64,)
    ),
    "SMALL_I1": Fit(
        "I1(x) = x P(x^2), where x < 16",
        of_root(lambda x: mp.besseli(1, x) / x),
        (0, 256),
        widths=(64,),
    ),
    "LARGE_I1": Fit(
        "I1(x) = exp(x) P(1 / x) / sqrt(x)",
        lambda t: mp.besseli(1, 1 / t) * mp.exp(-1 / t) / mp.sqrt(t),
        (0, 1 / 16),
        widths=(64,),
    ),
}

# Each constant, and the number of floats whose sum stands for it.
SPLITS = {
    "LN2": (mp.ln2, 2),
    "LOG2_E": (1 / mp.ln2, 2),
    "LOG10_E": (1 / mp.ln10, 2),
    "LOG10_2": (mp.ln2 / mp.ln10, 2),
    "HALF_PI": (mp.pi / 2, 3),
    "TWO_THIRDS": (mp.mpf(2) / 3, 2),
}


def rounded(value: Any, precision: int) -> float:
    with mp.workprec(precision):
        return float(+value)


def split(value: Any, count: int, precision: int) -> tuple[float, ...]:
    head = rounded(+value, precision)
    return (head, *split(value - head, count - 1, precision)) if count > 1 else (head,)


def shortest_fit(fit: Fit, precision: int) -> tuple[float, ...]:
    low, high = map(mp.mpf, fit.interval)
    nodes = [low + (high - low) * mp.sinpi((k + 0.5) / (2 * NODES)) ** 2 for k in range(NODES)]
    values = [fit.function(x) for x in nodes]
    weights = [fit.weight(x) for x in nodes] if fit.weight else [1 / y for y in values]
    residual = [w * y for w, y in zip(weights, values, strict=True)]
    # Gram-Schmidt: each basis vector holds weighted samples, then the polynomial that gives them.
    basis: list[tuple[list[Any], list[Any]]] = []
    total: list[Any] = []
    while max(map(abs, residual)) > fit.tolerance * 2.0**-precision:
        degree = len(basis)
        samples = [w * x**degree for w, x in zip(weights, nodes, strict=True)]
        polynomial = [0] * degree + [1]
        for earlier, its_polynomial in basis:
            share = projection(samples, earlier)
            samples = plus(samples, -share, earlier)
            polynomial = plus(polynomial, -share, its_polynomial)
        basis.append((samples, polynomial))
        share = projection(residual, samples)
        residual, total = plus(residual, -share, samples), plus(total, share, polynomial)
    return tuple(rounded(coefficient, precision) for coefficient in total)


def projection(vector: list[Any], onto: list[Any]) -> Any:
    return mp.fdot(vector, onto) / mp.fdot(onto, onto)


def plus(vector: list[Any], factor: Any, other: list[Any]) -> list[Any]:
    return [a + factor * b for a, b in itertools.zip_longest(vector, other, fillvalue=0)]


def main() -> None:
    lines = [
        '"""Generated by scripts/fit_coefficients.py. Each table is keyed by a float\'s width."""',
        "\n# Constants, as sums of floats.",
    ]
    for name, (value, count) in SPLITS.items():
        lines.append(f"{name} = { {w: split(value, count, p) for w, p in PRECISIONS.items()} }")
    for name, fit in FITS.items():
        table = {width: shortest_fit(fit, PRECISIONS[width]) for width in fit.widths}
        lines += [f"\n# {fit.formula}", f"{name} = {table}"]
        print(name, {width: len(terms) for width, terms in table.items()})
    OUTPUT.write_text("\n".join(lines))
    subprocess.run([sys.executable, "-m", "ruff", "format", "--quiet", OUTPUT], check=True)


if __name__ == "__main__":
    main()
