// RUN: --pass structure-loops --pass drop-counter-checks

// A count from 0 cannot overflow. One from an argument can.
// CHECK: scf.for
// CHECK-NOT: from zero
// CHECK: from the argument
// CHECK-NOT: from zero
func.func @main(%start: tensor<i64>) -> (tensor<i64>, tensor<i64>) {
  %first = arith.constant 0 : index
  %stop = arith.constant 5 : index
  %step = arith.constant 1 : index
  %zero = stablehlo.constant dense<0> : tensor<i64>
  %one = stablehlo.constant dense<1> : tensor<i64>
  %r:2 = scf.for %i = %first to %stop step %step iter_args(%a = %zero, %b = %start) -> (tensor<i64>, tensor<i64>) {
    %0 = stablehlo.add %a, %one : tensor<i64>
    %1 = stablehlo.xor %a, %0 : tensor<i64>
    %2 = stablehlo.xor %one, %0 : tensor<i64>
    %3 = stablehlo.and %1, %2 : tensor<i64>
    %4 = stablehlo.compare GE, %3, %zero : (tensor<i64>, tensor<i64>) -> tensor<i1>
    mhlo.custom_call @sw.check(%4) {has_side_effect = true, sw.error = "OverflowError", sw.message = "from zero"} : (tensor<i1>) -> ()
    %5 = stablehlo.add %b, %one : tensor<i64>
    %6 = stablehlo.xor %b, %5 : tensor<i64>
    %7 = stablehlo.xor %one, %5 : tensor<i64>
    %8 = stablehlo.and %6, %7 : tensor<i64>
    %9 = stablehlo.compare GE, %8, %zero : (tensor<i64>, tensor<i64>) -> tensor<i1>
    mhlo.custom_call @sw.check(%9) {has_side_effect = true, sw.error = "OverflowError", sw.message = "from the argument"} : (tensor<i1>) -> ()
    scf.yield %0, %5 : tensor<i64>, tensor<i64>
  }
  return %r#0, %r#1 : tensor<i64>, tensor<i64>
}
