// RUN: --pass differentiate

// Forward mode carries a tangent beside each active value, and needs no tape.
// CHECK: scf.for {{.*}} -> (tensor<3xf64>, tensor<3xf64>) {
// CHECK: mhlo.cosine
// CHECK-NOT: scf.for
// CHECK: return
func.func @main(%x: tensor<3xf64>, %dx: tensor<3xf64>) -> tensor<3xf64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %v = mhlo.custom_call @sw.variables(%x) {has_side_effect = true} : (tensor<3xf64>) -> tensor<3xf64>
  %y = scf.for %i = %c0 to %c5 step %c1 iter_args(%u = %v) -> (tensor<3xf64>) {
    %0 = mhlo.sine %u : tensor<3xf64>
    scf.yield %0 : tensor<3xf64>
  }
  %dy = mhlo.custom_call @sw.push_forward(%v, %y, %dx) {sw.segments = array<i32: 1, 1, 1>} : (tensor<3xf64>, tensor<3xf64>, tensor<3xf64>) -> tensor<3xf64>
  return %dy : tensor<3xf64>
}

// -----

// Reverse mode saves the carry, and recomputes the slope from it.
// CHECK: tensor.empty() : tensor<5x3xf64>
// CHECK: scf.for
// CHECK-NOT: mhlo.cosine
// CHECK: scf.for %back
// CHECK: mhlo.cosine
func.func @main(%x: tensor<3xf64>, %dy: tensor<3xf64>) -> tensor<3xf64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %v = mhlo.custom_call @sw.variables(%x) {has_side_effect = true} : (tensor<3xf64>) -> tensor<3xf64>
  %y = scf.for %i = %c0 to %c5 step %c1 iter_args(%u = %v) -> (tensor<3xf64>) {
    %0 = mhlo.sine %u : tensor<3xf64>
    scf.yield %0 : tensor<3xf64>
  }
  %dx = mhlo.custom_call @sw.pull_back(%v, %y, %dy) {sw.segments = array<i32: 1, 1, 1>} : (tensor<3xf64>, tensor<3xf64>, tensor<3xf64>) -> tensor<3xf64>
  return %dx : tensor<3xf64>
}
