// RUN: --pass canonicalize

// Unequal sizes, and permutations that do not commute, would show a reversed composition.
// CHECK-LABEL: func.func
// CHECK-NEXT: mhlo.transpose{{.*}}dense<[1, 2, 0]>
// CHECK-NEXT: return
func.func @main(%x: tensor<2x3x4xf64>) -> tensor<3x4x2xf64> {
  %0 = "stablehlo.transpose"(%x) <{permutation = array<i64: 1, 0, 2>}> : (tensor<2x3x4xf64>) -> tensor<3x2x4xf64>
  %1 = "stablehlo.transpose"(%0) <{permutation = array<i64: 0, 2, 1>}> : (tensor<3x2x4xf64>) -> tensor<3x4x2xf64>
  return %1 : tensor<3x4x2xf64>
}

// -----

// A NaN or an infinity times zero is not zero.
// CHECK-LABEL: func.func
// CHECK: mhlo.multiply
func.func @main(%x: tensor<f64>) -> tensor<f64> {
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %0 = stablehlo.multiply %x, %zero : tensor<f64>
  return %0 : tensor<f64>
}
