// RUN: --pass fuse --pass bufferize --pass parallelize

// Each iteration has an element to itself.
// CHECK-LABEL: func.func
// CHECK: scf.parallel
// CHECK: scf.for
func.func @main(%x: tensor<1000000xf64>) -> (tensor<1000000xf64> {sw.writes = 0 : i64}) {
  %first = arith.constant 0 : index
  %stop = arith.constant 999999 : index
  %one = arith.constant 1 : index
  %0 = scf.for %i = %first to %stop step %one iter_args(%state = %x) -> (tensor<1000000xf64>) {
    %next = arith.addi %i, %one : index
    %1 = tensor.extract_slice %state[%next][1][1] : tensor<1000000xf64> to tensor<f64>
    %2 = stablehlo.negate %1 : tensor<f64>
    %3 = tensor.insert_slice %2 into %state[%next][1][1] {sw.in_place = true} : tensor<f64> into tensor<1000000xf64>
    scf.yield %3 : tensor<1000000xf64>
  }
  return %0 : tensor<1000000xf64>
}

// -----

// Each reads what the last one wrote.
// CHECK-LABEL: func.func
// CHECK-NOT: scf.parallel
func.func @main(%x: tensor<1000000xf64>) -> (tensor<1000000xf64> {sw.writes = 0 : i64}) {
  %first = arith.constant 0 : index
  %stop = arith.constant 999999 : index
  %one = arith.constant 1 : index
  %0 = scf.for %i = %first to %stop step %one iter_args(%state = %x) -> (tensor<1000000xf64>) {
    %next = arith.addi %i, %one : index
    %1 = tensor.extract_slice %state[%i][1][1] : tensor<1000000xf64> to tensor<f64>
    %2 = stablehlo.negate %1 : tensor<f64>
    %3 = tensor.insert_slice %2 into %state[%next][1][1] {sw.in_place = true} : tensor<f64> into tensor<1000000xf64>
    scf.yield %3 : tensor<1000000xf64>
  }
  return %0 : tensor<1000000xf64>
}
