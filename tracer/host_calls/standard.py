"""Rules for effects, clocks, and the standard library's functions of numbers."""

import io

from ...ir.sizes import fits, fits_i64
from ..arrays.values import as_size, python_type_of
from .expressions import HostText
from .results import Result, number
from .rules import Call, always, at_least, constant, is_integer, require, rule

FLOAT, INT = number(float), number(int)
_ASSERTIONS = "allclose equal almost_equal approx_equal array_equal array_almost_equal array_less"

always(None, "builtins", "print: ... * sep end file flush")
always(None, "time", "sleep: seconds")
always(None, "file", "flush")
always(None, "numpy", "save savetxt savez savez_compressed ndarray.tofile: ... **")
always(None, "numpy.testing", *(f"assert_{name}: ... **" for name in ("", *_ASSERTIONS.split())))
always(FLOAT, "time", "time perf_counter monotonic process_time thread_time")
always(INT, "time", "time_ns perf_counter_ns monotonic_ns process_time_ns thread_time_ns")
always(FLOAT, "math", "gamma ulp fsum: x", "remainder ldexp: x y", "fma: x y z")
always((FLOAT, INT), "math", "frexp: x")
always((FLOAT, FLOAT), "math", "modf: x")
always((FLOAT, FLOAT), "cmath", "polar: z")
always(FLOAT, "cmath", "phase: z")
always(number(bool), "cmath", "isfinite isinf isnan: z", "isclose: a b * rel_tol abs_tol")
always(number(complex), "cmath", "acos acosh asin asinh atan atanh log log10 rect tan tanh: ...")


@rule("logging logging.Logger logging.RootLogger", "debug info warning error critical log: ...")
@rule("warnings", "warn: message category stacklevel")
def report(call: Call) -> None:
    call.option("stacklevel", 1)
    call.needs_copies = True


@rule("file", "write: text")
def write(call: Call) -> Result:
    # An unbuffered file may give None.
    require(type(call["text"]) in (str, bytes, HostText) and not isinstance(call.owner, io.FileIO))
    return INT


@rule("builtins", "round: number ndigits")
def round_to_digits(call: Call) -> Result:
    kind = python_type_of(call["number"])
    require(kind in (int, float) and is_integer(call["ndigits"]))
    # Rounding up may take an int past 64 bits.
    require(kind is float or fits(as_size(call["number"]), 62) or constant(call["ndigits"]) >= 0)
    return number(kind)


@rule("builtins", "pow: base exp mod")
def modular_power(call: Call) -> Result:
    require(all(python_type_of(call[name]) is int for name in ("base", "exp", "mod")))
    require(type(modulus := call["mod"]) is not int or fits_i64(modulus))
    return INT


@rule("math", "factorial: n", "comb perm: n k")
def count(call: Call) -> Result:
    most = 66 if call.function == "comb" else 20  # For a larger `n`, it may pass 64 bits.
    require(is_integer(call["n"]) and at_least(most - as_size(call["n"]), 0))
    return INT
