; Pending Python exceptions: those of guards, and those of the inner loops of ufuncs.

@sw_came_from_handler = global ptr null      ; the Python function in backends/signals.py
@exception_offset = internal global i64 0
@PyExc_Exception = external global ptr

declare void @PyErr_Clear()
declare i32 @PyErr_ExceptionMatches(ptr)
declare void @PyErr_Fetch(ptr, ptr, ptr)
declare ptr @PyErr_Occurred()
declare void @PyErr_Restore(ptr, ptr, ptr)
declare void @PyErr_SetObject(ptr, ptr)
declare i32 @PyGILState_Ensure()
declare ptr @PyGILState_GetThisThreadState()
declare void @PyGILState_Release(i32)
declare ptr @PyInterpreterState_Main()
declare ptr @PyThreadState_New(ptr)
declare i32 @Py_IsInitialized()

; A guard that raises has only failed. But a signal's handler may run in a guard that is written in
; Python, and what it raises must stand: then this gives false.
define internal i1 @clear_guard_error() {
entry:
  %type_at = alloca ptr
  %value_at = alloca ptr
  %traceback_at = alloca ptr
  %pending = call ptr @PyErr_Occurred()
  %is_clear = icmp eq ptr %pending, null
  br i1 %is_clear, label %yes, label %classify
classify:
  %ordinary = load ptr, ptr @PyExc_Exception
  %matches = call i32 @PyErr_ExceptionMatches(ptr %ordinary)
  %is_ordinary = icmp ne i32 %matches, 0
  br i1 %is_ordinary, label %fetch, label %no
fetch:
  call void @PyErr_Fetch(ptr %type_at, ptr %value_at, ptr %traceback_at)
  %type = load ptr, ptr %type_at
  %value = load ptr, ptr %value_at
  %traceback = load ptr, ptr %traceback_at
  %has_frames = icmp ne ptr %traceback, null
  br i1 %has_frames, label %ask, label %drop
ask:
  %judge = load ptr, ptr @sw_came_from_handler
  %answer = call ptr @PyObject_Vectorcall(ptr %judge, ptr %traceback_at, i64 1, ptr null)
  call void @Py_DecRef(ptr %answer)
  %answered = icmp ne ptr %answer, null
  %is_not_false = icmp ne ptr %answer, @_Py_FalseStruct
  %stands = and i1 %answered, %is_not_false
  br i1 %stands, label %restore, label %drop
restore:
  call void @PyErr_Restore(ptr %type, ptr %value, ptr %traceback)
  br label %no
drop:
  %is_cleared = phi i1 [ true, %fetch ], [ %answered, %ask ]
  call void @Py_DecRef(ptr %type)
  call void @Py_DecRef(ptr %value)
  call void @Py_DecRef(ptr %traceback)
  ret i1 %is_cleared
yes:
  ret i1 true
no:
  ret i1 false
}

; PyErr_Occurred needs the GIL, which can take 5 ms to get. So we read the field that it reads, whose
; place varies with the version: it is the first that comes to hold a raised exception or its type.
define i32 @sw_find_exception_field(ptr %type, ptr %exception) {
entry:
  %state = call ptr @PyGILState_GetThisThreadState()
  call void @PyErr_SetObject(ptr %type, ptr %exception)
  br label %look
look:
  %offset = phi i64 [ 0, %entry ], [ %next, %look ]
  %field = getelementptr i8, ptr %state, i64 %offset
  %held = load ptr, ptr %field
  %is_type = icmp eq ptr %held, %type
  %is_exception = icmp eq ptr %held, %exception
  %found = or i1 %is_type, %is_exception
  %next = add i64 %offset, 8
  %is_last = icmp uge i64 %next, 192
  %stops = or i1 %found, %is_last
  br i1 %stops, label %done, label %look
done:
  call void @PyErr_Clear()
  store i64 %offset, ptr @exception_offset
  %left = load ptr, ptr %field
  %is_cleared = icmp eq ptr %left, null
  %is_field = and i1 %found, %is_cleared
  %result = zext i1 %is_field to i32
  ret i32 %result
}

define internal i1 @is_on_worker(ptr %context) {
  %task_at = getelementptr %Context, ptr %context, i32 0, i32 2
  %call_at = getelementptr %Context, ptr %context, i32 0, i32 3
  %task = load i64, ptr %task_at
  %call = load ptr, ptr %call_at
  %is_task = icmp ne i64 %task, 0
  %is_away = icmp eq ptr %call, null
  %is_worker = and i1 %is_task, %is_away
  ret i1 %is_worker
}

; The status before an inner loop that may be on a worker. Unless the worker has a thread state,
; a loop that raises makes a passing one, and the exception goes with it.
define i32 @sw_before_inner_loop(ptr %context) {
  %is_worker = call i1 @is_on_worker(ptr %context)
  br i1 %is_worker, label %check, label %ready
check:
  %running = call i32 @Py_IsInitialized()
  %is_running = icmp ne i32 %running, 0
  br i1 %is_running, label %look, label %refuse
look:
  %state = call ptr @PyGILState_GetThisThreadState()
  %has_state = icmp ne ptr %state, null
  br i1 %has_state, label %ready, label %make
make:
  %interpreter = call ptr @PyInterpreterState_Main()
  %new = call ptr @PyThreadState_New(ptr %interpreter)
  %made = icmp ne ptr %new, null
  br i1 %made, label %ready, label %refuse
ready:
  ret i32 0
refuse:
  ret i32 -1                                 ; LEFT_TO_CALLER
}

; The status after any inner loop. A worker leaves the task to the caller, who then raises.
define i32 @sw_after_inner_loop(ptr %context) {
  %state = call ptr @PyGILState_GetThisThreadState()
  %has_state = icmp ne ptr %state, null
  br i1 %has_state, label %look, label %fine
look:
  %offset = load i64, ptr @exception_offset
  %field = getelementptr i8, ptr %state, i64 %offset
  %pending = load ptr, ptr %field
  %is_clear = icmp eq ptr %pending, null
  br i1 %is_clear, label %fine, label %locate
locate:
  %is_worker = call i1 @is_on_worker(ptr %context)
  br i1 %is_worker, label %hand_back, label %on_caller
hand_back:
  %gil = call i32 @PyGILState_Ensure()
  call void @PyErr_Clear()
  call void @PyGILState_Release(i32 %gil)
  ret i32 -1                                 ; LEFT_TO_CALLER
on_caller:
  %call_at = getelementptr %Context, ptr %context, i32 0, i32 3
  %call = load ptr, ptr %call_at
  %is_in_job = icmp ne ptr %call, null
  br i1 %is_in_job, label %stop_job, label %raised
stop_job:                                    ; No Python may run here until the exception is raised.
  call void @fail(i64 0, i32 2, ptr %call)
  br label %raised
raised:
  ret i32 2                                  ; PYTHON_EXCEPTION
fine:
  ret i32 0
}
