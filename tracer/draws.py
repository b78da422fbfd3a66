"""Native draws from `Generator`, `RandomState` and `random.Random`, with their exact streams.

A call whose parameters turn out to be unusual exits before it has drawn, and Python makes it.
"""

from __future__ import annotations

import math
import random
import threading
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ..ir.core import Value
from ..ir.dialects import mhlo, tensor
from ..ir.dialects.draws import Draw
from ..ir.sizes import Size, Sizes, Symbol, maximum
from ..ir.types import I64, element_of
from .arrays.declining import assume_size
from .arrays.elements import Elements
from .arrays.scatter_gather import gather
from .arrays.values import (
    TracedArray,
    TracedNumber,
    as_array,
    as_size,
    copy_of,
    new_array,
    new_result,
    python_int,
    python_type_of,
)
from .capture import NumberList, Opaque
from .capture.world import current_world
from .context import current_trace
from .host_calls.results import Result
from .numpy.registry import call
from .places import Place

_FAMILIES = (np.random.Generator, np.random.RandomState, random.Random)
_RLOCK = type(threading.RLock())
_LONG = np.iinfo(np.long)
_UNUSUAL = "a parameter of a random draw is out of its usual range"
# The largest mean of a Poisson draw is a little over this.
_LARGEST_PARAMETER = 1e18
# Each of a sample of distinct numbers is compared with all those before it.
_MOST_DISTINCT = 100


class _Parameter(NamedTuple):
    """It must be finite, at least `least` and at most `most`, and not -0.0."""

    name: str
    default: float | None = None
    least: float = math.ulp(0)
    most: float = _LARGEST_PARAMETER


_LOC, _SCALE = _Parameter("loc", 0, -_LARGEST_PARAMETER), _Parameter("scale", 1, 0)
# The methods of a `Generator` for which NumPy exports a C function of the same name.
_DISTRIBUTIONS: dict[str, tuple[_Parameter, ...]] = {
    **dict.fromkeys(("laplace", "logistic", "gumbel"), (_LOC, _SCALE)),
    **dict.fromkeys(("pareto", "power", "weibull"), (_Parameter("a"),)),
    **dict.fromkeys(("chisquare", "standard_t"), (_Parameter("df"),)),
    "beta": (_Parameter("a"), _Parameter("b")),
    "f": (_Parameter("dfnum"), _Parameter("dfden")),
    "gamma": (_Parameter("shape"), _SCALE),
    "geometric": (_Parameter("p", most=1),),
    "lognormal": (_LOC._replace(name="mean"), _SCALE._replace(name="sigma")),
    "poisson": (_Parameter("lam", 1, 0),),
    "rayleigh": (_SCALE,),
    "standard_cauchy": (),
    "standard_gamma": (_Parameter("shape"),),
    "vonmises": (_LOC._replace(name="mu"), _Parameter("kappa", least=0)),
    "wald": (_Parameter("mean"), _Parameter("scale")),
}
_SYNONYMS = {"random_sample": "random", "rand": "random", "randn": "standard_normal"}
_SYNONYMS |= {"randint": "integers"}


