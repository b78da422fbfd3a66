// RUN: --pass simplify --pass fuse --pass place-buffers --pass fuse-products

// CHECK: lmhlo.fusion
// CHECK-NEXT: ^bb0
// CHECK-NEXT: mhlo.negate
// CHECK-NEXT: mhlo.dot_general
// CHECK-NEXT: mhlo.tanh
// CHECK-NEXT: lmhlo.epilogue
// CHECK-NOT: lmhlo.fusion
func.func @main(%a: tensor<400x50xf64>, %b: tensor<50x30xf64>) -> tensor<400x30xf64> {
  %0 = stablehlo.negate %a : tensor<400x50xf64>
  %1 = "mhlo.dot_general"(%0, %b) {dot_dimension_numbers = #mhlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>} : (tensor<400x50xf64>, tensor<50x30xf64>) -> tensor<400x30xf64>
  %2 = stablehlo.tanh %1 : tensor<400x30xf64>
  return %2 : tensor<400x30xf64>
}
