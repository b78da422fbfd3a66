"""Loops over independent items, each with loops, branches and small arrays of its own."""

from .scope import SIZES, Index, Variable
from .statements import DEEPEST_BLOCK, Statements, indented


class Items(Statements):
    # The variables that an item must not change.
    shared = ()

    def own_forms(self, room):
        return {Items.items: 25 * (not self.blocks and not self.indices)}

    def forms(self, room):
        if "item" not in self.blocks:
            return super().forms(room)
        nests = room > 1 and len(self.blocks) < DEEPEST_BLOCK
        return {
            Items.update_own: 4,
            Items.small_array: 1,
            Statements.define_scalar: 1,
            Statements.accumulate: 1 * (len(self.indices) < 3),
            Statements.time_loop: 1 * (nests and len(self.indices) < 3),
            Statements.while_loop: 2 * (nests and room > 3 and len(self.indices) < 3),
            Statements.branch: 2 * nests,
            Statements.jump: 0.5 * nests,
        }

    def items(self, _):
        extent, dtype = self.array().shape[0], self.dtype()
        if extent.part or extent.size not in SIZES:
            return None
        index, result = Index(self.fresh("i"), extent.size, 0, extent.trim), self.fresh("x")
        self.shared = tuple(self.variables)
        self.blocks.append("item")
        with self.nested(index):
            body = self.bind("s", self.value((), dtype, 1), dtype, ())
            state = self.variables[-1].name
            body += self.block(self.rng.randint(1, 8))
        self.blocks.pop()
        self.variables.append(Variable(result, dtype, (extent,)))
        return [
            f"{result} = np.zeros({extent.length}, np.{dtype})",
            f"for {index.name} in range({extent.length}):",
            *indented([*body, f"{result}[{index.name}] = {state}"]),
        ]

    def own_scalar(self):
        self.favourite = self.rng.choice([x for x in self.variables if x not in self.shared])
        return self.favourite

    def update_own(self, _):
        name, dtype, *_ = self.own_scalar()
        return [f"{name} {self.operator(dtype)} {self.value((), dtype, self.depth())}"]

    def small_array(self, _):
        (name, dtype, *_), small = self.own_scalar(), self.fresh("small")
        values = [self.value((), dtype, 1) for _ in range(3)]
        first, second = (f"({self.integer()}) % 3" for _ in range(2))
        return [
            f"{small} = np.array([{name}, {values[0]}, {values[1]}], np.{dtype})",
            f"{small}[{first}] = {values[2]}",
            f"{name} = ({small} + {small}[::-1])[{second}]",
        ]
