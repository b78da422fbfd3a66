// RUN: --pass legalize --pass fuse-index-checks

// The pass for the least and the greatest index goes, and a check that always passes is the fence.
// CHECK-NOT: mhlo.reduce
// CHECK: lmhlo.checked_index
// CHECK-NEXT: mhlo.gather
// CHECK: dense<true>
// CHECK-NEXT: sw.check
func.func @main(%arg0: tensor<9xf64>, %arg1: tensor<3xi64>) -> tensor<3xf64> {
  %0 = mhlo.constant dense<0> : tensor<i64>
  %1 = mhlo.constant dense<-1> : tensor<i64>
  %2:2 = "mhlo.reduce"(%arg1, %arg1, %0, %1) <{dimensions = dense<0> : tensor<1xi64>}> ({
  ^bb0(%arg2: tensor<i64>, %arg3: tensor<i64>, %arg4: tensor<i64>, %arg5: tensor<i64>):
    %3 = mhlo.compare LT, %arg2, %arg4 : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %4 = mhlo.select %3, %arg2, %arg4 : (tensor<i1>, tensor<i64>, tensor<i64>) -> tensor<i64>
    %5 = mhlo.compare GT, %arg3, %arg5 : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %6 = mhlo.select %5, %arg3, %arg5 : (tensor<i1>, tensor<i64>, tensor<i64>) -> tensor<i64>
    mhlo.return %4, %6 : tensor<i64>, tensor<i64>
  }) : (tensor<3xi64>, tensor<3xi64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
  %7 = mhlo.constant dense<9> : tensor<i64>
  %8 = mhlo.compare LT, %2#1, %7 : (tensor<i64>, tensor<i64>) -> tensor<i1>
  %9 = mhlo.constant dense<-9> : tensor<i64>
  %10 = mhlo.compare GE, %2#0, %9 : (tensor<i64>, tensor<i64>) -> tensor<i1>
  mhlo.custom_call @sw.check(%8, %2#1, %7) {has_side_effect = true, sw.error = "IndexError", sw.message = "index {} is out of bounds for axis 0 with size {}"} : (tensor<i1>, tensor<i64>, tensor<i64>) -> ()
  mhlo.custom_call @sw.check(%10, %2#0, %7) {has_side_effect = true, sw.error = "IndexError", sw.message = "index {} is out of bounds for axis 0 with size {}"} : (tensor<i1>, tensor<i64>, tensor<i64>) -> ()
  %11 = "mhlo.broadcast_in_dim"(%0) <{broadcast_dimensions = dense<> : tensor<0xi64>}> : (tensor<i64>) -> tensor<3xi64>
  %12 = mhlo.compare LT, %arg1, %11 : (tensor<3xi64>, tensor<3xi64>) -> tensor<3xi1>
  %13 = "mhlo.broadcast_in_dim"(%7) <{broadcast_dimensions = dense<> : tensor<0xi64>}> : (tensor<i64>) -> tensor<3xi64>
  %14 = mhlo.add %arg1, %13 : tensor<3xi64>
  %15 = mhlo.select %12, %14, %arg1 : (tensor<3xi1>, tensor<3xi64>, tensor<3xi64>) -> tensor<3xi64>
  %16 = "mhlo.gather"(%arg0, %15) <{dimension_numbers = #mhlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = dense<1> : tensor<1xi64>}> : (tensor<9xf64>, tensor<3xi64>) -> tensor<3xf64>
  return %16 : tensor<3xf64>
}
