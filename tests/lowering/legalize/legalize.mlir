// RUN: --pass legalize

// A concatenation is a write of each piece, and a product with a vector is a reduction.
// CHECK: tensor.empty
// CHECK-NEXT: tensor.insert_slice %arg0 into %{{.*}}[0][3][1]
// CHECK-NEXT: tensor.insert_slice %arg0 into %{{.*}}[3][3][1]
// CHECK: mhlo.reduce
// CHECK-NOT: dot_general
func.func @main(%x: tensor<3xf64>, %a: tensor<5x6xf64>) -> tensor<5xf64> {
  %0 = "stablehlo.concatenate"(%x, %x) <{dimension = 0 : i64}> : (tensor<3xf64>, tensor<3xf64>) -> tensor<6xf64>
  %1 = "stablehlo.dot_general"(%a, %0) <{dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>}> : (tensor<5x6xf64>, tensor<6xf64>) -> tensor<5xf64>
  return %1 : tensor<5xf64>
}
