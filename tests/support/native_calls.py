"""Random calls of every native function, method, ufunc and operator, with some odd arguments.

A parameter's name says what usually goes there. Each argument is a literal, a parameter of the
compiled function, or a number that is read from an array and so is known only at run time.
"""

import inspect
import re
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from stridewise.tracer.numpy.formulas import CLIP, FORMULAS
from stridewise.tracer.numpy.registry import FUNCTIONS
from support.strategies import DTYPES, LAYOUTS, laid_out, sample

inf, nan = np.inf, np.nan
NAMESPACE = {"np": np, "inf": inf, "nan": nan, "Fraction": Fraction}

ODD = [
    *(None, 0, 1, -1, 2, -3, 7, 300, True, False, 0.0, 1.0, 2.0, 0.5, -0.5, 2.5, nan, inf, 1j, ...),
    *(np.int8(2), np.int8(-128), np.uint8(0), np.uint8(3), np.uint64(2), np.int64(-1), np.True_),
    *(np.float32(1.5), np.float64(2), np.complex64(2), np.float16(0), Fraction(3, 2)),
    *(2**62, -(2**63), 2**63, 2**70, 1e300, np.uint64(2**64 - 1), [1, 300] * 13),
    *("", "C", "f", "full", b"C", (), [], (0,), [1], (1, 0), [0, 0], (-1, 2), [1.5, 2], [True]),
    *([[0, 1]], [[1], [0]], [None], range(2), {}, float, ">f8", np.array(1), np.array(1.5)),
    *(np.array([1]), np.array([1, 0]), np.array([0.0, 1.0]), np.array([True, False])),
    *(np.zeros(0), np.zeros(0, int), np.array([[1, 2]]), np.array([4.0, nan]), np.array([1j, 2])),
]
_NUMBERS = [1, 0, 2, -1, 0.5, 3.0, -2.5, 200, np.float32(2), np.int8(3), True, 1j]
_FLAGS = "keepdims copy subok endpoint retstep sparse wrap writeable deg equal_nan returned upper"
_CHOICES = {
    f"{_FLAGS} density include_initial optimize return_index return_inverse return_counts stable": [
        True,
        False,
    ],
    "axis": [0, -1, 1, 0, -1, 1, -2, 2, None, (0, 1)],
    "axis1 axis2 axisa axisb axisc source destination": [0, -1, 1, 0, -1, 2],
    "n N M m num minlength ndmin ndim decimals edge_order ddof correction": [2, 1, 3, 0, 5, -1],
    "k offset shift": [1, 0, -1, 2, -2, 5],
    "shape new_shape dimensions reps window_shape s": [(2, 3), 2, (2,), -1, (3, -1), (1, 2, 1), 0],
    "axes": [(0, 1), (1, 0), None, 1, (-1,), (2, 0, 1), ([0], [0]), 0],
    "dtype to": [float, int, np.float32, bool, np.int8, np.uint8, complex, np.float16, None],
    "order": ["C", "F", "A", "K"],
    "casting": ["unsafe", "same_kind", "safe", "no", "equiv"],
    "mode": ["raise", "wrap", "clip"],
    "norm": ["ortho", "forward", "backward", None],
    "ord": [None, 1, 2, inf, -inf, 0, -1, 3, 0.5, "fro"],
    "kth": [0, 1, -1, [0, 1], 9],
    "q": [0.5, 0.3, 1.0, [0.0, 0.9], 50],
    "side": ["left", "right"],
    "trim": ["fb", "f", "b"],
    "indexing": ["ij", "xy"],
    "requirements": ["C", "F", ["W"], ["C", "A"], "E", ["O"]],
    "pad_width": [1, (1, 2), 0, ((1, 0), (0, 2)), 7],
    "indices_or_sections": [2, 1, [1], [1, 3], [2, 1], 3],
    "range": [(0, 1), (-2.5, 4), (1, 1)],
    "rtol atol": [0.5, 1e-3, 0],
    "start stop step base initial nan posinf neginf left d dx default fill_value value": _NUMBERS,
    "device like kind sorter period buffer strides signature": [None],
    "count": [-1],
    "function": [np.add, np.negative],
}
CHOICES = {name: values for names, values in _CHOICES.items() for name in names.split()}
# Where a name means something else in some functions.
_SPECIAL = {
    "convolve correlate": {"mode": ["full", "same", "valid"]},
    "pad": {"mode": ["constant", "edge", "wrap", "reflect", "symmetric"]},
    "flip flipud fliplr rot90 tril triu": {"m": "array"},
    "digitize": {"right": [True, False], "bins": "sorted"},
    "interp": {"right": _NUMBERS, "xp": "sorted", "fp": "vector"},
    "histogram": {"bins": [3, 1, [0, 1, 2.5], [-1.0, 0, 0, 4]]},
    "searchsorted": {"a": "sorted", "self": "sorted"},
    "bincount": {"x": "indices"},
    "choose": {"a": "indices", "self": "indices"},
    "frombuffer": {"buffer": "array", "offset": [0]},
    "rollaxis": {"start": [0, 1, -1, 2]},
    "multi_dot": {"arrays": "arrays"},
    "atleast_1d atleast_2d atleast_3d common_type result_type": {"arrays": "array"},
    "einsum": {"subscripts": ["ij,ij", "i,i", "...i,...i", "ij,kj->ki", "ii,i->i", "...,..."]},
    "sort argsort partition argpartition": {"order": [None]},
    "sliding_window_view": {"window_shape": [2, 1, (2, 1), (1, 1, 2), 0], "axis": [0, -1, (0, 0)]},
    "unravel_index": {"shape": [(2, 3), 4, (1, 2, 5)]},
}
SPECIAL = {name: roles for names, roles in _SPECIAL.items() for name in names.split()}
_ROLES = {
    "arrays": "arrays tup choices choicelist",
    "masks": "condlist",
    "mask": "where mask condition",
    "indices": "indices ind repeats",
    "out": "out",
    "key": "key",
    "span": "span",
}
ROLES = {name: role for role, names in _ROLES.items() for name in names.split()}

