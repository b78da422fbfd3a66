; Long loops call this every few milliseconds. It lets other Python threads run, and about four
; times a second it takes the GIL back to run signal handlers, so that Ctrl-C works.

declare i32 @clock_gettime(i32, ptr)
declare i32 @PyErr_CheckSignals()

; Whether to go on. If not, a handler has raised. `last_check` is a time in nanoseconds, or zero.
define i1 @sw_poll(ptr %context, ptr %last_check) cold {
  %clock = alloca { i64, i64 }
  call i32 @clock_gettime(i32 0, ptr %clock)
  %time = load { i64, i64 }, ptr %clock
  %seconds = extractvalue { i64, i64 } %time, 0
  %fraction = extractvalue { i64, i64 } %time, 1
  %whole = mul i64 %seconds, 1000000000
  %now = add i64 %whole, %fraction
  %before = load i64, ptr %last_check
  %elapsed = sub i64 %now, %before
  %due = icmp ugt i64 %elapsed, 250000000
  br i1 %due, label %check, label %proceed
check:
  store i64 %now, ptr %last_check
  call void @sw_retake_gil(ptr %context)
  %outcome = call i32 @PyErr_CheckSignals()
  %raised = icmp ne i32 %outcome, 0
  br i1 %raised, label %stop, label %proceed
proceed:
  call void @sw_release_gil(ptr %context)
  ret i1 true
stop:
  ret i1 false
}
