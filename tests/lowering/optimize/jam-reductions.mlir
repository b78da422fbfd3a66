// RUN: --pass jam-reductions
// LOWER: LEAST_REREAD_BYTES

// Four iterations share a pass, and the last two have their own.
// CHECK: scf.for
// CHECK: %{{.*}}:4 = "mhlo.reduce"
// CHECK: scf.for
// CHECK: "mhlo.reduce"
func.func @main(%x: tensor<40xf64>, %levels: tensor<10xf64>, %start: tensor<f64>) -> tensor<f64> {
  %first = arith.constant 0 : index
  %stop = arith.constant 10 : index
  %one = arith.constant 1 : index
  %0 = scf.for %i = %first to %stop step %one iter_args(%sum = %start) -> (tensor<f64>) {
    %1 = tensor.extract_slice %levels[%i][1][1] : tensor<10xf64> to tensor<f64>
    %2 = "stablehlo.broadcast_in_dim"(%1) <{broadcast_dimensions = array<i64>}> : (tensor<f64>) -> tensor<40xf64>
    %3 = stablehlo.minimum %x, %2 : tensor<40xf64>
    %4 = "stablehlo.reduce"(%3, %start) <{dimensions = array<i64: 0>}> ({
    ^bb0(%total: tensor<f64>, %term: tensor<f64>):
      %next = stablehlo.add %total, %term : tensor<f64>
      stablehlo.return %next : tensor<f64>
    }) : (tensor<40xf64>, tensor<f64>) -> tensor<f64>
    %5 = stablehlo.subtract %4, %sum : tensor<f64>
    scf.yield %5 : tensor<f64>
  }
  return %0 : tensor<f64>
}