class _Source:
    """A generator, as each call finds it."""

    def __init__(self, example: object, place: Place) -> None:
        self.family, self._example, self._place = type(example).__name__, example, place

    @property
    def is_safe(self) -> bool:
        """Whether host calls and signals' handlers can use it while a call holds its lock."""
        bits = getattr(self._example, "_bit_generator", None)
        return bits is None or (type(bits.lock) is _RLOCK and _is_numpys(type(bits)))

    def draw(self, method: str, *parameters: Value, shape: Sizes = ()) -> Value:
        trace, handles = current_trace(), current_world().generators
        if (path := self._place.path) not in handles:
            handles[path] = self._take()
        bits = "" if self.family == "Random" else type(self._example._bit_generator).__name__  # type: ignore[attr-defined]
        return trace.build(Draw(handles[path], parameters, self.family, method, shape, bits))

    def _take(self) -> Value:
        world = current_world()
        if self.family != "Random":
            bits = self._place.attribute("_bit_generator")
            world.expect(bits.then(type), type(self._example._bit_generator))  # type: ignore[attr-defined]
            current_trace().signature.locks.append(bits.attribute("lock").term)
        return world.inputs.address(self._place.term)

    @property
    def is_narrow(self) -> bool:
        """A `RandomState` counts in C's `long`, which has 32 bits on Windows."""
        return self.family == "RandomState" and _LONG.bits < 64

    def assume_range(self, low: Size, high: Size) -> None:
        """That its own kind of integer holds those from `low` to just below `high`."""
        if self.is_narrow:
            assume_size(low, "GE", _LONG.min, _UNUSUAL)
            assume_size(high, "LE", _LONG.max + 1, _UNUSUAL)

    def below(self, low: Size, high: Size, shape: Sizes = ()) -> Value:
        """Integers from `low` to just below `high`."""
        trace = current_trace()
        if not trace.facts.assume_at_least(high - low, 1):
            trace.assume(trace.compare(high, "GT", low), _UNUSUAL)
        ends = [tensor.size_value(trace.build, each) for each in (low, high)]
        if self.family == "Random":
            trace.assume(((count := Elements(ends[1]) - Elements(ends[0])) > 0).value, _UNUSUAL)
            value = (Elements(ends[0]) + Elements(self.draw("randrange", count.value))).value
        else:
            method = "integers" if self.family == "Generator" else "randint"
            value = self.draw(method, *ends, shape=shape)
        return _known_within(value, low, high)


def _known_within(value: Value, low: Size, high: Size) -> Value:
    """Note the range of one integer, which then needs no check as an index."""
    trace = current_trace()
    if not value.shape:
        trace.once(value, lambda: tensor.as_size(trace.build, value, Symbol("k", low, high - 1)))
    return value


def _is_numpys(kind: type) -> bool:
    return kind.__module__.startswith("numpy.random.")


def _source_of(owner: object) -> _Source | None:
    example, place = (
        (owner.example, owner.place) if type(owner) is Opaque else (owner, Place.of(owner))
    )
    if type(example) not in _FAMILIES or not (source := _Source(example, place)).is_safe:
        return None
    return source


def shuffle(owner: object, array: TracedArray) -> bool:
    """Shuffle an array along its first axis. False if the generator has no native form of that."""
    if (source := _source_of(owner)) is None or source.family == "Random":
        return False
    array[...] = gather(array, [new_array(source.draw("permutation", shape=array.sizes[:1]))])
    return True


def draw(owner: object, method: str, given: Mapping[str, object], result: Result) -> object:
    """What a generator's method gives, as its rule describes. None if it has no native form."""
    shape = result.shape
    if (source := _source_of(owner)) is None:
        return None
    if method == "choice":
        return _choice(source, given, result)
    if method == "permutation":
        order = source.draw(method, shape=shape[:1])
        if _is_integer(given["x"]):
            return _as(result, order)
        return gather(as_array(given["x"]), [new_array(order)])
    if source.family == "Random":
        return _pythons(source, method, given)
    arguments = {name: x for name, x in given.items() if name != "size"}
    made = _numpys(source, _SYNONYMS.get(method, method), arguments, shape)
    return made and _as(result, made)


def _as(result: Result, value: Value) -> object:
    if result.kind is int:
        return _python_int(value)
    if result.kind is float:
        return TracedNumber(float, value)
    return new_result(Elements(value).to(element_of(result.dtype)).value)


def _python_int(value: Value) -> object:
    return python_int(as_size(TracedNumber(int, value)))


