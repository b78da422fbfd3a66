// RUN: --pass distribute-loops

// The sines are one array op, and only the sum is a loop.
// CHECK: mhlo.sine {{.*}} : tensor<40xf64>
// CHECK: scf.for
// CHECK-NOT: mhlo.sine
// CHECK: mhlo.add
func.func @main(%x: tensor<40xf64>, %start: tensor<f64>) -> tensor<f64> {
  %first = arith.constant 0 : index
  %stop = arith.constant 40 : index
  %one = arith.constant 1 : index
  %0 = scf.for %i = %first to %stop step %one iter_args(%total = %start) -> (tensor<f64>) {
    %1 = tensor.extract_slice %x[%i][1][1] : tensor<40xf64> to tensor<f64>
    %2 = stablehlo.sine %1 : tensor<f64>
    %3 = stablehlo.add %total, %2 : tensor<f64>
    scf.yield %3 : tensor<f64>
  }
  return %0 : tensor<f64>
}
