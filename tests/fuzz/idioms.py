"""Programs that use more of Python: helpers, iterators, lists, swaps and early returns."""

from .expressions import lengths
from .scope import SIZES, Index, Variable
from .statements import DEEPEST_BLOCK, Statements, indented


class Idioms(Statements):
    returns_early = False

    def result(self, variable):
        """Views that are made after an early return come back as copies."""
        return variable.name + ".copy()" * (self.returns_early and variable.is_view)

    def own_forms(self, room):
        nests = room > 3 and len(self.blocks) < DEEPEST_BLOCK and len(self.indices) < 3
        return {
            Idioms.swap: 2,
            Idioms.choose_array: 1,
            Idioms.comprehension: 1.5 * (len(self.indices) < 2),
            Idioms.leave: 0.5 * (room > 1),
            Idioms.iterate: 4 * nests,
            Idioms.collect: 2 * nests,
            Idioms.search: 1.5 * nests,
            Idioms.helper: 3 * nests,
        }

    def swap(self, _):
        """Of elements, or of views, where the second write sees the first.

        NumPy may misread a source of one axis that overlaps its target, so those are copied.
        """
        self.favourite = array = self.array()
        shape = () if self.chance(0.5) else self.region(array)
        first, second = (self.view(array, shape) for _ in range(2))
        if not (first and second):
            return None
        self.charge(shape)
        sources = (f"{each}.copy()" if len(shape) == 1 else each for each in (second, first))
        return [f"{_target(first)}, {_target(second)} = {', '.join(sources)}"]

    def choose_array(self, _):
        shape, dtype = self.shape(), self.dtype()
        first, second = (self.value(shape, dtype, self.depth()) for _ in range(2))
        return self.bind("x", f"({first} if {self.test()} else {second}).copy()", dtype, shape)

    def comprehension(self, _):
        (first, *rest), dtype = self.shape(), self.dtype()
        if first.part or first.size not in SIZES:
            return None
        index = Index(self.fresh("i"), first.size, 0, first.trim)
        with self.nested(index):
            item = self.value(tuple(rest), dtype, self.depth())
        items, shape = f"[{item} for {index.name} in range({first.length})]", (first, *rest)
        return self.bind(
            "x", f"np.array({items}, np.{dtype}).reshape({lengths(shape)})", dtype, shape
        )

    def leave(self, _):
        """No number here may meet one of another type, since the two would be promoted."""
        if "helper" in self.blocks:
            return None
        self.returns_early = True
        return [f"if {self.test()}:", f"    return [None, {self.value((), self.dtypes[0], 1)}]"]

    def iterate(self, room):
        """A loop over the rows or elements of arrays."""
        first, *rest = shape = self.region(array := self.array())
        if first.part or first.size not in SIZES or not (rows := self.view(array, shape)):
            return None
        index = Index(self.fresh("i"), first.size, 0, first.trim)
        row = Variable(self.fresh("v"), array.dtype, tuple(rest), is_view=True)
        item = Variable(self.fresh("s"), self.dtype(), ())
        rows = self.rng.choice([rows, rows, f"reversed({rows})"])
        pairs = f"zip({rows}, {self.value((first,), item.dtype, self.depth())})"
        header = f"for {index.name}, ({row.name}, {item.name}) in enumerate({pairs}):"
        with self.nested():
            self.variables += [row, item]
            return self.body(header, "slices", self.rng.randint(1, min(room - 1, 4)), index)

    def collect(self, _):
        """A list that grows on some iterations, and is read back."""
        name, dtype = self.fresh("found"), self.real_dtype()
        shape = () if self.chance(0.6) else self.shape()[-1:]
        header, index = self.loop(self.extent())
        with self.nested(index):
            test, item = self.test(), self.computed(shape, dtype)
        lines = [f"{name} = [{self.computed(shape, dtype)}]", header]
        lines += indented([f"if {test}:", f"    {name}.append({item})"])
        forms = ["{0}[-1].copy()", "np.array({0}).max(axis=0)", "{0}[len({0}) // 2].copy()"]
        return lines + self.bind(
            "x" if shape else "s", self.rng.choice(forms).format(name), dtype, shape
        )

    def search(self, _):
        """A loop whose `else` runs unless it breaks."""
        header, index = self.loop(self.extent())
        with self.nested(index):
            test = self.test()
        lines = self.body(header, "elements", 1, index) + indented([f"if {test}:", "    break"])
        return lines + self.body("else:", "branch", self.rng.randint(1, 2))

    def helper(self, room):
        """A closure that writes to its argument, and may return early."""
        shape = self.region(array := self.array())
        arguments = [self.view(array, shape) for _ in range(self.rng.randint(1, 2))]
        if not all(arguments) or self.blocks:
            return None
        name, dtype = self.fresh("g"), self.dtype()
        parameter = Variable(self.fresh("v"), array.dtype, shape, is_view=True)
        outer = ", ".join(each.name for each in self.variables)
        self.blocks.append("helper")
        with self.nested():
            self.variables.append(parameter)
            early = [f"if {self.test()}:", f"    return {self.value((), dtype, 1)}"]
            body = [f"nonlocal {outer}", *early * self.chance(0.5)]
            body += self.block(self.rng.randint(1, min(room - 3, 4)))
            body.append(f"return {self.value((), dtype, 1)}")
        self.blocks.pop()
        lines = [f"def {name}({parameter.name}):", *indented(body)]
        for argument in arguments:
            lines += self.bind("s", f"{name}({argument})", dtype, ())
        return lines


def _target(view):
    return view if view.endswith("]") else f"{view}[...]"
