from stridewise.ir.dialects import lmhlo
from stridewise.ir.target import Target
from stridewise.ir.text import parse
from stridewise.lowering.schedule.kernels import schedule_kernels

COLUMNS = "memref<600x600xf64, strided<[1, 600]>>"
TRANSPOSE = f"""
func.func @main(%x: memref<600x600xf64>, %y: {COLUMNS}) {{
  "lmhlo.fusion"(%x, %y) <{{operandSegmentSizes = array<i32: 1, 1>}}> ({{
  ^bb0(%contents: tensor<600x600xf64>):
    %0 = mhlo.negate %contents : tensor<600x600xf64>
    mhlo.return %0 : tensor<600x600xf64>
  }}) : (memref<600x600xf64>, {COLUMNS}) -> ()
  return
}}
"""


def test_a_transposed_write_has_blocks_and_no_tiles():
    schedule_kernels(function := parse(TRANSPOSE), Target("x86_64", "haswell", "+avx2"))
    (((rows, columns),),) = (kernel.nests for kernel in function.find(lmhlo.Fusion))
    assert (columns.axes, columns.tile) == ((0,), None)
    assert rows.band and columns.band
