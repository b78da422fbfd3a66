// RUN: --pass simplify --pass fuse --pass bufferize --pass inspect-checks

// A loop of checks alone chooses between one without checks and the original.
// CHECK: scf.for
// CHECK-NOT: mhlo.exponential
// CHECK: scf.if
// CHECK: scf.for
// CHECK-NOT: sw.check
// CHECK: mhlo.exponential
// CHECK: } else {
// CHECK: sw.check
module @main {
  func.func @main(%arg0: tensor<9x512xf64>, %arg1: tensor<512xi64>, %arg2: tensor<512xf64>) -> (tensor<512xf64> {sw.writes = 2 : i64}) {
    %0 = mhlo.constant dense<0> : tensor<i64>
    %c0 = arith.constant 0 : index
    %c512 = arith.constant 512 : index
    %c1 = arith.constant 1 : index
    %1 = scf.for %i0 = %c0 to %c512 step %c1 iter_args(%arg3 = %arg2) -> (tensor<512xf64>) {
      %2 = arith.index_cast %i0 : index to i64
      %3 = tensor.from_elements %2 : tensor<i64>
      %4 = tensor.extract_slice %arg1[%i0][1][1] : tensor<512xi64> to tensor<i64>
      %5 = tensor.extract %4[] : tensor<i64>
      %k1 = arith.index_cast %5 {sw.symbols = ["-9223372036854775808 <= k1 <= 9223372036854775807"]} : i64 to index
      %6 = arith.index_cast %k1 : index to i64
      %7 = tensor.from_elements %6 : tensor<i64>
      %8 = mhlo.constant dense<9> : tensor<i64>
      %9 = mhlo.compare LT, %7, %0 : (tensor<i64>, tensor<i64>) -> tensor<i1>
      %10 = mhlo.add %7, %8 : tensor<i64>
      %11 = mhlo.select %9, %10, %7 : (tensor<i1>, tensor<i64>, tensor<i64>) -> tensor<i64>
      %12 = mhlo.convert %11 : (tensor<i64>) -> tensor<ui64>
      %13 = mhlo.constant dense<9> : tensor<ui64>
      %14 = mhlo.compare LT, %12, %13 : (tensor<ui64>, tensor<ui64>) -> tensor<i1>
      %15 = arith.addi %c1, %i0 : index
      %16 = arith.index_cast %15 : index to i64
      %17 = tensor.from_elements %16 : tensor<i64>
      mhlo.custom_call @sw.arm_exit(%3, %17, %3) {has_side_effect = true, sw.number = 1 : i64, sw.types = [{sizes = [], type = tensor<i64>}, {sizes = [], type = tensor<i64>}, {sizes = [], type = tensor<i64>}]} : (tensor<i64>, tensor<i64>, tensor<i64>) -> ()
      mhlo.custom_call @sw.check(%14, %7, %8) {has_side_effect = true, sw.error = "IndexError", sw.message = "index {} is out of bounds for axis 0 with size {}"} : (tensor<i1>, tensor<i64>, tensor<i64>) -> ()
      mhlo.custom_call @sw.disarm_exit() {has_side_effect = true} : () -> ()
      %18 = tensor.extract %11[] : tensor<i64>
      %i2 = arith.index_cast %18 {sw.symbols = ["0 <= i2 <= 8"]} : i64 to index
      %19 = tensor.extract_slice %arg0[%i2, 0][1, 512][1, 1] : tensor<9x512xf64> to tensor<512xf64>
      %20 = mhlo.exponential %19 : tensor<512xf64>
      %21 = mhlo.constant dense<0.0> : tensor<f64>
      %22 = "mhlo.reduce"(%20, %21) <{dimensions = dense<0> : tensor<1xi64>}> ({
      ^bb0(%arg4: tensor<f64>, %arg5: tensor<f64>):
        %23 = mhlo.add %arg4, %arg5 : tensor<f64>
        mhlo.return %23 : tensor<f64>
      }) : (tensor<512xf64>, tensor<f64>) -> tensor<f64>
      %24 = tensor.insert_slice %22 into %arg3[%i0][1][1] {sw.in_place = true} : tensor<f64> into tensor<512xf64>
      scf.yield %24 : tensor<512xf64>
    } {sw.symbols = ["0 <= i0 <= 511"]}
    return %1 : tensor<512xf64>
  }
}
