// RUN: --pass fuse --pass bufferize --pass skew-nests

// Four rows are in flight, between the triangles at their ends.
// CHECK-LABEL: func.func
// CHECK: lmhlo.uninterrupted
// CHECK-COUNT-6: lmhlo.store
// CHECK-NOT: lmhlo.store
func.func @main(%x: tensor<9x41xf64>) -> (tensor<9x41xf64> {sw.writes = 0 : i64}) {
  %first = arith.constant 0 : index
  %rows = arith.constant 8 : index
  %columns = arith.constant 40 : index
  %one = arith.constant 1 : index
  %0 = scf.for %i = %first to %rows step %one iter_args(%outer = %x) -> (tensor<9x41xf64>) {
    %1 = scf.for %j = %first to %columns step %one iter_args(%state = %outer) -> (tensor<9x41xf64>) {
      %row = arith.addi %i, %one : index
      %column = arith.addi %j, %one : index
      %2 = tensor.extract_slice %state[%row, %j][1, 1][1, 1] : tensor<9x41xf64> to tensor<f64>
      %3 = tensor.extract_slice %state[%i, %column][1, 1][1, 1] : tensor<9x41xf64> to tensor<f64>
      %4 = stablehlo.add %2, %3 : tensor<f64>
      %5 = tensor.insert_slice %4 into %state[%row, %column][1, 1][1, 1] {sw.in_place = true} : tensor<f64> into tensor<9x41xf64>
      scf.yield %5 : tensor<9x41xf64>
    }
    scf.yield %1 : tensor<9x41xf64>
  }
  return %0 : tensor<9x41xf64>
}
