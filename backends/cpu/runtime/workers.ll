; The pool's threads, which are numbered from 1: how they start, wait, sleep and wake.

@worker_count = internal global i64 0, align 64
@caller_cpu = internal global i32 -1

declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_detach(ptr)
declare i32 @pthread_mutex_init(ptr, ptr)
declare i32 @pthread_mutex_lock(ptr)
declare i32 @pthread_mutex_unlock(ptr)
declare i32 @pthread_setaffinity_np(ptr, i64, ptr)
declare i32 @sched_getaffinity(i32, i64, ptr)
declare i32 @sched_getcpu()
declare i32 @sched_yield()
declare i32 @sem_init(ptr, i32, i32)
declare i32 @sem_post(ptr)
declare i32 @sem_wait(ptr)

; Called at the start, and in the child after a fork, which has none of the other threads.
define void @sw_reset_pool() {
  call void @llvm.memset.p0.i64(ptr @threads, i8 0, i64 65536, i1 false)
  store i8 0, ptr @is_busy
  store i64 0, ptr @worker_count
  store i8 0, ptr @is_expiring
  store ptr null, ptr @spares
  call i32 @pthread_mutex_init(ptr @spares_lock, ptr null)
  call i32 @pthread_mutex_init(ptr @failure_lock, ptr null)
  ret void
}

; Gives the pthread, or null.
define internal ptr @start_thread(ptr %function, ptr %argument) {
  %handle = alloca ptr
  %error = call i32 @pthread_create(ptr %handle, ptr null, ptr %function, ptr %argument)
  %started = icmp eq i32 %error, 0
  br i1 %started, label %detach, label %failed
detach:
  %thread = load ptr, ptr %handle
  call i32 @pthread_detach(ptr %thread)
  ret ptr %thread
failed:
  ret ptr null
}

; One turn of a busy wait. Every few microseconds it yields the core, and says so: OpenBLAS's
; threads spin too, and would otherwise be starved or starve us.
define internal i1 @spin(i64 %spins) alwaysinline {
  %phase = and i64 %spins, 8191
  %is_due = icmp eq i64 %phase, 0
  br i1 %is_due, label %yield, label %done
yield:
  call i32 @sched_yield()
  br label %done
done:
  ret i1 %is_due
}

; Waking a thread is slow, so thread n wakes only 2n + 1 and 2n + 2.
define internal void @wake_next(i64 %number, i64 %threads) {
entry:
  %before = mul i64 %number, 2
  %past = add i64 %before, 3
  %end = call i64 @llvm.umin.i64(i64 %past, i64 %threads)
  br label %test
test:
  %previous = phi i64 [ %before, %entry ], [ %worker, %look ], [ %worker, %wake ]
  %worker = add i64 %previous, 1
  %exists = icmp ult i64 %worker, %end
  br i1 %exists, label %look, label %done
look:
  %flag = getelementptr %Thread, ptr @threads, i64 %worker, i32 1
  %asleep = load atomic i64, ptr %flag seq_cst, align 8
  %is_asleep = icmp ne i64 %asleep, 0
  br i1 %is_asleep, label %wake, label %test
wake:
  store atomic i64 0, ptr %flag seq_cst, align 8
  %semaphore = getelementptr %Thread, ptr @threads, i64 %worker, i32 3
  call i32 @sem_post(ptr %semaphore)
  br label %test
done:
  ret void
}

; A worker sleeps once it has had nothing to do for about a millisecond.
define internal ptr @work(ptr %argument) {
entry:
  %number = ptrtoint ptr %argument to i64
  %share = getelementptr %Thread, ptr @threads, i64 %number
  %flag = getelementptr %Thread, ptr %share, i32 0, i32 1
  %semaphore = getelementptr %Thread, ptr %share, i32 0, i32 3
  br label %run
run:
  call void @take_part(i64 %number, ptr null)
  br label %look
look:
  %spins = phi i64 [ 0, %run ], [ %more, %spin ]
  %range = load atomic i64, ptr %share acquire, align 8
  %some = call i1 @has_tasks(i64 %range)
  br i1 %some, label %run, label %spin
spin:
  %more = add i64 %spins, 1
  call i1 @spin(i64 %more)
  %is_patient = icmp ult i64 %more, 2000000
  br i1 %is_patient, label %look, label %retire
retire:
  store atomic i64 1, ptr %flag seq_cst, align 8
  %latest = load atomic i64, ptr %share seq_cst, align 8
  %is_called = call i1 @has_tasks(i64 %latest)
  br i1 %is_called, label %run, label %sleep
sleep:
  call i32 @sem_wait(ptr %semaphore)
  br label %run
}

; Keeps the workers off the caller's core. When no core is idle, as while OpenBLAS's threads spin,
; the system would wake them there, and they would only take turns with the caller.
define internal void @place_workers(i32 %cpu) {
entry:
  %cpus = alloca [1024 x i8], align 8
  store i32 %cpu, ptr @caller_cpu
  %error = call i32 @sched_getaffinity(i32 0, i64 1024, ptr %cpus)
  %failure = or i32 %error, %cpu
  %is_known = icmp ult i32 %failure, 8192
  br i1 %is_known, label %exclude, label %done
exclude:
  %position = lshr i32 %cpu, 5
  %word_at = getelementptr i32, ptr %cpus, i32 %position
  %word = load i32, ptr %word_at
  %all_but_one = call i32 @llvm.fshl.i32(i32 -2, i32 -2, i32 %cpu)
  %others = and i32 %word, %all_but_one
  store i32 %others, ptr %word_at
  %count = load i64, ptr @worker_count
  br label %test
test:
  %worker = phi i64 [ %count, %exclude ], [ %next, %place ]
  %exists = icmp ne i64 %worker, 0
  br i1 %exists, label %place, label %done
place:
  %thread_at = getelementptr %Thread, ptr @threads, i64 %worker, i32 2
  %thread = load ptr, ptr %thread_at
  call i32 @pthread_setaffinity_np(ptr %thread, i64 1024, ptr %cpus)
  %next = sub i64 %worker, 1
  br label %test
done:
  ret void
}

; A worker that cannot be started only leaves its share to the others.
define internal void @prepare_workers(i64 %threads) {
  br label %test
test:
  %started = load i64, ptr @worker_count
  %worker = add i64 %started, 1
  %is_short = icmp slt i64 %worker, %threads
  br i1 %is_short, label %start, label %locate
start:
  %semaphore = getelementptr %Thread, ptr @threads, i64 %worker, i32 3
  call i32 @sem_init(ptr %semaphore, i32 0, i32 0)
  %argument = inttoptr i64 %worker to ptr
  %thread = call ptr @start_thread(ptr @work, ptr %argument)
  %exists = icmp ne ptr %thread, null
  br i1 %exists, label %enrol, label %locate
enrol:
  %thread_at = getelementptr %Thread, ptr @threads, i64 %worker, i32 2
  store ptr %thread, ptr %thread_at
  store i64 %worker, ptr @worker_count
  store i32 -1, ptr @caller_cpu
  br label %test
locate:
  %cpu = call i32 @sched_getcpu()
  %former = load i32, ptr @caller_cpu
  %has_moved = icmp ne i32 %cpu, %former
  br i1 %has_moved, label %place, label %done
place:
  call void @place_workers(i32 %cpu)
  br label %done
done:
  ret void
}
