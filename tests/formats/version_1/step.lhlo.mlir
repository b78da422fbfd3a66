module @step {
  func.func @main(%arg0: memref<?x3xf64> {sw.sizes = ["n0"]}, %arg1: memref<?xi64> {sw.sizes = ["n1"]}, %arg2: tensor<f64>) -> (memref<?xf64>, tensor<f64>) attributes {sw.symbols = ["n0", "n1"]} {
    %c0 = arith.constant 0 : index
    %n0 = memref.dim %arg0, %c0 : memref<?x3xf64>
    %n1 = memref.dim %arg1, %c0 : memref<?xi64>
    %0 = mhlo.constant dense<0> : tensor<i64>
    %1 = arith.index_cast %n0 : index to i64
    %2 = tensor.from_elements %1 : tensor<i64>
    %3 = mhlo.convert %2 : (tensor<i64>) -> tensor<ui64>
    %4 = mhlo.bitcast_convert %3 : (tensor<ui64>) -> tensor<i64>
    %5 = mhlo.constant dense<0.0> : tensor<f64>
    %c1 = arith.constant 1 : index
    scf.for %i2 = %c0 to %n1 step %c1 {
      %6 = "lmhlo.load"(%arg1, %i2) : (memref<?xi64>, index) -> tensor<i64>
      %7 = tensor.extract %6[] : tensor<i64>
      %k3 = arith.index_cast %7 {sw.symbols = ["-9223372036854775808 <= k3 <= 9223372036854775807"]} : i64 to index
      %8 = arith.index_cast %k3 : index to i64
      %9 = tensor.from_elements %8 : tensor<i64>
      %10 = arith.cmpi slt, %9, %0 : tensor<i64>
      %11 = mhlo.add %9, %2 : tensor<i64>
      %12 = mhlo.select %10, %11, %9 : (tensor<i1>, tensor<i64>, tensor<i64>) -> tensor<i64>
      %13 = mhlo.convert %12 : (tensor<i64>) -> tensor<ui64>
      %14 = mhlo.bitcast_convert %13 : (tensor<ui64>) -> tensor<i64>
      %15 = arith.cmpi ult, %14, %4 : tensor<i64>
      mhlo.custom_call @sw.check(%15, %9, %2) {has_side_effect = true, sw.error = "IndexError", sw.message = "index {} is out of bounds for axis 0 with size {}"} : (tensor<i1>, tensor<i64>, tensor<i64>) -> ()
      %16 = tensor.extract %12[] : tensor<i64>
      %i4 = arith.index_cast %16 {sw.symbols = ["0 <= i4 <= max(0, n0 - 1)"]} : i64 to index
      %17 = "lmhlo.load"(%arg0, %i4, %c0) : (memref<?x3xf64>, index, index) -> tensor<f64>
      %18 = arith.cmpf ogt, %17, %5 : tensor<f64>
      %19 = tensor.extract %18[] : tensor<i1>
      scf.if %19 {
        %20 = memref.subview %arg0[%i4, 0][1, 3][1, 1] : memref<?x3xf64> to memref<3xf64, strided<[1], offset: ?>>
        %21 = memref.subview %arg0[%i4, 0][1, 3][1, 1] : memref<?x3xf64> to memref<3xf64, strided<[1], offset: ?>>
        "lmhlo.fusion"(%20, %arg2, %21) <{operandSegmentSizes = array<i32: 2, 1>}> ({
        ^bb0(%arg3: tensor<3xf64>, %arg4: tensor<f64>):
          %22 = "mhlo.broadcast_in_dim"(%arg4) <{broadcast_dimensions = dense<> : tensor<0xi64>}> : (tensor<f64>) -> tensor<3xf64>
          %23 = mhlo.add %arg3, %22 : tensor<3xf64>
          mhlo.return %23 : tensor<3xf64>
        }) : (memref<3xf64, strided<[1], offset: ?>>, tensor<f64>, memref<3xf64, strided<[1], offset: ?>>) -> ()
        scf.yield
      } else {
        scf.yield
      }
      scf.yield
    } {sw.symbols = ["0 <= i2 <= n1 - 1"]}
    %24 = mhlo.constant dense<-1> : tensor<i64>
    %25:2 = "lmhlo.fusion"(%arg1, %0, %24) <{operandSegmentSizes = array<i32: 3, 0>}> ({
    ^bb0(%arg5: tensor<?xi64>, %arg6: tensor<i64>, %arg7: tensor<i64>):
      %26:2 = "mhlo.reduce"(%arg5, %arg5, %arg6, %arg7) <{dimensions = dense<0> : tensor<1xi64>}> ({
      ^bb0(%arg8: tensor<i64>, %arg9: tensor<i64>, %arg10: tensor<i64>, %arg11: tensor<i64>):
        %27 = arith.cmpi slt, %arg8, %arg10 : tensor<i64>
        %28 = mhlo.select %27, %arg8, %arg10 : (tensor<i1>, tensor<i64>, tensor<i64>) -> tensor<i64>
        %29 = arith.cmpi sgt, %arg9, %arg11 : tensor<i64>
        %30 = mhlo.select %29, %arg9, %arg11 : (tensor<i1>, tensor<i64>, tensor<i64>) -> tensor<i64>
        mhlo.return %28, %30 : tensor<i64>, tensor<i64>
      }) : (tensor<?xi64>, tensor<?xi64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
      mhlo.return %26#0, %26#1 : tensor<i64>, tensor<i64>
    }) {sw.arguments = ["n1"]} : (memref<?xi64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %31 = arith.index_cast %n0 : index to i64
    %32 = tensor.from_elements %31 : tensor<i64>
    %33 = arith.cmpi slt, %25#1, %32 : tensor<i64>
    %c-1 = arith.constant -1 : index
    %34 = arith.muli %c-1, %n0 : index
    %35 = arith.index_cast %34 : index to i64
    %36 = tensor.from_elements %35 : tensor<i64>
    %37 = arith.cmpi sge, %25#0, %36 : tensor<i64>
    mhlo.custom_call @sw.check(%33, %25#1, %32) {has_side_effect = true, sw.error = "IndexError", sw.message = "index {} is out of bounds for axis 0 with size {}"} : (tensor<i1>, tensor<i64>, tensor<i64>) -> ()
    mhlo.custom_call @sw.check(%37, %25#0, %32) {has_side_effect = true, sw.error = "IndexError", sw.message = "index {} is out of bounds for axis 0 with size {}"} : (tensor<i1>, tensor<i64>, tensor<i64>) -> ()
    %38 = mhlo.constant dense<0.0> : tensor<f64>
    %39 = memref.alloc(%n1) : memref<?xf64>
    "lmhlo.fusion"(%arg0, %arg1, %0, %32, %38, %39) <{operandSegmentSizes = array<i32: 5, 1>}> ({
    ^bb0(%arg12: tensor<?x3xf64>, %arg13: tensor<?xi64>, %arg14: tensor<i64>, %arg15: tensor<i64>, %arg16: tensor<f64>):
      %40 = tensor.from_elements %n1 : tensor<1xindex>
      %41 = "mhlo.dynamic_broadcast_in_dim"(%arg14, %40) <{broadcast_dimensions = dense<> : tensor<0xi64>}> : (tensor<i64>, tensor<1xindex>) -> tensor<?xi64>
      %42 = arith.cmpi slt, %arg13, %41 : tensor<?xi64>
      %43 = tensor.from_elements %n1 : tensor<1xindex>
      %44 = "mhlo.dynamic_broadcast_in_dim"(%arg15, %43) <{broadcast_dimensions = dense<> : tensor<0xi64>}> : (tensor<i64>, tensor<1xindex>) -> tensor<?xi64>
      %45 = mhlo.add %arg13, %44 : tensor<?xi64>
      %46 = mhlo.select %42, %45, %arg13 : (tensor<?xi1>, tensor<?xi64>, tensor<?xi64>) -> tensor<?xi64>
      %47 = "mhlo.gather"(%arg12, %46) <{dimension_numbers = #mhlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = dense<[1, 3]> : tensor<2xi64>}> : (tensor<?x3xf64>, tensor<?xi64>) -> tensor<?x3xf64>
      %48 = mhlo.multiply %47, %47 : tensor<?x3xf64>
      %49 = "mhlo.reduce"(%48, %arg16) <{dimensions = dense<1> : tensor<1xi64>}> ({
      ^bb0(%arg17: tensor<f64>, %arg18: tensor<f64>):
        %50 = mhlo.add %arg17, %arg18 : tensor<f64>
        mhlo.return %50 : tensor<f64>
      }) : (tensor<?x3xf64>, tensor<f64>) -> tensor<?xf64>
      %51 = mhlo.sqrt %49 : tensor<?xf64>
      mhlo.return %51 : tensor<?xf64>
    }) {sw.arguments = ["n0", "n1"]} : (memref<?x3xf64>, memref<?xi64>, tensor<i64>, tensor<i64>, tensor<f64>, memref<?xf64>) -> ()
    %52 = mhlo.constant dense<2.0> : tensor<f64>
    %53 = mhlo.constant dense<-0.0> : tensor<f64>
    %54 = "lmhlo.fusion"(%arg0, %arg1, %0, %32, %52, %53, %38) <{operandSegmentSizes = array<i32: 7, 0>}> ({
    ^bb0(%arg19: tensor<?x3xf64>, %arg20: tensor<?xi64>, %arg21: tensor<i64>, %arg22: tensor<i64>, %arg23: tensor<f64>, %arg24: tensor<f64>, %arg25: tensor<f64>):
      %55 = tensor.from_elements %n1 : tensor<1xindex>
      %56 = "mhlo.dynamic_broadcast_in_dim"(%arg21, %55) <{broadcast_dimensions = dense<> : tensor<0xi64>}> : (tensor<i64>, tensor<1xindex>) -> tensor<?xi64>
      %57 = arith.cmpi slt, %arg20, %56 : tensor<?xi64>
      %58 = tensor.from_elements %n1 : tensor<1xindex>
      %59 = "mhlo.dynamic_broadcast_in_dim"(%arg22, %58) <{broadcast_dimensions = dense<> : tensor<0xi64>}> : (tensor<i64>, tensor<1xindex>) -> tensor<?xi64>
      %60 = mhlo.add %arg20, %59 : tensor<?xi64>
      %61 = mhlo.select %57, %60, %arg20 : (tensor<?xi1>, tensor<?xi64>, tensor<?xi64>) -> tensor<?xi64>
      %62 = "mhlo.gather"(%arg19, %61) <{dimension_numbers = #mhlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = dense<[1, 3]> : tensor<2xi64>}> : (tensor<?x3xf64>, tensor<?xi64>) -> tensor<?x3xf64>
      %c3 = arith.constant 3 : index
      %63 = tensor.from_elements %n1, %c3 : tensor<2xindex>
      %64 = "mhlo.dynamic_broadcast_in_dim"(%arg23, %63) <{broadcast_dimensions = dense<> : tensor<0xi64>}> : (tensor<f64>, tensor<2xindex>) -> tensor<?x3xf64>
      %65 = arith.cmpf ogt, %62, %64 : tensor<?x3xf64>
      %66 = tensor.from_elements %n1, %c3 : tensor<2xindex>
      %67 = "mhlo.dynamic_broadcast_in_dim"(%arg24, %66) <{broadcast_dimensions = dense<> : tensor<0xi64>}> : (tensor<f64>, tensor<2xindex>) -> tensor<?x3xf64>
      %68 = mhlo.select %65, %62, %67 : (tensor<?x3xi1>, tensor<?x3xf64>, tensor<?x3xf64>) -> tensor<?x3xf64>
      %69 = "mhlo.reduce"(%68, %arg25) <{dimensions = dense<[0, 1]> : tensor<2xi64>}> ({
      ^bb0(%arg26: tensor<f64>, %arg27: tensor<f64>):
        %70 = mhlo.add %arg26, %arg27 : tensor<f64>
        mhlo.return %70 : tensor<f64>
      }) : (tensor<?x3xf64>, tensor<f64>) -> tensor<f64>
      mhlo.return %69 : tensor<f64>
    }) {sw.arguments = ["n0", "n1"]} : (memref<?x3xf64>, memref<?xi64>, tensor<i64>, tensor<i64>, tensor<f64>, tensor<f64>, tensor<f64>) -> tensor<f64>
    return %39, %54 : memref<?xf64>, tensor<f64>
  }
}
