"""Programs whose statements read arrays a few elements from where they write them."""

from .expressions import kind
from .scope import Index, subscript
from .statements import Statements, indented


class Stencils(Statements):
    def own_forms(self, room):
        return {Stencils.sweeps: 25 * (not self.blocks)}

    def sweeps(self, _):
        """Updates of some fields of one shape, mostly in a time loop."""
        first = self.array()
        if kind(first.dtype) in "bc" or any(extent.part for extent in first.shape):
            return None
        lines, fields, shape = [], [first.name], first.shape
        for _ in range(self.rng.randint(1, 2)):
            lines += self.bind("x", f"{first.name}[::-1].copy()", first.dtype, shape)
            fields.append(self.variables[-1].name)
        index, is_loop = Index(self.fresh("t"), "steps"), self.chance(0.8)
        forms = {self._inner: 6, self._periodic: 1, self._border: 3, self._renamed: 1}
        with self.nested(*[index] * is_loop):
            body = [self.pick(forms)(fields, len(shape)) for _ in range(self.rng.randint(1, 5))]
            for _ in body:
                self.charge(shape)
        header = f"for {index.name} in range(2 * steps + {self.rng.randint(0, 1)}):"
        return lines + ([header, *indented(body)] if is_loop else body)

    def _inner(self, fields, rank):
        margins = [self.rng.randint(0, 2) for _ in range(rank)]

        def window():
            starts = ((self.rng.randint(0, margin), margin) for margin in margins)
            return (
                f"{self.rng.choice(fields)}[{', '.join(f'{a}:{a - b or None}' for a, b in starts)}]"
            )

        return f"{window()} {self.rng.choice(['=', '+='])} {window()} - {window()}"

    def _rolled(self, fields, rank):
        shift, axis = self.rng.choice([1, -1, 2]), self.rng.randrange(rank)
        return f"np.roll({self.rng.choice(fields)}, {shift}, {axis}) - {self.rng.choice(fields)}"

    def _periodic(self, fields, rank):
        return f"{self.rng.choice(fields)}[...] += {self._rolled(fields, rank)}"

    def _renamed(self, fields, rank):
        name = self.rng.choice(fields[1:])
        if self.chance(0.5):
            return f"{name} = {self._rolled(fields, rank)}"
        return f"{name}, {fields[1]} = {fields[1]}, {name}"

    def _border(self, fields, rank):
        """Slices of one element, which an empty array has too."""
        before = [":"] * self.rng.randrange(rank)
        edge, source = self.rng.choice([(":1", ":1"), ("-1:", "-1:"), (":1", "-1:"), ("0", "1")])
        target, origin = (subscript(self.rng.choice(fields), [*before, x]) for x in (edge, source))
        return f"{target} = {self.rng.choice([origin, origin, '3'])}"
