// RUN: --pass simplify --pass fuse --pass place-buffers --pass merge-traversals

// CHECK: lmhlo.fusion
// CHECK-NOT: lmhlo.fusion
// CHECK: lmhlo.traversal{{.*}}phases = array<i64: 0, 1>
func.func @main(%a: tensor<200x100xf64>, %x: tensor<100xf64>) -> tensor<100xf64> {
  %0 = "mhlo.dot_general"(%a, %x) {dot_dimension_numbers = #mhlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>} : (tensor<200x100xf64>, tensor<100xf64>) -> tensor<200xf64>
  %1 = "mhlo.dot_general"(%0, %a) {dot_dimension_numbers = #mhlo.dot<lhs_contracting_dimensions = [0], rhs_contracting_dimensions = [0]>} : (tensor<200xf64>, tensor<200x100xf64>) -> tensor<100xf64>
  return %1 : tensor<100xf64>
}
