; Calls from generated code into Python. This file builds on python.ll, and so sorts after it.

; Calls a Python function and drops the references to its arguments. A null argument is one that
; could not be made: its exception stands, and the result is null.
define ptr @sw_call_and_drop(ptr %function, ptr %arguments, i64 %count) {
entry:
  br label %test
test:
  %k = phi i64 [ 0, %entry ], [ %next, %inspect ]
  %more = icmp slt i64 %k, %count
  br i1 %more, label %inspect, label %call
inspect:
  %slot = getelementptr ptr, ptr %arguments, i64 %k
  %argument = load ptr, ptr %slot
  %next = add i64 %k, 1
  %exists = icmp ne ptr %argument, null
  br i1 %exists, label %test, label %done
call:
  %returned = call ptr @PyObject_Vectorcall(ptr %function, ptr %arguments, i64 %count, ptr null)
  br label %done
done:
  %result = phi ptr [ null, %inspect ], [ %returned, %call ]
  br label %release
release:
  %j = phi i64 [ 0, %done ], [ %following, %drop ]
  %remains = icmp slt i64 %j, %count
  br i1 %remains, label %drop, label %leave
drop:
  %held_at = getelementptr ptr, ptr %arguments, i64 %j
  %held = load ptr, ptr %held_at
  call void @Py_DecRef(ptr %held)
  %following = add i64 %j, 1
  br label %release
leave:
  ret ptr %result
}

; A tuple that takes over a C-contiguous ndarray of this dtype and shape, in which a negative size
; matches any. Null for any other object, whose reference is then still the caller's.
define ptr @sw_tuple_if_dense(ptr %object, ptr %dtype, i32 %rank, ptr %sizes) {
entry:
  %type_at = getelementptr %Array, ptr %object, i32 0, i32 1
  %type = load ptr, ptr %type_at
  %is_array = icmp eq ptr %type, @PyArray_Type
  br i1 %is_array, label %inspect, label %no
inspect:
  %rank_at = getelementptr %Array, ptr %object, i32 0, i32 3
  %shape_at = getelementptr %Array, ptr %object, i32 0, i32 4
  %dtype_at = getelementptr %Array, ptr %object, i32 0, i32 7
  %flags_at = getelementptr %Array, ptr %object, i32 0, i32 8
  %its_rank = load i32, ptr %rank_at
  %shape = load ptr, ptr %shape_at
  %its_dtype = load ptr, ptr %dtype_at
  %flags = load i32, ptr %flags_at
  %is_dense = trunc i32 %flags to i1
  %same_rank = icmp eq i32 %its_rank, %rank
  %same_dtype = icmp eq ptr %its_dtype, %dtype
  %same_form = and i1 %same_rank, %same_dtype
  %may_fit = and i1 %same_form, %is_dense
  br i1 %may_fit, label %test, label %no
test:
  %axis = phi i32 [ 0, %inspect ], [ %next, %compare ]
  %more = icmp slt i32 %axis, %rank
  br i1 %more, label %compare, label %make
compare:
  %size_at = getelementptr i64, ptr %shape, i32 %axis
  %wanted_at = getelementptr i64, ptr %sizes, i32 %axis
  %size = load i64, ptr %size_at
  %wanted = load i64, ptr %wanted_at
  %is_equal = icmp eq i64 %size, %wanted
  %is_free = icmp slt i64 %wanted, 0
  %fits = or i1 %is_equal, %is_free
  %next = add i32 %axis, 1
  br i1 %fits, label %test, label %no
make:
  %tuple = call ptr @PyTuple_New(i64 1)
  %made = icmp ne ptr %tuple, null
  br i1 %made, label %fill, label %no
fill:
  call i32 @PyTuple_SetItem(ptr %tuple, i64 0, ptr %object)
  ret ptr %tuple
no:
  ret ptr null
}
