"""Random expressions of a wanted shape and dtype, whose values NumPy fixes to the last bit."""

import numpy as np

from .scope import SIZES, Extent, Scope, subscript

# Templates of `x`, which has the result's shape and dtype, and `y`, which broadcasts to them.
ARITHMETIC = {"{x} + {y}": 8, "{y} - {x}": 3, "{x} - {y}": 3, "{x} * {y}": 4, "-{x}": 0.5}
ORDERED = {"np.maximum({x}, {y})": 1, "np.minimum({y}, {x})": 1, "abs({x})": 1, "{x} % 7": 1}
FORMULAS = {
    "b": {"{x} & {y}": 2, "{y} | {x}": 2, "{x} ^ {y}": 1, "~{x}": 1},
    "i": ARITHMETIC
    | ORDERED
    | dict.fromkeys(["{x} // 3", "{x} ^ {y}", "{x} & {y}", "{x} >> 1", "{x} << 2"], 0.7)
    | dict.fromkeys(["{x} // ({y} | 1)", "{x} % ({y} | 1)", "{x} ** 2", "{x} % 8"], 0.4),
    "f": ARITHMETIC
    | ORDERED
    | {"0.5 * {x}": 2, "{x} / 4": 0.5, "np.floor({x})": 0.5, "np.clip({x}, -3, 5)": 0.5},
    "c": {"{x} + {y}": 4, "{y} - {x}": 2, "-{x}": 1, "np.conj({x})": 1, "2 * {x}": 1},
}
FORMULAS["u"] = FORMULAS["i"]
# These round, so they show arithmetic that has been reordered or contracted.
ROUNDING = {"{x} / (abs({y}) + 1)": 1, "np.sqrt(abs({x}))": 0.7, "0.1 * {x}": 1, "{x} / 3": 0.5}
# Sums of products, by the result's rank. The axis `k` is summed over.
PRODUCTS = {
    0: {("k", "k", "{} @ {}"): 2, ("k", "k", "np.dot({}, {})"): 1},
    1: {
        ("ik", "k", "{} @ {}"): 3,
        ("k", "ki", "{} @ {}"): 3,
        ("ik", "k", "np.dot({}, {})"): 1,
        ("ik", "ik", "np.einsum('ik,ik->i', {}, {})"): 1,
    },
    2: {
        ("ik", "kj", "{} @ {}"): 6,
        ("ijk", "k", "{} @ {}"): 1,
        ("ik", "jk", "np.einsum('ik,jk->ij', {}, {})"): 1,
    },
    3: {("ijk", "kl", "{} @ {}"): 1, ("ijk", "ikl", "{} @ {}"): 1},
}


def kind(dtype):
    return np.dtype(dtype).kind


def cast(text, source, dtype):
    """A conversion, of values that are in range."""
    if source == dtype:
        return text
    if kind(source) == "c" and kind(dtype) != "c":
        return cast(f"{text}.imag", np.finfo(source).dtype.name, dtype)
    if kind(source) == "f" and kind(dtype) in "iu":
        text = f"np.fmin(abs({text}), 99)"
    return f"{text}.astype(np.{dtype})"


def lengths(shape):
    return f"({''.join(f'{extent.length}, ' for extent in shape)})"