_REDUCING = "axis=0, dtype=0, out=0, keepdims=0, initial=0, where=0"
_UFUNC = "out=0, *, dtype=0, casting=0, order=0, where=0"
# For what has no signature in some version of NumPy, or one that hides parameters.
_PARAMETERS = {
    "empty zeros": "shape, dtype=0, order=0, *, device=0, like=0",
    "ndarray": "shape, dtype=0, *, order=0",
    "empty_like": "prototype, /, dtype=0, order=0, subok=0, shape=0",
    "array": "object, dtype=0, *, copy=0, order=0, subok=0, ndmin=0",
    "asarray asanyarray": "a, dtype=0, order=0, *, copy=0",
    "ascontiguousarray asfortranarray": "a, dtype=0",
    "frombuffer": "buffer, dtype=0, count=0, offset=0",
    "arange": "start, stop=0, step=0, dtype=0",
    "concatenate": "arrays, /, axis=0, out=0, *, dtype=0, casting=0",
    "where": "condition, x=0, y=0, /",
    "result_type common_type": "a, b=0, /",
    "can_cast": "a, to, /, casting=0",
    "putmask": "a, /, mask, values",
    "copyto": "dst, src, casting=0, where=0",
    "unravel_index": "indices, shape, order=0",
    "bincount": "x, /, weights=0, minlength=0",
    "dot": "a, b, out=0",
    "inner vdot": "a, b, /",
    "matmul vecdot matvec vecmat": "x1, x2, /, out=0, *, dtype=0, casting=0, axis=0",
    "einsum": "subscripts, a, b, /, *, out=0, dtype=0, order=0, casting=0, optimize=0",
    "pad": "array, pad_width, mode=0, *, constant_values=0",
    "gradient": "f, dx=0, /, *, axis=0, edge_order=0",
    "as_strided": "x, shape=0, *, writeable=0",
}
PARAMETERS = {name: text for names, text in _PARAMETERS.items() for name in names.split()}
_METHODS = {
    "sum prod": _REDUCING,
    "max min": "axis=0, out=0, keepdims=0, initial=0, where=0",
    "any all": "axis=0, out=0, keepdims=0, *, where=0",
    "mean": "axis=0, dtype=0, out=0, keepdims=0, *, where=0",
    "var std": "axis=0, dtype=0, out=0, ddof=0, keepdims=0, *, where=0",
    "argmax argmin": "axis=0, out=0, *, keepdims=0",
    "cumsum cumprod": "axis=0, dtype=0, out=0",
    "astype": "dtype, order=0, casting=0, subok=0, copy=0",
    "view": "dtype=0",
    "choose": "choices, /, *, out=0, mode=0",
    "clip": "min=0, max=0, out=0",
    "compress": "condition, axis=0, out=0",
    "conj conjugate nonzero tolist": "",
    "copy flatten ravel": "order=0",
    "diagonal": "offset=0, axis1=0, axis2=0",
    "trace": "offset=0, axis1=0, axis2=0, dtype=0, out=0",
    "dot": "b, /, out=0",
    "fill": "value, /",
    "item": "k=0, /",
    "put": "indices, values, mode=0",
    "take": "indices, axis=0, out=0, mode=0",
    "repeat": "repeats, axis=0",
    "reshape": "shape, /, *, order=0, copy=0",
    "round": "decimals=0, out=0",
    "searchsorted": "v, side=0",
    "squeeze sort argsort": "axis=0",
    "swapaxes": "axis1, axis2, /",
    "transpose": "axes=0, /",
}
_STATEMENTS = [
    *(f"return {{a}} {op} {{b}}" for op in ["+", "-", "*", "/", "//", "%", "**", "@", "<<", "&"]),
    *(f"return {{a}} {op} {{b}}" for op in ("==", "!=", "<")),
    *(f"return {{value}} {op} {{fill_value}}" for op in ("*", "/", "//", "**", "==", "<")),
    *(f"x = {{self}}; x {op}= {{b}}; return x" for op in ("+", "/", "**", "@")),
    *(f"return {{self}}.{name}" for name in ("T", "mT", "real", "imag", "size", "nbytes")),
    *(f"return {kind}({{a}})" for kind in ("int", "float", "complex", "bool", "abs", "round")),
    *("return {self} ** {value}", "return {self}[{key}]", "{self}[{key}] = {values}"),
    *("return {self}.flat[{key}]", "{self}.flat[{key}] = {values}", "{self}.flat = {values}"),
    *("{self}[{key}] = [{value}, {fill_value}]", "{self}.real = {values}"),
    *("return np.mgrid[{span}]", "return np.ogrid[{span}, {span}]", "return np.r_[{a}, {span}]"),
    "return np.c_[{a}, {b}]",
]


