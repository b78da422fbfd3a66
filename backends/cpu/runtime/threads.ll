; The thread pool. It runs one job at a time; a caller that finds it busy works alone.
; The unclaimed tasks are a range in one word. The caller claims from its front and workers from
; its back, so a thread tends to meet the data it had last time. Nobody waits for a worker that
; has claimed nothing, and a job's fields are read only after a claim, while it cannot end.

@sw_thread_count = global i64 1
@busy = internal global i32 0, align 64
@workers = internal global i64 0
@job_function = internal global ptr null
@job_context = internal global ptr null
@job_closure = internal global ptr null
@job_status = internal global i32 0
@unclaimed = internal global i64 0, align 64  ; end << 32 | start
@unfinished = internal global i64 0, align 64
@sleepers = internal global i32 0, align 64
@mutex = internal global [128 x i8] zeroinitializer, align 64
@wake = internal global [128 x i8] zeroinitializer, align 64

declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_mutex_init(ptr, ptr)
declare i32 @pthread_mutex_lock(ptr)
declare i32 @pthread_mutex_unlock(ptr)
declare i32 @pthread_cond_init(ptr, ptr)
declare i32 @pthread_cond_wait(ptr, ptr)
declare i32 @pthread_cond_broadcast(ptr)
declare i32 @sched_yield()

; Called at the start, and in the child after a fork, which has none of the workers.
define void @sw_reset_pool() {
  store i32 0, ptr @busy
  store i64 0, ptr @workers
  store i64 0, ptr @unclaimed
  store i32 0, ptr @sleepers
  call i32 @pthread_mutex_init(ptr @mutex, ptr null)
  call i32 @pthread_cond_init(ptr @wake, ptr null)
  ret void
}

define internal i1 @has_tasks(i64 %range) alwaysinline {
  %start = and i64 %range, u0xffffffff
  %end = lshr i64 %range, 32
  %some = icmp ult i64 %start, %end
  ret i1 %some
}

define internal void @run_tasks(i1 %from_back) {
  br label %look
look:
  %range = load atomic i64, ptr @unclaimed acquire, align 8
  %some = call i1 @has_tasks(i64 %range)
  br i1 %some, label %claim, label %done
claim:
  %change = select i1 %from_back, i64 -4294967296, i64 1
  %rest = add i64 %range, %change
  %swap = cmpxchg ptr @unclaimed, i64 %range, i64 %rest acq_rel monotonic
  %claimed = extractvalue { i64, i1 } %swap, 1
  br i1 %claimed, label %run, label %look
run:
  %first = and i64 %range, u0xffffffff
  %last = lshr i64 %rest, 32
  %task = select i1 %from_back, i64 %last, i64 %first
  %function = load ptr, ptr @job_function
  %context = load ptr, ptr @job_context
  %closure = load ptr, ptr @job_closure
  %status = call i32 %function(ptr %context, ptr %closure, i64 %task)
  atomicrmw umax ptr @job_status, i32 %status monotonic
  atomicrmw sub ptr @unfinished, i64 1 release
  br label %look
done:
  ret void
}

define internal i1 @is_wanted(i64 %worker) alwaysinline {
  %range = load atomic i64, ptr @unclaimed seq_cst, align 8
  %some = call i1 @has_tasks(i64 %range)
  %threads = load atomic i64, ptr @sw_thread_count monotonic, align 8
  %allowed = icmp slt i64 %worker, %threads
  %wanted = and i1 %some, %allowed
  ret i1 %wanted
}