class Expressions(Scope):
    def __init__(self, rng, dtypes, is_pure):
        super().__init__(rng)
        self.dtypes, self.is_pure = dtypes, is_pure
        self.rounds = not is_pure and self.chance(0.5)
        # Each program leaves some forms out, so that the rest meet each other more often.
        self.taste = {}

    def choose(self, weights):
        for form in weights:
            if form not in self.taste:
                self.taste[form] = self.rng.choice([0.05, 1, 1, 3])
        return self.pick({form: weight * self.taste[form] for form, weight in weights.items()})

    def dtype(self):
        return self.dtypes[0] if self.chance(0.75) else self.rng.choice(self.dtypes)

    def extent(self):
        """One that some array has."""
        array = next(variable for variable in self.candidates() if variable.shape)
        return self.narrowed(self.rng.choice(array.shape))

    def narrowed(self, extent):
        if extent.part or extent.size not in SIZES:
            return extent
        fitting = [index.name for index in self.indices if index.size == extent.size]
        if fitting and self.chance(0.5):
            part = self.rng.choice([":{}", ":{}", "{}:", "{} + 1:", ":{} + 1"])
            return extent._replace(part=part.format(self.rng.choice(fitting)))
        if self.chance(0.05):
            return extent._replace(part=self.rng.choice(["::2", "1::2", "::3", ":3", "shift:"]))
        return extent._replace(trim=max(extent.trim, self.pick({0: 6, 1: 1, 2: 2})))

    def value(self, shape, dtype, depth):
        self.charge(shape)
        if depth <= 0 or self.chance(0.1):
            return self.leaf(shape, dtype)
        is_in_elements = not shape and bool(self.indices)
        whole = 0.15 if is_in_elements else 1
        forms = {
            Expressions.formula: 12,
            Expressions.selection: 1,
            Expressions.comparison: 30 * (kind(dtype) == "b"),
            Expressions.reduction: 1.5 * whole * (len(shape) < 3),
            Expressions.product: 1.5 * whole * (kind(dtype) != "b"),
            Expressions.gather: 0.6,
            Expressions.rearrangement: 1.2 * bool(shape),
        }
        return self.choose(forms)(self, shape, dtype, depth - 1)

    def leaf(self, shape, dtype):
        fitting = self.candidates()
        if self.chance(0.9):
            fitting.sort(key=lambda variable: variable.dtype != dtype)
        for variable in fitting:
            if text := self.view(variable, shape):
                return cast(text, variable.dtype, dtype)
        if len(shape) > 1:
            rows, rest = self.leaf(shape[:1], dtype), self.leaf(shape[1:], dtype)
            return f"({subscript(rows, [':'] + ['None'] * len(shape[1:]))} + {rest})"
        if shape:
            return cast(f"np.arange({shape[0].length})", "int64", dtype)
        return f"np.{dtype}(1)"

    def operand(self, shape, dtype, depth):
        """What broadcasts to the shape, and promotes to the dtype."""
        if self.chance(0.2):
            return self.number(dtype)
        if self.chance(0.1):
            dtype = self.rng.choice([d for d in (*self.dtypes, dtype) if np.can_cast(d, dtype)])
        if not shape or self.chance(0.7):
            return self.value(shape, dtype, depth)
        kept = [self.chance(0.5) for _ in shape]
        text = self.value(tuple(e for e, k in zip(shape, kept, strict=True) if k), dtype, depth)
        first = kept.index(True) if any(kept) else len(kept)
        return subscript(text, (":" if is_kept else "None" for is_kept in kept[first:]))

    def number(self, dtype):
        if kind(dtype) == "b":
            return self.rng.choice(["np.bool_(True)", "np.bool_(False)"])
        if self.chance(0.25):
            return f"(({self.integer()}) % 5)"
        floats = ["alpha", "alpha", "0.25", "1.5"] * (kind(dtype) in "fc")
        return self.rng.choice(["0", "1", "2", "3", *floats])

    def formula(self, shape, dtype, depth):
        rounding = ROUNDING if self.rounds and kind(dtype) == "f" else {}
        template = self.pick(FORMULAS[kind(dtype)] | rounding)
        x, y = self.value(shape, dtype, depth), ""
        if "({y}" in template:
            y = self.value(shape, dtype, depth - 1)
        elif "{y}" in template:
            y = self.operand(shape, dtype, depth - self.chance(0.5))
        return f"({template.format(x=x, y=y)})"

    def comparison(self, shape, _, depth):
        dtype = self.real_dtype()
        relation = self.rng.choice(["<", ">", ">", "<=", ">=", "==", "!="])
        return f"({self.value(shape, dtype, depth)} {relation} {self.operand(shape, dtype, 0)})"

    def real_dtype(self):
        return dtype if kind(dtype := self.dtype()) in "fiu" else "float64"

    def selection(self, shape, dtype, depth):
        test, first = self.value(shape, "bool", 1), self.value(shape, dtype, depth)
        if shape or self.is_pure:
            return f"np.where({test}, {first}, {self.operand(shape, dtype, 0)})"
        second = self.value(shape, dtype, 0)
        forms = [f"({first} if {test} else {second})"]
        forms += [f"max({first}, {second})", f"min({first}, {second})"] * (kind(dtype) != "c")
        return self.rng.choice(forms)

    def reduction(self, shape, dtype, depth):
        extents, axis = list(shape), self.rng.randint(0, len(shape))
        count = 1 + (len(shape) < 2 and self.chance(0.3))
        extents[axis:axis] = summed = [self.extent() for _ in range(count)]
        axes = f"axis={axis if count == 1 else (axis, axis + 1)}" if shape else ""
        source = dtype if kind(dtype) in "fcb" else self.rng.choice([dtype, dtype, "bool"])
        may_be_empty = any(extent.part or extent.size not in SIZES for extent in summed)
        methods = {"any": 1, "all": 1} if dtype == "bool" else {"sum": 6}
        if kind(source) in "fiu" and not may_be_empty:
            methods |= {
                "max": 1.5,
                "min": 1,
                "argmax": 0.3 * (count == 1),
                "argmin": 0.2 * (not shape),
            }
            methods |= {"mean": 1 * (self.rounds and kind(source) == "f")}
        method = self.pick(methods)
        text = f"{self.value(tuple(extents), source, depth)}.{method}({axes})"
        return cast(text, getattr(np.ones(1, source), method)().dtype.name, dtype)

    def product(self, shape, dtype, depth):
        *operands, template = self.pick(PRODUCTS[len(shape)])
        extents = dict(zip("ijl", shape, strict=False), k=self.extent())
        self.charge(tuple(extents.values()))
        texts = (self.value(tuple(map(extents.get, axes)), dtype, depth - 1) for axes in operands)
        return f"({template.format(*texts)})"

    def indices_into(self, extent, shape, depth):
        return self.wrapped(self.value(shape, "int64", depth), extent)

    def gather(self, shape, dtype, depth):
        table, start = Extent(self.rng.choice(SIZES)), self.rng.randint(0, len(shape))
        stop = self.rng.randint(min(start + 1, len(shape)), len(shape))
        if len(shape) - (stop - start) > 2:
            return self.leaf(shape, dtype)
        source = self.value((*shape[:start], table, *shape[stop:]), dtype, depth - 1)
        indices = self.indices_into(table, shape[start:stop], depth - 1)
        if self.is_pure:  # JAX clamps an index that is out of bounds.
            indices = f"({indices}) % {table.size}"
        return subscript(source, [":"] * start + [indices])

    def rearrangement(self, shape, dtype, depth):
        axis = self.rng.randrange(len(shape))
        extent, lead = shape[axis], [":"] * axis
        forms = {
            "np.roll({x}, {shift}, axis={axis})": 2,
            "np.flip({x}, {axis})": 0.5,
            "{x}.copy()": 1,
            "{x}.ravel()[::-1].reshape({lengths})": 0.5,
            "np.cumsum({x}, axis={axis}, dtype=np.{dtype})": 1.5 * (kind(dtype) != "b"),
            "np.sort({x}, axis={axis})": 0.7 * (kind(dtype) != "c"),
            "np.concatenate(({tail}, {head}), axis={axis})": 1,
            "np.triu({x}, 1)": 0.5 * (len(shape) == 2),
            "np.outer({rows}, {columns})": 2 * (len(shape) == 2 and kind(dtype) != "c"),
            "np.pad({inner}, {widths})": 1
            * (extent == Extent(extent.size) and extent.size in SIZES),
            "np.diff({longer}, axis={axis})": 2 * (extent.trim > 0 and not extent.part),
        }

        def trimmed(by):
            changed = extent._replace(trim=extent.trim + by)
            return self.value((*shape[:axis], changed, *shape[axis + 1 :]), dtype, depth)

        fields = {
            "x": lambda: self.value(shape, dtype, depth),
            "tail": lambda: subscript(self.value(shape, dtype, depth), [*lead, "2:"]),
            "head": lambda: subscript(self.value(shape, dtype, 0), [*lead, ":2"]),
            "rows": lambda: self.value(shape[:1], dtype, depth),
            "columns": lambda: self.value(shape[1:], dtype, depth),
            "inner": lambda: trimmed(2),
            "longer": lambda: trimmed(-1),
        }
        template = self.pick(forms)
        return template.format(
            **{name: make() for name, make in fields.items() if f"{{{name}}}" in template},
            axis=axis,
            dtype=dtype,
            lengths=lengths(shape),
            shift=self.rng.choice(["1", "-1", "shift"]),
            widths=tuple((int(k == axis),) * 2 for k in range(len(shape))),
        )
