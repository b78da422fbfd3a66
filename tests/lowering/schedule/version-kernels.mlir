// RUN: --pass fuse --pass bufferize --pass schedule-kernels --pass version-kernels
// LOWER: LONGEST_VERSIONED_AXIS SMALLEST_VERSIONED_KERNEL

// A size in text is expected to be 1,024.
// CHECK: scf.if
// CHECK: mhlo.negate {{.*}} : tensor<1024xf64>
// CHECK: } else {
// CHECK: mhlo.negate {{.*}} : tensor<?xf64>
func.func @main(%x: tensor<?xf64>) -> tensor<?xf64> {
  %0 = stablehlo.negate %x : tensor<?xf64>
  return %0 : tensor<?xf64>
}
