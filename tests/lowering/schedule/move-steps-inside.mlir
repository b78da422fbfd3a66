// RUN: --pass fuse --pass bufferize --pass move-steps-inside

// CHECK: scf.for
// CHECK: nests = ["for d0 vector({{[0-9]+}}); for steps"]
func.func @main(%x: tensor<128xf64>) -> tensor<128xf64> {
  %first = arith.constant 0 : index
  %stop = arith.constant 50 : index
  %one = arith.constant 1 : index
  %0 = scf.for %i = %first to %stop step %one iter_args(%state = %x) -> (tensor<128xf64>) {
    %1 = stablehlo.add %state, %x : tensor<128xf64>
    scf.yield %1 : tensor<128xf64>
  }
  return %0 : tensor<128xf64>
}
