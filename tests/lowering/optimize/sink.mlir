// RUN: --pass sink

// CHECK: scf.if
// CHECK-NEXT: mhlo.exponential
// CHECK: } else {
func.func @main(%x: tensor<f64>, %flag: tensor<i1>) -> tensor<f64> {
  %0 = stablehlo.exponential %x : tensor<f64>
  %1 = tensor.extract %flag[] : tensor<i1>
  %2 = scf.if %1 -> (tensor<f64>) {
    scf.yield %0 : tensor<f64>
  } else {
    scf.yield %x : tensor<f64>
  }
  return %2 : tensor<f64>
}
