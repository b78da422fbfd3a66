module @step {
  func.func @main(%arg0: tensor<?x3xf64> {sw.sizes = ["n0"]}, %arg1: tensor<?xi64> {sw.sizes = ["n1"]}, %arg2: tensor<f64>) -> (tensor<?xf64>, tensor<f64>, tensor<?x3xf64> {sw.writes = 0 : i64}) attributes {sw.symbols = ["n0", "n1"]} {
    %c0 = arith.constant 0 : index
    %n0 = tensor.dim %arg0, %c0 : tensor<?x3xf64>
    %n1 = tensor.dim %arg1, %c0 : tensor<?xi64>
    %0 = mhlo.constant dense<0> : tensor<i64>
    %1:2 = "mhlo.while"(%0, %arg0) ({
    ^bb0(%arg3: tensor<i64>, %arg4: tensor<?x3xf64>):
      %2 = arith.index_cast %n1 : index to i64
      %3 = tensor.from_elements %2 : tensor<i64>
      %4 = mhlo.compare LT, %arg3, %3 : (tensor<i64>, tensor<i64>) -> tensor<i1>
      mhlo.return %4 : tensor<i1>
    }, {
    ^bb0(%arg5: tensor<i64>, %arg6: tensor<?x3xf64>):
      %5 = tensor.extract %arg5[] : tensor<i64>
      %i2 = arith.index_cast %5 {sw.symbols = ["0 <= i2 <= n1 - 1"]} : i64 to index
      %6 = tensor.extract_slice %arg1[%i2][1][1] : tensor<?xi64> to tensor<i64>
      %7 = tensor.extract %6[] : tensor<i64>
      %k3 = arith.index_cast %7 {sw.symbols = ["-9223372036854775808 <= k3 <= 9223372036854775807"]} : i64 to index
      %8 = arith.index_cast %k3 : index to i64
      %9 = tensor.from_elements %8 : tensor<i64>
      %10 = arith.index_cast %n0 : index to i64
      %11 = tensor.from_elements %10 : tensor<i64>
      %12 = mhlo.compare LT, %9, %0 : (tensor<i64>, tensor<i64>) -> tensor<i1>
      %13 = mhlo.add %9, %11 : tensor<i64>
      %14 = mhlo.select %12, %13, %9 : (tensor<i1>, tensor<i64>, tensor<i64>) -> tensor<i64>
      %15 = mhlo.convert %14 : (tensor<i64>) -> tensor<ui64>
      %16 = mhlo.convert %11 : (tensor<i64>) -> tensor<ui64>
      %17 = mhlo.compare LT, %15, %16 : (tensor<ui64>, tensor<ui64>) -> tensor<i1>
      mhlo.custom_call @sw.check(%17, %9, %11) {has_side_effect = true, sw.error = "IndexError", sw.message = "index {} is out of bounds for axis 0 with size {}"} : (tensor<i1>, tensor<i64>, tensor<i64>) -> ()
      %18 = tensor.extract %14[] : tensor<i64>
      %i4 = arith.index_cast %18 {sw.symbols = ["0 <= i4 <= max(0, n0 - 1)"]} : i64 to index
      %19 = tensor.extract_slice %arg6[%i4, 0][1, 1][1, 1] : tensor<?x3xf64> to tensor<f64>
      %20 = mhlo.constant dense<0.0> : tensor<f64>
      %21 = mhlo.compare GT, %19, %20 : (tensor<f64>, tensor<f64>) -> tensor<i1>
      %22 = "mhlo.if"(%21) ({
        %23 = tensor.extract_slice %arg6[%i4, 0][1, 3][1, 1] : tensor<?x3xf64> to tensor<3xf64>
        %24 = "mhlo.broadcast_in_dim"(%arg2) <{broadcast_dimensions = dense<> : tensor<0xi64>}> : (tensor<f64>) -> tensor<3xf64>
        %25 = mhlo.add %23, %24 : tensor<3xf64>
        %26 = tensor.insert_slice %25 into %arg6[%i4, 0][1, 3][1, 1] {sw.in_place = true} : tensor<3xf64> into tensor<?x3xf64>
        mhlo.return %26 : tensor<?x3xf64>
      }, {
        mhlo.return %arg6 : tensor<?x3xf64>
      }) {sw.results = ["n0"]} : (tensor<i1>) -> tensor<?x3xf64>
      %27 = mhlo.constant dense<1> : tensor<i64>
      %28 = mhlo.add %arg5, %27 : tensor<i64>
      mhlo.return %28, %22 : tensor<i64>, tensor<?x3xf64>
    }) {sw.arguments = ["n0", "n0"]} : (tensor<i64>, tensor<?x3xf64>) -> (tensor<i64>, tensor<?x3xf64>)
    %29 = mhlo.copy %arg1 : tensor<?xi64>
    %30 = mhlo.constant dense<-1> : tensor<i64>
    %31:2 = "mhlo.reduce"(%29, %29, %0, %30) <{dimensions = dense<0> : tensor<1xi64>}> ({
    ^bb0(%arg7: tensor<i64>, %arg8: tensor<i64>, %arg9: tensor<i64>, %arg10: tensor<i64>):
      %32 = mhlo.compare LT, %arg7, %arg9 : (tensor<i64>, tensor<i64>) -> tensor<i1>
      %33 = mhlo.select %32, %arg7, %arg9 : (tensor<i1>, tensor<i64>, tensor<i64>) -> tensor<i64>
      %34 = mhlo.compare GT, %arg8, %arg10 : (tensor<i64>, tensor<i64>) -> tensor<i1>
      %35 = mhlo.select %34, %arg8, %arg10 : (tensor<i1>, tensor<i64>, tensor<i64>) -> tensor<i64>
      mhlo.return %33, %35 : tensor<i64>, tensor<i64>
    }) : (tensor<?xi64>, tensor<?xi64>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>)
    %36 = mhlo.copy %31#0 : tensor<i64>
    %37 = mhlo.copy %31#1 : tensor<i64>
    %38 = arith.index_cast %n0 : index to i64
    %39 = tensor.from_elements %38 : tensor<i64>
    %40 = mhlo.compare LT, %37, %39 : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %c-1 = arith.constant -1 : index
    %41 = arith.muli %c-1, %n0 : index
    %42 = arith.index_cast %41 : index to i64
    %43 = tensor.from_elements %42 : tensor<i64>
    %44 = mhlo.compare GE, %36, %43 : (tensor<i64>, tensor<i64>) -> tensor<i1>
    mhlo.custom_call @sw.check(%40, %37, %39) {has_side_effect = true, sw.error = "IndexError", sw.message = "index {} is out of bounds for axis 0 with size {}"} : (tensor<i1>, tensor<i64>, tensor<i64>) -> ()
    mhlo.custom_call @sw.check(%44, %36, %39) {has_side_effect = true, sw.error = "IndexError", sw.message = "index {} is out of bounds for axis 0 with size {}"} : (tensor<i1>, tensor<i64>, tensor<i64>) -> ()
    %45 = tensor.from_elements %n1 : tensor<1xindex>
    %46 = "mhlo.dynamic_broadcast_in_dim"(%0, %45) <{broadcast_dimensions = dense<> : tensor<0xi64>}> : (tensor<i64>, tensor<1xindex>) -> tensor<?xi64>
    %47 = mhlo.compare LT, %arg1, %46 : (tensor<?xi64>, tensor<?xi64>) -> tensor<?xi1>
    %48 = tensor.from_elements %n1 : tensor<1xindex>
    %49 = "mhlo.dynamic_broadcast_in_dim"(%39, %48) <{broadcast_dimensions = dense<> : tensor<0xi64>}> : (tensor<i64>, tensor<1xindex>) -> tensor<?xi64>
    %50 = mhlo.add %arg1, %49 : tensor<?xi64>
    %51 = mhlo.select %47, %50, %arg1 : (tensor<?xi1>, tensor<?xi64>, tensor<?xi64>) -> tensor<?xi64>
    %52 = "mhlo.gather"(%1#1, %51) <{dimension_numbers = #mhlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = dense<[1, 3]> : tensor<2xi64>}> : (tensor<?x3xf64>, tensor<?xi64>) -> tensor<?x3xf64>
    %53 = mhlo.multiply %52, %52 : tensor<?x3xf64>
    %54 = mhlo.constant dense<0.0> : tensor<f64>
    %55 = "mhlo.reduce"(%53, %54) <{dimensions = dense<1> : tensor<1xi64>}> ({
    ^bb0(%arg11: tensor<f64>, %arg12: tensor<f64>):
      %56 = mhlo.add %arg11, %arg12 : tensor<f64>
      mhlo.return %56 : tensor<f64>
    }) : (tensor<?x3xf64>, tensor<f64>) -> tensor<?xf64>
    %57 = mhlo.sqrt %55 : tensor<?xf64>
    %58 = mhlo.constant dense<2.0> : tensor<f64>
    %c3 = arith.constant 3 : index
    %59 = tensor.from_elements %n1, %c3 : tensor<2xindex>
    %60 = "mhlo.dynamic_broadcast_in_dim"(%58, %59) <{broadcast_dimensions = dense<> : tensor<0xi64>}> : (tensor<f64>, tensor<2xindex>) -> tensor<?x3xf64>
    %61 = mhlo.compare GT, %52, %60 : (tensor<?x3xf64>, tensor<?x3xf64>) -> tensor<?x3xi1>
    %62 = arith.muli %c3, %n1 : index
    %63 = tensor.from_elements %62 : tensor<1xindex>
    %64 = mhlo.dynamic_reshape %52, %63 : (tensor<?x3xf64>, tensor<1xindex>) -> tensor<?xf64>
    %65 = tensor.from_elements %62 : tensor<1xindex>
    %66 = mhlo.dynamic_reshape %61, %65 : (tensor<?x3xi1>, tensor<1xindex>) -> tensor<?xi1>
    %67 = mhlo.convert %66 : (tensor<?xi1>) -> tensor<?xi64>
    %68 = "mhlo.reduce"(%67, %0) <{dimensions = dense<0> : tensor<1xi64>}> ({
    ^bb0(%arg13: tensor<i64>, %arg14: tensor<i64>):
      %69 = mhlo.add %arg13, %arg14 : tensor<i64>
      mhlo.return %69 : tensor<i64>
    }) : (tensor<?xi64>, tensor<i64>) -> tensor<i64>
    %70 = mhlo.copy %68 : tensor<i64>
    %71 = tensor.extract %70[] : tensor<i64>
    %n5 = arith.index_cast %71 {sw.symbols = ["0 <= n5 <= 3*n1"]} : i64 to index
    %72 = mhlo.custom_call @sw.compress(%66, %64) {sw.count = "n5"} : (tensor<?xi1>, tensor<?xf64>) -> tensor<?xf64>
    %73 = "mhlo.reduce"(%72, %54) <{dimensions = dense<0> : tensor<1xi64>}> ({
    ^bb0(%arg15: tensor<f64>, %arg16: tensor<f64>):
      %74 = mhlo.add %arg15, %arg16 : tensor<f64>
      mhlo.return %74 : tensor<f64>
    }) : (tensor<?xf64>, tensor<f64>) -> tensor<f64>
    return %57, %73, %1#1 : tensor<?xf64>, tensor<f64>, tensor<?x3xf64>
  }
}
