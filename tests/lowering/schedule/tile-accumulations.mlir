// RUN: --pass fuse --pass place-buffers --pass tile-accumulations

// CHECK-NOT: scf.for
// CHECK: lmhlo.accumulate
// CHECK: mhlo.add
// CHECK-NEXT: mhlo.minimum
func.func @main(%a: tensor<30x20xf64>, %b: tensor<20x40xf64>, %c: tensor<30x40xf64>) -> tensor<30x40xf64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c20 = arith.constant 20 : index
  %0 = scf.for %k = %c0 to %c20 step %c1 iter_args(%best = %c) -> (tensor<30x40xf64>) {
    %column = tensor.extract_slice %a[0, %k][30, 1][1, 1] : tensor<30x20xf64> to tensor<30xf64>
    %row = tensor.extract_slice %b[%k, 0][1, 40][1, 1] : tensor<20x40xf64> to tensor<40xf64>
    %1 = "mhlo.broadcast_in_dim"(%column) {broadcast_dimensions = dense<0> : tensor<1xi64>} : (tensor<30xf64>) -> tensor<30x40xf64>
    %2 = "mhlo.broadcast_in_dim"(%row) {broadcast_dimensions = dense<1> : tensor<1xi64>} : (tensor<40xf64>) -> tensor<30x40xf64>
    %3 = mhlo.add %1, %2 : tensor<30x40xf64>
    %4 = mhlo.minimum %best, %3 : tensor<30x40xf64>
    scf.yield %4 : tensor<30x40xf64>
  }
  return %0 : tensor<30x40xf64>
}
