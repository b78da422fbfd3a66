// RUN: --pass fuse --pass bufferize --pass block-pivots

// A block of 16 pivot rows is saved, and each tile takes all of its steps.
// CHECK: memref.alloc() : memref<16x128xi32>
// CHECK: scf.parallel
// CHECK: scf.for
// CHECK: mhlo.minimum
func.func @main(%x: tensor<128x128xi32>) -> (tensor<128x128xi32> {sw.writes = 0 : i64}) {
  %first = arith.constant 0 : index
  %stop = arith.constant 128 : index
  %one = arith.constant 1 : index
  %0 = scf.for %k = %first to %stop step %one iter_args(%state = %x) -> (tensor<128x128xi32>) {
    %1 = tensor.extract_slice %state[%k, 0][1, 128][1, 1] : tensor<128x128xi32> to tensor<128xi32>
    %2 = "stablehlo.broadcast_in_dim"(%1) {broadcast_dimensions = array<i64: 1>} : (tensor<128xi32>) -> tensor<128x128xi32>
    %3 = stablehlo.minimum %state, %2 : tensor<128x128xi32>
    %4 = tensor.insert_slice %3 into %state[0, 0][128, 128][1, 1] {sw.in_place = true} : tensor<128x128xi32> into tensor<128x128xi32>
    scf.yield %4 : tensor<128x128xi32>
  }
  return %0 : tensor<128x128xi32>
}
