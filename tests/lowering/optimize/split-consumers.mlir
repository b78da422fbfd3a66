// RUN: --pass legalize --pass split-consumers
// LOWER: ELEMENTS_FOR_A_PIECE

// Each piece is negated on its way into the result.
// CHECK: mhlo.negate %arg0
// CHECK: mhlo.negate %arg1
// CHECK-NOT: mhlo.negate
func.func @main(%x: tensor<3xf64>, %y: tensor<5xf64>) -> tensor<8xf64> {
  %0 = "stablehlo.concatenate"(%x, %y) <{dimension = 0 : i64}> : (tensor<3xf64>, tensor<5xf64>) -> tensor<8xf64>
  %1 = stablehlo.negate %0 : tensor<8xf64>
  return %1 : tensor<8xf64>
}
