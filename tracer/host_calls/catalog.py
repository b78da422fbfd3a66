"""What is known of library functions that no probe could show."""

from __future__ import annotations

import random
import re
from typing import Any

import numpy as np

from ...ir.records import record


@record
class Method:
    """Stands for the method of this name of a call's first argument, which is an `owner`."""

    owner: type
    name: str


class _AnyOf:
    """Patterns that are apart by spaces. They are compiled at the first use."""

    def __init__(self, *patterns: str) -> None:
        self._pattern = "|".join(" ".join(patterns).split())

    def fullmatch(self, name: str) -> re.Match[str] | None:
        return re.fullmatch(self._pattern, name)


# These return nothing, and must never be tried out.
EFFECTS = _AnyOf(
    r"builtins\.print _?warnings\.warn time\.sleep logging\.(\w+\.)?(debug|info|warning|error|log)",
    r"numpy\.(save|savez|savez_compressed|savetxt|info|set_printoptions|ndarray\.(tofile|dump))",
    r"numpy\.testing\..*assert\w*",
    r"scipy\..*(savemat|mmwrite|hb_write|write|save_npz) _io\.\w+\.(flush|writelines)",
)
DRAWS = _AnyOf(r"(numpy\.)?random\..* scipy\..*\.(rvs|rand|random|random_array|resample)")
READS = _AnyOf(r"numpy\.(load|loadtxt|genfromtxt|fromfile) scipy\.io\..* time\.\w+")
# What a probe may run: it would find that any other function has done something.
HARMLESS = _AnyOf(
    r"(numpy|scipy|ml_dtypes|ufunc|random|c?math)\.(?!.*memmap|datasets|seterr|test).*",
    r"builtins\.(getattr|setattr|tuple|round|pow)",
    r"time\.(time|perf_counter|monotonic|process_time)(_ns)?",
)
# The data decide the dtype of the result.
FICKLE = _AnyOf(
    r"numpy\.(linalg\.eig|linalg\.eigvals|roots|poly|real_if_close|lib\.scimath\..*|emath\..*)",
    r"numpy\.polynomial\..*roots scipy\.linalg\.(eig|sqrtm|logm|funm|fractional_matrix_power)",
)
# Each size of a result is a constant, a size of an operand, or an integer argument.
COPYING_SIZES = _AnyOf(
    r"numpy\.random\..* .*\.(rvs|pdf|logpdf|pmf|logpmf|cdf|logcdf|sf|ppf|isf) ufunc\.\w+",
    r"numpy\.(ndarray\.)?(sort|argsort|partition|argpartition|lexsort|isin|digitize|unwrap|sinc)",
    r"numpy\.(nan)?(median|percentile|quantile) numpy\.(average|polyval|angle|i0|trapezoid)",
    r"numpy\.(hanning|hamming|blackman|bartlett|kaiser|cov|corrcoef|nan_to_num)",
    r"numpy\.linalg\.(eig|eigh|eigvals|eigvalsh|pinv)",
    r"scipy\.linalg\.(solve\w*|(cho|lu)_solve|cho_factor|cholesky|inv|expm|sqrtm|logm|pinv)",
    r"scipy\.ndimage\.(\w+_filter(1d)?|(convolve|correlate)(1d)?|laplace|sobel|binary_\w+)",
    r"scipy\.signal\.(lfilter|filtfilt|sosfilt|sosfiltfilt|medfilt|savgol_filter|detrend)",
    r"scipy\.special\.(softmax|log_softmax|logsumexp) scipy\.spatial\.distance\.cdist",
    r"scipy\.sparse\..*\.(__r?matmul__|__r?mul__|dot|toarray|spsolve|solve)",
)
# The sizes of the results follow, in some other way, from those and from the constant arguments.
STEADY_SIZES = _AnyOf(
    r"numpy\.(polyfit|vander|histogram2d|histogram_bin_edges|packbits|unpackbits|correlate)",
    r"numpy\.linalg\.(svd|svdvals|qr) scipy\.linalg\.(svd|svdvals|qr|lu|lu_factor|toeplitz)",
    r"scipy\.fft\..* scipy\.signal\.(\w*convolve(2d)?|correlate(2d)?|hilbert|butter|firwin)",
    r"scipy\.spatial\.distance\.(pdist|squareform) scipy\.integrate\.cumulative_trapezoid",
)


def name_of(function: Any) -> str:
    """A dotted name without its private modules, such as "numpy.random.Generator.normal"."""
    if isinstance(function, Method):
        return f"{name_of(function.owner)}.{function.name}"
    owner = getattr(function, "__self__", None)
    name = getattr(function, "__name__", type(function).__name__)
    if isinstance(function, np.ufunc):
        return f"ufunc.{name}"
    if isinstance(owner, np.ufunc):
        return f"ufunc.{owner.__name__}.{name}"
    if owner is not None and not isinstance(owner, type(np) | type):
        return f"{name_of(type(owner))}.{name}"
    if hasattr(function, "__objclass__"):
        return f"{name_of(function.__objclass__)}.{name}"
    home = getattr(owner, "__module__", None) or "builtins"
    package, *modules = str(getattr(function, "__module__", None) or home).split(".")
    return ".".join([package, *(each for each in modules if not each.startswith("_")), name])


def is_numpys_or_scipys(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in ("numpy", "scipy") or kind.__name__ == "SuperLU"


def belongs_to_host(result: object) -> bool:
    """Whether a result has behaviour of its own, which traced arguments could not go through."""
    kind = type(result)
    if issubclass(kind, tuple | list):
        return any(map(belongs_to_host, result))  # type: ignore[call-overload]
    is_polynomial = kind is np.poly1d or kind.__module__.startswith("numpy.polynomial")
    return is_polynomial or (is_numpys_or_scipys(kind) and not kind.__module__.startswith("numpy"))


def is_generator(thing: object) -> bool:
    kinds = np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random
    return isinstance(thing, kinds)


def needs_host(function: Any) -> bool:
    """Whether a call must be made on every run, even if none of its arguments is traced."""
    name = name_of(function)
    return any(kind.fullmatch(name) for kind in (EFFECTS, DRAWS, READS))
