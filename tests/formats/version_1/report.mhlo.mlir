module @report {
  func.func @main(%arg0: tensor<5x3xf64>) -> tensor<5xf64> {
    %0 = "mhlo.transpose"(%arg0) <{permutation = dense<[1, 0]> : tensor<2xi64>}> : (tensor<5x3xf64>) -> tensor<3x5xf64>
    %1 = "mhlo.dot_general"(%arg0, %0) <{dot_dimension_numbers = #mhlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>}> : (tensor<5x3xf64>, tensor<3x5xf64>) -> tensor<5x5xf64>
    %2 = tensor.empty() : tensor<5x5xf64>
    %3 = mhlo.constant dense<0.0> : tensor<f64>
    %4 = "mhlo.broadcast_in_dim"(%3) <{broadcast_dimensions = dense<> : tensor<0xi64>}> : (tensor<f64>) -> tensor<5x5xf64>
    %5 = tensor.insert_slice %4 into %2[0, 0][5, 5][1, 1] : tensor<5x5xf64> into tensor<5x5xf64>
    %6 = "mhlo.iota"() <{iota_dimension = 1 : i64}> : () -> tensor<1x5xi64>
    %7 = "mhlo.iota"() <{iota_dimension = 0 : i64}> : () -> tensor<5x1xi64>
    %8 = "mhlo.broadcast_in_dim"(%6) <{broadcast_dimensions = dense<[0, 1]> : tensor<2xi64>}> : (tensor<1x5xi64>) -> tensor<5x5xi64>
    %9 = "mhlo.broadcast_in_dim"(%7) <{broadcast_dimensions = dense<[0, 1]> : tensor<2xi64>}> : (tensor<5x1xi64>) -> tensor<5x5xi64>
    %10 = mhlo.subtract %8, %9 : tensor<5x5xi64>
    %11 = mhlo.constant dense<0> : tensor<i64>
    %12 = "mhlo.broadcast_in_dim"(%11) <{broadcast_dimensions = dense<> : tensor<0xi64>}> : (tensor<i64>) -> tensor<5x5xi64>
    %13 = mhlo.compare EQ, %10, %12 : (tensor<5x5xi64>, tensor<5x5xi64>) -> tensor<5x5xi1>
    %14 = mhlo.convert %13 : (tensor<5x5xi1>) -> tensor<5x5xf64>
    %15 = tensor.insert_slice %14 into %5[0, 0][5, 5][1, 1] : tensor<5x5xf64> into tensor<5x5xf64>
    %16 = mhlo.add %1, %15 : tensor<5x5xf64>
    %17 = tensor.extract_slice %arg0[0, 0][5, 1][1, 1] : tensor<5x3xf64> to tensor<5xf64>
    %18 = "mhlo.sort"(%17) <{dimension = 0 : i64, is_stable = false}> ({
    ^bb0(%arg1: tensor<f64>, %arg2: tensor<f64>):
      %19 = mhlo.compare LT, %arg1, %arg2 : (tensor<f64>, tensor<f64>) -> tensor<i1>
      %20 = mhlo.compare NE, %arg2, %arg2 : (tensor<f64>, tensor<f64>) -> tensor<i1>
      %21 = mhlo.compare NE, %arg1, %arg1 : (tensor<f64>, tensor<f64>) -> tensor<i1>
      %22 = mhlo.not %21 : tensor<i1>
      %23 = mhlo.and %20, %22 : tensor<i1>
      %24 = mhlo.or %19, %23 : tensor<i1>
      mhlo.return %24 : tensor<i1>
    }) : (tensor<5xf64>) -> tensor<5xf64>
    %25 = "mhlo.broadcast_in_dim"(%18) <{broadcast_dimensions = dense<0> : tensor<1xi64>}> : (tensor<5xf64>) -> tensor<5x1xf64>
    %26 = mhlo.reshape %16 : (tensor<5x5xf64>) -> tensor<1x5x5xf64>
    %27 = mhlo.reshape %25 : (tensor<5x1xf64>) -> tensor<1x5x1xf64>
    %28:2 = mhlo.custom_call @sw.ufunc(%26, %27) {sw.reports_invalid = true, sw.ufunc = "linalg.solve"} : (tensor<1x5x5xf64>, tensor<1x5x1xf64>) -> (tensor<1x5x1xf64>, tensor<i1>)
    %29 = mhlo.reshape %28#0 : (tensor<1x5x1xf64>) -> tensor<5x1xf64>
    %30 = mhlo.not %28#1 : tensor<i1>
    mhlo.custom_call @sw.check(%30) {has_side_effect = true, sw.error = "LinAlgError", sw.message = "Singular matrix"} : (tensor<i1>) -> ()
    %31 = mhlo.convert %29 : tensor<5x1xf64>
    %32 = tensor.extract_slice %31[0, 0][5, 1][1, 1] : tensor<5x1xf64> to tensor<5xf64>
    return %32 : tensor<5xf64>
  }
}
