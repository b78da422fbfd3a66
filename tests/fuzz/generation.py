"""From a seed to a case: a program, and calls of it that NumPy runs in a few milliseconds."""

import ast
import dataclasses
import math
import random
import re

from .cases import Array, Call, Case
from .derivatives import is_worth_differentiating
from .exactness import made_exact
from .focuses import FOCUSES
from .scope import SIZES, Extent, Variable
from .statements import indented
from .thresholds import LOWERED

MOST_STATEMENTS = 40
DTYPES = {"float64": 10, "float32": 4, "int64": 3, "int32": 2, "uint8": 1, "bool": 0.5}
DTYPES |= {"complex128": 0.5, "int16": 0.3, "int8": 0.3, "uint32": 0.3, "uint64": 0.3}
DTYPES |= {"float16": 0.2, "complex64": 0.2}
# What a call may cost NumPy, in elements, and what one operation costs beyond its elements.
BUDGET, OPERATION = 12_000_000, 400
LARGEST_ARRAY = 300_000


def generate(seed, focus="ordinary", order=0):
    rng = random.Random(seed)
    while not (case := _attempt(rng, seed, focus, order)):
        pass
    return case


def _attempt(rng, seed, focus, order):
    dtypes = rng.choices(list(DTYPES), list(DTYPES.values()), k=3)
    if order:  # Differences need all the digits there are.
        dtypes = ["float64", "float64", rng.choice(["float64", "int64", "complex128"])]
    while True:
        writer = FOCUSES[focus](rng, dtypes, is_pure=rng.random() < 0.06)
        parameters, source = _program(writer)
        count = sum(isinstance(node, ast.stmt) for node in ast.walk(ast.parse(source))) - 1
        if writer.fewest_statements <= count <= MOST_STATEMENTS:
            break
    lowered = [name for name in LOWERED if random.Random(f"{seed} {name}").random() < 0.6]
    case = Case(
        source,
        _calls(writer, parameters, source),
        dynamic=writer.pick({None: 2, True: 3}),
        threads=writer.pick({1: 1, 2: 2, 3: 1}),
        lowered=tuple(lowered) if writer.chance(0.6) else (),
        is_pure=writer.is_pure,
        schedule=seed if random.Random(f"{seed} schedule").random() < 0.25 else None,
    )
    if order:
        return dataclasses.replace(case, order=order) if is_worth_differentiating(case) else None
    exact = made_exact(case)
    # To make a sum exact takes `clip`, which JAX does not have for complex numbers.
    needs_clip = case.is_pure and exact is not case and "complex" in "".join(dtypes)
    return None if needs_clip else exact


def _program(writer):
    rng = writer.rng
    sizes = SIZES[: writer.pick({1: 2, 2: 4, 3: 2})]
    for name in "abcde"[: rng.randint(2, 5)]:
        shape = tuple(Extent(rng.choice(sizes)) for _ in range(writer.pick({1: 3, 2: 6, 3: 1})))
        if writer.variables and writer.chance(0.4):
            shape = rng.choice(writer.variables).shape
        writer.variables.append(Variable(name, writer.dtype(), shape))
    parameters = list(writer.variables)
    count = writer.fewest_statements + int(rng.expovariate(1 / 6))
    lines = writer.block(min(count, MOST_STATEMENTS) - 2)  # Less the sizes and the `return`.
    text = "\n".join(lines)
    made = writer.variables[len(parameters) :]
    results = [writer.result(v) for v in made if _uses(v.name, text) == 1 or writer.chance(0.4)]
    results += [each.name for each in parameters if writer.chance(0.1)]
    measured = {
        extent.size: f"{each.name}.shape[{axis}]"
        for each in parameters
        for axis, extent in enumerate(each.shape)
        if _uses(extent.size, text) and writer.chance(0.8)
    }
    if measured:
        lines.insert(0, f"{', '.join(measured)} = {', '.join(measured.values())}")
    numbers = [name for name in (*SIZES, "steps", "shift", "alpha") if _uses(name, text)]
    names = [each.name for each in parameters] + [n for n in numbers if n not in measured]
    lines.append(f"return [{', '.join(results)}]")
    source = "\n".join([f"def f({', '.join(names)}):", *indented(lines)])
    return parameters, ast.unparse(ast.parse(source)) + "\n"


def _uses(name, text):
    return len(re.findall(rf"(?<![\w.'>,]){name}\b(?!,\w)", text))


def _calls(writer, parameters, source):
    """Most calls keep the layouts of the one before, since a new layout is a new compilation."""
    rng, calls = writer.rng, []
    names = [argument.arg for argument in ast.parse(source).body[0].args.args]
    layouts, steady = _layouts(writer, parameters), {"k": rng.randint(3, 4)}
    scales = ["small", "medium", "large"] + ["tiny"] * writer.chance(0.15)
    rng.shuffle(scales)
    is_steady = writer.chance(0.3)
    for scale in scales:
        sizes = _sizes(writer, parameters, scale) | (steady if is_steady else {})
        values = sizes | {"shift": rng.randint(0, 3), "alpha": rng.choice([0.5, -1.5, 2.0, 3.0])}
        for each, layout in zip(parameters, layouts, strict=True):
            values[each.name] = layout._replace(shape=tuple(sizes[e.size] for e in each.shape))
        calls.append(Call({name: values[name] for name in names}, rng.randrange(1000)))
        if writer.chance(0.1):
            layouts = _layouts(writer, parameters)
    return tuple(calls)


def _layouts(writer, parameters):
    rng, layouts = writer.rng, []
    oddness, overlap = writer.pick({0: 5, 0.2: 3, 0.7: 2}), writer.pick({0: 6, 0.6: 1})
    for name, dtype, shape, _ in parameters:
        order, steps = list(range(len(shape))), [1] * len(shape)
        if writer.chance(oddness):
            rng.shuffle(order)
        if writer.chance(oddness):
            steps = [
                writer.pick({1: 4, 2: 2, -1: 2, 3: 0.5, -2: 0.5, 5: 0.3, 0: 0.1}) for _ in shape
            ]
        layout = Array(dtype, (), tuple(order), tuple(steps), name)
        alike = [other for other in layouts if other.dtype == dtype]
        if alike and writer.chance(overlap):
            layout = layout._replace(memory=rng.choice(alike).memory, offset=rng.randint(0, 3))
        layouts.append(layout)
    return layouts


def _sizes(writer, parameters, scale):
    rng = writer.rng
    low, high = {"tiny": (0, 3), "small": (4, 9), "medium": (10, 40), "large": (30, 3000)}[scale]
    sizes = {size: round(low + (high - low) * rng.random() ** 2) for size in SIZES}
    sizes["steps"] = rng.randint(0 if scale == "tiny" else 1, 5)

    def volume(names):
        return math.prod(map(sizes.get, names))

    shapes = [own for _, own in writer.work] + [[e.size for e in p.shape] for p in parameters]
    while max(sizes.values()) > 5 and (
        max(map(volume, shapes)) > LARGEST_ARRAY
        or sum(
            n * volume(loops) * (OPERATION + volume(own)) for (loops, own), n in writer.work.items()
        )
        > BUDGET
    ):
        size = rng.choice(SIZES)
        sizes[size] = max(min(sizes[size], 5), sizes[size] * 3 // 4)
    return sizes
