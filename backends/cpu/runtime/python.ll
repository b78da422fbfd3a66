; What native entries need of CPython and NumPy. All of it needs the GIL.

; reference count, type, data, rank, shape, strides, base, dtype, flags, weak references,
; buffer information, memory handler
%Array = type { i64, ptr, ptr, i32, ptr, ptr, ptr, ptr, i32, ptr, ptr, ptr }

; Results own their data, which NumPy resizes and frees through this PyDataMem_Handler.
@sw_handler = global { [10 x i8], [117 x i8], i8, ptr, ptr, ptr, ptr, ptr } {
  [10 x i8] c"stridewise", [117 x i8] zeroinitializer, i8 1,
  ptr null, ptr @sw_malloc, ptr null, ptr @sw_realloc, ptr @sw_free
}
@sw_handler_capsule = global ptr null
@PyArray_Type = external global i8
@_Py_FalseStruct = external global i8

declare ptr @PyArray_NewFromDescr(ptr, ptr, i32, ptr, ptr, ptr, i32, ptr)
declare i32 @PyArray_SetBaseObject(ptr, ptr)
declare ptr @PyBytes_FromStringAndSize(ptr, i64)
declare i32 @PyContextVar_Get(ptr, ptr, ptr)
declare ptr @PyLong_FromLongLong(i64)
declare ptr @PyObject_CallFunctionObjArgs(ptr, ...)
declare ptr @PyObject_Vectorcall(ptr, ptr, i64, ptr)
declare ptr @PySequence_GetItem(ptr, i64)
declare ptr @PyTuple_New(i64)
declare i32 @PyTuple_SetItem(ptr, i64, ptr)
declare i32 @PyObject_RichCompareBool(ptr, ptr, i32)
declare void @Py_IncRef(ptr)
declare void @Py_DecRef(ptr)

; An entry's last act is a jump to one of these three, which give up its reference to its own code.
define ptr @sw_leave(ptr %self, ptr %result, i64 %count, ptr %keywords) {
  call void @Py_DecRef(ptr %self)
  ret ptr %result
}

define ptr @sw_pass_on(ptr %self, ptr %arguments, i64 %count, ptr %keywords) {
  %is_miss = call i1 @clear_guard_error()
  br i1 %is_miss, label %pass, label %interrupted
interrupted:
  call void @Py_DecRef(ptr %self)
  ret ptr null
pass:
  %next = call ptr @PySequence_GetItem(ptr %self, i64 0)
  call void @Py_DecRef(ptr %self)
  %result = call ptr @PyObject_Vectorcall(ptr %next, ptr %arguments, i64 %count, ptr %keywords)
  call void @Py_DecRef(ptr %next)
  ret ptr %result
}

define ptr @sw_decline(ptr %self, ptr %arguments, i64 %count, ptr %keywords) {
  %instead = call ptr @PySequence_GetItem(ptr %self, i64 1)
  call void @Py_DecRef(ptr %self)
  %result = call ptr @PyObject_Vectorcall(ptr %instead, ptr %arguments, i64 %count, ptr %keywords)
  call void @Py_DecRef(ptr %instead)
  ret ptr %result
}

; Whether NumPy's error state has none of these bits. Its variable holds a capsule, which points to
; the modes.
define i1 @sw_is_quiet(ptr %variable, i32 %bits) {
  %capsule_at = alloca ptr
  call i32 @PyContextVar_Get(ptr %variable, ptr null, ptr %capsule_at)
  %capsule = load ptr, ptr %capsule_at
  %pointer_at = getelementptr i8, ptr %capsule, i64 16
  %modes_at = load ptr, ptr %pointer_at
  %modes = load i32, ptr %modes_at
  call void @Py_DecRef(ptr %capsule)
  %reported = and i32 %modes, %bits
  %is_quiet = icmp eq i32 %reported, 0
  ret i1 %is_quiet
}

