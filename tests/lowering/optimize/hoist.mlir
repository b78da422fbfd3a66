// RUN: --pass hoist

// CHECK: mhlo.exponential
// CHECK: scf.for
// CHECK-NEXT: mhlo.multiply
func.func @main(%x: tensor<f64>) -> tensor<f64> {
  %first = arith.constant 0 : index
  %stop = arith.constant 5 : index
  %one = arith.constant 1 : index
  %0 = scf.for %i = %first to %stop step %one iter_args(%product = %x) -> (tensor<f64>) {
    %1 = stablehlo.exponential %x : tensor<f64>
    %2 = stablehlo.multiply %product, %1 : tensor<f64>
    scf.yield %2 : tensor<f64>
  }
  return %0 : tensor<f64>
}
