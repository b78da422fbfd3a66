// RUN: --pass fuse --pass bufferize --pass tile-sweeps

// A recurrence along each row takes 16 rows at a time.
// CHECK-LABEL: func.func
// CHECK: scf.parallel
// CHECK: scf.for
// CHECK: memref.subview {{.*}}[16, 1][1, 1]
func.func @main(%x: tensor<512x100xf64>) -> (tensor<512x100xf64> {sw.writes = 0 : i64}) {
  %first = arith.constant 0 : index
  %stop = arith.constant 99 : index
  %one = arith.constant 1 : index
  %0 = scf.for %j = %first to %stop step %one iter_args(%state = %x) -> (tensor<512x100xf64>) {
    %next = arith.addi %j, %one : index
    %1 = tensor.extract_slice %state[0, %j][512, 1][1, 1] : tensor<512x100xf64> to tensor<512xf64>
    %2 = stablehlo.negate %1 : tensor<512xf64>
    %3 = tensor.insert_slice %2 into %state[0, %next][512, 1][1, 1] {sw.in_place = true} : tensor<512xf64> into tensor<512x100xf64>
    scf.yield %3 : tensor<512x100xf64>
  }
  return %0 : tensor<512x100xf64>
}

// -----

// Each row reads the one below it.
// CHECK-LABEL: func.func
// CHECK-NOT: scf.parallel
func.func @main(%x: tensor<513x100xf64>) -> (tensor<513x100xf64> {sw.writes = 0 : i64}) {
  %first = arith.constant 0 : index
  %stop = arith.constant 99 : index
  %one = arith.constant 1 : index
  %0 = scf.for %j = %first to %stop step %one iter_args(%state = %x) -> (tensor<513x100xf64>) {
    %next = arith.addi %j, %one : index
    %1 = tensor.extract_slice %state[1, %j][512, 1][1, 1] : tensor<513x100xf64> to tensor<512xf64>
    %2 = stablehlo.negate %1 : tensor<512xf64>
    %3 = tensor.insert_slice %2 into %state[0, %next][512, 1][1, 1] {sw.in_place = true} : tensor<512xf64> into tensor<513x100xf64>
    scf.yield %3 : tensor<513x100xf64>
  }
  return %0 : tensor<513x100xf64>
}