; The first slot owns nothing.
define void @sw_drop_references(ptr %objects, i64 %count) {
entry:
  br label %drop
drop:
  %k = phi i64 [ 1, %entry ], [ %next, %drop ]
  %slot = getelementptr ptr, ptr %objects, i64 %k
  %object = load ptr, ptr %slot
  call void @Py_DecRef(ptr %object)
  %next = add i64 %k, 1
  %more = icmp slt i64 %next, %count
  br i1 %more, label %drop, label %done
done:
  ret void
}

; function, detail, the slots of two operands, and the position of the result among those held.
%Step = type { ptr, ptr, i32, i32, i32 }

; A slot is 4 * position + row. The frame points to the known objects, the arguments and the held.
define i1 @sw_run_steps(ptr %steps, i64 %count, ptr %frame) {
entry:
  %held_at = getelementptr ptr, ptr %frame, i64 2
  %held = load ptr, ptr %held_at
  %end = getelementptr %Step, ptr %steps, i64 %count
  br label %run
run:
  %at = phi ptr [ %steps, %entry ], [ %next, %advance ]
  %step = load %Step, ptr %at
  %function = extractvalue %Step %step, 0
  %detail = extractvalue %Step %step, 1
  %first_slot = extractvalue %Step %step, 2
  %second_slot = extractvalue %Step %step, 3
  %position = extractvalue %Step %step, 4
  %first_row = and i32 %first_slot, 3
  %first_position = lshr i32 %first_slot, 2
  %first_row_at = getelementptr ptr, ptr %frame, i32 %first_row
  %firsts = load ptr, ptr %first_row_at
  %first_at = getelementptr ptr, ptr %firsts, i32 %first_position
  %first = load ptr, ptr %first_at
  %second_row = and i32 %second_slot, 3
  %second_position = lshr i32 %second_slot, 2
  %second_row_at = getelementptr ptr, ptr %frame, i32 %second_row
  %seconds = load ptr, ptr %second_row_at
  %second_at = getelementptr ptr, ptr %seconds, i32 %second_position
  %second = load ptr, ptr %second_at
  %slot = getelementptr ptr, ptr %held, i32 %position
  %result = call ptr %function(ptr %first, ptr %second, ptr %slot, ptr %detail)
  store ptr %result, ptr %slot
  %passed = icmp ne ptr %result, null
  br i1 %passed, label %advance, label %done
advance:
  %next = getelementptr %Step, ptr %at, i64 1
  %more = icmp ne ptr %next, %end
  br i1 %more, label %run, label %done
done:
  ret i1 %passed
}

; Two steps on the `count` objects that are held just before their own slot.
define ptr @sw_call(ptr %function, ptr %unused, ptr %slot, i64 %count) {
  %back = sub i64 0, %count
  %arguments = getelementptr ptr, ptr %slot, i64 %back
  %result = call ptr @PyObject_Vectorcall(ptr %function, ptr %arguments, i64 %count, ptr null)
  ret ptr %result
}

define ptr @sw_pack(ptr %function, ptr %unused, ptr %slot, i64 %count) {
entry:
  %tuple = call ptr @PyTuple_New(i64 %count)
  %made = icmp ne ptr %tuple, null
  %filled = icmp ne i64 %count, 0
  %needed = and i1 %made, %filled
  br i1 %needed, label %move, label %done
move:
  %left = phi i64 [ %count, %entry ], [ %k, %move ]
  %past = phi ptr [ %slot, %entry ], [ %at, %move ]
  %k = sub i64 %left, 1
  %at = getelementptr ptr, ptr %past, i64 -1
  %item = load ptr, ptr %at
  store ptr null, ptr %at
  call i32 @PyTuple_SetItem(ptr %tuple, i64 %k, ptr %item)
  %more = icmp ne i64 %k, 0
  br i1 %more, label %move, label %done
done:
  ret ptr %tuple
}

; Steps that only check. Each gives null, or a pointer that it does not own.
define ptr @sw_same(ptr %object, ptr %expected) {
  %same = icmp eq ptr %object, %expected
  %result = select i1 %same, ptr %object, ptr null
  ret ptr %result
}

