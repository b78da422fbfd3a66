module @flat {
  func.func @main(%arg0: memref<?x2xf64> {sw.sizes = ["n0"]}) -> memref<?xf64> attributes {sw.symbols = ["n0"]} {
    %c0 = arith.constant 0 : index
    %n0 = memref.dim %arg0, %c0 : memref<?x2xf64>
    %0 = memref.alloc(%n0) : memref<?xf64>
    %c2 = arith.constant 2 : index
    %1 = arith.muli %c2, %n0 : index
    %2 = "lmhlo.flat_view"(%arg0, %1) : (memref<?x2xf64>, index) -> memref<?xf64>
    %3 = "lmhlo.flat_view"(%0, %n0) : (memref<?xf64>, index) -> memref<?xf64>
    %c21 = arith.constant 21 : index
    %4 = arith.muli %c21, %n0 : index
    %5 = arith.index_cast %4 : index to i64
    %n1 = arith.index_cast %5 {sw.symbols = ["n1"]} : i64 to index
    %c200000 = arith.constant 200000 : index
    %6 = arith.floordivsi %n1, %c200000 : index
    %7 = arith.index_cast %6 : index to i64
    %n2 = arith.index_cast %7 {sw.symbols = ["n2"]} : i64 to index
    %c1 = arith.constant 1 : index
    %c128 = arith.constant 128 : index
    %8 = arith.minsi %c128, %n2 : index
    %9 = arith.muli %c2, %8 : index
    %10 = arith.maxsi %c1, %9 : index
    %11 = arith.index_cast %10 : index to i64
    %n3 = arith.index_cast %11 {sw.symbols = ["1 <= n3 <= 1152921504606846976"]} : i64 to index
    %c15 = arith.constant 15 : index
    %12 = arith.addi %c15, %n0 : index
    %c16 = arith.constant 16 : index
    %13 = arith.floordivsi %12, %c16 : index
    %14 = arith.index_cast %13 : index to i64
    %n4 = arith.index_cast %14 {sw.symbols = ["n4"]} : i64 to index
    %c-1 = arith.constant -1 : index
    %15 = arith.addi %c-1, %n4 : index
    %16 = arith.floordivsi %15, %n3 : index
    %17 = arith.addi %c1, %16 : index
    %18 = arith.maxsi %c1, %17 : index
    %19 = arith.index_cast %18 : index to i64
    %n5 = arith.index_cast %19 {sw.symbols = ["1 <= n5 <= 1152921504606846976"]} : i64 to index
    %20 = arith.floordivsi %15, %n5 : index
    %21 = arith.addi %c1, %20 : index
    %22 = arith.index_cast %21 : index to i64
    %n6 = arith.index_cast %22 {sw.symbols = ["n6"]} : i64 to index
    "scf.parallel"(%c0, %n6, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
    ^bb0(%task7: index):
      %23 = arith.muli %c16, %n5 : index
      %24 = arith.muli %23, %task7 : index
      %25 = arith.addi %23, %24 : index
      %26 = arith.minsi %n0, %25 : index
      %27 = arith.floordivsi %26, %c16 : index
      %28 = arith.muli %c16, %27 : index
      scf.for %i8 = %24 to %28 step %c16 {
        %29 = arith.constant dense<true> : vector<16xi1>
        %30 = arith.constant dense<false> : vector<16xi1>
        %31 = "vector.shuffle"(%29, %30) <{mask = array<i64: 0, 16, 1, 16, 2, 16, 3, 16, 4, 16, 5, 16, 6, 16, 7, 16, 8, 16, 9, 16, 10, 16, 11, 16, 12, 16, 13, 16, 14, 16, 15, 16>}> : (vector<16xi1>, vector<16xi1>) -> vector<32xi1>
        %32 = arith.muli %c2, %i8 : index
        %33 = arith.addi %c128, %32 : index
        "memref.prefetch"(%2, %33) <{isDataCache = true, isWrite = false, localityHint = 3 : i32}> : (memref<?xf64>, index) -> ()
        %c136 = arith.constant 136 : index
        %34 = arith.addi %c136, %32 : index
        "memref.prefetch"(%2, %34) <{isDataCache = true, isWrite = false, localityHint = 3 : i32}> : (memref<?xf64>, index) -> ()
        %c144 = arith.constant 144 : index
        %35 = arith.addi %c144, %32 : index
        "memref.prefetch"(%2, %35) <{isDataCache = true, isWrite = false, localityHint = 3 : i32}> : (memref<?xf64>, index) -> ()
        %c152 = arith.constant 152 : index
        %36 = arith.addi %c152, %32 : index
        "memref.prefetch"(%2, %36) <{isDataCache = true, isWrite = false, localityHint = 3 : i32}> : (memref<?xf64>, index) -> ()
        %37 = arith.constant dense<0.0> : vector<32xf64>
        %38 = vector.maskedload %2[%32], %31, %37 : memref<?xf64>, vector<32xi1>, vector<32xf64> into vector<32xf64>
        %39 = "vector.shuffle"(%38, %38) <{mask = array<i64: 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30>}> : (vector<32xf64>, vector<32xf64>) -> vector<16xf64>
        %40 = arith.constant dense<1.0> : vector<16xf64>
        %41 = arith.addf %39, %40 : vector<16xf64>
        %42 = arith.constant dense<true> : vector<16xi1>
        %43 = arith.constant dense<false> : vector<16xi1>
        %44 = "vector.shuffle"(%42, %43) <{mask = array<i64: 0, 16, 1, 16, 2, 16, 3, 16, 4, 16, 5, 16, 6, 16, 7, 16, 8, 16, 9, 16, 10, 16, 11, 16, 12, 16, 13, 16, 14, 16, 15, 16>}> : (vector<16xi1>, vector<16xi1>) -> vector<32xi1>
        %c129 = arith.constant 129 : index
        %45 = arith.addi %c129, %32 : index
        "memref.prefetch"(%2, %45) <{isDataCache = true, isWrite = false, localityHint = 3 : i32}> : (memref<?xf64>, index) -> ()
        %c137 = arith.constant 137 : index
        %46 = arith.addi %c137, %32 : index
        "memref.prefetch"(%2, %46) <{isDataCache = true, isWrite = false, localityHint = 3 : i32}> : (memref<?xf64>, index) -> ()
        %c145 = arith.constant 145 : index
        %47 = arith.addi %c145, %32 : index
        "memref.prefetch"(%2, %47) <{isDataCache = true, isWrite = false, localityHint = 3 : i32}> : (memref<?xf64>, index) -> ()
        %c153 = arith.constant 153 : index
        %48 = arith.addi %c153, %32 : index
        "memref.prefetch"(%2, %48) <{isDataCache = true, isWrite = false, localityHint = 3 : i32}> : (memref<?xf64>, index) -> ()
        %49 = arith.constant dense<0.0> : vector<32xf64>
        %50 = arith.addi %c1, %32 : index
        %51 = vector.maskedload %2[%50], %44, %49 : memref<?xf64>, vector<32xi1>, vector<32xf64> into vector<32xf64>
        %52 = "vector.shuffle"(%51, %51) <{mask = array<i64: 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30>}> : (vector<32xf64>, vector<32xf64>) -> vector<16xf64>
        %53 = arith.constant dense<1.0> : vector<16xf64>
        %54 = arith.addf %52, %53 : vector<16xf64>
        %55 = arith.addf %41, %54 : vector<16xf64>
        %56 = arith.constant dense<0.0> : vector<16xf64>
        %57 = arith.addf %56, %55 : vector<16xf64>
        vector.store %57, %3[%i8] : memref<?xf64>, vector<16xf64>
        scf.yield
      } {sw.symbols = ["0 <= i8 <= inf"]}
      scf.for %i9 = %28 to %26 step %c16 {
        %58 = arith.muli %c-1, %i9 : index
        %59 = arith.addi %26, %58 : index
        %60 = arith.index_cast %59 : index to i64
        %n10 = arith.index_cast %60 {sw.symbols = ["1 <= n10 <= 1152921504606846976"]} : i64 to index
        %61 = vector.create_mask %n10 : vector<16xi1>
        %62 = arith.constant dense<false> : vector<16xi1>
        %63 = "vector.shuffle"(%61, %62) <{mask = array<i64: 0, 16, 1, 16, 2, 16, 3, 16, 4, 16, 5, 16, 6, 16, 7, 16, 8, 16, 9, 16, 10, 16, 11, 16, 12, 16, 13, 16, 14, 16, 15, 16>}> : (vector<16xi1>, vector<16xi1>) -> vector<32xi1>
        %64 = arith.constant dense<0.0> : vector<32xf64>
        %65 = arith.muli %c2, %i9 : index
        %66 = vector.maskedload %2[%65], %63, %64 : memref<?xf64>, vector<32xi1>, vector<32xf64> into vector<32xf64>
        %67 = "vector.shuffle"(%66, %66) <{mask = array<i64: 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30>}> : (vector<32xf64>, vector<32xf64>) -> vector<16xf64>
        %68 = arith.constant dense<1.0> : vector<16xf64>
        %69 = arith.addf %67, %68 : vector<16xf64>
        %70 = arith.constant dense<false> : vector<16xi1>
        %71 = "vector.shuffle"(%61, %70) <{mask = array<i64: 0, 16, 1, 16, 2, 16, 3, 16, 4, 16, 5, 16, 6, 16, 7, 16, 8, 16, 9, 16, 10, 16, 11, 16, 12, 16, 13, 16, 14, 16, 15, 16>}> : (vector<16xi1>, vector<16xi1>) -> vector<32xi1>
        %72 = arith.constant dense<0.0> : vector<32xf64>
        %73 = arith.addi %c1, %65 : index
        %74 = vector.maskedload %2[%73], %71, %72 : memref<?xf64>, vector<32xi1>, vector<32xf64> into vector<32xf64>
        %75 = "vector.shuffle"(%74, %74) <{mask = array<i64: 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30>}> : (vector<32xf64>, vector<32xf64>) -> vector<16xf64>
        %76 = arith.constant dense<1.0> : vector<16xf64>
        %77 = arith.addf %75, %76 : vector<16xf64>
        %78 = arith.addf %69, %77 : vector<16xf64>
        %79 = arith.constant dense<0.0> : vector<16xf64>
        %80 = arith.addf %79, %78 : vector<16xf64>
        vector.maskedstore %3[%i9], %61, %80 : memref<?xf64>, vector<16xi1>, vector<16xf64>
        scf.yield
      } {sw.symbols = ["0 <= i9 <= inf"]}
      "scf.reduce"() : () -> ()
    }) {sw.symbols = ["0 <= task7 <= n6 - 1"]} : (index, index, index) -> ()
    return %0 : memref<?xf64>
  }
}
