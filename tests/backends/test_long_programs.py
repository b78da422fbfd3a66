"""What LLVM is given stays within its limits, and in pieces that it compiles in linear time."""

import re

from support import strict


class Body:
    def __init__(self, mass):
        self.mass = mass


def test_many_held_objects_make_no_wide_vector():
    def halve(bodies):
        for body in bodies:
            body.mass *= 0.5

    compiled, bodies = strict.jit(halve), [Body(float(k)) for k in range(200)]
    text = compiled.lower(bodies).text("llvm")
    assert max(map(int, re.findall(r"<(\d+) x ", text)), default=0) <= 64
    compiled(bodies)
    assert [body.mass for body in bodies] == [k / 2 for k in range(200)]
