"""Writers of programs in which something is common that is rare in ordinary ones."""

from .expressions import kind, lengths
from .idioms import Idioms
from .items import Items
from .nests import Nests
from .products import Products
from .routines import Routines
from .statements import Statements
from .stencils import Stencils


class Long(Statements):
    fewest_statements = 25


class Careless(Statements):
    """Indices often reach one past either end."""

    overrun_chance = 0.2

    def wrapped(self, integers, extent):
        if self.chance(0.7):
            return super().wrapped(integers, extent)
        up_to_the_length = f"({integers}) % ({extent.length} + 1)"
        return self.rng.choice([up_to_the_length, f"-1 - {up_to_the_length}"])


class Reshaping(Statements):
    """Writes go through reshapes, which the strides make views or copies."""

    def own_forms(self, room):
        return {Reshaping.write_reshaped: 4}

    def write_reshaped(self, _):
        self.favourite = array = self.array()
        shape = array.shape if self.chance(0.7) else self.region(array)
        if not (part := self.view(array, shape)):
            return None
        flat = self.rng.choice(["{}.ravel()", "{}.reshape(-1)", "{}.T.ravel()", "{}.ravel()[::-1]"])
        shape = shape[::-1] if self.chance(0.3) else shape
        text = f"{flat.format(part)}.reshape({lengths(shape)})"
        lines = self.bind("v", text, array.dtype, shape, is_view=True)
        return lines + self.assignment(f"{self.variables[-1].name}[...]", shape, array.dtype)


class Retyping(Statements):
    """Scalars are Python's numbers on some paths."""

    def own_forms(self, room):
        return {Retyping.define_number: 4, Statements.update_scalar: 6, Statements.branch: room > 1}

    def define_number(self, _):
        dtype = self.dtype()
        numbers = {"b": ["True"], "i": ["0", "2", "shift"], "u": ["0", "2", "shift"]}
        text = self.rng.choice(numbers.get(kind(dtype), ["0", "1", "0.0", "0.5", "alpha"]))
        if self.chance(0.6):
            text = f"{self.value((), dtype, 1)} if {self.value((), 'bool', 1)} else {text}"
        return self.bind("s", text, dtype, ())


FOCUSES = {
    "ordinary": Statements,
    "long": Long,
    "careless": Careless,
    "reshaping": Reshaping,
    "retyping": Retyping,
    "idioms": Idioms,
    "items": Items,
    "nests": Nests,
    "routines": Routines,
    "products": Products,
    "stencils": Stencils,
}
