; The distributions that no library exports, or that are much quicker inline.
; Each gives the bits that NumPy or CPython would.

; The next double of a `bitgen_t`: its state, then next_uint64, next_uint32 and next_double.
define internal double @draw.double(ptr %bitgen) alwaysinline {
  %state = load ptr, ptr %bitgen
  %next_at = getelementptr ptr, ptr %bitgen, i64 3
  %next = load ptr, ptr %next_at
  %u = call double %next(ptr %state)
  ret double %u
}

; The state that follows a PCG64's, which it keeps before its increment.
define internal i128 @draw.pcg_step(ptr %state) alwaysinline {
  %increment_at = getelementptr i128, ptr %state, i64 1
  %old = load i128, ptr %state, align 8
  %increment = load i128, ptr %increment_at, align 8
  %scaled = mul i128 %old, 47026247687942121848144207491837523525
  %new = add i128 %scaled, %increment
  ret i128 %new
}

define internal i64 @draw.pcg_word(i128 %state) alwaysinline {
  %upper = lshr i128 %state, 64
  %high = trunc i128 %upper to i64
  %low = trunc i128 %state to i64
  %folded = xor i64 %high, %low
  %turns = lshr i64 %high, 58
  %word = call i64 @llvm.fshr.i64(i64 %folded, i64 %folded, i64 %turns)
  ret i64 %word
}

define internal double @draw.pcg_random(ptr %state) alwaysinline {
  %new = call i128 @draw.pcg_step(ptr %state)
  store i128 %new, ptr %state, align 8
  %word = call i64 @draw.pcg_word(i128 %new)
  %bits = lshr i64 %word, 11
  %whole = sitofp i64 %bits to double
  %u = fmul double %whole, 0x3CA0000000000000
  ret double %u
}

; A ziggurat's usual case, in which one word is enough. In any other, the state stays as it was for
; NumPy's own function. `%sign` is the bit that makes a result negative, if any does.
define internal double @draw.pcg_ziggurat(ptr %state, ptr %table, i64 %layer_shift, i64 %position_shift,
                                          i64 %mask, i64 %sign, ptr %numpys, ptr %bitgen) alwaysinline {
entry:
  %new = call i128 @draw.pcg_step(ptr %state)
  %word = call i64 @draw.pcg_word(i128 %new)
  %for_layer = lshr i64 %word, %layer_shift
  %layer = and i64 %for_layer, 255
  %for_position = lshr i64 %word, %position_shift
  %position = and i64 %for_position, %mask
  %step_at = getelementptr { double, i64 }, ptr %table, i64 %layer
  %bound_at = getelementptr i64, ptr %step_at, i64 1
  %bound = load i64, ptr %bound_at
  %is_usual = icmp ult i64 %position, %bound
  br i1 %is_usual, label %usual, label %rare, !prof !{!"branch_weights", i32 64, i32 1}
usual:
  store i128 %new, ptr %state, align 8
  %step = load double, ptr %step_at
  %steps = sitofp i64 %position to double
  %size = fmul double %steps, %step
  %bits = bitcast double %size to i64
  %chosen = and i64 %word, %sign
  %top = shl i64 %chosen, 55
  %signed = or i64 %bits, %top
  %x = bitcast i64 %signed to double
  ret double %x
rare:
  %theirs = call double %numpys(ptr %bitgen)
  ret double %theirs
}

; The next 32 bits of a `bitgen_t`. A PCG64 keeps a flag, and the upper half of its last word.
define internal i64 @draw.half(ptr %bitgen, i1 %is_pcg) alwaysinline {
entry:
  %holder = load ptr, ptr %bitgen
  br i1 %is_pcg, label %inspect, label %call
call:
  %next_at = getelementptr ptr, ptr %bitgen, i64 2
  %next = load ptr, ptr %next_at
  %theirs = call i32 %next(ptr %holder)
  br label %done
inspect:
  %flag_at = getelementptr i32, ptr %holder, i64 2
  %kept_at = getelementptr i32, ptr %holder, i64 3
  %flag = load i32, ptr %flag_at
  %is_empty = icmp eq i32 %flag, 0
  br i1 %is_empty, label %split, label %take
take:
  %kept = load i32, ptr %kept_at
  store i32 0, ptr %flag_at
  br label %done
split:
  %state = load ptr, ptr %holder
  %new = call i128 @draw.pcg_step(ptr %state)
  store i128 %new, ptr %state, align 8
  %word = call i64 @draw.pcg_word(i128 %new)
  %upper = lshr i64 %word, 32
  %high = trunc i64 %upper to i32
  %low = trunc i64 %word to i32
  store i32 1, ptr %flag_at
  store i32 %high, ptr %kept_at
  br label %done
done:
  %half = phi i32 [ %theirs, %call ], [ %kept, %take ], [ %low, %split ]
  %wide = zext i32 %half to i64
  ret i64 %wide
}

