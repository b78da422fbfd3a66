// RUN: --pass simplify --pass fuse --pass bufferize --pass schedule --pass emit-loops --pass widen

// The inner loop goes on while any lane does, and the others keep their state.
// CHECK: vector.create_mask
// CHECK: vector.maskedload
// CHECK: scf.while
// CHECK: vector.reduction
// CHECK: math.exp {{.*}} : vector<8xf64>
// CHECK: arith.select
// CHECK: vector.maskedstore
func.func @main(%x: tensor<100xf64>) -> (tensor<100xf64> {sw.writes = 0 : i64}) {
  %first = arith.constant 0 : index
  %stop = arith.constant 100 : index
  %one = arith.constant 1 : index
  %0 = scf.for %i = %first to %stop step %one iter_args(%state = %x) -> (tensor<100xf64>) {
    %1 = tensor.extract_slice %state[%i][1][1] : tensor<100xf64> to tensor<f64>
    %2 = "stablehlo.while"(%1) ({
    ^bb0(%y: tensor<f64>):
      %limit = stablehlo.constant dense<1.0e+02> : tensor<f64>
      %3 = "stablehlo.compare"(%y, %limit) {comparison_direction = #stablehlo<comparison_direction LT>} : (tensor<f64>, tensor<f64>) -> tensor<i1>
      stablehlo.return %3 : tensor<i1>
    }, {
    ^bb0(%y: tensor<f64>):
      %3 = stablehlo.exponential %y : tensor<f64>
      stablehlo.return %3 : tensor<f64>
    }) : (tensor<f64>) -> tensor<f64>
    %4 = tensor.insert_slice %2 into %state[%i][1][1] {sw.in_place = true} : tensor<f64> into tensor<100xf64>
    scf.yield %4 : tensor<100xf64>
  }
  return %0 : tensor<100xf64>
}
