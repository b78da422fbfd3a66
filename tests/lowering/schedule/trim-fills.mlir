// RUN: --pass fuse --pass bufferize --pass trim-fills

// Only the first and last rows are filled.
// CHECK: memref.subview {{.*}}[0, 0][1, 200][1, 1]
// CHECK: lmhlo.fusion
// CHECK: memref.subview {{.*}}[199, 0][1, 200][1, 1]
// CHECK: lmhlo.fusion
// CHECK: memref.subview {{.*}}[1, 0][198, 200][1, 1]
// CHECK: lmhlo.fusion
func.func @main(%x: tensor<198x200xf64>, %edge: tensor<f64>) -> tensor<200x200xf64> {
  %0 = "stablehlo.broadcast_in_dim"(%edge) {broadcast_dimensions = array<i64>} : (tensor<f64>) -> tensor<200x200xf64>
  %1 = stablehlo.add %x, %x : tensor<198x200xf64>
  %2 = tensor.insert_slice %1 into %0[1, 0][198, 200][1, 1] : tensor<198x200xf64> into tensor<200x200xf64>
  return %2 : tensor<200x200xf64>
}