; Lemire's method, for a number from 0 to `%most`, which takes 1 to 32 bits.
define internal i64 @draw.multiplied(ptr %bitgen, i1 %is_pcg, i64 %most) alwaysinline {
entry:
  %count = add i64 %most, 1
  br label %try
try:
  %half = call i64 @draw.half(ptr %bitgen, i1 %is_pcg)
  %product = mul i64 %half, %count
  %fraction = and i64 %product, 4294967295
  %is_clear = icmp uge i64 %fraction, %count
  br i1 %is_clear, label %done, label %test, !prof !{!"branch_weights", i32 1000, i32 1}
test:
  %excess = urem i64 4294967296, %count
  %is_fair = icmp uge i64 %fraction, %excess
  br i1 %is_fair, label %done, label %try
done:
  %n = lshr i64 %product, 32
  ret i64 %n
}

; The same for a `RandomState`, which takes as many bits as `%most` has until they do not pass it.
define internal i64 @draw.masked(ptr %bitgen, i1 %is_pcg, i64 %most) alwaysinline {
entry:
  %zeros = call i64 @llvm.ctlz.i64(i64 %most, i1 false)
  %mask = lshr i64 -1, %zeros
  br label %try
try:
  %half = call i64 @draw.half(ptr %bitgen, i1 %is_pcg)
  %n = and i64 %half, %mask
  %is_within = icmp ule i64 %n, %most
  br i1 %is_within, label %done, label %try
done:
  ret i64 %n
}

define internal double @draw.legacy_exponential(ptr %bitgen) {
  %u = call double @draw.double(ptr %bitgen)
  %rest = fsub double 1.0, %u
  %log = call double @log(double %rest)
  %x = fneg double %log
  ret double %x
}

; The polar method. `%kept` points to the `bitgen_t`, then has a flag and the second value of a pair.
define internal double @draw.legacy_normal(ptr %kept) {
entry:
  %flag_at = getelementptr i64, ptr %kept, i64 1
  %value_at = getelementptr i64, ptr %kept, i64 2
  %bitgen = load ptr, ptr %kept
  %flag = load i32, ptr %flag_at
  %is_empty = icmp eq i32 %flag, 0
  br i1 %is_empty, label %try, label %take
take:
  %second = load double, ptr %value_at
  store i32 0, ptr %flag_at
  store double 0.0, ptr %value_at
  ret double %second
try:
  %u = call double @draw.double(ptr %bitgen)
  %v = call double @draw.double(ptr %bitgen)
  %u2 = fmul double %u, 2.0
  %v2 = fmul double %v, 2.0
  %x = fsub double %u2, 1.0
  %y = fsub double %v2, 1.0
  %xx = fmul double %x, %x
  %yy = fmul double %y, %y
  %square = fadd double %xx, %yy
  %is_within = fcmp olt double %square, 1.0
  %is_off_center = fcmp one double %square, 0.0
  %is_good = and i1 %is_within, %is_off_center
  br i1 %is_good, label %scale, label %try
scale:
  %log = call double @log(double %square)
  %twice = fmul double %log, -2.0
  %ratio = fdiv double %twice, %square
  %factor = call double @llvm.sqrt.f64(double %ratio)
  %later = fmul double %factor, %x
  %first = fmul double %factor, %y
  store double %later, ptr %value_at
  store i32 1, ptr %flag_at
  ret double %first
}

