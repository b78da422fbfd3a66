// RUN: --pass emit-loops

// The emitter follows the schedule, although no cost model would choose this one.
// CHECK: scf.for %[[COLUMN:.*]] = %c0 to %c6 step %c2
// CHECK: scf.for %{{.*}} = %c0 to %c5 step %c1
// CHECK: arith.negf %{{.*}} : vector<2xf64>
func.func @main(%x: memref<5x6xf64>, %y: memref<5x6xf64>) {
  "lmhlo.fusion"(%x, %y) <{nests = ["for d1 vector(2); for d0"], operandSegmentSizes = array<i32: 1, 1>}> ({
  ^bb0(%contents: tensor<5x6xf64>):
    %0 = mhlo.negate %contents : tensor<5x6xf64>
    mhlo.return %0 : tensor<5x6xf64>
  }) : (memref<5x6xf64>, memref<5x6xf64>) -> ()
  return
}