class Subject(NamedTuple):
    """Something to call. In `text`, a name in braces stands for an argument."""

    name: str
    text: str
    signature: inspect.Signature | None = None


def _signature(parameters):
    return inspect.signature(eval(f"lambda {parameters}: 0"))


def _function(function):
    homes = {"np": np, "np.linalg": np.linalg, "np.fft": np.fft}
    homes["np.lib.stride_tricks"] = np.lib.stride_tricks
    name = function.__name__
    for path in (path for path, home in homes.items() if getattr(home, name, None) is function):
        if isinstance(function, type) and issubclass(function, np.generic):
            signature = _signature("a, /")
        elif name in PARAMETERS and path != "np.linalg":
            signature = _signature(PARAMETERS[name])
        else:
            signature = inspect.signature(function)
        yield Subject(name, f"return {path}.{name}", signature)


def _subjects():
    for function in FUNCTIONS:
        yield from _function(function)
    for names, parameters in _METHODS.items():
        for name in names.split():
            yield Subject(name, f"return {{self}}.{name}", _signature(parameters))
    for ufunc in (each for each in FORMULAS if each is not CLIP):
        operands = ", ".join(["x1", "x2"][: ufunc.nin])
        yield Subject("", f"return np.{ufunc.__name__}", _signature(f"{operands}, /, {_UFUNC}"))
    for name in ("add", "multiply", "subtract", "maximum", "fmin", "logical_or", "bitwise_and"):
        for method, parameters in {
            "reduce": f"array, {_REDUCING}",
            "accumulate": "array, axis=0, dtype=0, out=0",
            "reduceat": "array, indices, axis=0, dtype=0, out=0",
            "outer": "a, b, /, *, dtype=0",
            "at": "self, key, b, /",
        }.items():
            yield Subject("", f"return np.{name}.{method}", _signature(parameters))
    yield from (Subject("", statement) for statement in _STATEMENTS)


SUBJECTS = {each.text.removeprefix("return "): each for each in _subjects()}