; Renews four words of a Mersenne Twister, given the four that follow each and the distant four.
define internal void @draw.twist_four(ptr %words, i64 %k, <4 x i32> %next, <4 x i32> %far) alwaysinline {
  %at = getelementptr i32, ptr %words, i64 %k
  %own = load <4 x i32>, ptr %at, align 4
  %top = and <4 x i32> %own, splat (i32 -2147483648)
  %bottom = and <4 x i32> %next, splat (i32 2147483647)
  %joined = or <4 x i32> %top, %bottom
  %half = lshr <4 x i32> %joined, splat (i32 1)
  %is_odd = trunc <4 x i32> %joined to <4 x i1>
  %matrix = select <4 x i1> %is_odd, <4 x i32> splat (i32 -1727483681), <4 x i32> zeroinitializer
  %twisted = xor <4 x i32> %half, %matrix
  %new = xor <4 x i32> %far, %twisted
  store <4 x i32> %new, ptr %at, align 4
  ret void
}

; Four of the 624 words from `%k` on, where `%k` is 1 more than a multiple of 4. They wrap around.
define internal <4 x i32> @draw.four_words(ptr %words, i64 %k) alwaysinline {
entry:
  %wraps = icmp eq i64 %k, 621
  br i1 %wraps, label %wrap, label %plain, !prof !{!"branch_weights", i32 1, i32 155}
plain:
  %at = getelementptr i32, ptr %words, i64 %k
  %four = load <4 x i32>, ptr %at, align 4
  ret <4 x i32> %four
wrap:
  %end_at = getelementptr i32, ptr %words, i64 620
  %end = load <4 x i32>, ptr %end_at, align 4
  %start = load <4 x i32>, ptr %words, align 4
  %joined = shufflevector <4 x i32> %end, <4 x i32> %start, <4 x i32> <i32 1, i32 2, i32 3, i32 4>
  ret <4 x i32> %joined
}

define internal void @draw.twist(ptr %words) noinline {
entry:
  br label %step
step:
  %k = phi i64 [ 0, %entry ], [ %following, %step ]
  %after = add i64 %k, 1
  %wraps = icmp uge i64 %k, 227
  %distance = select i1 %wraps, i64 -227, i64 397
  %distant = add i64 %k, %distance
  %next = call <4 x i32> @draw.four_words(ptr %words, i64 %after)
  %far = call <4 x i32> @draw.four_words(ptr %words, i64 %distant)
  call void @draw.twist_four(ptr %words, i64 %k, <4 x i32> %next, <4 x i32> %far)
  %following = add i64 %k, 4
  %is_last = icmp eq i64 %following, 624
  br i1 %is_last, label %done, label %step
done:
  ret void
}

; The next word of a `random.Random`, whose state is an index and then the words.
define internal i64 @draw.word(ptr %state) alwaysinline {
entry:
  %words = getelementptr i32, ptr %state, i64 1
  %index = load i32, ptr %state
  %is_spent = icmp uge i32 %index, 624
  br i1 %is_spent, label %renew, label %temper, !prof !{!"branch_weights", i32 1, i32 624}
renew:
  call void @draw.twist(ptr %words)
  br label %temper
temper:
  %k = phi i32 [ %index, %entry ], [ 0, %renew ]
  %following = add i32 %k, 1
  store i32 %following, ptr %state
  %at = getelementptr i32, ptr %words, i32 %k
  %y0 = load i32, ptr %at
  %s0 = lshr i32 %y0, 11
  %y1 = xor i32 %y0, %s0
  %s1 = shl i32 %y1, 7
  %m1 = and i32 %s1, -1658038656
  %y2 = xor i32 %y1, %m1
  %s2 = shl i32 %y2, 15
  %m2 = and i32 %s2, -272236544
  %y3 = xor i32 %y2, %m2
  %s3 = lshr i32 %y3, 18
  %y4 = xor i32 %y3, %s3
  %word = zext i32 %y4 to i64
  ret i64 %word
}

define internal double @draw.python_random(ptr %state) {
  %first = call i64 @draw.word(ptr %state)
  %second = call i64 @draw.word(ptr %state)
  %high = lshr i64 %first, 5
  %low = lshr i64 %second, 6
  %shifted = shl i64 %high, 26
  %bits = or i64 %shifted, %low
  %whole = sitofp i64 %bits to double
  %u = fmul double %whole, 0x3CA0000000000000
  ret double %u
}

