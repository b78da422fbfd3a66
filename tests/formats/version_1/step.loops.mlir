module @step {
  func.func @main(%arg0: memref<?x3xf64> {sw.sizes = ["n0"]}, %arg1: memref<?xi64> {sw.sizes = ["n1"]}, %arg2: f64) -> (memref<?xf64>, f64) attributes {sw.symbols = ["n0", "n1"]} {
    %c0 = arith.constant 0 : index
    %n0 = memref.dim %arg0, %c0 : memref<?x3xf64>
    %n1 = memref.dim %arg1, %c0 : memref<?xi64>
    %0 = arith.constant 0 : i64
    %1 = arith.index_cast %n0 : index to i64
    %2 = arith.constant 0.0 : f64
    %c1 = arith.constant 1 : index
    scf.for %i2 = %c0 to %n1 step %c1 {
      %3 = memref.load %arg1[%i2] : memref<?xi64>
      %k3 = arith.index_cast %3 {sw.symbols = ["-9223372036854775808 <= k3 <= 9223372036854775807"]} : i64 to index
      %4 = arith.index_cast %k3 : index to i64
      %5 = arith.cmpi slt, %4, %0 : i64
      %6 = arith.addi %4, %1 : i64
      %7 = arith.select %5, %6, %4 : i1, i64
      %8 = arith.cmpi ult, %7, %1 : i64
      "lmhlo.assert"(%8, %4, %1) <{error = "IndexError", message = "index {} is out of bounds for axis 0 with size {}"}> : (i1, i64, i64) -> ()
      %i4 = arith.index_cast %7 {sw.symbols = ["0 <= i4 <= max(0, n0 - 1)"]} : i64 to index
      %9 = memref.load %arg0[%i4, %c0] : memref<?x3xf64>
      %10 = arith.cmpf ogt, %9, %2 : f64
      scf.if %10 {
        %11 = memref.subview %arg0[%i4, 0][1, 3][1, 1] : memref<?x3xf64> to memref<3xf64, strided<[1], offset: ?>>
        %12 = memref.subview %arg0[%i4, 0][1, 3][1, 1] : memref<?x3xf64> to memref<3xf64, strided<[1], offset: ?>>
        %c3 = arith.constant 3 : index
        %13 = "lmhlo.flat_view"(%11, %c3) : (memref<3xf64, strided<[1], offset: ?>>, index) -> memref<3xf64>
        %14 = "lmhlo.flat_view"(%12, %c3) : (memref<3xf64, strided<[1], offset: ?>>, index) -> memref<3xf64>
        %15 = memref.load %13[%c0] : memref<3xf64>
        %16 = arith.addf %15, %arg2 : f64
        memref.store %16, %14[%c0] : memref<3xf64>
        %17 = memref.load %13[%c1] : memref<3xf64>
        %18 = arith.addf %17, %arg2 : f64
        memref.store %18, %14[%c1] : memref<3xf64>
        %c2 = arith.constant 2 : index
        %19 = memref.load %13[%c2] : memref<3xf64>
        %20 = arith.addf %19, %arg2 : f64
        memref.store %20, %14[%c2] : memref<3xf64>
        scf.yield
      } else {
        scf.yield
      }
      %c32 = arith.constant 32 : index
      "lmhlo.poll"(%c32) : (index) -> ()
      scf.yield
    } {sw.symbols = ["0 <= i2 <= n1 - 1"]}
    %21 = arith.constant -1 : i64
    %22 = "lmhlo.flat_view"(%arg1, %n1) : (memref<?xi64>, index) -> memref<?xi64>
    %c5 = arith.constant 5 : index
    %23 = arith.muli %c5, %n1 : index
    %24 = arith.index_cast %23 : index to i64
    %n5 = arith.index_cast %24 {sw.symbols = ["n5"]} : i64 to index
    %c200000 = arith.constant 200000 : index
    %25 = arith.floordivsi %n5, %c200000 : index
    %26 = arith.index_cast %25 : index to i64
    %n6 = arith.index_cast %26 {sw.symbols = ["n6"]} : i64 to index
    %c2_1 = arith.constant 2 : index
    %c128 = arith.constant 128 : index
    %27 = arith.minsi %c128, %n6 : index
    %28 = arith.muli %c2_1, %27 : index
    %29 = arith.maxsi %c1, %28 : index
    %30 = arith.index_cast %29 : index to i64
    %n7 = arith.index_cast %30 {sw.symbols = ["1 <= n7 <= 1152921504606846976"]} : i64 to index
    %c15 = arith.constant 15 : index
    %31 = arith.addi %c15, %n1 : index
    %c16 = arith.constant 16 : index
    %32 = arith.floordivsi %31, %c16 : index
    %33 = arith.index_cast %32 : index to i64
    %n8 = arith.index_cast %33 {sw.symbols = ["n8"]} : i64 to index
    %c-1 = arith.constant -1 : index
    %34 = arith.addi %c-1, %n8 : index
    %35 = arith.floordivsi %34, %n7 : index
    %36 = arith.addi %c1, %35 : index
    %37 = arith.maxsi %c1, %36 : index
    %38 = arith.index_cast %37 : index to i64
    %n9 = arith.index_cast %38 {sw.symbols = ["1 <= n9 <= 1152921504606846976"]} : i64 to index
    %39 = arith.floordivsi %34, %n9 : index
    %40 = arith.addi %c1, %39 : index
    %41 = arith.index_cast %40 : index to i64
    %n10 = arith.index_cast %41 {sw.symbols = ["n10"]} : i64 to index
    %42 = memref.alloca() : memref<256xi64>
    %c256 = arith.constant 256 : index
    %43 = "lmhlo.flat_view"(%42, %c256) : (memref<256xi64>, index) -> memref<256xi64>
    %44 = memref.alloca() : memref<256xi64>
    %45 = "lmhlo.flat_view"(%44, %c256) : (memref<256xi64>, index) -> memref<256xi64>
    "scf.parallel"(%c0, %n10, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
    ^bb0(%task11: index):
      %46 = arith.constant dense<0> : vector<16xi64>
      %47 = arith.constant dense<-1> : vector<16xi64>
      %48 = arith.muli %c16, %n9 : index
      %49 = arith.muli %48, %task11 : index
      %50 = arith.addi %48, %49 : index
      %51 = arith.minsi %n1, %50 : index
      %52 = arith.floordivsi %51, %c16 : index
      %53 = arith.muli %c16, %52 : index
      %54:2 = scf.for %i12 = %49 to %53 step %c16 iter_args(%arg3 = %46, %arg4 = %47) -> (vector<16xi64>, vector<16xi64>) {
        %55 = vector.load %22[%i12] : memref<?xi64>, vector<16xi64>
        %56 = arith.cmpi slt, %arg3, %55 : vector<16xi64>
        %57 = arith.select %56, %arg3, %55 : vector<16xi1>, vector<16xi64>
        %58 = arith.cmpi sgt, %arg4, %55 : vector<16xi64>
        %59 = arith.select %58, %arg4, %55 : vector<16xi1>, vector<16xi64>
        scf.yield %57, %59 : vector<16xi64>, vector<16xi64>
      } {sw.symbols = ["0 <= i12 <= inf"]}
      %60:2 = scf.for %i13 = %53 to %51 step %c16 iter_args(%arg5 = %54#0, %arg6 = %54#1) -> (vector<16xi64>, vector<16xi64>) {
        %61 = arith.muli %c-1, %i13 : index
        %62 = arith.addi %51, %61 : index
        %63 = arith.index_cast %62 : index to i64
        %n14 = arith.index_cast %63 {sw.symbols = ["1 <= n14 <= 1152921504606846976"]} : i64 to index
        %64 = vector.create_mask %n14 : vector<16xi1>
        %65 = arith.constant dense<0> : vector<16xi64>
        %66 = vector.maskedload %22[%i13], %64, %65 : memref<?xi64>, vector<16xi1>, vector<16xi64> into vector<16xi64>
        %67 = arith.cmpi slt, %arg5, %66 : vector<16xi64>
        %68 = arith.select %67, %arg5, %66 : vector<16xi1>, vector<16xi64>
        %69 = arith.cmpi sgt, %arg6, %66 : vector<16xi64>
        %70 = arith.select %69, %arg6, %66 : vector<16xi1>, vector<16xi64>
        %71 = arith.select %64, %68, %arg5 : vector<16xi1>, vector<16xi64>
        %72 = arith.select %64, %70, %arg6 : vector<16xi1>, vector<16xi64>
        scf.yield %71, %72 : vector<16xi64>, vector<16xi64>
      } {sw.symbols = ["0 <= i13 <= inf"]}
      %73 = "vector.shuffle"(%60#0, %60#0) <{mask = array<i64: 0, 1, 2, 3, 4, 5, 6, 7>}> : (vector<16xi64>, vector<16xi64>) -> vector<8xi64>
      %74 = "vector.shuffle"(%60#1, %60#1) <{mask = array<i64: 0, 1, 2, 3, 4, 5, 6, 7>}> : (vector<16xi64>, vector<16xi64>) -> vector<8xi64>
      %75 = "vector.shuffle"(%60#0, %60#0) <{mask = array<i64: 8, 9, 10, 11, 12, 13, 14, 15>}> : (vector<16xi64>, vector<16xi64>) -> vector<8xi64>
      %76 = "vector.shuffle"(%60#1, %60#1) <{mask = array<i64: 8, 9, 10, 11, 12, 13, 14, 15>}> : (vector<16xi64>, vector<16xi64>) -> vector<8xi64>
      %77 = arith.cmpi slt, %73, %75 : vector<8xi64>
      %78 = arith.select %77, %73, %75 : vector<8xi1>, vector<8xi64>
      %79 = arith.cmpi sgt, %74, %76 : vector<8xi64>
      %80 = arith.select %79, %74, %76 : vector<8xi1>, vector<8xi64>
      %81 = "vector.shuffle"(%78, %78) <{mask = array<i64: 0, 1, 2, 3>}> : (vector<8xi64>, vector<8xi64>) -> vector<4xi64>
      %82 = "vector.shuffle"(%80, %80) <{mask = array<i64: 0, 1, 2, 3>}> : (vector<8xi64>, vector<8xi64>) -> vector<4xi64>
      %83 = "vector.shuffle"(%78, %78) <{mask = array<i64: 4, 5, 6, 7>}> : (vector<8xi64>, vector<8xi64>) -> vector<4xi64>
      %84 = "vector.shuffle"(%80, %80) <{mask = array<i64: 4, 5, 6, 7>}> : (vector<8xi64>, vector<8xi64>) -> vector<4xi64>
      %85 = arith.cmpi slt, %81, %83 : vector<4xi64>
      %86 = arith.select %85, %81, %83 : vector<4xi1>, vector<4xi64>
      %87 = arith.cmpi sgt, %82, %84 : vector<4xi64>
      %88 = arith.select %87, %82, %84 : vector<4xi1>, vector<4xi64>
      %89 = "vector.shuffle"(%86, %86) <{mask = array<i64: 0, 1>}> : (vector<4xi64>, vector<4xi64>) -> vector<2xi64>
      %90 = "vector.shuffle"(%88, %88) <{mask = array<i64: 0, 1>}> : (vector<4xi64>, vector<4xi64>) -> vector<2xi64>
      %91 = "vector.shuffle"(%86, %86) <{mask = array<i64: 2, 3>}> : (vector<4xi64>, vector<4xi64>) -> vector<2xi64>
      %92 = "vector.shuffle"(%88, %88) <{mask = array<i64: 2, 3>}> : (vector<4xi64>, vector<4xi64>) -> vector<2xi64>
      %93 = arith.cmpi slt, %89, %91 : vector<2xi64>
      %94 = arith.select %93, %89, %91 : vector<2xi1>, vector<2xi64>
      %95 = arith.cmpi sgt, %90, %92 : vector<2xi64>
      %96 = arith.select %95, %90, %92 : vector<2xi1>, vector<2xi64>
      %97 = "vector.shuffle"(%94, %94) <{mask = array<i64: 0>}> : (vector<2xi64>, vector<2xi64>) -> vector<1xi64>
      %98 = "vector.shuffle"(%96, %96) <{mask = array<i64: 0>}> : (vector<2xi64>, vector<2xi64>) -> vector<1xi64>
      %99 = "vector.shuffle"(%94, %94) <{mask = array<i64: 1>}> : (vector<2xi64>, vector<2xi64>) -> vector<1xi64>
      %100 = "vector.shuffle"(%96, %96) <{mask = array<i64: 1>}> : (vector<2xi64>, vector<2xi64>) -> vector<1xi64>
      %101 = arith.cmpi slt, %97, %99 : vector<1xi64>
      %102 = arith.select %101, %97, %99 : vector<1xi1>, vector<1xi64>
      %103 = arith.cmpi sgt, %98, %100 : vector<1xi64>
      %104 = arith.select %103, %98, %100 : vector<1xi1>, vector<1xi64>
      %105 = "vector.extract"(%102) <{static_position = array<i64: 0>}> : (vector<1xi64>) -> i64
      %106 = "vector.extract"(%104) <{static_position = array<i64: 0>}> : (vector<1xi64>) -> i64
      memref.store %105, %43[%task11] : memref<256xi64>
      memref.store %106, %45[%task11] : memref<256xi64>
      "scf.reduce"() : () -> ()
    }) {sw.symbols = ["0 <= task11 <= n10 - 1"]} : (index, index, index) -> ()
    %107:2 = scf.for %i15 = %c0 to %n10 step %c1 iter_args(%arg7 = %0, %arg8 = %21) -> (i64, i64) {
      %108 = memref.load %43[%i15] : memref<256xi64>
      %109 = memref.load %45[%i15] : memref<256xi64>
      %110 = arith.cmpi slt, %arg7, %108 : i64
      %111 = arith.select %110, %arg7, %108 : i1, i64
      %112 = arith.cmpi sgt, %arg8, %109 : i64
      %113 = arith.select %112, %arg8, %109 : i1, i64
      scf.yield %111, %113 : i64, i64
    } {sw.symbols = ["0 <= i15 <= inf"]}
    %114 = arith.index_cast %n0 : index to i64
    %115 = arith.cmpi slt, %107#1, %114 : i64
    %116 = arith.muli %c-1, %n0 : index
    %117 = arith.index_cast %116 : index to i64
    %118 = arith.cmpi sge, %107#0, %117 : i64
    "lmhlo.assert"(%115, %107#1, %114) <{error = "IndexError", message = "index {} is out of bounds for axis 0 with size {}"}> : (i1, i64, i64) -> ()
    "lmhlo.assert"(%118, %107#0, %114) <{error = "IndexError", message = "index {} is out of bounds for axis 0 with size {}"}> : (i1, i64, i64) -> ()
    %119 = arith.constant 0.0 : f64
    %120 = memref.alloc(%n1) : memref<?xf64>
    %c3_1 = arith.constant 3 : index
    %121 = arith.muli %c3_1, %n0 : index
    %122 = "lmhlo.flat_view"(%arg0, %121) : (memref<?x3xf64>, index) -> memref<?xf64>
    %123 = "lmhlo.flat_view"(%arg1, %n1) : (memref<?xi64>, index) -> memref<?xi64>
    %124 = "lmhlo.flat_view"(%120, %n1) : (memref<?xf64>, index) -> memref<?xf64>
    %c36 = arith.constant 36 : index
    %125 = arith.muli %c36, %n1 : index
    %126 = arith.index_cast %125 : index to i64
    %n16 = arith.index_cast %126 {sw.symbols = ["n16"]} : i64 to index
    %127 = arith.floordivsi %n16, %c200000 : index
    %128 = arith.index_cast %127 : index to i64
    %n17 = arith.index_cast %128 {sw.symbols = ["n17"]} : i64 to index
    %129 = arith.minsi %c128, %n17 : index
    %130 = arith.muli %c2_1, %129 : index
    %131 = arith.maxsi %c1, %130 : index
    %132 = arith.index_cast %131 : index to i64
    %n18 = arith.index_cast %132 {sw.symbols = ["1 <= n18 <= 1152921504606846976"]} : i64 to index
    %133 = arith.index_cast %32 : index to i64
    %n19 = arith.index_cast %133 {sw.symbols = ["n19"]} : i64 to index
    %134 = arith.addi %c-1, %n19 : index
    %135 = arith.floordivsi %134, %n18 : index
    %136 = arith.addi %c1, %135 : index
    %137 = arith.maxsi %c1, %136 : index
    %138 = arith.index_cast %137 : index to i64
    %n20 = arith.index_cast %138 {sw.symbols = ["1 <= n20 <= 1152921504606846976"]} : i64 to index
    %139 = arith.floordivsi %134, %n20 : index
    %140 = arith.addi %c1, %139 : index
    %141 = arith.index_cast %140 : index to i64
    %n21 = arith.index_cast %141 {sw.symbols = ["n21"]} : i64 to index
    "scf.parallel"(%c0, %n21, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
    ^bb0(%task22: index):
      %142 = arith.muli %c16, %n20 : index
      %143 = arith.muli %142, %task22 : index
      %144 = arith.addi %142, %143 : index
      %145 = arith.minsi %n1, %144 : index
      %146 = arith.floordivsi %145, %c16 : index
      %147 = arith.muli %c16, %146 : index
      scf.for %i23 = %143 to %147 step %c16 {
        %148 = vector.load %123[%i23] : memref<?xi64>, vector<16xi64>
        %149 = arith.constant dense<0> : vector<16xi64>
        %150 = arith.cmpi slt, %148, %149 : vector<16xi64>
        %151 = vector.broadcast %114 : i64 to vector<16xi64>
        %152 = arith.addi %148, %151 : vector<16xi64>
        %153 = arith.select %150, %152, %148 : vector<16xi1>, vector<16xi64>
        %154 = arith.constant dense<0> : vector<16xi64>
        %155 = arith.maxsi %153, %154 : vector<16xi64>
        %156 = arith.addi %c-1, %n0 : index
        %157 = arith.index_cast %156 : index to i64
        %158 = vector.broadcast %157 : i64 to vector<16xi64>
        %159 = arith.minsi %155, %158 : vector<16xi64>
        %160 = arith.constant dense<3> : vector<16xi64>
        %161 = arith.muli %160, %159 : vector<16xi64>
        %162 = arith.constant dense<true> : vector<16xi1>
        %163 = arith.constant dense<0.0> : vector<16xf64>
        %164 = "vector.gather"(%122, %c0, %161, %162, %163) : (memref<?xf64>, index, vector<16xi64>, vector<16xi1>, vector<16xf64>) -> vector<16xf64>
        %165 = arith.mulf %164, %164 : vector<16xf64>
        %166 = arith.constant dense<0> : vector<16xi64>
        %167 = arith.maxsi %153, %166 : vector<16xi64>
        %168 = arith.index_cast %156 : index to i64
        %169 = vector.broadcast %168 : i64 to vector<16xi64>
        %170 = arith.minsi %167, %169 : vector<16xi64>
        %171 = arith.constant dense<3> : vector<16xi64>
        %172 = arith.muli %171, %170 : vector<16xi64>
        %173 = arith.constant dense<1> : vector<16xi64>
        %174 = arith.addi %173, %172 : vector<16xi64>
        %175 = arith.constant dense<true> : vector<16xi1>
        %176 = arith.constant dense<0.0> : vector<16xf64>
        %177 = "vector.gather"(%122, %c0, %174, %175, %176) : (memref<?xf64>, index, vector<16xi64>, vector<16xi1>, vector<16xf64>) -> vector<16xf64>
        %178 = arith.mulf %177, %177 : vector<16xf64>
        %179 = arith.constant dense<0> : vector<16xi64>
        %180 = arith.maxsi %153, %179 : vector<16xi64>
        %181 = arith.index_cast %156 : index to i64
        %182 = vector.broadcast %181 : i64 to vector<16xi64>
        %183 = arith.minsi %180, %182 : vector<16xi64>
        %184 = arith.constant dense<3> : vector<16xi64>
        %185 = arith.muli %184, %183 : vector<16xi64>
        %186 = arith.constant dense<2> : vector<16xi64>
        %187 = arith.addi %186, %185 : vector<16xi64>
        %188 = arith.constant dense<true> : vector<16xi1>
        %189 = arith.constant dense<0.0> : vector<16xf64>
        %190 = "vector.gather"(%122, %c0, %187, %188, %189) : (memref<?xf64>, index, vector<16xi64>, vector<16xi1>, vector<16xf64>) -> vector<16xf64>
        %191 = arith.mulf %190, %190 : vector<16xf64>
        %192 = arith.addf %165, %178 : vector<16xf64>
        %193 = arith.addf %192, %191 : vector<16xf64>
        %194 = arith.constant dense<0.0> : vector<16xf64>
        %195 = arith.addf %194, %193 : vector<16xf64>
        %196 = math.sqrt %195 : vector<16xf64>
        vector.store %196, %124[%i23] : memref<?xf64>, vector<16xf64>
        scf.yield
      } {sw.symbols = ["0 <= i23 <= inf"]}
      scf.for %i24 = %147 to %145 step %c16 {
        %197 = arith.muli %c-1, %i24 : index
        %198 = arith.addi %145, %197 : index
        %199 = arith.index_cast %198 : index to i64
        %n25 = arith.index_cast %199 {sw.symbols = ["1 <= n25 <= 1152921504606846976"]} : i64 to index
        %200 = vector.create_mask %n25 : vector<16xi1>
        %201 = arith.constant dense<0> : vector<16xi64>
        %202 = vector.maskedload %123[%i24], %200, %201 : memref<?xi64>, vector<16xi1>, vector<16xi64> into vector<16xi64>
        %203 = arith.constant dense<0> : vector<16xi64>
        %204 = arith.cmpi slt, %202, %203 : vector<16xi64>
        %205 = vector.broadcast %114 : i64 to vector<16xi64>
        %206 = arith.addi %202, %205 : vector<16xi64>
        %207 = arith.select %204, %206, %202 : vector<16xi1>, vector<16xi64>
        %208 = arith.constant dense<0> : vector<16xi64>
        %209 = arith.maxsi %207, %208 : vector<16xi64>
        %210 = arith.addi %c-1, %n0 : index
        %211 = arith.index_cast %210 : index to i64
        %212 = vector.broadcast %211 : i64 to vector<16xi64>
        %213 = arith.minsi %209, %212 : vector<16xi64>
        %214 = arith.constant dense<3> : vector<16xi64>
        %215 = arith.muli %214, %213 : vector<16xi64>
        %216 = "vector.extract"(%215) <{static_position = array<i64: 0>}> : (vector<16xi64>) -> i64
        %217 = vector.broadcast %216 : i64 to vector<16xi64>
        %218 = arith.select %200, %215, %217 : vector<16xi1>, vector<16xi64>
        %219 = arith.constant dense<true> : vector<16xi1>
        %220 = arith.constant dense<0.0> : vector<16xf64>
        %221 = "vector.gather"(%122, %c0, %218, %219, %220) : (memref<?xf64>, index, vector<16xi64>, vector<16xi1>, vector<16xf64>) -> vector<16xf64>
        %222 = arith.mulf %221, %221 : vector<16xf64>
        %223 = arith.constant dense<0> : vector<16xi64>
        %224 = arith.maxsi %207, %223 : vector<16xi64>
        %225 = arith.index_cast %210 : index to i64
        %226 = vector.broadcast %225 : i64 to vector<16xi64>
        %227 = arith.minsi %224, %226 : vector<16xi64>
        %228 = arith.constant dense<3> : vector<16xi64>
        %229 = arith.muli %228, %227 : vector<16xi64>
        %230 = arith.constant dense<1> : vector<16xi64>
        %231 = arith.addi %230, %229 : vector<16xi64>
        %232 = "vector.extract"(%231) <{static_position = array<i64: 0>}> : (vector<16xi64>) -> i64
        %233 = vector.broadcast %232 : i64 to vector<16xi64>
        %234 = arith.select %200, %231, %233 : vector<16xi1>, vector<16xi64>
        %235 = arith.constant dense<true> : vector<16xi1>
        %236 = arith.constant dense<0.0> : vector<16xf64>
        %237 = "vector.gather"(%122, %c0, %234, %235, %236) : (memref<?xf64>, index, vector<16xi64>, vector<16xi1>, vector<16xf64>) -> vector<16xf64>
        %238 = arith.mulf %237, %237 : vector<16xf64>
        %239 = arith.constant dense<0> : vector<16xi64>
        %240 = arith.maxsi %207, %239 : vector<16xi64>
        %241 = arith.index_cast %210 : index to i64
        %242 = vector.broadcast %241 : i64 to vector<16xi64>
        %243 = arith.minsi %240, %242 : vector<16xi64>
        %244 = arith.constant dense<3> : vector<16xi64>
        %245 = arith.muli %244, %243 : vector<16xi64>
        %246 = arith.constant dense<2> : vector<16xi64>
        %247 = arith.addi %246, %245 : vector<16xi64>
        %248 = "vector.extract"(%247) <{static_position = array<i64: 0>}> : (vector<16xi64>) -> i64
        %249 = vector.broadcast %248 : i64 to vector<16xi64>
        %250 = arith.select %200, %247, %249 : vector<16xi1>, vector<16xi64>
        %251 = arith.constant dense<true> : vector<16xi1>
        %252 = arith.constant dense<0.0> : vector<16xf64>
        %253 = "vector.gather"(%122, %c0, %250, %251, %252) : (memref<?xf64>, index, vector<16xi64>, vector<16xi1>, vector<16xf64>) -> vector<16xf64>
        %254 = arith.mulf %253, %253 : vector<16xf64>
        %255 = arith.addf %222, %238 : vector<16xf64>
        %256 = arith.addf %255, %254 : vector<16xf64>
        %257 = arith.constant dense<0.0> : vector<16xf64>
        %258 = arith.addf %257, %256 : vector<16xf64>
        %259 = math.sqrt %258 : vector<16xf64>
        vector.maskedstore %124[%i24], %200, %259 : memref<?xf64>, vector<16xi1>, vector<16xf64>
        scf.yield
      } {sw.symbols = ["0 <= i24 <= inf"]}
      "scf.reduce"() : () -> ()
    }) {sw.symbols = ["0 <= task22 <= n21 - 1"]} : (index, index, index) -> ()
    %260 = "lmhlo.flat_view"(%arg0, %121) : (memref<?x3xf64>, index) -> memref<?xf64>
    %261 = "lmhlo.flat_view"(%arg1, %n1) : (memref<?xi64>, index) -> memref<?xi64>
    %c19 = arith.constant 19 : index
    %262 = arith.muli %c19, %n1 : index
    %263 = arith.index_cast %262 : index to i64
    %n26 = arith.index_cast %263 {sw.symbols = ["n26"]} : i64 to index
    %264 = arith.floordivsi %n26, %c200000 : index
    %265 = arith.index_cast %264 : index to i64
    %n27 = arith.index_cast %265 {sw.symbols = ["n27"]} : i64 to index
    %266 = arith.minsi %c128, %n27 : index
    %267 = arith.muli %c2_1, %266 : index
    %268 = arith.maxsi %c1, %267 : index
    %269 = arith.index_cast %268 : index to i64
    %n28 = arith.index_cast %269 {sw.symbols = ["1 <= n28 <= 1152921504606846976"]} : i64 to index
    %270 = arith.index_cast %32 : index to i64
    %n29 = arith.index_cast %270 {sw.symbols = ["n29"]} : i64 to index
    %271 = arith.addi %c-1, %n29 : index
    %272 = arith.floordivsi %271, %n28 : index
    %273 = arith.addi %c1, %272 : index
    %274 = arith.maxsi %c1, %273 : index
    %275 = arith.index_cast %274 : index to i64
    %n30 = arith.index_cast %275 {sw.symbols = ["1 <= n30 <= 1152921504606846976"]} : i64 to index
    %276 = arith.floordivsi %271, %n30 : index
    %277 = arith.addi %c1, %276 : index
    %278 = arith.index_cast %277 : index to i64
    %n31 = arith.index_cast %278 {sw.symbols = ["n31"]} : i64 to index
    %279 = memref.alloca() : memref<256xf64>
    %280 = "lmhlo.flat_view"(%279, %c256) : (memref<256xf64>, index) -> memref<256xf64>
    "scf.parallel"(%c0, %n31, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
    ^bb0(%task32: index):
      %281 = arith.constant dense<-0.0> : vector<4xf64>
      %282 = arith.constant dense<-0.0> : vector<4xf64>
      %283 = arith.muli %c16, %n30 : index
      %284 = arith.muli %283, %task32 : index
      %285 = arith.addi %283, %284 : index
      %286 = arith.minsi %n1, %285 : index
      %287:3 = scf.for %i33 = %284 to %286 step %c256 iter_args(%arg9 = %281, %arg10 = %282, %arg11 = %282) -> (vector<4xf64>, vector<4xf64>, vector<4xf64>) {
        %288 = arith.constant dense<-0.0> : vector<16xf64>
        %289 = arith.muli %c-1, %i33 : index
        %290 = arith.addi %c256, %i33 : index
        %291 = arith.minsi %286, %290 : index
        %292 = arith.addi %289, %291 : index
        %293 = arith.floordivsi %292, %c16 : index
        %294 = arith.muli %c16, %293 : index
        %295 = arith.addi %i33, %294 : index
        %296 = scf.for %i34 = %i33 to %295 step %c16 iter_args(%arg12 = %288) -> (vector<16xf64>) {
          %297 = vector.load %261[%i34] : memref<?xi64>, vector<16xi64>
          %298 = arith.constant dense<0> : vector<16xi64>
          %299 = arith.cmpi slt, %297, %298 : vector<16xi64>
          %300 = vector.broadcast %114 : i64 to vector<16xi64>
          %301 = arith.addi %297, %300 : vector<16xi64>
          %302 = arith.select %299, %301, %297 : vector<16xi1>, vector<16xi64>
          %303 = arith.constant dense<0> : vector<16xi64>
          %304 = arith.maxsi %302, %303 : vector<16xi64>
          %305 = arith.addi %c-1, %n0 : index
          %306 = arith.index_cast %305 : index to i64
          %307 = vector.broadcast %306 : i64 to vector<16xi64>
          %308 = arith.minsi %304, %307 : vector<16xi64>
          %309 = arith.constant dense<3> : vector<16xi64>
          %310 = arith.muli %309, %308 : vector<16xi64>
          %311 = arith.constant dense<true> : vector<16xi1>
          %312 = arith.constant dense<0.0> : vector<16xf64>
          %313 = "vector.gather"(%260, %c0, %310, %311, %312) : (memref<?xf64>, index, vector<16xi64>, vector<16xi1>, vector<16xf64>) -> vector<16xf64>
          %314 = arith.constant dense<2.0> : vector<16xf64>
          %315 = arith.cmpf ogt, %313, %314 : vector<16xf64>
          %316 = arith.constant dense<-0.0> : vector<16xf64>
          %317 = arith.select %315, %313, %316 : vector<16xi1>, vector<16xf64>
          %318 = arith.addf %arg12, %317 : vector<16xf64>
          %319 = arith.constant dense<0> : vector<16xi64>
          %320 = arith.maxsi %302, %319 : vector<16xi64>
          %321 = arith.index_cast %305 : index to i64
          %322 = vector.broadcast %321 : i64 to vector<16xi64>
          %323 = arith.minsi %320, %322 : vector<16xi64>
          %324 = arith.constant dense<3> : vector<16xi64>
          %325 = arith.muli %324, %323 : vector<16xi64>
          %326 = arith.constant dense<1> : vector<16xi64>
          %327 = arith.addi %326, %325 : vector<16xi64>
          %328 = arith.constant dense<true> : vector<16xi1>
          %329 = arith.constant dense<0.0> : vector<16xf64>
          %330 = "vector.gather"(%260, %c0, %327, %328, %329) : (memref<?xf64>, index, vector<16xi64>, vector<16xi1>, vector<16xf64>) -> vector<16xf64>
          %331 = arith.constant dense<2.0> : vector<16xf64>
          %332 = arith.cmpf ogt, %330, %331 : vector<16xf64>
          %333 = arith.constant dense<-0.0> : vector<16xf64>
          %334 = arith.select %332, %330, %333 : vector<16xi1>, vector<16xf64>
          %335 = arith.addf %318, %334 : vector<16xf64>
          %336 = arith.constant dense<0> : vector<16xi64>
          %337 = arith.maxsi %302, %336 : vector<16xi64>
          %338 = arith.index_cast %305 : index to i64
          %339 = vector.broadcast %338 : i64 to vector<16xi64>
          %340 = arith.minsi %337, %339 : vector<16xi64>
          %341 = arith.constant dense<3> : vector<16xi64>
          %342 = arith.muli %341, %340 : vector<16xi64>
          %343 = arith.constant dense<2> : vector<16xi64>
          %344 = arith.addi %343, %342 : vector<16xi64>
          %345 = arith.constant dense<true> : vector<16xi1>
          %346 = arith.constant dense<0.0> : vector<16xf64>
          %347 = "vector.gather"(%260, %c0, %344, %345, %346) : (memref<?xf64>, index, vector<16xi64>, vector<16xi1>, vector<16xf64>) -> vector<16xf64>
          %348 = arith.constant dense<2.0> : vector<16xf64>
          %349 = arith.cmpf ogt, %347, %348 : vector<16xf64>
          %350 = arith.constant dense<-0.0> : vector<16xf64>
          %351 = arith.select %349, %347, %350 : vector<16xi1>, vector<16xf64>
          %352 = arith.addf %335, %351 : vector<16xf64>
          scf.yield %352 : vector<16xf64>
        } {sw.symbols = ["0 <= i34 <= inf"]}
        %353 = scf.for %i35 = %295 to %291 step %c16 iter_args(%arg13 = %296) -> (vector<16xf64>) {
          %354 = arith.muli %c-1, %i35 : index
          %355 = arith.addi %291, %354 : index
          %356 = arith.index_cast %355 : index to i64
          %n36 = arith.index_cast %356 {sw.symbols = ["1 <= n36 <= 1152921504606846976"]} : i64 to index
          %357 = vector.create_mask %n36 : vector<16xi1>
          %358 = arith.constant dense<0> : vector<16xi64>
          %359 = vector.maskedload %261[%i35], %357, %358 : memref<?xi64>, vector<16xi1>, vector<16xi64> into vector<16xi64>
          %360 = arith.constant dense<0> : vector<16xi64>
          %361 = arith.cmpi slt, %359, %360 : vector<16xi64>
          %362 = vector.broadcast %114 : i64 to vector<16xi64>
          %363 = arith.addi %359, %362 : vector<16xi64>
          %364 = arith.select %361, %363, %359 : vector<16xi1>, vector<16xi64>
          %365 = arith.constant dense<0> : vector<16xi64>
          %366 = arith.maxsi %364, %365 : vector<16xi64>
          %367 = arith.addi %c-1, %n0 : index
          %368 = arith.index_cast %367 : index to i64
          %369 = vector.broadcast %368 : i64 to vector<16xi64>
          %370 = arith.minsi %366, %369 : vector<16xi64>
          %371 = arith.constant dense<3> : vector<16xi64>
          %372 = arith.muli %371, %370 : vector<16xi64>
          %373 = "vector.extract"(%372) <{static_position = array<i64: 0>}> : (vector<16xi64>) -> i64
          %374 = vector.broadcast %373 : i64 to vector<16xi64>
          %375 = arith.select %357, %372, %374 : vector<16xi1>, vector<16xi64>
          %376 = arith.constant dense<true> : vector<16xi1>
          %377 = arith.constant dense<0.0> : vector<16xf64>
          %378 = "vector.gather"(%260, %c0, %375, %376, %377) : (memref<?xf64>, index, vector<16xi64>, vector<16xi1>, vector<16xf64>) -> vector<16xf64>
          %379 = arith.constant dense<2.0> : vector<16xf64>
          %380 = arith.cmpf ogt, %378, %379 : vector<16xf64>
          %381 = arith.constant dense<-0.0> : vector<16xf64>
          %382 = arith.select %380, %378, %381 : vector<16xi1>, vector<16xf64>
          %383 = arith.addf %arg13, %382 : vector<16xf64>
          %384 = arith.constant dense<0> : vector<16xi64>
          %385 = arith.maxsi %364, %384 : vector<16xi64>
          %386 = arith.index_cast %367 : index to i64
          %387 = vector.broadcast %386 : i64 to vector<16xi64>
          %388 = arith.minsi %385, %387 : vector<16xi64>
          %389 = arith.constant dense<3> : vector<16xi64>
          %390 = arith.muli %389, %388 : vector<16xi64>
          %391 = arith.constant dense<1> : vector<16xi64>
          %392 = arith.addi %391, %390 : vector<16xi64>
          %393 = "vector.extract"(%392) <{static_position = array<i64: 0>}> : (vector<16xi64>) -> i64
          %394 = vector.broadcast %393 : i64 to vector<16xi64>
          %395 = arith.select %357, %392, %394 : vector<16xi1>, vector<16xi64>
          %396 = arith.constant dense<true> : vector<16xi1>
          %397 = arith.constant dense<0.0> : vector<16xf64>
          %398 = "vector.gather"(%260, %c0, %395, %396, %397) : (memref<?xf64>, index, vector<16xi64>, vector<16xi1>, vector<16xf64>) -> vector<16xf64>
          %399 = arith.constant dense<2.0> : vector<16xf64>
          %400 = arith.cmpf ogt, %398, %399 : vector<16xf64>
          %401 = arith.constant dense<-0.0> : vector<16xf64>
          %402 = arith.select %400, %398, %401 : vector<16xi1>, vector<16xf64>
          %403 = arith.addf %383, %402 : vector<16xf64>
          %404 = arith.constant dense<0> : vector<16xi64>
          %405 = arith.maxsi %364, %404 : vector<16xi64>
          %406 = arith.index_cast %367 : index to i64
          %407 = vector.broadcast %406 : i64 to vector<16xi64>
          %408 = arith.minsi %405, %407 : vector<16xi64>
          %409 = arith.constant dense<3> : vector<16xi64>
          %410 = arith.muli %409, %408 : vector<16xi64>
          %411 = arith.constant dense<2> : vector<16xi64>
          %412 = arith.addi %411, %410 : vector<16xi64>
          %413 = "vector.extract"(%412) <{static_position = array<i64: 0>}> : (vector<16xi64>) -> i64
          %414 = vector.broadcast %413 : i64 to vector<16xi64>
          %415 = arith.select %357, %412, %414 : vector<16xi1>, vector<16xi64>
          %416 = arith.constant dense<true> : vector<16xi1>
          %417 = arith.constant dense<0.0> : vector<16xf64>
          %418 = "vector.gather"(%260, %c0, %415, %416, %417) : (memref<?xf64>, index, vector<16xi64>, vector<16xi1>, vector<16xf64>) -> vector<16xf64>
          %419 = arith.constant dense<2.0> : vector<16xf64>
          %420 = arith.cmpf ogt, %418, %419 : vector<16xf64>
          %421 = arith.constant dense<-0.0> : vector<16xf64>
          %422 = arith.select %420, %418, %421 : vector<16xi1>, vector<16xf64>
          %423 = arith.addf %403, %422 : vector<16xf64>
          %424 = arith.select %357, %423, %arg13 : vector<16xi1>, vector<16xf64>
          scf.yield %424 : vector<16xf64>
        } {sw.symbols = ["0 <= i35 <= inf"]}
        %425 = "vector.shuffle"(%353, %353) <{mask = array<i64: 0, 1, 2, 3, 4, 5, 6, 7>}> : (vector<16xf64>, vector<16xf64>) -> vector<8xf64>
        %426 = "vector.shuffle"(%353, %353) <{mask = array<i64: 8, 9, 10, 11, 12, 13, 14, 15>}> : (vector<16xf64>, vector<16xf64>) -> vector<8xf64>
        %427 = arith.addf %425, %426 : vector<8xf64>
        %428 = "vector.shuffle"(%427, %427) <{mask = array<i64: 0, 1, 2, 3>}> : (vector<8xf64>, vector<8xf64>) -> vector<4xf64>
        %429 = "vector.shuffle"(%427, %427) <{mask = array<i64: 4, 5, 6, 7>}> : (vector<8xf64>, vector<8xf64>) -> vector<4xf64>
        %430 = arith.addf %428, %429 : vector<4xf64>
        %431 = arith.addf %arg10, %arg9 : vector<4xf64>
        %432 = arith.subf %431, %arg10 : vector<4xf64>
        %433 = arith.subf %431, %432 : vector<4xf64>
        %434 = arith.subf %arg10, %433 : vector<4xf64>
        %435 = arith.subf %arg9, %432 : vector<4xf64>
        %436 = arith.addf %434, %435 : vector<4xf64>
        %437 = arith.addf %arg11, %436 : vector<4xf64>
        scf.yield %430, %431, %437 : vector<4xf64>, vector<4xf64>, vector<4xf64>
      } {sw.symbols = ["0 <= i33 <= inf"]}
      %438 = math.absf %287#1 : vector<4xf64>
      %439 = arith.constant dense<0x7FF0000000000000> : vector<4xf64>
      %440 = arith.cmpf olt, %438, %439 : vector<4xf64>
      %441 = arith.addf %287#1, %287#2 : vector<4xf64>
      %442 = arith.select %440, %441, %287#1 : vector<4xi1>, vector<4xf64>
      %443 = arith.addf %442, %287#0 : vector<4xf64>
      %444 = "vector.shuffle"(%443, %443) <{mask = array<i64: 0, 1>}> : (vector<4xf64>, vector<4xf64>) -> vector<2xf64>
      %445 = "vector.shuffle"(%443, %443) <{mask = array<i64: 2, 3>}> : (vector<4xf64>, vector<4xf64>) -> vector<2xf64>
      %446 = arith.addf %444, %445 : vector<2xf64>
      %447 = "vector.shuffle"(%446, %446) <{mask = array<i64: 0>}> : (vector<2xf64>, vector<2xf64>) -> vector<1xf64>
      %448 = "vector.shuffle"(%446, %446) <{mask = array<i64: 1>}> : (vector<2xf64>, vector<2xf64>) -> vector<1xf64>
      %449 = arith.addf %447, %448 : vector<1xf64>
      %450 = "vector.extract"(%449) <{static_position = array<i64: 0>}> : (vector<1xf64>) -> f64
      memref.store %450, %280[%task32] : memref<256xf64>
      "scf.reduce"() : () -> ()
    }) {sw.symbols = ["0 <= task32 <= n31 - 1"]} : (index, index, index) -> ()
    %451 = arith.constant -0.0 : f64
    %452 = arith.constant -0.0 : f64
    %453:3 = scf.for %i37 = %c0 to %n31 step %c16 iter_args(%arg14 = %451, %arg15 = %452, %arg16 = %452) -> (f64, f64, f64) {
      %454 = arith.constant -0.0 : f64
      %455 = arith.addi %c16, %i37 : index
      %456 = arith.minsi %n31, %455 : index
      %457 = scf.for %i38 = %i37 to %456 step %c1 iter_args(%arg17 = %454) -> (f64) {
        %458 = memref.load %280[%i38] : memref<256xf64>
        %459 = arith.addf %arg17, %458 : f64
        scf.yield %459 : f64
      } {sw.symbols = ["0 <= i38 <= inf"]}
      %460 = arith.addf %arg15, %arg14 : f64
      %461 = arith.subf %460, %arg15 : f64
      %462 = arith.subf %460, %461 : f64
      %463 = arith.subf %arg15, %462 : f64
      %464 = arith.subf %arg14, %461 : f64
      %465 = arith.addf %463, %464 : f64
      %466 = arith.addf %arg16, %465 : f64
      scf.yield %457, %460, %466 : f64, f64, f64
    } {sw.symbols = ["0 <= i37 <= inf"]}
    %467 = math.absf %453#1 : f64
    %468 = arith.constant 0x7FF0000000000000 : f64
    %469 = arith.cmpf olt, %467, %468 : f64
    %470 = arith.addf %453#1, %453#2 : f64
    %471 = arith.select %469, %470, %453#1 : i1, f64
    %472 = arith.addf %471, %453#0 : f64
    %473 = arith.addf %119, %472 : f64
    return %120, %473 : memref<?xf64>, f64
  }
}
