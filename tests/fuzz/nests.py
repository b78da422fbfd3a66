"""Programs of recurrences: sweeps down columns, and dynamic programs on the cells of a table."""

from .expressions import kind
from .scope import Index, shifted
from .statements import Statements, indented


class Nests(Statements):
    fewest_statements = 3

    def own_forms(self, room):
        return {Nests.nest: 400 * (not self.blocks)}

    def nest(self, _):
        """The table `t` is the caller's or a copy. `u` and the row `r` are the function's own."""
        tables = [x for x in self.candidates() if len(x.shape) == 2 and kind(x.dtype) in "if"]
        if not tables or any(extent.part for extent in tables[0].shape):
            return None
        (t, dtype, shape, _), lines = tables[0], []
        texts, is_own = [f"{t}.copy()", f"{t}[::-1].copy()"], self.chance(0.5)
        if is_own and self.chance(0.8):
            texts, dtype = [f"(abs({x}) > 2) * 3 + ({t} < 1)" for x in texts], "int64"
        for text in texts:
            lines += self.bind("x", text, dtype, shape)
        copy, u = (variable.name for variable in self.variables[-2:])
        names = {"t": copy if is_own else t, "u": u, "r": self.fresh("row")}
        names |= {"n": f"len({t})", "m": f"{t}.shape[1]"}
        names |= {name: self.fresh(name) for name in "ijw"} | {"k": self.fresh("p")}
        lines.append(f"{names['r']} = np.ones({t}.shape[1], np.{dtype})")
        cubic = {self._triangle: 2, self._pivots: 2}
        form = self.pick({self._sweeps: 3, self._cells: 3, self._items: 2, **cubic})
        sizes = [shape[0].size, *[shape[1].size] * (2 if form in cubic else 1)]
        with self.nested(*(Index("i", size) for size in sizes)):
            for _ in range(6):
                self.charge(())
        return lines + [line.format(**names) for line in form()]

    def _beside(self, name):
        return shifted(f"{{{name}}}", self.rng.choice([0, 0, -1, -1, 1]))

    def _any(self):
        return self.rng.choice(["{t}", "{t}", "{u}"])

    def _range(self, size):
        return self.pick({f"range(1, {size} - 1)": 3, f"range({size} - 2, 0, -1)": 1})

    def _joined(self, first, second):
        forms = ["{} - {}", "max({}, {})", "min({}, {} + 1)"]
        return self.rng.choice(forms).replace("{}", first, 1).replace("{}", second, 1)

    def _sweeps(self):
        lines, is_across = [], self.chance(0.6)

        def part(index):
            rows = self.pick({"1:-1": 12, ":-2": 1, "2:": 1, "-2:0:-1": 0.5})
            return f"{self._any()}[{f'{rows}, {index}' if is_across else f'{index}, {rows}'}]"

        lines.append(f"{{w}} = {part('0')}.copy()")
        for _ in range(self.rng.randint(1, 2)):
            lines.append(f"for {{j}} in {self._range('{m}' if is_across else '{n}')}:")
            for _ in range(self.rng.randint(1, 3)):
                terms = [part(self._beside("j")), self.rng.choice(["{w}", part("{j} - 1")])]
                target = self.pick({part("{j}"): 3, "{w}": 1})
                lines.append(f"    {target} = {terms[0]} - {terms[1]}")
            lines += [f"{part('-1')} += {{w}}"] * self.chance(0.4)
        return lines + ["{u}[...] += {t}"] * self.chance(0.4)

    def _cells(self):
        def cell():
            near = f"{self._any()}[{self._beside('i')}, {self._beside('j')}]"
            return self.pick({near: 12, "{t}[{i}, {j} - 1]": 5, "{t}[{i}, 1]": 1, "{r}[{j}]": 1})

        def row():
            return f"{self._any()}[{self._beside('i')}, {self.rng.choice([':-2', '1:-1', '2:'])}]"

        starts = ["{u}[{i}, 0] = {u}[{i} - 1, 1]", f"{{t}}[{{i}}, 1:-1] += {row()} - {row()}"]
        body = [self.rng.choice(starts)] * self.chance(0.5)
        columns = self.pick({self._range("{m}"): 6, "range(1, min({i}, {m} - 1))": 1})
        body.append(f"for {{j}} in {columns}:")
        for _ in range(self.rng.randint(1, 2)):
            write = [f"{self._any()}[{{i}}, {{j}}] = {self._joined(cell(), cell())}"]
            test = [f"if {cell()} < {cell()}:", *indented(write)]
            body += indented(test if self.chance(0.2) else write)
        return [f"for {{i}} in {self._range('{n}')}:", *indented(body)]

    def _items(self):
        """Each row has an offset of its own, which may be negative or too large."""
        weight = f"int({{u}}[{{i}}, 0] > 2) * 3 + {self.pick({'1': 6, '0': 1, '-1': 1})}"
        source = f"{self._any()}[{self.rng.choice(['{i}', '{i} - 1'])}, {{j}} - {{w}}]"
        write = f"{{t}}[{{i}}, {{j}}] = {self._joined('{t}[{i}, {j}]', source)}"
        test = self.rng.choice(["{w} <= {j}", "{j} > {w} and {j} != 5", "{j} < {m} - {i}"])
        loops = [
            ["for {j} in range({m}):", f"    if {test}:", f"        {write}"],
            ["for {j} in range({m} - 1, {w} - 1, -1):", f"    {write}"],
        ]
        return [
            "for {i} in range({n}):",
            f"    {{w}} = {weight}",
            *indented(self.rng.choice(loops)),
        ]

    def _triangle(self):
        term = f"{self._any()}[{{i}}, {{k}}] + {self._any()}[{self._beside('k')}, {{j}}]"
        total = self.rng.choice(["{t}[{i}, {j}]", "{w}"])
        step = self.rng.choice([f"max({total}, {term})", f"min({term}, {total})"])
        first = self.rng.choice(["{i}", "{i} + 1", "0"])
        body = [
            "{w} = {u}[{i}, {j} - 1]",
            f"for {{k}} in range({first}, {{j}}):",
            f"    {total} = {step}",
            "{t}[{i}, {j}] -= {w}",
        ]
        rows = ["for {j} in range({i} + 1, min({n}, {m}) - 1):", *indented(body)]
        return [f"for {{i}} in {self._range('min({n}, {m})')}:", *indented(rows)]

    def _pivots(self):
        def update():
            rows, columns = (self.rng.choice([":", ":", "{k} + 1:", ":{k}"]) for _ in range(2))
            target = f"{self._any()}[{rows}, {columns}]"
            term = f"{self._any()}[{rows}, {{k}}, None] - {self._any()}[{{k}}, {columns}]"
            forms = {f"{target} = np.minimum({target}, {term})": 4}
            return self.pick(forms | {f"{{t}}[{rows}, {{k}}] -= {self._any()}[{{k}}, {{k}}]": 1})

        body = [update() for _ in range(self.rng.randint(1, 2))]
        return ["for {k} in range(min({n}, {m})):", *indented(body)]
