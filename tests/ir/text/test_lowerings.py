"""The lowerings that the stages are named for, each on its text and on the values computed."""

import ctypes
import operator
import re

import numpy as np
import pytest
from support import strict
from support.outside import verify_with_mlir_opt

import stridewise as sw
from stridewise import hlo
from stridewise.backends import cpu
from stridewise.backends.cpu import jit, runtime
from stridewise.backends.cpu.codegen.descriptors import descriptor_type
from stridewise.backends.cpu.codegen.main import emit_main
from stridewise.ir import signature as sig
from stridewise.ir.core import types_of
from stridewise.ir.text import MLIRError, parse, to_text
from stridewise.ir.types import dense_strides
from stridewise.lowering.expand_memrefs import expand_memrefs

RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def module(arguments, results, body):
    return f"func.func @main({arguments}) -> ({results}) {{\n{body}\n}}"


def run_natively(function, *arrays):
    """Run a function of the memref stage that takes dense buffers and returns nothing."""
    guards = [
        sig.ArrayInput(sig.Argument(k), array.dtype, type.shape, dense_strides(type.shape))
        for k, (array, type) in enumerate(
            zip(arrays, types_of(function.body.arguments), strict=True)
        )
    ]
    program = cpu.Program.of(
        emit_main(function, jit.host()), sig.Signature(len(arrays), (), guards)
    )
    cpu.load(program, jit.object_code(str(program), jit.host())).entry(*arrays)


@pytest.mark.parametrize(
    ("values", "dtype", "op", "predicates"),
    [
        ([-128, -1, 0, 1, 127], np.int8, "cmpi", "eq ne slt sle sgt sge"),
        ([0, 1, 2**31, 2**32 - 1], np.uint32, "cmpi", "eq ne ult ule ugt uge"),
        ([False, True], np.bool_, "cmpi", "eq ne ult ule ugt uge"),
        ([-np.inf, -0.0, 0.0, 1.5, np.nan], np.float32, "cmpf", "oeq une olt ole ogt oge"),
    ],
)
def test_compare_becomes_arith_in_all_six_directions(values, dtype, op, predicates):
    compiled = strict.jit(lambda x, y: tuple(hlo.compare(x, y, name.upper()) for name in RELATIONS))
    x, y = (each.ravel() for each in np.meshgrid(*[np.array(values, dtype)] * 2))
    lowered = compiled.lower(x, y)

    assert re.findall(r"mhlo.compare (\w+)", lowered.text("mhlo")) == [*map(str.upper, RELATIONS)]
    assert "mhlo.compare" not in lowered.text("lhlo")
    assert set(re.findall(rf"arith.{op} (\w+)", lowered.text("lhlo"))) == set(predicates.split())
    for got, relation in zip(compiled(x, y), RELATIONS.values(), strict=True):
        np.testing.assert_array_equal(got, relation(x, y), strict=True)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize(
    ("element", "dtype"), [("i32", np.int32), ("f32", np.float32), ("complex<f64>", np.complex128)]
)
def test_iota_becomes_an_integer_constant(element, dtype, axis):
    type = f"tensor<2x3x2x{element}>"
    iota = f'%0 = "mhlo.iota"() {{iota_dimension = {axis}}} : () -> {type}\nreturn %0 : {type}'
    compiled, expected = sw.compile_mlir(module("", type, iota)), np.indices((2, 3, 2))[axis]
    text = compiled.lower().text("lhlo")

    assert "mhlo.iota" not in text
    assert f"dense<{expected.tolist()}> : tensor<2x3x2xi64>" in text
    assert "mhlo.convert" in text
    assert ("mhlo.complex" in text) == (dtype is np.complex128)
    np.testing.assert_array_equal(compiled(), expected.astype(dtype), strict=True)


