// RUN: --pass fuse --pass bufferize --pass schedule-kernels

// Dense axes collapse into one loop, which threads share.
// CHECK: nests = ["for d0 d1 parallel vector({{[0-9]+}})"]
func.func @main(%x: tensor<1000x1000xf64>) -> tensor<1000x1000xf64> {
  %0 = stablehlo.negate %x : tensor<1000x1000xf64>
  return %0 : tensor<1000x1000xf64>
}

// -----

// A sum along rows has vectors of its own.
// CHECK: nests = ["for d0{{[^;"]*}}", "for d0 vector({{[0-9]+}})"]
func.func @main(%x: tensor<40x640xf64>, %zero: tensor<f64>) -> tensor<40xf64> {
  %0 = "stablehlo.reduce"(%x, %zero) <{dimensions = array<i64: 1>}> ({
  ^bb0(%total: tensor<f64>, %term: tensor<f64>):
    %next = stablehlo.add %total, %term : tensor<f64>
    stablehlo.return %next : tensor<f64>
  }) : (tensor<40x640xf64>, tensor<f64>) -> tensor<40xf64>
  return %0 : tensor<40xf64>
}

// -----

// A sum down columns runs across the lanes of the loop around it, a tile at a time.
// CHECK: nests = ["for d0 vector({{[0-9]+}}) tile({{[0-9]+}})", "for d0{{( parallel)?}}"]
func.func @main(%x: tensor<40x640xf64>, %zero: tensor<f64>) -> tensor<640xf64> {
  %0 = "stablehlo.reduce"(%x, %zero) <{dimensions = array<i64: 0>}> ({
  ^bb0(%total: tensor<f64>, %term: tensor<f64>):
    %next = stablehlo.add %total, %term : tensor<f64>
    stablehlo.return %next : tensor<f64>
  }) : (tensor<40x640xf64>, tensor<f64>) -> tensor<640xf64>
  return %0 : tensor<640xf64>
}