; Spinning yields the core: OpenBLAS's threads spin too, and would otherwise be starved or starve us.
define internal ptr @work(ptr %number) {
entry:
  %worker = ptrtoint ptr %number to i64
  br label %spin
spin:
  %spins = phi i32 [ 0, %entry ], [ 0, %run ], [ %more, %yield ], [ 0, %woken ]
  %wanted = call i1 @is_wanted(i64 %worker)
  br i1 %wanted, label %run, label %yield
run:
  call void @run_tasks(i1 true)
  br label %spin
yield:
  call i32 @sched_yield()
  %more = add i32 %spins, 1
  %patient = icmp ult i32 %more, 1000
  br i1 %patient, label %spin, label %retire
retire:
  call i32 @pthread_mutex_lock(ptr @mutex)
  atomicrmw add ptr @sleepers, i32 1 seq_cst
  br label %check
check:
  %called = call i1 @is_wanted(i64 %worker)
  br i1 %called, label %woken, label %sleep
sleep:
  call i32 @pthread_cond_wait(ptr @wake, ptr @mutex)
  %threads = load atomic i64, ptr @sw_thread_count monotonic, align 8
  %allowed = icmp slt i64 %worker, %threads
  br i1 %allowed, label %woken, label %check
woken:
  atomicrmw sub ptr @sleepers, i32 1 seq_cst
  call i32 @pthread_mutex_unlock(ptr @mutex)
  br label %spin
}

; Workers are numbered from 1. One that cannot be started only leaves more for the others.
define internal void @start_workers(i64 %threads) {
  %handle = alloca ptr
  br label %test
test:
  %started = load i64, ptr @workers
  %worker = add i64 %started, 1
  %short = icmp slt i64 %worker, %threads
  br i1 %short, label %start, label %done
start:
  store i64 %worker, ptr @workers
  %number = inttoptr i64 %worker to ptr
  call i32 @pthread_create(ptr %handle, ptr null, ptr @work, ptr %number)
  br label %test
done:
  ret void
}

define i32 @sw_parallel(ptr %context, ptr %function, ptr %closure, i64 %count) {
entry:
  %shared = icmp sgt i64 %count, 1
  br i1 %shared, label %measure, label %alone
measure:                                     ; Retaking the GIL can cost 5 ms, so short work keeps it.
  %long = icmp sge i64 %count, 16
  br i1 %long, label %unlock, label %ask
unlock:
  call void @sw_release_gil(ptr %context)
  br label %ask
ask:
  %threads = load atomic i64, ptr @sw_thread_count monotonic, align 8
  %several = icmp sgt i64 %threads, 1
  br i1 %several, label %acquire, label %alone
acquire:
  %swap = cmpxchg ptr @busy, i32 0, i32 1 acquire monotonic
  %acquired = extractvalue { i32, i1 } %swap, 1
  br i1 %acquired, label %publish, label %alone
publish:
  call void @start_workers(i64 %threads)
  store ptr %function, ptr @job_function
  store ptr %context, ptr @job_context
  store ptr %closure, ptr @job_closure
  store i32 0, ptr @job_status
  store i64 %count, ptr @unfinished
  %range = shl i64 %count, 32
  store atomic i64 %range, ptr @unclaimed seq_cst, align 8
  %asleep = load atomic i32, ptr @sleepers seq_cst, align 4
  %any_asleep = icmp ne i32 %asleep, 0
  br i1 %any_asleep, label %rouse, label %help
rouse:
  call i32 @pthread_mutex_lock(ptr @mutex)
  call i32 @pthread_cond_broadcast(ptr @wake)
  call i32 @pthread_mutex_unlock(ptr @mutex)
  br label %help
help:
  call void @run_tasks(i1 false)
  br label %wait
wait:
  %left = load atomic i64, ptr @unfinished acquire, align 8
  %finished = icmp eq i64 %left, 0
  br i1 %finished, label %leave, label %yield
yield:
  call i32 @sched_yield()
  br label %wait
leave:
  %outcome = load i32, ptr @job_status
  store atomic i32 0, ptr @busy release, align 4
  ret i32 %outcome
alone:
  %task = phi i64 [ 0, %entry ], [ 0, %ask ], [ 0, %acquire ], [ %next, %run ]
  %status = phi i32 [ 0, %entry ], [ 0, %ask ], [ 0, %acquire ], [ %latest, %run ]
  %remaining = icmp slt i64 %task, %count
  %healthy = icmp eq i32 %status, 0
  %proceed = and i1 %remaining, %healthy
  br i1 %proceed, label %run, label %done
run:
  %latest = call i32 %function(ptr %context, ptr %closure, i64 %task)
  %next = add i64 %task, 1
  br label %alone
done:
  ret i32 %status
}
