"""Structured arrays: their fields are compiled where they lie, whether aligned or packed."""

import types

import numpy as np
import pytest
from support import strict
from support.compounds import agree, agree_somehow, function_of, uses

import stridewise as sw
from stridewise.ir.text import parse, to_text

FIELDS = [("flag", "?"), ("x", "f8"), ("n", "i4"), ("pos", "f4", 3), ("z", "c16")]
PACKED, ALIGNED = np.dtype(FIELDS), np.dtype(FIELDS, align=True)
INNER = [("a", "i2"), ("b", "f8")]
RICH = np.dtype([("name", "U3"), ("at", "M8[s]"), ("inner", INNER), ("x", "f8")])


def records(dtype=PACKED, shape=(21,)):
    made, rng = np.zeros(shape, dtype), np.random.default_rng(0)
    for name in made.dtype.names:
        made[name] = rng.integers(0, 2 if name == "flag" else 9, made[name].shape)
    return made


READS = """a, a['x'], a[2], a[2]['pos'], a[2][1], a['n'][-1], a[3:9:2], a[::-1]['pos'][:, 1]
a['x'] * a['n'], a['pos'].sum(0), a['z'] * 2, a['x'][a['flag']], a['x'].strides, a[1]['pos'].ravel()
a[a['flag']], a[[3, 1]], a[np.argsort(a['x'], kind='stable')], a.copy(), a[['n', 'x']], a[4].copy()
len(a), a.shape, a.dtype.names, len(a[0]), tuple(a[1]), type(a[0]), a[..., None], a[0, ...]
np.zeros_like(a), np.concatenate([a[:2], a]), np.asarray(a) is a, a.view(np.recarray)[1:].x
a['pos'].T @ a['pos'], np.linalg.solve(a['pos'][:3] + 20 * np.eye(3), a['x'][:3]).round(3)"""


@pytest.mark.parametrize("use", uses(READS))
def test_reading_packed_records(use):
    agree(function_of("a", use), lambda: [records()])


@pytest.mark.parametrize("use", uses(READS)[:3])
def test_reading_strided_records_on_the_reference_back_end(use):
    function = function_of("a", use)
    agree(function, lambda: [records(ALIGNED, (60,))[::-3]], backend="reference", dynamic=True)


def step(bodies, dt):
    for p in bodies:
        if p["flag"]:
            p["x"] += dt * p["n"]
            p["pos"] *= 2
    for i in range(1, len(bodies)):
        bodies["n"][i] += bodies[i - 1]["n"]
    bodies["z"] += bodies["x"]
    bodies["pos"][:, 0] = bodies["x"]
    bodies["x"][bodies["n"] % 5] = -1.0
    return bodies


@pytest.mark.parametrize("dtype", [PACKED, ALIGNED], ids=["packed", "aligned"])
def test_writes_go_to_the_callers_records(dtype):
    compiled = agree(step, lambda: [records(dtype), 0.5], dynamic=True)
    ours, theirs = records(dtype, (500,)), records(dtype, (500,))
    assert compiled(ours, 0.25).tobytes() == step(theirs, 0.25).tobytes()
    assert compiled.cache_info().compiles == 1


def test_one_version_serves_any_step_between_records():
    def update(a):
        a["x"] += a["pos"][:, 1]
        return a[1:], a["n"]

    compiled = agree(update, lambda: [records()[::5]], dynamic=True)
    ours, theirs = records(), records()
    assert compiled(ours[::-3])[0].tobytes() == update(theirs[::-3])[0].tobytes()
    assert compiled.cache_info().compiles == 1


def test_packed_fields_are_not_copied():
    def total(a):
        return (a["x"] * a["n"]).sum()

    compiled = agree(total, lambda: [records()])
    assert "0 temporaries, 0 copies" in str(compiled.explain(records()))
    for stage in ("mhlo", "lhlo", "loops"):
        text = compiled.lower(records()).text(stage)
        assert ("sw.packed" if stage == "mhlo" else 'strided<[41]>, "packed">') in text
        assert to_text(parse(text)) == text


