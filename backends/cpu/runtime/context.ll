; The context of a call, or of one task on the pool: the GIL, and reasons to stop.

; the saved thread state if the GIL is released, the time of the last look at signals, the task's
; number from 1, the call's context if the task is on its thread, and the integers of an error
%Context = type { ptr, i64, i64, ptr, [0 x i64] }

declare i32 @clock_gettime(i32, ptr)
declare i32 @PyErr_CheckSignals()
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)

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
  call void @tell_tracemalloc()
  ret void
}

define internal i64 @nanoseconds() {
  %clock = alloca { i64, i64 }
  call i32 @clock_gettime(i32 1, ptr %clock)  ; CLOCK_MONOTONIC
  %time = load { i64, i64 }, ptr %clock
  %seconds = extractvalue { i64, i64 } %time, 0
  %fraction = extractvalue { i64, i64 } %time, 1
  %whole = mul i64 %seconds, 1000000000
  %now = add i64 %whole, %fraction
  ret i64 %now
}

; Lets other Python threads run once the call has taken 5 ms, and takes the GIL back four times
; a second to run signal handlers, so that Ctrl-C works. False if a handler has raised.
define internal i1 @poll_call(ptr %context) {
  %now = call i64 @nanoseconds()
  %last_at = getelementptr %Context, ptr %context, i32 0, i32 1
  %last = load i64, ptr %last_at
  %is_first = icmp eq i64 %last, 0
  %since = select i1 %is_first, i64 %now, i64 %last
  store i64 %since, ptr %last_at
  %elapsed = sub i64 %now, %since
  %is_long = icmp ugt i64 %elapsed, 5000000
  br i1 %is_long, label %measure, label %proceed
measure:
  %is_due = icmp ugt i64 %elapsed, 250000000
  br i1 %is_due, label %check, label %share
check:
  store i64 %now, ptr %last_at
  call void @sw_retake_gil(ptr %context)
  %outcome = call i32 @PyErr_CheckSignals()
  %raised = icmp ne i32 %outcome, 0
  br i1 %raised, label %stop, label %share
share:
  call void @sw_release_gil(ptr %context)
  br label %proceed
proceed:
  ret i1 true
stop:
  ret i1 false
}

; Whether a loop is to go on. Long loops ask every few milliseconds.
define i1 @sw_poll(ptr %context) cold {
  %task_at = getelementptr %Context, ptr %context, i32 0, i32 2
  %task = load i64, ptr %task_at
  %is_call = icmp eq i64 %task, 0
  br i1 %is_call, label %in_call, label %in_task
in_call:
  %proceed = call i1 @poll_call(ptr %context)
  ret i1 %proceed
in_task:
  %call_at = getelementptr %Context, ptr %context, i32 0, i32 3
  %call = load ptr, ptr %call_at
  call void @poll_job(ptr %call)
  %is_needed = call i1 @is_needed(i64 %task)
  ret i1 %is_needed
}
