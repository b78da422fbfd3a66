// RUN: --pass vectorize-scalar-loops

// A maximum of integers is a reduction.
// CHECK-LABEL: func.func
// CHECK-NOT: scf.for
// CHECK: mhlo.reduce
func.func @main(%x: tensor<40xi32>, %start: tensor<i32>) -> tensor<i32> {
  %first = arith.constant 0 : index
  %stop = arith.constant 40 : index
  %one = arith.constant 1 : index
  %0 = scf.for %i = %first to %stop step %one iter_args(%best = %start) -> (tensor<i32>) {
    %1 = tensor.extract_slice %x[%i][1][1] : tensor<40xi32> to tensor<i32>
    %2 = stablehlo.maximum %best, %1 : tensor<i32>
    scf.yield %2 : tensor<i32>
  }
  return %0 : tensor<i32>
}

// -----

// A sum of floats rounds at each step.
// CHECK-LABEL: func.func
// CHECK: scf.for
func.func @main(%x: tensor<40xf32>, %start: tensor<f32>) -> tensor<f32> {
  %first = arith.constant 0 : index
  %stop = arith.constant 40 : index
  %one = arith.constant 1 : index
  %0 = scf.for %i = %first to %stop step %one iter_args(%total = %start) -> (tensor<f32>) {
    %1 = tensor.extract_slice %x[%i][1][1] : tensor<40xf32> to tensor<f32>
    %2 = stablehlo.add %total, %1 : tensor<f32>
    scf.yield %2 : tensor<f32>
  }
  return %0 : tensor<f32>
}
