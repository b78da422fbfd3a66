// RUN: --pass fuse

// The exponentials are computed where they are summed, and never stored.
// CHECK: mhlo.fusion
// CHECK: mhlo.exponential
// CHECK-NOT: mhlo.fusion
// CHECK: mhlo.reduce
func.func @main(%x: tensor<9x40xf64>, %zero: tensor<f64>) -> tensor<9xf64> {
  %0 = stablehlo.exponential %x : tensor<9x40xf64>
  %1 = "stablehlo.reduce"(%0, %zero) <{dimensions = array<i64: 1>}> ({
  ^bb0(%total: tensor<f64>, %term: tensor<f64>):
    %next = stablehlo.add %total, %term : tensor<f64>
    stablehlo.return %next : tensor<f64>
  }) : (tensor<9x40xf64>, tensor<f64>) -> tensor<9xf64>
  return %1 : tensor<9xf64>
}
