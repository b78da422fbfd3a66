// RUN: --pass fuse --pass place-buffers

// A slice is a view, and a write to an argument goes straight into it.
// CHECK-NOT: memref.alloc
// CHECK: memref.subview %arg0[1][7][1]
// CHECK-NOT: memref.alloc
// CHECK: lmhlo.fusion
// CHECK-NOT: lmhlo.fusion
func.func @main(%x: tensor<8xf64>) -> (tensor<8xf64> {sw.writes = 0 : i64}) {
  %0 = tensor.extract_slice %x[1][7][1] : tensor<8xf64> to tensor<7xf64>
  %1 = stablehlo.negate %0 : tensor<7xf64>
  %2 = tensor.insert_slice %1 into %x[1][7][1] {sw.in_place = true} : tensor<7xf64> into tensor<8xf64>
  return %2 : tensor<8xf64>
}
