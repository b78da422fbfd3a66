"""Rules for SciPy's filters and Fourier transforms."""

from numpy.lib.array_utils import normalize_axis_index

from ...ir.sizes import floordiv
from .results import Result, inexact, ndarray
from .rules import REALS, Call, at_least, constant, extent, require, rule

_IMAGE, _EDGES = "scipy.ndimage", "* mode cval origin axes truncate radius"


@rule(_IMAGE, f"gaussian_filter: input sigma order {_EDGES}", f"laplace: input {_EDGES}")
@rule(_IMAGE, f"gaussian_filter1d: input sigma axis order {_EDGES}")
@rule(_IMAGE, f"uniform_filter: input size {_EDGES}", f"sobel prewitt: input axis {_EDGES}")
@rule(_IMAGE, f"uniform_filter1d minimum_filter1d maximum_filter1d: input size axis {_EDGES}")
@rule(_IMAGE, f"median_filter minimum_filter maximum_filter: input size footprint {_EDGES}")
@rule(_IMAGE, f"convolve correlate: input weights {_EDGES}")
@rule(_IMAGE, f"convolve1d correlate1d: input weights axis {_EDGES}")
@rule(_IMAGE, "binary_erosion binary_dilation: input structure iterations")
@rule(_IMAGE, "shift: input shift * order mode cval prefilter")
@rule(_IMAGE, "map_coordinates: input coordinates * order mode cval prefilter")
def image_filter(call: Call) -> Result:
    image, *_ = (call.array(name, f"?{REALS}") for name in ("input", *call.given("weights")))
    shape = call.array("coordinates", REALS).sizes[1:] if "coordinates" in call else image.sizes
    return ndarray(bool if call.function.startswith("binary") else image.element.dtype, shape)


@rule("scipy.signal", "lfilter: b a x axis", "filtfilt: b a x axis padtype padlen")
@rule("scipy.signal", "sosfilt: sos x axis", "sosfiltfilt: sos x axis padtype padlen")
@rule("scipy.signal", "savgol_filter: x window_length polyorder deriv delta axis mode cval")
@rule("scipy.signal", "medfilt: x kernel_size", "convolve correlate fftconvolve: x in2 mode")
@rule("scipy.signal", "convolve2d correlate2d: x in2 mode boundary fillvalue")
def signal_filter(call: Call) -> Result:
    for name in call.given("a", "b", "sos", "delta", "in2"):
        call.nonempty(name, "dlq", [0, 1, 2])
    call.needs_copies = "sos" in call
    ranks = [2] if call.function.endswith("2d") else [1, 2] if "in2" in call else [1]
    shape = call.nonempty("x", "d", ranks).sizes
    *_, other = (call.in_c_order(name, "dlq") for name in call.given("x", "in2"))
    if "in2" in call and call.option("mode", "full", "same") == "full":
        shape = tuple(m + n - 1 for m, n in zip(shape, other.sizes, strict=True))
    return ndarray(float, shape)


@rule("scipy.fft", "fft ifft rfft irfft: x n axis norm", "dct idct dst idst: x type n axis norm")
@rule("scipy.fft", "fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn: x * norm workers")
@rule("scipy.fft", "dctn idctn dstn idstn: x type * norm workers")
def transform(call: Call) -> Result:
    kind = call.function.rstrip("2n")
    x = call.in_c_order("x", f"{REALS}FD" if kind in ("fft", "ifft", "irfft") else REALS)
    shape, axis = list(x.sizes), normalize_axis_index(constant(call.get("axis", -1)), len(x.sizes))
    require(call.given("n") or kind != "irfft" or at_least(shape[axis], 2))
    default = 2 * (shape[axis] - 1) if kind == "irfft" else shape[axis]
    points = extent(call["n"]) if call.given("n") else default
    shape[axis], code = floordiv(points, 2) + 1 if kind == "rfft" else points, inexact(x).char
    return ndarray(code.upper() if kind in ("fft", "ifft", "rfft") else code.lower(), tuple(shape))