def _numpys(
    source: _Source, method: str, given: Mapping[str, object], shape: Sizes
) -> Value | None:
    if method == "integers":
        return _integers(source, given, shape)
    if not all(_is_real(x) and name not in ("dtype", "out", "method") for name, x in given.items()):
        return None
    if method in ("random", "standard_normal", "standard_exponential"):
        return source.draw(method, shape=shape)

    def spread(name: str, default: float) -> Elements:
        return Elements(
            as_array(call(np.broadcast_to, _floats(given.get(name, default)), sizes)).read()
        )

    sizes = tuple(map(python_int, shape))
    if method in ("normal", "exponential"):
        _assume_within(_floats(given.get("scale", 1)), _SCALE)
        loc, scale = spread("loc", 0), spread("scale", 1)
        scaled = scale * Elements(source.draw(f"standard_{method}", shape=shape))
        return (loc + scaled if method == "normal" else scaled).value
    if method == "uniform":
        width = _floats(given.get("high", 1)) - _floats(given.get("low", 0))
        least = 0 if source.family == "Generator" else -np.finfo(float).max
        _assume_within(as_array(width), _Parameter("width", None, least, np.finfo(float).max))
        low, high = spread("low", 0), spread("high", 1)
        return (low + (high - low) * Elements(source.draw("random", shape=shape))).value
    if (source.family != "Generator" and method != "poisson") or any(map(_rank, given.values())):
        return None
    if method == "binomial" and _is_integer(given["n"]):
        count = tensor.size_value(current_trace().build, as_size(given["n"]))
        current_trace().assume((Elements(count) >= 0).value, _UNUSUAL)
        return source.draw(method, count, _checked(given, _Parameter("p", None, 0, 1)), shape=shape)
    parameters = _DISTRIBUTIONS.get(method)
    if parameters is None or any(x.name not in given and x.default is None for x in parameters):
        return None
    if source.is_narrow:
        parameters = tuple(each._replace(most=_LONG.max / 2) for each in parameters)
    return source.draw(method, *(_checked(given, each) for each in parameters), shape=shape)


def _integers(source: _Source, given: Mapping[str, object], shape: Sizes) -> Value | None:
    bounds = [given[name] for name in ("low", "high") if given.get(name) is not None]
    endpoint = given.get("endpoint", False)
    is_plain = given.get("dtype", int) in (int, np.int64) and type(endpoint) is bool
    if not (is_plain and "low" in given and all(map(_is_integer, bounds))):
        return None
    low, high = [0, *map(as_size, bounds)][-2:]
    if given.get("dtype") is not np.int64:
        source.assume_range(low, high)
    return source.below(low, _one_more(high) if endpoint else high, shape)


def _one_more(size: Size) -> Size:
    return as_size(python_int(size) + 1)


def _choice(source: _Source, given: Mapping[str, object], result: Result) -> object:
    kind, shape = result.kind, result.shape
    items, replace = given.get("a", given.get("seq")), given.get("replace", True)
    is_listed = type(items) in (list, tuple, NumberList) or isinstance(items, TracedArray)
    if "shuffle" in given or type(replace) is not bool or not (is_listed or _is_integer(items)):
        return None
    array = None if "a" in given and _is_integer(items) else as_array(items)
    if array is not None and array.ndim != 1:
        return None
    population, weights = as_size(items) if array is None else array.sizes[0], given.get("p")
    source.assume_range(0, population)
    if not replace:
        drawn = None if weights is not None else _distinct(source, population, shape)
    elif weights is None:
        drawn = source.below(0, population, shape)
    else:
        drawn = _weighted(source, population, weights, shape)
    if drawn is None or array is None:
        return drawn and _as(result, drawn)
    if shape:
        return gather(array, [new_array(drawn)])
    item = array[python_int(as_size(TracedNumber(int, drawn)))]
    return TracedNumber(kind, item.read()) if kind in (bool, int, float) else item