class Call:
    """The source of a function `f`, and its arguments. All choices come from `choose`."""

    def __init__(self, subject, choose):
        self.subject, self.choose, self.arguments = subject, choose, []
        sizes = [3, 2, 3, 1, 4, 0]
        self.shape = tuple(choose(sizes) for _ in range(choose([1, 2, 2, 1, 3, 0])))
        if re.search("linalg|cross|mat|dsplit|diag", subject.text) and not self.sometimes(4):
            self.shape = choose([(3, 3), (3, 3), (2, 3, 3), (3, 3, 3)])
        self.dtype = choose([np.dtype(float)] * 6 + [np.dtype(int)] * 2 + DTYPES)
        self.is_dynamic = self.sometimes(3)
        body = subject.text.format_map(self)
        if subject.signature:
            body += f"({', '.join(self._passed(subject.signature))})"
        names = ", ".join(f"a{k}" for k in range(len(self.arguments)))
        self.source = f"def f({names}):\n    {body}\n"

    def __repr__(self):
        def shown(x):
            is_array = isinstance(x, np.ndarray)
            return f"{x.dtype}{x.shape}/{x.strides}{x.tolist()}" if is_array else repr(x)

        given = "; ".join(map(shown, self.arguments))
        return f"{self.source}with {given}{' (dynamic)' * self.is_dynamic}"

    def sometimes(self, one_in):
        return self.choose([False] * (one_in - 1) + [True])

    def _passed(self, signature):
        by_position, count = True, len(signature.parameters)
        for each in signature.parameters.values():
            if each.kind is each.VAR_POSITIONAL:
                yield from (self[each.name] for _ in range(self.choose([2, 1, 3])))
            elif each.kind is each.VAR_KEYWORD:
                pass
            elif each.default is not each.empty and not self.sometimes(2 + count // 3):
                by_position = False
            elif each.kind is each.POSITIONAL_ONLY or each.default is each.empty:
                if by_position:
                    yield self[each.name]
            elif by_position and each.kind is not each.KEYWORD_ONLY and self.sometimes(2):
                yield self[each.name]
            else:
                by_position = False
                yield f"{each.name}={self[each.name]}"

    def __getitem__(self, name):
        """The source of an argument."""
        role = SPECIAL.get(self.subject.name, {}).get(name) or CHOICES.get(name) or ROLES.get(name)
        if name == "self":
            return self.parameter(self.array(role))
        if role in ("key", "span"):
            return self.key() if role == "key" else self.span()
        if self.sometimes(8):
            return self.spelled(self.choose(ODD))
        if isinstance(role, list):
            return self.spelled(self.choose(role))
        if role in ("arrays", "masks"):
            items = (self.parameter(self.array(role[:-1])) for _ in range(self.choose([2, 2, 1])))
            return f"[{', '.join(items)}]"
        earlier = [k for k, x in enumerate(self.arguments) if isinstance(x, np.ndarray) and x.ndim]
        if earlier and role in (None, "out") and self.sometimes(6):
            return f"a{self.choose(earlier)}{self.choose(['', '[::-1]', '.T'])}"
        if role is None and self.sometimes(6):
            return self.spelled(self.choose([*_NUMBERS, self.array(None).tolist()]))
        return self.parameter(self.array(role))

    def array(self, role):
        shape, dtype, choose = self.shape, self.dtype, self.choose
        if role in ("sorted", "vector") or (role == "indices" and "reduceat" in self.subject.text):
            shape = shape[-1:] or (1,)
        elif self.arguments and self.sometimes(2 if role == "out" else 4):
            shape = choose([shape[1:], shape[:-1], shape[::-1], (), (1,), (2,), shape[-1:] * 2])
        if role in ("mask", "indices"):
            dtype = bool if role == "mask" else choose([int, int, np.int8, np.uint8, np.uint64])
        elif self.sometimes(4):
            dtype = choose(DTYPES)
        # Where a complex infinity turns into NaNs depends on how a sum of products is grouped.
        is_plain = role == "indices" or (np.dtype(dtype).kind == "c" and self.subject.name)
        is_plain = is_plain or re.search("fft|@", self.subject.text)
        values = sample(shape, dtype, choose(range(8)), not is_plain and self.sometimes(3))
        if (
            values.dtype.kind == "f"
        ):  # Whether a sum or a product overflows depends on its grouping.
            values[abs(values) == np.finfo(values.dtype).max] = 1000
        if role == "indices" and not self.sometimes(5):
            values = np.asarray(values % 2)
        return laid_out(
            np.sort(values) if role == "sorted" else values, choose(["C"] * 5 + LAYOUTS)
        )

    def key(self):
        def entry():
            kind = self.choose(["k", "slice", "slice", "indices", "mask", "None", "..."])
            if kind != "slice":
                return kind if kind in ("None", "...") else self[kind]
            return f"slice({', '.join(self['k'] if self.sometimes(2) else 'None' for _ in 'abc')})"

        return f"({entry()}, {entry()})" if self.sometimes(3) else entry()

    def span(self):
        return ":".join([self["k"], self["n"], self["step"]][: self.choose([2, 3])])

    def parameter(self, value):
        self.arguments.append(value)
        return f"a{len(self.arguments) - 1}"

    def spelled(self, value):
        way = self.choose(["literal", "parameter", "data"])
        if way == "data" and type(value) in (bool, int, float, complex):
            return f"{self.parameter(np.array([value]))}[0].item()"
        is_literal = not isinstance(value, np.ndarray | type | np.ufunc) and "j" not in repr(value)
        return f"({value!r})" if way == "literal" and is_literal else self.parameter(value)