SLICES = module(
    "%a: tensor<8x16xf32>, %at: tensor<i64>, %count: tensor<i64>",
    "tensor<4x?xf32>, tensor<?xf32>, tensor<8x16xf32>",
    """
    %first = tensor.extract %at[] : tensor<i64>
    %i = arith.index_cast %first : i64 to index
    %length = tensor.extract %count[] : tensor<i64>
    %n = arith.index_cast %length : i64 to index
    %t = tensor.extract_slice %a[0, %i][4, %n][1, 2] : tensor<8x16xf32> to tensor<4x?xf32>
    %row = tensor.extract_slice %a[%i, 1][1, %n][1, 1] : tensor<8x16xf32> to tensor<?xf32>
    %b = mhlo.negate %a : tensor<8x16xf32>
    %u = tensor.insert_slice %t into %b[4, %i][4, %n][1, 2] : tensor<4x?xf32> into tensor<8x16xf32>
    %v = tensor.insert_slice %row into %u[0, 0][%n, 1][1, 1] : tensor<?xf32> into tensor<8x16xf32>
    return %t, %row, %v : tensor<4x?xf32>, tensor<?xf32>, tensor<8x16xf32>""",
)


def test_slices_mix_static_and_dynamic_entries_and_drop_unit_axes():
    text = to_text(parse(SLICES))
    assert "%arg0[0, %k0][4, %k1][1, 2] : tensor<8x16xf32> to tensor<4x?xf32>" in text
    assert "[0, 0][%k1, 1][1, 1] : tensor<?xf32> into tensor<8x16xf32>" in text

    compiled, a = sw.compile_mlir(SLICES), np.arange(128, dtype=np.float32).reshape(8, 16)
    for i, n in [(3, 5), (0, 8), (7, 0)]:
        t, row, v = a[:4, i : i + 2 * n : 2], a[i, 1 : 1 + n], -a
        v[4:, i : i + 2 * n : 2] = t
        v[:n, 0] = row
        for got, expected in zip(compiled(a, i, n), (t, row, v), strict=True):
            np.testing.assert_array_equal(got, expected, strict=True)


def test_constant_operands_of_slices_fold_into_static_entries():
    folded = re.sub(r"arith.index_cast %\w+ : i64 to index", "arith.constant 3 : index", SLICES)
    text = to_text(parse(folded))
    assert "[0, 3][4, 3][1, 2] : tensor<8x16xf32> to tensor<4x3xf32>" in text
    assert "[4, 3][4, 3][1, 2] : tensor<4x3xf32> into tensor<8x16xf32>" in text
    assert "?" not in text


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("%a[0, %i][4, %n][1, 2]", "%a[0][4, %n][1, 2]", "expected 2 offsets, got 1"),
        ("%a[0, %i][4, %n][1, 2]", "%a[0, %i][4, %n][1]", "expected 2 strides, got 1"),
        ("%a[0, %i][4, %n][1, 2]", "%a[0, %i][3, %n][1, 2]", "has type tensor<3x.xf32>, not"),
        ("%a[0, %i][4, %n][1, 2]", "%a[5, %i][4, %n][1, 2]", "axis 0 runs out of bounds: 5 to 8"),
        ("%a[%i, 1][1, %n]", "%a[%i, 1][2, %n]", "has type tensor<2x.xf32>, not tensor<.xf32>"),
        ("%b[4, %i][4, %n]", "%b[4, %i][3, %n]", "expected a tensor<3x.xf32>, got tensor<4x.xf32>"),
        ("%b[4, %i][4, %n][1, 2]", "%b[4, %i][4, %n][2, 2]", "axis 0 runs out of bounds"),
    ],
)
def test_slices_are_verified(old, new, complaint):
    with pytest.raises(MLIRError, match=rf"line \d+, column \d+: 'tensor.\w+_slice'.*{complaint}"):
        parse(SLICES.replace(old, new))