def _distinct(source: _Source, population: Size, shape: Sizes) -> Value | None:
    trace, is_legacy = current_trace(), source.family == "RandomState"
    if len(shape) != 1 or not (is_legacy or trace.facts.at_least(_MOST_DISTINCT, shape[0])):
        return None
    if not trace.facts.assume_at_least(population, least := maximum(shape[0], 1)):
        trace.assume(trace.compare(population, "GE", least), _UNUSUAL)
    if not is_legacy:
        return source.draw("choice", tensor.size_value(trace.build, population), shape=shape)
    order = new_array(source.draw("permutation", shape=(maximum(population, 0),)))
    return copy_of(order.sliced(0, 0, shape[0])).read()


def _weighted(source: _Source, population: Size, weights: object, shape: Sizes) -> Value | None:
    trace = current_trace()
    if not _is_real(weights) or (p := as_array(weights)).ndim != 1:
        return None
    is_single = python_type_of(weights) is np.ndarray and p.dtype == np.float32
    assume_size(p.sizes[0], "EQ", population, "a choice with another number of weights")
    assume_size(p.sizes[0], "GE", 1, "a choice among nothing")
    totals = _floats(p).cumsum()
    # NumPy allows a little more than this, for a sum that it takes more precisely.
    is_whole = abs((total := totals[-1]) - 1) <= (3e-4 if is_single else 1e-8)
    trace.assume((is_whole & (p >= 0).all()).read(), _UNUSUAL)
    uniform = new_array(source.draw("random", shape=shape))
    # The last total is 1, which no draw reaches.
    bounds = (totals / total).sliced(0, 0, maximum(p.sizes[0] - 1, 0))
    found = as_array(call(np.searchsorted, bounds, uniform, "right"))
    return _known_within(found.read(), 0, population)


def _pythons(source: _Source, method: str, given: Mapping[str, object]) -> object:
    if not all(python_type_of(each) in (int, float) for each in given.values()):
        return None
    number: Callable[..., TracedNumber] = given.get  # type: ignore[assignment]
    if method == "random":
        return TracedNumber(float, source.draw(method))
    if method == "uniform" and len(given) == 2:
        start, width = number("a"), number("b") - number("a")
        return start + width * TracedNumber(float, source.draw("random"))
    if method in ("gauss", "normalvariate"):
        return number("mu", 0.0) + TracedNumber(float, source.draw(method)) * number("sigma", 1.0)
    if method == "expovariate" and given:
        rate = Elements(_floats(given["lambd"]).read())
        current_trace().assume(rate.ne(0).value, _UNUSUAL)
        return TracedNumber(float, (Elements(source.draw(method)) / rate).value)
    if method == "randint" and len(given) == 2:
        return _python_int(source.below(as_size(given["a"]), _one_more(as_size(given["b"]))))
    if method == "randrange" and "start" in given and "step" not in given:
        low, high = [0, *(as_size(given[x]) for x in ("start", "stop") if x in given)][-2:]
        return _python_int(source.below(low, high))
    return None


def _is_integer(thing: object) -> bool:
    fits = type(thing) is not int or abs(thing) < 2**63 - 1
    return fits and (
        python_type_of(thing) is int or issubclass(python_type_of(thing), np.signedinteger)
    )


def _is_real(thing: object) -> bool:
    is_large = type(thing) is int and not _is_integer(thing)
    return (
        thing is not None
        and not is_large
        and not isinstance(thing, type | str)
        and as_array(thing).element.kind in "iuf"
    )


def _rank(thing: object) -> int:
    return len(as_array(thing).sizes)


def _floats(thing: object) -> TracedArray:
    return as_array(thing).astype(np.float64)


def _checked(given: Mapping[str, object], parameter: _Parameter) -> Value:
    _assume_within(value := _floats(given.get(parameter.name, parameter.default)), parameter)
    return value.read()


def _assume_within(array: TracedArray, parameter: _Parameter) -> None:
    x = Elements(array.read())
    is_usual = (x >= parameter.least) & (x <= parameter.most)
    if not parameter.least:
        is_usual &= Elements(current_trace().build(mhlo.BitcastConvert(x.value, I64))) >= 0
    current_trace().assume(new_array(is_usual.value).all().read(), _UNUSUAL)