define ptr @sw_has_type(ptr %object, ptr %expected) {
  %type_at = getelementptr %Array, ptr %object, i32 0, i32 1
  %type = load ptr, ptr %type_at
  %same = icmp eq ptr %type, %expected
  %result = select i1 %same, ptr %object, ptr null
  ret ptr %result
}

define ptr @sw_equal(ptr %object, ptr %expected) {
  %type_at = getelementptr %Array, ptr %expected, i32 0, i32 1
  %type = load ptr, ptr %type_at
  %typed = call ptr @sw_has_type(ptr %object, ptr %type)
  %is_typed = icmp ne ptr %typed, null
  br i1 %is_typed, label %compare, label %no
compare:
  %equality = call i32 @PyObject_RichCompareBool(ptr %object, ptr %expected, i32 2)
  %equal = icmp eq i32 %equality, 1
  %result = select i1 %equal, ptr %object, ptr null
  ret ptr %result
no:
  ret ptr null
}

; Exactly an ndarray of this dtype and form: a rank, a mask and the masked flags, then each axis's
; size and stride in bytes. The lowest i64 matches anything, and so does a stride that is not used.
define ptr @sw_expect_array(ptr %object, ptr %dtype, ptr %slot, ptr %form) {
entry:
  %type_at = getelementptr %Array, ptr %object, i32 0, i32 1
  %type = load ptr, ptr %type_at
  %is_array = icmp eq ptr %type, @PyArray_Type
  br i1 %is_array, label %inspect, label %no
inspect:
  %array = load %Array, ptr %object
  %wanted = load [3 x i64], ptr %form
  %rank = extractvalue [3 x i64] %wanted, 0
  %mask = extractvalue [3 x i64] %wanted, 1
  %flags = extractvalue [3 x i64] %wanted, 2
  %narrow_rank = extractvalue %Array %array, 3
  %shape = extractvalue %Array %array, 4
  %strides = extractvalue %Array %array, 5
  %its_dtype = extractvalue %Array %array, 7
  %narrow_flags = extractvalue %Array %array, 8
  %its_rank = zext i32 %narrow_rank to i64
  %its_flags = zext i32 %narrow_flags to i64
  %masked = and i64 %its_flags, %mask
  %same_rank = icmp eq i64 %its_rank, %rank
  %same_flags = icmp eq i64 %masked, %flags
  %same_form = and i1 %same_rank, %same_flags
  br i1 %same_form, label %test, label %no
test:
  %axis = phi i64 [ 0, %inspect ], [ %next, %measure ]
  %is_empty = phi i1 [ false, %inspect ], [ %now_empty, %measure ]
  %strides_fit = phi i1 [ true, %inspect ], [ %still_fit, %measure ]
  %more = icmp slt i64 %axis, %rank
  br i1 %more, label %measure, label %measured
measure:
  %pairs = getelementptr i64, ptr %form, i64 3
  %pair_at = getelementptr [2 x i64], ptr %pairs, i64 %axis
  %pair = load [2 x i64], ptr %pair_at
  %size = extractvalue [2 x i64] %pair, 0
  %stride = extractvalue [2 x i64] %pair, 1
  %size_at = getelementptr i64, ptr %shape, i64 %axis
  %stride_at = getelementptr i64, ptr %strides, i64 %axis
  %its_size = load i64, ptr %size_at
  %its_stride = load i64, ptr %stride_at
  %any_size = icmp eq i64 %size, u0x8000000000000000
  %same_size = icmp eq i64 %size, %its_size
  %size_fits = or i1 %any_size, %same_size
  %any_stride = icmp eq i64 %stride, u0x8000000000000000
  %same_stride = icmp eq i64 %stride, %its_stride
  %is_unit = icmp eq i64 %its_size, 1
  %matches = or i1 %any_stride, %same_stride
  %stride_fits = or i1 %matches, %is_unit
  %still_fit = and i1 %strides_fit, %stride_fits
  %is_zero = icmp eq i64 %its_size, 0
  %now_empty = or i1 %is_empty, %is_zero
  %next = add i64 %axis, 1
  br i1 %size_fits, label %test, label %no
measured:
  %fits = or i1 %strides_fit, %is_empty
  br i1 %fits, label %identify, label %no
identify:
  %same_dtype = icmp eq ptr %its_dtype, %dtype
  br i1 %same_dtype, label %yes, label %compare
compare:
  %equality = call i32 @PyObject_RichCompareBool(ptr %its_dtype, ptr %dtype, i32 2)
  %equal = icmp eq i32 %equality, 1
  br i1 %equal, label %yes, label %no
yes:
  ret ptr %object
no:
  ret ptr null
}

