// RUN: --pass batch-routines

// One matrix times each of many vectors is one product of matrices.
// CHECK-NOT: scf.for
// CHECK: dot_general
// CHECK-SAME: tensor<8x32xf64>
func.func @main(%w: tensor<32x32xf64>, %x: tensor<8x32xf64>) -> tensor<8x32xf64> {
  %first = arith.constant 0 : index
  %stop = arith.constant 8 : index
  %one = arith.constant 1 : index
  %empty = tensor.empty() : tensor<8x32xf64>
  %0 = scf.for %i = %first to %stop step %one iter_args(%out = %empty) -> (tensor<8x32xf64>) {
    %1 = tensor.extract_slice %x[%i, 0][1, 32][1, 1] : tensor<8x32xf64> to tensor<32xf64>
    %2 = "stablehlo.dot_general"(%w, %1) {dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>} : (tensor<32x32xf64>, tensor<32xf64>) -> tensor<32xf64>
    %3 = tensor.insert_slice %2 into %out[%i, 0][1, 32][1, 1] : tensor<32xf64> into tensor<8x32xf64>
    scf.yield %3 : tensor<8x32xf64>
  }
  return %0 : tensor<8x32xf64>
}
