// RUN: --pass fuse --pass bufferize --pass tile-stencils

// The stencil writes to a second buffer, whose two ends are copied once.
// CHECK: memref.alloc() : memref<8192xf64>
// CHECK: lmhlo.thread_count
// CHECK: scf.for
// CHECK: lmhlo.uninterrupted
// CHECK: scf.parallel
// CHECK: scf.for {{.*}} iter_args(
// CHECK: lmhlo.fusion
// CHECK-NOT: reach
// CHECK: tensor.extract_slice
// CHECK: lmhlo.poll
func.func @main(%x: tensor<8192xf64>) -> tensor<8192xf64> {
  %first = arith.constant 0 : index
  %stop = arith.constant 50 : index
  %one = arith.constant 1 : index
  %0 = scf.for %i = %first to %stop step %one iter_args(%u = %x) -> (tensor<8192xf64>) {
    %left = tensor.extract_slice %u[0][8190][1] : tensor<8192xf64> to tensor<8190xf64>
    %right = tensor.extract_slice %u[2][8190][1] : tensor<8192xf64> to tensor<8190xf64>
    %1 = stablehlo.add %left, %right : tensor<8190xf64>
    %2 = tensor.insert_slice %1 into %u[1][8190][1] : tensor<8190xf64> into tensor<8192xf64>
    scf.yield %2 : tensor<8192xf64>
  }
  return %0 : tensor<8192xf64>
}