; The addresses of an array's lowest byte and of the one past its highest. Equal if it is empty.
define internal { i64, i64 } @extent(ptr %array) {
entry:
  %dtype_at = getelementptr %Array, ptr %array, i32 0, i32 7
  %dtype = load ptr, ptr %dtype_at
  %item_size_at = getelementptr i8, ptr %dtype, i64 40
  %item_size = load i64, ptr %item_size_at
  %data_at = getelementptr %Array, ptr %array, i32 0, i32 2
  %rank_at = getelementptr %Array, ptr %array, i32 0, i32 3
  %shape_at = getelementptr %Array, ptr %array, i32 0, i32 4
  %strides_at = getelementptr %Array, ptr %array, i32 0, i32 5
  %first = load i64, ptr %data_at
  %rank = load i32, ptr %rank_at
  %shape = load ptr, ptr %shape_at
  %strides = load ptr, ptr %strides_at
  %past_first = add i64 %first, %item_size
  br label %test
test:
  %axis = phi i32 [ 0, %entry ], [ %next, %widen ]
  %low = phi i64 [ %first, %entry ], [ %lower, %widen ]
  %high = phi i64 [ %past_first, %entry ], [ %higher, %widen ]
  %more = icmp slt i32 %axis, %rank
  br i1 %more, label %widen, label %done
widen:
  %size_at = getelementptr i64, ptr %shape, i32 %axis
  %stride_at = getelementptr i64, ptr %strides, i32 %axis
  %size = load i64, ptr %size_at
  %stride = load i64, ptr %stride_at
  %steps = sub i64 %size, 1
  %reach = mul i64 %steps, %stride
  %down = call i64 @llvm.smin.i64(i64 %reach, i64 0)
  %up = call i64 @llvm.smax.i64(i64 %reach, i64 0)
  %lower = add i64 %low, %down
  %higher = add i64 %high, %up
  %next = add i32 %axis, 1
  %is_empty = icmp eq i64 %size, 0
  br i1 %is_empty, label %empty, label %test
done:
  %half = insertvalue { i64, i64 } poison, i64 %low, 0
  %both = insertvalue { i64, i64 } %half, i64 %high, 1
  ret { i64, i64 } %both
empty:
  ret { i64, i64 } zeroinitializer
}

; Whether none of the first `written` arrays shares memory with a later one. Where their extents
; overlap, the Python function `exactly` decides.
define i1 @sw_are_apart(ptr %arrays, i64 %count, i64 %written, ptr %exactly) {
entry:
  br label %choose
choose:
  %k = phi i64 [ 0, %entry ], [ %next, %chosen ]
  %one_at = getelementptr ptr, ptr %arrays, i64 %k
  %one = load ptr, ptr %one_at
  %a = call { i64, i64 } @extent(ptr %one)
  %a_low = extractvalue { i64, i64 } %a, 0
  %a_high = extractvalue { i64, i64 } %a, 1
  br label %test
test:
  %before = phi i64 [ %k, %choose ], [ %j, %compare ], [ %j, %ask ]
  %j = add i64 %before, 1
  %more = icmp slt i64 %j, %count
  br i1 %more, label %compare, label %chosen
compare:
  %other_at = getelementptr ptr, ptr %arrays, i64 %j
  %other = load ptr, ptr %other_at
  %b = call { i64, i64 } @extent(ptr %other)
  %b_low = extractvalue { i64, i64 } %b, 0
  %b_high = extractvalue { i64, i64 } %b, 1
  %below = icmp ule i64 %a_high, %b_low
  %above = icmp ule i64 %b_high, %a_low
  %apart = or i1 %below, %above
  br i1 %apart, label %test, label %ask
ask:
  %answer = call ptr (ptr, ...) @PyObject_CallFunctionObjArgs(ptr %exactly, ptr %one, ptr %other,
                                                              ptr null)
  call void @Py_DecRef(ptr %answer)
  %interleaved = icmp eq ptr %answer, @_Py_FalseStruct
  br i1 %interleaved, label %test, label %no
chosen:
  %next = add i64 %k, 1
  %remain = icmp slt i64 %next, %written
  br i1 %remain, label %choose, label %yes
yes:
  ret i1 true
no:
  ret i1 false
}

