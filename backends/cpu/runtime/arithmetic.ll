; Arithmetic on sizes.

; A product that overflows stays too large to allocate, unless a later factor is zero.
define i64 @sw_multiply_sizes(i64 %left, i64 %right) {
  %pair = call { i64, i1 } @llvm.umul.with.overflow.i64(i64 %left, i64 %right)
  %product = extractvalue { i64, i1 } %pair, 0
  %overflowed = extractvalue { i64, i1 } %pair, 1
  %size = select i1 %overflowed, i64 -1, i64 %product
  ret i64 %size
}

; Python's //, without the traps of sdiv.
define i64 @sw_floor_divide(i64 %left, i64 %right) {
  %shifted = add i64 %right, 1
  %trivial = icmp ult i64 %shifted, 2
  br i1 %trivial, label %multiply, label %divide
multiply:
  %product = mul i64 %left, %right
  ret i64 %product
divide:
  %quotient = sdiv i64 %left, %right
  %rest = srem i64 %left, %right
  %signs = xor i64 %rest, %right
  %opposed = icmp slt i64 %signs, 0
  %inexact = icmp ne i64 %rest, 0
  %down = and i1 %opposed, %inexact
  %step = sext i1 %down to i64
  %floored = add i64 %quotient, %step
  ret i64 %floored
}
