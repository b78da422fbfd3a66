"""Programs of matrix products: several of one matrix, loops of them, and chains."""

from .scope import Index
from .statements import Statements

# `a` and `b` are n by m, `s` and `t` are n by n, `x` has m elements and `y` has n.
SHAPES = {"a": "nm", "b": "nm", "s": "nn", "t": "nn", "x": "m", "y": "n"}
STATEMENTS = [
    "{x}[:] = ({a} @ {x}) @ {a}",
    "{y} += {a} @ {x}",
    "{x} -= {y} @ {a}",
    "{y}[:] = 2 * {a} @ {x} + {b} @ {x}",
    "{y} += {y}[::-1] @ {s}",
    "{a} += np.outer({y}, {x})",
    "{x}[:] = {a}.sum(axis=0)",
    "{s}[:] = 2 * {a} @ {b}.T + 3 * {s}",
    "{a}[:] = np.maximum({s} @ {a} + {x}, 0)",
    "{t} -= ({s} @ {a}) @ {b}.T",
    "{s}[:] = ({a}[:, None] * {b}).sum(axis=2)",
]
# Each is the body of a loop over `range(n)`, with ` | ` between its lines.
ITERATIONS = [
    "{s}[{i}:, {i}] = {s}[{i}, {i}:] = {a}[{i}] @ {b}[{i}:].T",
    "{s}[{i}, :{i}] = {t}[:, {i}] @ {t}[:, :{i}]",
    "{s}[{i}, :{i}] = {s}[:, {i}] @ {t}[:, :{i}]",
    "{a}[{i}] += {s}[{i} + 1 :, {i}] @ {a}[{i} + 1 :]",
    "{b}[{i}] = {s}[{i}, :{i}] @ {a}[:{i}]",
    "{a}[{i}] = np.sign({s}[{i}, : {i} + 1] @ {a}[: {i} + 1])",
    "{t}[{i}] = {t}[{i}] @ {s}",
    "{y}[{i}] = np.sign({y}[{i}] - {s}[{i}, :{i}] @ {y}[:{i}])",
    "{y}[-1 - {i}] = np.sign({s}[{n} - {i} :, {i}] @ {y}[{n} - {i} :] + 1)",
    "{s}[{i}, {i}:] = np.sign({s}[{i}, {i}:] - {s}[{i}, :{i}] @ {s}[:{i}, {i}:])",
    "{s}[{i}, : {i} + 1] *= 2 | for {k} in range({m}): | "
    "    {s}[{i}, : {i} + 1] += 0.3 * {a}[{i}, {k}] * {b}[: {i} + 1, {k}]",
    "for {k} in range({n}): |     {b}[{i}] += {s}[{i}, {k}] * {a}[{k}] / 3",
    "for {k} in range({n}): | "
    "    {t}[{i}, {i}:] = np.minimum({t}[{i}, {i}:], {s}[{i}, {k}] + {s}[{k}, {i}:])",
    "for {k} in range({n}): |     {s}[{i}] = np.maximum({s}[{i}], {s}[{i}, {k}] - {s}[{k}])",
    "for {j} in range({m}): |     {b}[{i}, {j}] *= 2 |     for {k} in range({n}): | "
    "        {b}[{i}, {j}] += 0.3 * {s}[{i}, {k}] * {a}[{k}, {j}]",
    "for {j} in range({i} + 1): |     {z} = {t}[{i}, {j}] |     for {k} in range({m}): | "
    "        {z} -= {a}[{i}, {k}] * {b}[{j}, {k}] |     {s}[{i}, {j}] = {z} / 3",
    "{y}[{i}] = {a}[{a} > {y}[{i}]].sum()",
    "{y}[{i}] = np.sum(({s}[{i}, {i}] <= {b}) & ({a} < {i}))",
]


class Products(Statements):
    def own_forms(self, room):
        return {Products.multiply: 40 * (not self.blocks and not self.names["p"])}

    def multiply(self, _):
        """The operands are small integers, so that most sums of them are exact."""
        rng, dtype = self.rng, self.rng.choice(["float64", "float64", "float32"])
        extents = {size: self.extent()._replace(trim=0, part="") for size in "nm"}
        names = {name: self.fresh("i") for name in "ijkz"} | {k: x.size for k, x in extents.items()}
        lines = rng.choices(STATEMENTS, k=rng.randint(2, 4) * self.chance(0.5))
        if not lines or self.chance(0.2):
            body = " | ".join(rng.choices(ITERATIONS, k=rng.randint(1, 2))).split(" | ")
            lines += ["for {i} in range({n}):", *(f"    {line}" for line in body)]
        text, made = "\n".join(lines), []
        for name, sizes in SHAPES.items():
            if f"{{{name}}}" in text:
                shape = tuple(map(extents.get, sizes))
                whole = f"np.round(np.clip({self.value(shape, dtype, 1)}, -3, 3))"
                order = rng.choice("CCCF")
                made += self.bind(
                    "p", f"np.array({whole}, np.{dtype}, order='{order}')", dtype, shape
                )
                names[name] = self.variables[-1].name
        counter = Index(names["i"], names["n"])
        with self.nested(*[counter] * (("for {i}" in text) + ("for {k}" in text))):
            self.charge((extents["n"], extents["m"]))
        return made + text.format(**names).splitlines()

    def result(self, variable):
        products = (each.name for each in self.variables if each.name.startswith("p"))
        return ", ".join(dict.fromkeys([variable.name, *products]))
