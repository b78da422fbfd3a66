"""Random statements. Each method gives lines of source, or None if its form does not fit."""

from .expressions import Expressions, kind, lengths
from .scope import SIZES, Extent, Index, Variable, shifted

DEEPEST_BLOCK = 4


def indented(lines):
    return [f"    {line}" for line in lines]


class Statements(Expressions):
    fewest_statements = 5

    def __init__(self, rng, dtypes, is_pure):
        super().__init__(rng, dtypes, is_pure)
        self.blocks = []  # The kinds of those that are open.
        self.depths = rng.choice([(0, 1), (0, 1, 1, 2), (1, 1, 2, 2), (1, 2, 3)])

    def depth(self):
        return self.rng.choice(self.depths)

    def block(self, count):
        """About so many statements."""
        lines = []
        while (room := count - len(lines)) > 0:
            self.favourite = None
            lines += self.choose(self.forms(room))(self, room) or []
        return lines

    def forms(self, room):
        if self.is_pure:
            return {Statements.define: 4, Statements.define_view: 1, Statements.define_scalar: 1}
        nests = room > 1 and len(self.blocks) < DEEPEST_BLOCK
        loops = nests and len(self.indices) < 3
        arrays = 0.04 if "elements" in self.blocks else 1
        elements = 8 if "elements" in self.blocks else 1
        return {
            Statements.define: 4 * arrays,
            Statements.allocate: 1 * arrays,
            Statements.define_view: 1 * arrays,
            Statements.write: 7 * arrays,
            Statements.write_masked: 1 * arrays,
            Statements.scatter: 0.7 * arrays,
            Statements.compress: 0.4 * arrays,
            Statements.rebind: 1.5 * arrays * bool(self.blocks),
            Statements.define_scalar: 1 + 0.2 * elements,
            Statements.update_scalar: 0.3 * elements,
            Statements.write_element: 1 * elements,
            Statements.accumulate: 1 * (loops and room > 3),
            Statements.element_loops: 2.5 * loops,
            Statements.slice_loop: 1.5 * loops * arrays,
            Statements.time_loop: 1.5 * (loops and not self.indices),
            Statements.while_loop: 0.4 * (loops and room > 3),
            Statements.branch: 1 * nests,
            Statements.jump: 0.3 * nests,
        } | {form: weight * arrays for form, weight in self.own_forms(room).items()}

    def result(self, variable):
        return variable.name

    def own_forms(self, room):
        """Those that a subclass adds."""
        return {}

    def body(self, header, what, count, *indices):
        self.blocks.append(what)
        with self.nested(*indices):
            lines = self.block(count)
        self.blocks.pop()
        return [header, *indented(lines)]

    def array(self):
        return next(variable for variable in self.candidates() if variable.shape)

    def region(self, variable):
        """The shape of some part of an array."""
        looped = {index.size for index in self.indices}
        kept = [e for e in variable.shape if not self.chance(0.5 if e.size in looped else 0.1)]
        return tuple(map(self.narrowed, kept or variable.shape[-1:]))

    def shape(self):
        if self.chance(0.8):
            return self.region(self.array())
        return tuple(self.extent() for _ in range(self.rng.randint(1, 2)))

    def bind(self, prefix, text, dtype, shape, is_view=False):
        self.charge(() if is_view else shape)
        self.variables.append(Variable(name := self.fresh(prefix), dtype, shape, is_view))
        return [f"{name} = {text}"]

    def computed(self, shape, dtype):
        """A value in memory of its own."""
        text = self.value(shape, dtype, self.depth() + self.chance(0.5))
        return (
            text
            if text.endswith(")") and ".transpose" not in text and "np.flip" not in text
            else f"{text}.copy()"
        )

    def define(self, _):
        shape, dtype = self.shape(), self.dtype()
        return self.bind("x", self.computed(shape, dtype), dtype, shape)

    def allocate(self, _):
        model = self.array()
        forms = ["np.zeros_like({0})", "{0}.copy()", "{0}.copy()", "np.ones({1}, np.{2})"]
        text = self.rng.choice(forms).format(model.name, lengths(model.shape), model.dtype)
        return self.bind("x", text, model.dtype, model.shape)

    def define_view(self, _):
        shape = self.region(source := self.array())
        shape = shape[::-1] if self.chance(0.2) else shape
        text = self.view(source, shape)
        return text and self.bind("v", text, source.dtype, shape, is_view=True)

    def define_scalar(self, _):
        dtype = self.dtype()
        return self.bind("s", self.value((), dtype, self.depth() + 1), dtype, ())

    def operator(self, dtype):
        if kind(dtype) == "b":
            return self.rng.choice(["|=", "&=", "^="])
        return self.pick({"+=": 5, "-=": 2, "*=": kind(dtype) != "c", "^=": kind(dtype) in "iu"})

    def assignment(self, target, shape, dtype):
        operator = "=" if self.chance(0.55) else self.operator(dtype)
        source = self.operand if self.chance(0.2) else self.value
        return [f"{target} {operator} {source(shape, dtype, self.depth())}"]

    def write(self, _):
        self.favourite = array = self.array()
        if not (target := self.view(array, shape := self.region(array))):
            return None
        if self.chance(0.08):
            x, y = self.value(shape, array.dtype, 0), self.operand(shape, array.dtype, 1)
            return [f"np.add({x}, {y}, out={target})"]
        target += "" if target.endswith("]") else self.rng.choice(["[:]", "[...]"])
        return self.assignment(target, shape, array.dtype)

    def write_element(self, _):
        looped = {index.size for index in self.indices}
        arrays = [variable for variable in self.candidates() if variable.shape]
        self.favourite = array = max(
            arrays[:3], key=lambda a: len(looped & {e.size for e in a.shape})
        )
        target = self.view(array, ())
        return target and self.assignment(target, (), array.dtype)

    def write_masked(self, _):
        self.favourite = array = self.array()
        if not (target := self.view(array, shape := self.region(array))):
            return None
        lines = self.bind(
            "mask", self.value(shape, "bool", 1 + self.chance(0.3)), "bool", shape, True
        )
        mask, operator = self.variables[-1].name, self.rng.choice(["=", self.operator(array.dtype)])
        selected = f"{self.value(shape, array.dtype, self.depth())}[{mask}]"
        source = selected if self.chance(0.5) else self.operand((), array.dtype, 0)
        return [*lines, f"{target}[{mask}] {operator} {source}"]

    def scatter(self, _):
        self.favourite = array = self.array()
        first, *rest = shape = self.region(array)
        if first.part or first.size not in SIZES or not (target := self.view(array, shape)):
            return None
        indices = self.indices_into(first, (extent := self.extent(),), self.depth())
        values = self.value((extent, *rest), array.dtype, self.depth())
        forms = ["{}[{}] = {}", "{}[{}] += {}", "np.add.at({}, {}, {})"]
        return [self.rng.choice(forms).format(target, indices, values)]

    def compress(self, _):
        shape, dtype, size = self.shape(), self.dtype(), self.fresh("count")
        text = f"{self.value(shape, dtype, self.depth())}[{self.value(shape, 'bool', 1)}]"
        self.factors[size] = tuple(factor for e in shape for factor in self.factors[e.size])
        lines = self.bind("x", text, dtype, (Extent(size),))
        return [*lines, f"{size} = len({self.variables[-1].name})"]

    def update_scalar(self, _):
        if scalars := [variable for variable in self.candidates() if not variable.shape]:
            name, dtype, *_ = scalars[0]
            self.favourite = scalars[0]
            operator = self.rng.choice(["=", self.operator(dtype)])
            return [f"{name} {operator} {self.value((), dtype, self.depth())}"]
        return None

    def rebind(self, _):
        arrays = [each for each in self.candidates() if each.shape and not each.is_view]
        self.favourite = first = arrays[0]
        twins = [each for each in arrays[1:] if each[1:] == first[1:]]
        if twins and self.chance(0.6):
            return [f"{first.name}, {twins[0].name} = {twins[0].name}, {first.name}"]
        return [f"{first.name} = {self.computed(first.shape, first.dtype)}"]

    def loop(self, extent):
        """The header of a loop over most of an axis, and its variable."""
        low, high = self.pick({(0, 0): 5, (1, 0): 2, (0, 1): 1, (1, 1): 3, (2, 1): 0.3})
        index = Index(self.fresh("i"), extent.size, low, high + extent.trim)
        start, stop = str(low), shifted(index.size, -index.high)
        outer = [each for each in self.indices if each.size == index.size]
        if outer and self.chance(0.4):
            other = self.rng.choice(outer)
            if self.chance(0.5):
                start, index = shifted(other.name, 1), index._replace(low=other.low + 1)
            else:
                stop, index = other.name, index._replace(high=other.high + 1)
        forms = {"{}, {}": 12, "{1} - 1, {0} - 1, -1": 2, "{}, {}, 2": 1}
        return f"for {index.name} in range({self.pick(forms).format(start, stop)}):", index

    def element_loops(self, room):
        extents = list(self.array().shape)
        if self.chance(0.2):
            self.rng.shuffle(extents)
        return self._nest(
            extents[: min(3 - len(self.indices), room - 1)], min(room, self.rng.randint(3, 8))
        )

    def _nest(self, extents, room):
        header, index = self.loop(extents[0])
        if len(extents) == 1:
            count = self.rng.randint(1, max(1, room - 1))
            return self.body(header, "elements", count, index)
        with self.nested(index):
            return [header, *indented(self._nest(extents[1:], room - 1))]

    def accumulate(self, _):
        """A loop that reduces into a number, which starts as a Python one."""
        dtype, name = self.real_dtype(), self.fresh("total")
        header, index = self.loop(self.extent())
        with self.nested(index):
            term = self.value((), dtype, self.depth())
        step = self.pick({"{0} += {1}": 5, "{0} = max({0}, {1})": 1, "{0} = {0} * 2 - {1}": 1})
        start = f"np.{dtype}(0)" if "max" in step else "0.0" if kind(dtype) == "f" else "0"
        lines = [f"{name} = {start}", header, f"    {step.format(name, term)}"]
        return lines + self.bind("s", f"np.{dtype}({name})", dtype, ())

    def slice_loop(self, room):
        header, index = self.loop(self.rng.choice(self.array().shape))
        return self.body(header, "slices", self.rng.randint(1, min(room - 1, 4)), index)

    def time_loop(self, room):
        index, count = Index(self.fresh("t"), "steps"), self.pick({"steps": 6, "2": 1, "5": 1})
        header = f"for {index.name} in range({count}):"
        return self.body(header, "time", self.rng.randint(1, min(room - 1, 6)), index)

    def while_loop(self, room):
        index = Index(self.fresh("t"), "steps")
        header = f"while {index.name} < steps and {self.test()}:"
        header, *body = self.body(header, "time", self.rng.randint(1, min(room - 3, 4)), index)
        return [f"{index.name} = 0", header, f"    {index.name} += 1", *body]

    def test(self):
        if self.indices and self.chance(0.25):
            return f"({self.integer()}) % 3 {self.rng.choice(['==', '!='])} 0"
        first, second = (self.value((), "bool", 1 + self.chance(0.3)) for _ in range(2))
        return self.pick({first: 6, f"({first} and {second})": 1, f"(not {first} or {second})": 1})

    def branch(self, room):
        lines = self.body(f"if {self.test()}:", "branch", self.rng.randint(1, min(room - 1, 3)))
        if len(lines) + 1 < room and self.chance(0.4):
            lines += self.body("else:", "branch", self.rng.randint(1, 2))
        return lines

    def jump(self, _):
        if set(self.blocks) - {"branch", "helper"} and self.chance(0.8):
            return [f"if {self.test()}:", f"    {self.rng.choice(['break', 'continue'])}"]
        test = f"{self.value((), self.real_dtype(), 1)} == {self.rng.randint(1, 7)}"
        return [f"if {test}:", "    raise RuntimeError('stop')"]
