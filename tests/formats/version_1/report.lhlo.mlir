module @report {
  func.func @main(%arg0: memref<5x3xf64>) -> memref<5xf64> {
    %0 = lmhlo.static_memref_cast %arg0 : memref<5x3xf64> -> memref<3x5xf64, strided<[1, 3]>>
    %1 = lmhlo.static_memref_cast %0 : memref<3x5xf64, strided<[1, 3]>> -> memref<5x5x3xf64, strided<[3, 0, 1]>>
    %2 = lmhlo.static_memref_cast %0 : memref<3x5xf64, strided<[1, 3]>> -> memref<5x5x3xf64, strided<[0, 3, 1]>>
    %3 = mhlo.constant dense<0.0> : tensor<f64>
    %4 = memref.get_global @constant0 : memref<1x5xi64>
    %5 = memref.get_global @constant1 : memref<5x1xi64>
    %6 = lmhlo.static_memref_cast %4 : memref<1x5xi64> -> memref<5x5xi64, strided<[0, 1]>>
    %7 = lmhlo.static_memref_cast %5 : memref<5x1xi64> -> memref<5x5xi64, strided<[1, 0]>>
    %8 = mhlo.constant dense<0> : tensor<i64>
    %9 = memref.alloca() : memref<5x5xf64>
    "lmhlo.fusion"(%1, %2, %3, %6, %7, %8, %9) <{operandSegmentSizes = array<i32: 6, 1>}> ({
    ^bb0(%arg1: tensor<5x5x3xf64>, %arg2: tensor<5x5x3xf64>, %arg3: tensor<f64>, %arg4: tensor<5x5xi64>, %arg5: tensor<5x5xi64>, %arg6: tensor<i64>):
      %10 = mhlo.multiply %arg1, %arg2 : tensor<5x5x3xf64>
      %11 = "mhlo.reduce"(%10, %arg3) <{dimensions = dense<2> : tensor<1xi64>}> ({
      ^bb0(%arg7: tensor<f64>, %arg8: tensor<f64>):
        %12 = mhlo.add %arg7, %arg8 : tensor<f64>
        mhlo.return %12 : tensor<f64>
      }) : (tensor<5x5x3xf64>, tensor<f64>) -> tensor<5x5xf64>
      %13 = mhlo.subtract %arg4, %arg5 : tensor<5x5xi64>
      %14 = "mhlo.broadcast_in_dim"(%arg6) <{broadcast_dimensions = dense<> : tensor<0xi64>}> : (tensor<i64>) -> tensor<5x5xi64>
      %15 = arith.cmpi eq, %13, %14 : tensor<5x5xi64>
      %16 = mhlo.convert %15 : (tensor<5x5xi1>) -> tensor<5x5xf64>
      %17 = mhlo.add %11, %16 : tensor<5x5xf64>
      mhlo.return %17 : tensor<5x5xf64>
    }) : (memref<5x5x3xf64, strided<[3, 0, 1]>>, memref<5x5x3xf64, strided<[0, 3, 1]>>, tensor<f64>, memref<5x5xi64, strided<[0, 1]>>, memref<5x5xi64, strided<[1, 0]>>, tensor<i64>, memref<5x5xf64>) -> ()
    %18 = memref.subview %arg0[0, 0][5, 1][1, 1] : memref<5x3xf64> to memref<5xf64, strided<[3]>>
    %19 = memref.alloca() : memref<5xf64>
    "lmhlo.fusion"(%18, %19) <{operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg9: tensor<5xf64>):
      %20 = "mhlo.sort"(%arg9) <{dimension = 0 : i64, is_stable = false}> ({
      ^bb0(%arg10: tensor<f64>, %arg11: tensor<f64>):
        %21 = arith.cmpf olt, %arg10, %arg11 : tensor<f64>
        %22 = arith.cmpf une, %arg11, %arg11 : tensor<f64>
        %23 = arith.cmpf une, %arg10, %arg10 : tensor<f64>
        %24 = mhlo.not %23 : tensor<i1>
        %25 = mhlo.and %22, %24 : tensor<i1>
        %26 = mhlo.or %21, %25 : tensor<i1>
        mhlo.return %26 : tensor<i1>
      }) : (tensor<5xf64>) -> tensor<5xf64>
      mhlo.return %20 : tensor<5xf64>
    }) : (memref<5xf64, strided<[3]>>, memref<5xf64>) -> ()
    %27 = lmhlo.static_memref_cast %19 : memref<5xf64> -> memref<5x1xf64, strided<[1, 0]>>
    %28 = memref.alloca() : memref<3xindex>
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    memref.store %c1, %28[%c0] : memref<3xindex>
    %c5 = arith.constant 5 : index
    memref.store %c5, %28[%c1] : memref<3xindex>
    %c2 = arith.constant 2 : index
    memref.store %c5, %28[%c2] : memref<3xindex>
    %29 = memref.reshape %9(%28) : (memref<5x5xf64>, memref<3xindex>) -> memref<1x5x5xf64>
    %30 = lmhlo.static_memref_cast %27 : memref<5x1xf64, strided<[1, 0]>> -> memref<1x5x1xf64, strided<[5, 1, 1]>>
    %31 = memref.alloca() : memref<1x5x1xf64>
    %32 = "lmhlo.fusion"(%29, %30, %31) <{operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg12: tensor<1x5x5xf64>, %arg13: tensor<1x5x1xf64>):
      %33:2 = mhlo.custom_call @sw.ufunc(%arg12, %arg13) {sw.reports_invalid = true, sw.ufunc = "linalg.solve"} : (tensor<1x5x5xf64>, tensor<1x5x1xf64>) -> (tensor<1x5x1xf64>, tensor<i1>)
      mhlo.return %33#0, %33#1 : tensor<1x5x1xf64>, tensor<i1>
    }) : (memref<1x5x5xf64>, memref<1x5x1xf64, strided<[5, 1, 1]>>, memref<1x5x1xf64>) -> tensor<i1>
    %34 = memref.alloca() : memref<2xindex>
    memref.store %c5, %34[%c0] : memref<2xindex>
    memref.store %c1, %34[%c1] : memref<2xindex>
    %35 = memref.reshape %31(%34) : (memref<1x5x1xf64>, memref<2xindex>) -> memref<5x1xf64>
    %36 = mhlo.not %32 : tensor<i1>
    mhlo.custom_call @sw.check(%36) {has_side_effect = true, sw.error = "LinAlgError", sw.message = "Singular matrix"} : (tensor<i1>) -> ()
    %37 = memref.subview %35[0, 0][5, 1][1, 1] : memref<5x1xf64> to memref<5xf64, strided<[1]>>
    %38 = memref.alloc() : memref<5xf64>
    "lmhlo.fusion"(%37, %38) <{operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg14: tensor<5xf64>):
      mhlo.return %arg14 : tensor<5xf64>
    }) : (memref<5xf64, strided<[1]>>, memref<5xf64>) -> ()
    return %38 : memref<5xf64>
  }
  "memref.global"() <{constant, initial_value = dense<[[0, 1, 2, 3, 4]]> : tensor<1x5xi64>, sym_name = "constant0", sym_visibility = "private", type = memref<1x5xi64>}> : () -> ()
  "memref.global"() <{constant, initial_value = dense<[[0], [1], [2], [3], [4]]> : tensor<5x1xi64>, sym_name = "constant1", sym_visibility = "private", type = memref<5x1xi64>}> : () -> ()
}