define ptr @sw_new_array(ptr %dtype, i32 %rank, ptr %shape, ptr %strides, ptr %data, i32 %flags) {
  call void @Py_IncRef(ptr %dtype)
  %array = call ptr @PyArray_NewFromDescr(ptr @PyArray_Type, ptr %dtype, i32 %rank, ptr %shape,
                                          ptr %strides, ptr %data, i32 %flags, ptr null)
  ret ptr %array
}

define ptr @sw_rank_zero_array(ptr %dtype, ptr %element, i64 %item_size) {
  %array = call ptr @sw_new_array(ptr %dtype, i32 0, ptr null, ptr null, ptr null, i32 0)
  %made = icmp ne ptr %array, null
  br i1 %made, label %fill, label %done
fill:
  %data_at = getelementptr %Array, ptr %array, i32 0, i32 2
  %data = load ptr, ptr %data_at
  call void @llvm.memcpy.p0.p0.i64(ptr %data, ptr %element, i64 %item_size, i1 false)
  br label %done
done:
  ret ptr %array
}

; An ndarray that takes over a block from sw_allocate. The block is freed if that fails.
define ptr @sw_own_array(ptr %dtype, i32 %rank, ptr %shape, ptr %strides, ptr %data) {
  %array = call ptr @sw_new_array(ptr %dtype, i32 %rank, ptr %shape, ptr %strides, ptr %data, i32 1024)
  %made = icmp ne ptr %array, null
  br i1 %made, label %own, label %failed
own:
  %flags_at = getelementptr %Array, ptr %array, i32 0, i32 8
  %flags = load i32, ptr %flags_at
  %owning = or i32 %flags, 4
  store i32 %owning, ptr %flags_at
  %handler_at = getelementptr %Array, ptr %array, i32 0, i32 11
  %handler = load ptr, ptr @sw_handler_capsule
  call void @Py_IncRef(ptr %handler)
  store ptr %handler, ptr %handler_at
  %size_at = getelementptr %Header, ptr %data, i32 -1, i32 5
  %size = load i64, ptr %size_at
  call void @track(ptr %data, i64 %size)
  ret ptr %array
failed:
  call void @sw_free(ptr null, ptr %data, i64 0)
  ret ptr null
}

; A view of an ndarray, which is writable if that is and `writable` has NumPy's flag.
define ptr @sw_view(ptr %dtype, i32 %rank, ptr %shape, ptr %strides, ptr %base, i64 %offset, i32 %writable) {
  %data_at = getelementptr %Array, ptr %base, i32 0, i32 2
  %flags_at = getelementptr %Array, ptr %base, i32 0, i32 8
  %first = load ptr, ptr %data_at
  %base_flags = load i32, ptr %flags_at
  %data = getelementptr i8, ptr %first, i64 %offset
  %flags = and i32 %base_flags, %writable
  %view = call ptr @sw_new_array(ptr %dtype, i32 %rank, ptr %shape, ptr %strides, ptr %data, i32 %flags)
  %made = icmp ne ptr %view, null
  br i1 %made, label %attach, label %done
attach:
  call void @Py_IncRef(ptr %base)
  call i32 @PyArray_SetBaseObject(ptr %view, ptr %base)
  br label %done
done:
  ret ptr %view
}
