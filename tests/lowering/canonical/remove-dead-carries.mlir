// RUN: --pass remove-dead-carries

// The product is needed only for its own next value.
// CHECK: scf.for {{.*}} -> (tensor<f64>) {
// CHECK-NOT: mhlo.multiply
func.func @main(%x: tensor<f64>) -> tensor<f64> {
  %first = arith.constant 0 : index
  %stop = arith.constant 5 : index
  %one = arith.constant 1 : index
  %0:2 = scf.for %i = %first to %stop step %one iter_args(%sum = %x, %product = %x) -> (tensor<f64>, tensor<f64>) {
    %1 = stablehlo.add %sum, %x : tensor<f64>
    %2 = stablehlo.multiply %product, %x : tensor<f64>
    scf.yield %1, %2 : tensor<f64>, tensor<f64>
  }
  return %0#0 : tensor<f64>
}