def test_slices_become_subviews_and_a_write_in_place():
    def shift(a, b):
        a[1:, ::2] = b[:-1, 1::2] * 2

    compiled, (a, b) = strict.jit(shift), np.arange(48.0).reshape(2, 4, 6)
    before, after = (compiled.lower(a, b).text(stage) for stage in ("mhlo", "lhlo"))
    assert "tensor.extract_slice" in before and "tensor.insert_slice" in before
    assert "memref.subview %arg0[1, 0][3, 3][1, 2]" in after
    assert "memref.subview %arg1[0, 1][3, 3][1, 2]" in after
    assert "memref.alloc" not in after and after.count("lmhlo.fusion") == 1

    expected = a.copy()
    shift(expected, b)
    compiled(a, b)
    np.testing.assert_array_equal(a, expected)


@pytest.mark.parametrize(("dynamic", "cast"), [(False, "static"), (True, "dynamic")])
def test_transposes_reversals_and_broadcasts_are_casts(dynamic, cast):
    def function(x):
        return x[::-1].T + x[:, 0]

    compiled, x = strict.jit(function, dynamic=dynamic), np.arange(35.0).reshape(5, 7)
    text = compiled.lower(x).text("lhlo")
    assert f"lmhlo.{cast}_memref_cast" in text and text.count("memref.alloc") == 1
    np.testing.assert_array_equal(compiled(x), function(x), strict=True)


BUFFER = "memref<?x?xf32, strided<[?, ?], offset: ?>>"
STATIC_VIEW = "memref<3x2xf32, strided<[0, -1], offset: ?>>"
STATIC_CAST = module(
    f"%buffer: {BUFFER}",
    STATIC_VIEW,
    f"%view = lmhlo.static_memref_cast %buffer : {BUFFER} -> {STATIC_VIEW}\n"
    f"return %view : {STATIC_VIEW}",
)
DYNAMIC_CAST = module(
    f"%buffer: {BUFFER}",
    BUFFER,
    f"""%base, %offset, %n, %m, %s, %t = "memref.extract_strided_metadata"(%buffer)
        : ({BUFFER}) -> (memref<f32>, index, index, index, index, index)
    %view = lmhlo.dynamic_memref_cast %buffer(%m, %n)[%t, %s] : {BUFFER} -> {BUFFER}
    return %view : {BUFFER}""",
)


@pytest.mark.parametrize(
    ("text", "sizes_and_strides"), [(STATIC_CAST, [3, 2, 0, -1]), (DYNAMIC_CAST, [5, 4, 2, 10])]
)
def test_a_cast_keeps_pointers_and_offset_and_sets_sizes_and_strides(text, sizes_and_strides):
    unit, descriptor = emit_main(parse(text), jit.host()), descriptor_type(2)
    for field in range(3):
        kept = rf"(%\S+) = extractvalue [^\n]*, {field}\n.*insertvalue [^\n]* \1, {field}\n"
        assert re.search(kept, str(unit.module), re.DOTALL)

    probe = f"""
    define i32 @probe(ptr %context, ptr %given, ptr %result) {{
      %buffer = load {descriptor}, ptr %given
      %status = call i32 @main(ptr %context, {descriptor} %buffer, ptr %result)
      ret i32 %status
    }}"""
    code = jit.object_code(f"{unit.module}{probe}", jit.host())
    library = runtime.load(code, unit.module.imports, ["probe"])
    context, result, memory, neighbours = np.zeros((4, 64), np.int64)
    memory[26:28] = neighbours[32:].ctypes.data  # Returning a buffer unlinks its header.
    given = np.array([memory[32:].ctypes.data, memory[40:].ctypes.data, 7, 4, 5, 10, 2])
    call = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 3)(library["probe"])
    assert call(*(each.ctypes.data for each in (context, given, result))) == 0
    assert result[:7].tolist() == [*given[:3], *sizes_and_strides]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (DYNAMIC_CAST.replace("(%m, %n)", "(%m)"), "the result has rank 2, but sizes has 1"),
        (DYNAMIC_CAST.replace("[%t, %s]", "[%t, %s, %s]"), "has rank 2, but strides has 3"),
        (STATIC_CAST.replace("3x2", "?x2"), "needs a static result type"),
    ],
)
def test_casts_are_verified(text, complaint):
    with pytest.raises(MLIRError, match=rf"line \d+, column \d+: 'lmhlo.*{complaint}"):
        parse(text)


