// RUN: --pass outline
// LOWER: SHORTEST_FUNCTION FEWEST_OPS_SAVED WORK_PER_RESULT

// Reading inlines these calls, as tracing would.
// CHECK-LABEL: func.func @main
// CHECK-COUNT-3: call @
// CHECK: func.func {{.*}}@outlined0
// CHECK-NEXT: mhlo.sine
func.func @main(%x: tensor<9xf64>) -> tensor<9xf64> {
  %0 = func.call @helper(%x) : (tensor<9xf64>) -> tensor<9xf64>
  %1 = func.call @helper(%0) : (tensor<9xf64>) -> tensor<9xf64>
  %2 = func.call @helper(%1) : (tensor<9xf64>) -> tensor<9xf64>
  return %2 : tensor<9xf64>
}

func.func private @helper(%x: tensor<9xf64>) -> tensor<9xf64> {
  %0 = stablehlo.sine %x : tensor<9xf64>
  %1 = stablehlo.negate %0 : tensor<9xf64>
  %2 = stablehlo.exponential %1 : tensor<9xf64>
  return %2 : tensor<9xf64>
}