def whole_records(a):
    a[0], a[1] = a[1], a[0]  # Both are views, so this is no swap.
    kept = a[2].copy()
    a[2] = a[3]
    a[3] = kept
    a[4] = (True, 1.5, 7.9, (1, 2, 3), a[5]["x"])
    a[6:9] = a[5:8]
    a[a["n"] == 0] = 1
    a[["x", "n"]][10] = (2, 3)


def heaviest(a):
    best = a[0]
    for p in a[1:]:
        if p["x"] > best["x"]:
            best = p
    best["n"] = -1
    return best


def made_inside(a):
    out = np.zeros(len(a), dtype=[("count", "u1"), ("mean", "f8", 2)])
    for i in range(len(a)):
        out[i]["count"] = a[i]["n"]
        out["mean"][i] = a[i]["pos"][:2]
    return out, out["mean"][1:], out[3], out["mean"].ravel(), np.ascontiguousarray(out["count"])


def generations(a):
    for _ in range(a[0]["n"] + 5):
        a = a[a["n"] > 0]
        a["n"] -= 1
    return a, a["x"]


def swapped(a):
    b = a.copy()
    for _ in range(a[1]["n"] * 2 + 6):
        b["x"] = a["x"] + 1
        a, b = b, a
    return a, b


def as_attributes(a):
    r = a.view(np.recarray)
    for p in r:
        p.x += p.n
    r.n = r.x * 2
    r.pos[0] = 0
    return r, r[1], r[r.flag], r.size


@pytest.mark.parametrize(
    "function", [whole_records, heaviest, made_inside, generations, swapped, as_attributes]
)
def test_programs(function):
    agree(function, lambda: [records()])


def test_text_dates_and_nested_fields():
    def update(a):
        a[1]["inner"]["b"] += a[1]["x"]
        a["at"] += np.timedelta64(1, "m")
        a[0] = a[2]
        return a[a["inner"]["a"] > 3], a["at"], a[1]["at"], a["inner"]

    agree(update, lambda: [records(RICH)])


def test_records_in_attributes_and_single_records():
    def kick(system, p):
        system.bodies.x[:] += p["x"]
        p["n"] += 1
        system.last = system.bodies[-1]

    def make():
        return [types.SimpleNamespace(bodies=records(shape=(3, 2)).view(np.recarray)), records()[2]]

    agree(kick, make)


def test_an_exit_hands_over_records_that_still_share_their_memory():
    def overflow(a):
        mine = a.copy()
        x, total = mine["x"], 1
        for p in a:
            q = mine[p["n"]]
            p["x"] = 0.0
            total *= 2**20
            q["x"] += 1.0
        return mine, x, total

    agree(overflow, lambda: [records(shape=(9,))], exits=True)


def test_other_dtypes_are_not_mistaken_for_the_first():
    compiled = strict.jit(lambda a: (a["x"] + 1, type(a[0])))
    renamed = records([("x", "f8"), ("y", "f8")])
    for a in (records(), records().view(np.recarray), records(ALIGNED), renamed):
        assert compiled(a)[0].tolist() == (a["x"] + 1).tolist()
        assert compiled(a)[1] is type(a[0])
    renamed.dtype.names = "y", "x"
    assert compiled(renamed)[0].tolist() == (renamed["x"] + 1).tolist()


def test_a_field_that_is_also_passed_alone_sees_the_writes():
    def bump(a, x):
        a["x"] += 1
        return x.sum()

    agree_somehow(bump, lambda: [a := records(), a["x"]])
    with pytest.raises(sw.TraceError, match="share memory"):
        strict.jit(bump)(a := records(), a["x"])


LEFT = """a['y']; a[0][9]; a[0, 0]; a == a; np.sort(a, order='x'); a.reshape(3, 7); a[0].item()
np.random.default_rng(0).shuffle(a); a['x'].view('i8'); a.x; a + 1; bool(a[0]); f'{a[0]}'"""


@pytest.mark.parametrize("use", uses(LEFT))
def test_other_uses_are_left_to_numpy(use):
    agree_somehow(function_of("a", use), lambda: [records()], backend="reference")
