module @flat {
  func.func @main(%arg0: tensor<64x2xf64>) -> tensor<64xf64> {
    %0 = stablehlo.constant dense<1.0> : tensor<f64>
    %1 = "stablehlo.broadcast_in_dim"(%0) <{broadcast_dimensions = array<i64>}> : (tensor<f64>) -> tensor<64x2xf64>
    %2 = stablehlo.add %arg0, %1 : tensor<64x2xf64>
    %3 = stablehlo.constant dense<0.0> : tensor<f64>
    %4 = "stablehlo.reduce"(%2, %3) <{dimensions = array<i64: 1>}> ({
    ^bb0(%arg1: tensor<f64>, %arg2: tensor<f64>):
      %5 = stablehlo.add %arg1, %arg2 : tensor<f64>
      stablehlo.return %5 : tensor<f64>
    }) : (tensor<64x2xf64>, tensor<f64>) -> tensor<64xf64>
    return %4 : tensor<64xf64>
  }
}
