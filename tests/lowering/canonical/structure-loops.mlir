// RUN: --pass structure-loops

// A loop that counts has an index, and what it does not change is not carried.
// CHECK: scf.for {{.*}} -> (tensor<3xf64>) {
// CHECK-NEXT: mhlo.add %{{.*}}, %arg0
// CHECK-NOT: mhlo.while
func.func @main(%x: tensor<3xf64>) -> tensor<3xf64> {
  %zero = stablehlo.constant dense<0> : tensor<i64>
  %0:3 = "stablehlo.while"(%zero, %x, %x) ({
  ^bb0(%i: tensor<i64>, %sum: tensor<3xf64>, %same: tensor<3xf64>):
    %five = stablehlo.constant dense<5> : tensor<i64>
    %1 = "stablehlo.compare"(%i, %five) <{comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<i64>, tensor<i64>) -> tensor<i1>
    stablehlo.return %1 : tensor<i1>
  }, {
  ^bb0(%i: tensor<i64>, %sum: tensor<3xf64>, %same: tensor<3xf64>):
    %one = stablehlo.constant dense<1> : tensor<i64>
    %1 = stablehlo.add %sum, %same : tensor<3xf64>
    %2 = stablehlo.add %i, %one : tensor<i64>
    stablehlo.return %2, %1, %same : tensor<i64>, tensor<3xf64>, tensor<3xf64>
  }) : (tensor<i64>, tensor<3xf64>, tensor<3xf64>) -> (tensor<i64>, tensor<3xf64>, tensor<3xf64>)
  return %0#1 : tensor<3xf64>
}
