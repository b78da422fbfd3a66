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
