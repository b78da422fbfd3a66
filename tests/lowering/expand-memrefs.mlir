// RUN: --pass expand-memrefs

// CHECK: memref.reinterpret_cast %arg0 to offset: [0], sizes: [2, 3], strides: [3, 1]
// CHECK-NOT: memref.reshape
func.func @main(%x: memref<6xf64>, %shape: memref<2xindex>) -> memref<2x3xf64> {
  %0 = memref.reshape %x(%shape) : (memref<6xf64>, memref<2xindex>) -> memref<2x3xf64>
  return %0 : memref<2x3xf64>
}