def reshaping(shape, length="3"):
    """Copies a flat buffer to one of shape (2, 3, 4), through a reshaped view."""
    type, sizes = f"memref<{shape}xf64>", f"memref<{length}xi32>"
    hidden = [f'"{n}"' for n, entry in zip("abc", shape.split("x"), strict=True) if entry == "?"]
    return f"""
    func.func @main(%flat: memref<24xf64>, %shape: {sizes} {{sw.sizes = {["k"] * (length == "?")}}},
                    %out: memref<?x?x?xf64> {{sw.sizes = ["a", "b", "c"]}})
        attributes {{sw.symbols = ["a", "b", "c", "k"]}} {{
      %view = memref.reshape %flat(%shape) {{sw.results = [{", ".join(hidden)}]}}
          : (memref<24xf64>, {sizes}) -> {type}
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c3 = arith.constant 3 : index
      %c4 = arith.constant 4 : index
      scf.for %i = %c0 to %c2 step %c1 {{
        scf.for %j = %c0 to %c3 step %c1 {{
          scf.for %k = %c0 to %c4 step %c1 {{
            %x = memref.load %view[%i, %j, %k] : {type}
            memref.store %x, %out[%i, %j, %k] : memref<?x?x?xf64>
          }}
        }}
      }}
      return
    }}""".replace("'", '"')


@pytest.mark.parametrize(
    ("shape", "loads", "entries"),
    [
        ("2x3x4", 0, r"sizes: \[2, 3, 4\], strides: \[12, 4, 1\]"),
        ("?x?x?", 3, r"sizes: \[%\w+, %\w+, (%\w+)\], strides: \[%\w+, \1, 1\]"),
        ("2x?x4", 1, r"sizes: \[2, %\w+, 4\], strides: \[%\w+, 4, 1\]"),
        ("?x3x4", 1, r"sizes: \[%\w+, 3, 4\], strides: \[12, 4, 1\]"),
    ],
)
def test_reshape_becomes_reinterpret_cast(shape, loads, entries):
    expanded = expand_memrefs(parse(reshaping(shape)))
    text = to_text(expanded)
    assert "memref.reshape" not in text
    assert re.search(rf"memref.reinterpret_cast %arg0 to offset: \[0\], {entries}", text)
    assert text.count("memref.load %arg1") == text.count("arith.index_cast") == loads

    flat, out = np.arange(24.0), np.zeros((2, 3, 4))
    run_natively(expanded, flat, np.array(out.shape, np.int32), out)
    np.testing.assert_array_equal(out, flat.reshape(2, 3, 4))
    verify_with_mlir_opt(text)


def test_reshape_is_left_alone_if_the_shape_has_unknown_length():
    text = to_text(expand_memrefs(parse(reshaping("?x?x?", length="?"))))
    assert "memref.reshape" in text and "memref.reinterpret_cast" not in text


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_numpy_reshape_takes_that_path(dynamic):
    def function(x):
        return x.reshape(-1, 2, x.shape[1]).sum(axis=1)

    compiled, x = strict.jit(function, dynamic=dynamic), np.arange(48.0).reshape(8, 6)
    loops, expanded = (compiled.lower(x).text(stage) for stage in ("loops", "memref"))
    assert "memref.reshape" in loops and "memref.reshape" not in expanded
    assert expanded.count("memref.reinterpret_cast") > loops.count("memref.reinterpret_cast")
    np.testing.assert_array_equal(compiled(x), function(x), strict=True)