; Takes as many bits as the limit has, until they are below it. The low word comes first.
define internal i64 @draw.python_randrange(ptr %state, i64 %limit) {
entry:
  %zeros = call i64 @llvm.ctlz.i64(i64 %limit, i1 false)
  %is_short = icmp uge i64 %zeros, 32
  %unused = and i64 %zeros, 31
  %dropped = select i1 %is_short, i64 %unused, i64 %zeros
  br label %try
try:
  %first = call i64 @draw.word(ptr %state)
  %short = lshr i64 %first, %dropped
  br i1 %is_short, label %test, label %widen
widen:
  %second = call i64 @draw.word(ptr %state)
  %high = lshr i64 %second, %dropped
  %shifted = shl i64 %high, 32
  %long = or i64 %shifted, %first
  br label %test
test:
  %n = phi i64 [ %short, %try ], [ %long, %widen ]
  %is_below = icmp ult i64 %n, %limit
  br i1 %is_below, label %done, label %try
done:
  ret i64 %n
}

define internal double @draw.python_expovariate(ptr %state) {
  %u = call double @draw.python_random(ptr %state)
  %rest = fsub double 1.0, %u
  %log = call double @log(double %rest)
  %x = fneg double %log
  ret double %x
}

; The ratio of uniforms. Its constant is 4 exp(-1/2) / sqrt(2).
define internal double @draw.python_normalvariate(ptr %state) {
entry:
  br label %try
try:
  %u = call double @draw.python_random(ptr %state)
  %w = call double @draw.python_random(ptr %state)
  %v = fsub double 1.0, %w
  %centered = fsub double %u, 0.5
  %scaled = fmul double %centered, 0x3FFB72CD3F331398
  %z = fdiv double %scaled, %v
  %zz = fmul double %z, %z
  %quarter = fdiv double %zz, 4.0
  %log = call double @log(double %v)
  %bound = fneg double %log
  %is_good = fcmp ole double %quarter, %bound
  br i1 %is_good, label %done, label %try
done:
  ret double %z
}

; Box and Muller's method. The second value of a pair waits in an attribute, or else that is None.
define internal double @draw.python_gauss(ptr %state, ptr %object, ptr %name, ptr %none) {
entry:
  %attributes = call ptr @PyObject_GenericGetDict(ptr %object, ptr null)
  call void @Py_DecRef(ptr %attributes)
  %waiting = call ptr @PyDict_GetItemWithError(ptr %attributes, ptr %name)
  %is_none = icmp eq ptr %waiting, %none
  %is_missing = icmp eq ptr %waiting, null
  %is_empty = or i1 %is_none, %is_missing
  br i1 %is_empty, label %pair, label %take
take:
  %second = call double @PyFloat_AsDouble(ptr %waiting)
  call i32 @PyDict_SetItem(ptr %attributes, ptr %name, ptr %none)
  ret double %second
pair:
  %u = call double @draw.python_random(ptr %state)
  %angle = fmul double %u, 0x401921FB54442D18
  %x = call double @draw.python_expovariate(ptr %state)
  %square = fmul double %x, 2.0
  %radius = call double @llvm.sqrt.f64(double %square)
  %cosine = call double @cos(double %angle)
  %sine = call double @sin(double %angle)
  %first = fmul double %cosine, %radius
  %later = fmul double %sine, %radius
  %boxed = call ptr @PyFloat_FromDouble(double %later)
  call i32 @PyDict_SetItem(ptr %attributes, ptr %name, ptr %boxed)
  call void @Py_DecRef(ptr %boxed)
  ret double %first
}

declare double @log(double)

declare double @cos(double)

declare double @sin(double)

declare double @llvm.sqrt.f64(double)

declare i64 @llvm.fshr.i64(i64, i64, i64)

declare i64 @llvm.ctlz.i64(i64, i1)

declare ptr @PyObject_GenericGetDict(ptr, ptr)

declare ptr @PyDict_GetItemWithError(ptr, ptr)

declare i32 @PyDict_SetItem(ptr, ptr, ptr)

declare double @PyFloat_AsDouble(ptr)

declare ptr @PyFloat_FromDouble(double)

declare void @Py_DecRef(ptr)
