// RUN: --pass fuse --pass place-buffers --pass merge-kernels

// CHECK: lmhlo.fusion
// CHECK-NOT: lmhlo.fusion
// CHECK: mhlo.return %{{.*}}, %{{.*}} :
func.func @main(%x: tensor<40xf64>) -> (tensor<40xf64>, tensor<40xf64>) {
  %0 = stablehlo.sine %x : tensor<40xf64>
  %1 = stablehlo.cosine %x : tensor<40xf64>
  return %0, %1 : tensor<40xf64>, tensor<40xf64>
}
