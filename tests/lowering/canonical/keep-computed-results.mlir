// RUN: --pass keep-computed-results

// The caller makes a view itself.
// CHECK: -> tensor<4xf64> {
// CHECK: %[[SUM:.*]] = mhlo.add
// CHECK: return %[[SUM]] : tensor<4xf64>
func.func @main(%x: tensor<4xf64>) -> (tensor<4xf64>, tensor<2xf64> {sw.view}) {
  %0 = stablehlo.add %x, %x : tensor<4xf64>
  %1 = tensor.extract_slice %x[0][2][1] : tensor<4xf64> to tensor<2xf64>
  return %0, %1 : tensor<4xf64>, tensor<2xf64>
}
