// RUN: --pass merge-reductions

// CHECK: %{{.*}}:2 = "mhlo.reduce"(%arg0, %arg0,
// CHECK-NOT: mhlo.reduce
func.func @main(%x: tensor<40xf64>, %start: tensor<f64>) -> (tensor<f64>, tensor<f64>) {
  %0 = "stablehlo.reduce"(%x, %start) <{dimensions = array<i64: 0>}> ({
  ^bb0(%total: tensor<f64>, %term: tensor<f64>):
    %next = stablehlo.minimum %total, %term : tensor<f64>
    stablehlo.return %next : tensor<f64>
  }) : (tensor<40xf64>, tensor<f64>) -> tensor<f64>
  %1 = "stablehlo.reduce"(%x, %start) <{dimensions = array<i64: 0>}> ({
  ^bb0(%total: tensor<f64>, %term: tensor<f64>):
    %next = stablehlo.maximum %total, %term : tensor<f64>
    stablehlo.return %next : tensor<f64>
  }) : (tensor<40xf64>, tensor<f64>) -> tensor<f64>
  return %0, %1 : tensor<f64>, tensor<f64>
}
