; What native entries need of CPython and NumPy. All but sw_release_gil need the GIL.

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

declare ptr @PyArray_NewFromDescr(ptr, ptr, i32, ptr, ptr, ptr, i32, ptr)
declare i32 @PyArray_SetBaseObject(ptr, ptr)
declare i32 @PyObject_RichCompareBool(ptr, ptr, i32)
declare i32 @PyTraceMalloc_Track(i32, ptr, i64)
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare void @Py_IncRef(ptr)
declare void @Py_DecRef(ptr)

define void @sw_release_gil(ptr %context) {
  %saved = load ptr, ptr %context
  %held = icmp eq ptr %saved, null
  br i1 %held, label %release, label %done
release:
  %state = call ptr @PyEval_SaveThread()
  store ptr %state, ptr %context
  br label %done
done:
  ret void
}

define void @sw_retake_gil(ptr %context) {
  %saved = load ptr, ptr %context
  %held = icmp eq ptr %saved, null
  br i1 %held, label %done, label %retake
retake:
  call void @PyEval_RestoreThread(ptr %saved)
  store ptr null, ptr %context
  br label %done
done:
  ret void
}

define void @sw_drop_references(ptr %objects, i64 %count) {
entry:
  br label %test
test:
  %k = phi i64 [ 0, %entry ], [ %next, %drop ]
  %more = icmp slt i64 %k, %count
  br i1 %more, label %drop, label %done
drop:
  %slot = getelementptr ptr, ptr %objects, i64 %k
  %object = load ptr, ptr %slot
  call void @Py_DecRef(ptr %object)
  %next = add i64 %k, 1
  br label %test
done:
  ret void
}

; Whether an object is exactly an ndarray of this dtype and rank, with these of the masked flags.
define i1 @sw_is_array(ptr %object, ptr %dtype, i32 %rank, i32 %mask, i32 %flags) {
  %type_at = getelementptr %Array, ptr %object, i32 0, i32 1
  %type = load ptr, ptr %type_at
  %is_array = icmp eq ptr %type, @PyArray_Type
  br i1 %is_array, label %inspect, label %no
inspect:
  %rank_at = getelementptr %Array, ptr %object, i32 0, i32 3
  %dtype_at = getelementptr %Array, ptr %object, i32 0, i32 7
  %flags_at = getelementptr %Array, ptr %object, i32 0, i32 8
  %its_rank = load i32, ptr %rank_at
  %its_dtype = load ptr, ptr %dtype_at
  %its_flags = load i32, ptr %flags_at
  %masked = and i32 %its_flags, %mask
  %equality = call i32 @PyObject_RichCompareBool(ptr %its_dtype, ptr %dtype, i32 2)
  %same_rank = icmp eq i32 %its_rank, %rank
  %same_flags = icmp eq i32 %masked, %flags
  %same_dtype = icmp eq i32 %equality, 1
  %same_form = and i1 %same_rank, %same_flags
  %same = and i1 %same_form, %same_dtype
  ret i1 %same
no:
  ret i1 false
}

; The addresses of an array's lowest byte and of the one past its highest. Equal if it is empty.
define internal { i64, i64 } @extent(ptr %array, i64 %item_size) {
entry:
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

define i1 @sw_are_apart(ptr %one, i64 %one_item_size, ptr %other, i64 %other_item_size) {
  %a = call { i64, i64 } @extent(ptr %one, i64 %one_item_size)
  %b = call { i64, i64 } @extent(ptr %other, i64 %other_item_size)
  %a_low = extractvalue { i64, i64 } %a, 0
  %a_high = extractvalue { i64, i64 } %a, 1
  %b_low = extractvalue { i64, i64 } %b, 0
  %b_high = extractvalue { i64, i64 } %b, 1
  %below = icmp ule i64 %a_high, %b_low
  %above = icmp ule i64 %b_high, %a_low
  %apart = or i1 %below, %above
  ret i1 %apart
}

define ptr @sw_new_array(ptr %dtype, i32 %rank, ptr %shape, ptr %strides, ptr %data, i32 %flags) {
  call void @Py_IncRef(ptr %dtype)
  %array = call ptr @PyArray_NewFromDescr(ptr @PyArray_Type, ptr %dtype, i32 %rank, ptr %shape,
                                          ptr %strides, ptr %data, i32 %flags, ptr null)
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
  %capacity_at = getelementptr %Header, ptr %data, i32 -1, i32 3
  %capacity = load i64, ptr %capacity_at
  call i32 @PyTraceMalloc_Track(i32 389047, ptr %data, i64 %capacity)  ; numpy.lib.tracemalloc_domain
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
