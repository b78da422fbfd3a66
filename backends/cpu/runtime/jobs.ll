; A job is a parallel loop on the pool, which runs one at a time; a caller that finds the pool busy
; works alone. Each thread is dealt the same share of the tasks every time, so that it meets the
; data in its own cache, and when that is done it takes from the ends of the others' shares.
; Nobody waits for a worker that has claimed nothing, and a job's fields are used only after a
; claim, while it cannot end.

; task function, closure, the call's context, how many integers an error may show, threads,
; the first task that has failed (0 for an exception on the caller's thread, -1 for none), its status
%Job = type { ptr, ptr, ptr, i64, i64, i64, i32 }
; unclaimed tasks as end << 32 | start, whether it sleeps, its pthread, the semaphore that wakes it
%Thread = type { i64, i64, ptr, [5 x i64] }

@sw_thread_count = global i64 1
@threads = internal global [1024 x %Thread] zeroinitializer, align 64  ; the caller's is the first
@job = internal global %Job zeroinitializer, align 64
@unfinished = internal global i64 0, align 64
@is_busy = internal global i8 0, align 64
@failure_lock = internal global [64 x i8] zeroinitializer, align 64

define internal i1 @has_tasks(i64 %range) alwaysinline {
  %start = and i64 %range, u0xffffffff
  %end = lshr i64 %range, 32
  %some = icmp ult i64 %start, %end
  ret i1 %some
}

; Only the first failure counts, as it would on one thread, so the tasks after it are not needed.
define internal i1 @is_needed(i64 %task) alwaysinline {
  %failed = load atomic i64, ptr getelementptr (%Job, ptr @job, i32 0, i32 5) monotonic, align 8
  %is_before = icmp ult i64 %task, %failed
  ret i1 %is_before
}

define internal void @fail(i64 %task, i32 %status, ptr %context) {
  call i32 @pthread_mutex_lock(ptr @failure_lock)
  %is_first = call i1 @is_needed(i64 %task)
  br i1 %is_first, label %record, label %done
record:
  store atomic i64 %task, ptr getelementptr (%Job, ptr @job, i32 0, i32 5) monotonic, align 8
  store i32 %status, ptr getelementptr (%Job, ptr @job, i32 0, i32 6)
  %call = load ptr, ptr getelementptr (%Job, ptr @job, i32 0, i32 2)
  %count = load i64, ptr getelementptr (%Job, ptr @job, i32 0, i32 3)
  %from = getelementptr %Context, ptr %context, i32 0, i32 4
  %to = getelementptr %Context, ptr %call, i32 0, i32 4
  %size = mul i64 %count, 8
  call void @llvm.memmove.p0.p0.i64(ptr %to, ptr %from, i64 %size, i1 false)
  br label %done
done:
  call i32 @pthread_mutex_unlock(ptr @failure_lock)
  ret void
}

; The caller's thread, for which `call` is not null, looks for Ctrl-C on behalf of the whole job.
define internal void @poll_job(ptr %call) {
  %is_caller = icmp ne ptr %call, null
  %is_undisturbed = call i1 @is_needed(i64 0)
  %may_look = and i1 %is_caller, %is_undisturbed
  br i1 %may_look, label %look, label %done
look:
  %proceed = call i1 @poll_call(ptr %call)
  br i1 %proceed, label %done, label %interrupt
interrupt:
  call void @fail(i64 0, i32 2, ptr %call)   ; PYTHON_EXCEPTION
  call void @sw_release_gil(ptr %call)       ; A worker may need it to finish its task.
  br label %done
done:
  ret void
}

define internal void @run_task(i64 %index, ptr %call) {
  %task = add i64 %index, 1
  %is_needed = call i1 @is_needed(i64 %task)
  br i1 %is_needed, label %run, label %done
run:
  %shown = load i64, ptr getelementptr (%Job, ptr @job, i32 0, i32 3)
  %words = add i64 %shown, 4
  %context = alloca i64, i64 %words
  %task_at = getelementptr %Context, ptr %context, i32 0, i32 2
  %call_at = getelementptr %Context, ptr %context, i32 0, i32 3
  store ptr %context, ptr %context           ; Not null, since a task has no GIL to release.
  store i64 %task, ptr %task_at
  store ptr %call, ptr %call_at
  %function = load ptr, ptr @job
  %closure = load ptr, ptr getelementptr (%Job, ptr @job, i32 0, i32 1)
  %status = call i32 %function(ptr %context, ptr %closure, i64 %index)
  %succeeded = icmp eq i32 %status, 0
  br i1 %succeeded, label %done, label %failed
failed:
  call void @fail(i64 %task, i32 %status, ptr %context)
  br label %done
done:
  ret void
}

; Runs what is unclaimed of a thread's share: from its start if it is one's own, else from its end.
define internal void @run_share(i64 %owner, i1 %is_own, ptr %call) {
entry:
  %share = getelementptr %Thread, ptr @threads, i64 %owner
  %change = select i1 %is_own, i64 1, i64 -4294967296
  br label %look
look:
  %finished = phi i64 [ 0, %entry ], [ %finished, %claim ], [ %more, %run ]
  %range = load atomic i64, ptr %share monotonic, align 8
  %some = call i1 @has_tasks(i64 %range)
  br i1 %some, label %claim, label %count
claim:
  %rest = add i64 %range, %change
  %swap = cmpxchg ptr %share, i64 %range, i64 %rest acquire monotonic
  %claimed = extractvalue { i64, i1 } %swap, 1
  br i1 %claimed, label %run, label %look
run:
  %first = and i64 %range, u0xffffffff
  %last = lshr i64 %rest, 32
  %index = select i1 %is_own, i64 %first, i64 %last
  call void @run_task(i64 %index, ptr %call)
  %more = add i64 %finished, 1
  br label %look
count:
  %any = icmp ne i64 %finished, 0
  br i1 %any, label %report, label %done
report:
  atomicrmw sub ptr @unfinished, i64 %finished release
  br label %done
done:
  ret void
}

; Runs a thread's own share, and then the others' in turn while the job lasts.
define internal void @take_part(i64 %number, ptr %call) {
entry:
  %threads = load atomic i64, ptr getelementptr (%Job, ptr @job, i32 0, i32 4) monotonic, align 8
  call void @wake_next(i64 %number, i64 %threads)
  br label %run
run:
  %turn = phi i64 [ 0, %entry ], [ %next_turn, %run ]
  %owner = phi i64 [ %number, %entry ], [ %next_owner, %run ]
  %is_own = icmp eq i64 %turn, 0
  call void @run_share(i64 %owner, i1 %is_own, ptr %call)
  %next_turn = add i64 %turn, 1
  %following = add i64 %owner, 1
  %wraps = icmp uge i64 %following, %threads
  %next_owner = select i1 %wraps, i64 0, i64 %following
  %left = load atomic i64, ptr @unfinished monotonic, align 8
  %lasts = icmp ne i64 %left, 0
  %has_turns = icmp ult i64 %next_turn, %threads
  %go_on = and i1 %lasts, %has_turns
  br i1 %go_on, label %run, label %done
done:
  ret void
}

define internal void @deal(i64 %count, i64 %threads) {
entry:
  br label %give
give:
  %left = phi i64 [ %threads, %entry ], [ %number, %give ]
  %end = phi i64 [ %count, %entry ], [ %start, %give ]
  %number = sub i64 %left, 1
  %length = udiv i64 %end, %left
  %start = sub i64 %end, %length
  %high = shl i64 %end, 32
  %range = or i64 %high, %start
  %share = getelementptr %Thread, ptr @threads, i64 %number
  store atomic i64 %range, ptr %share release, align 8
  %more = icmp ne i64 %number, 0
  br i1 %more, label %give, label %done
done:
  fence seq_cst                              ; A worker now sees its share, or is seen to be asleep.
  ret void
}

; The threads that would share so many tasks, which are about to run.
define i64 @sw_threads_for(ptr %context, i64 %count) {
  %is_long = icmp sge i64 %count, 16         ; Retaking the GIL can cost 5 ms, so short work keeps it.
  br i1 %is_long, label %unlock, label %ask
unlock:
  call void @sw_release_gil(ptr %context)
  br label %ask
ask:
  %allowed = load atomic i64, ptr @sw_thread_count monotonic, align 8
  %useful = call i64 @llvm.smin.i64(i64 %allowed, i64 %count)
  %several = icmp sgt i64 %useful, 1
  %threads = select i1 %several, i64 %useful, i64 1
  ret i64 %threads
}

; A task that gives LEFT_TO_CALLER (-1) is run again by the caller, and so are all after it.
; Only if the tasks poll does the caller look for Ctrl-C while it waits. Others cannot be stopped,
; and may be one of several jobs that must all run before Python sees the arrays.
define i32 @sw_parallel(ptr %context, ptr %function, ptr %closure, i64 %count, i64 %shown,
                        i1 %suits_workers, i1 %polls) {
ask:
  %threads = call i64 @sw_threads_for(ptr %context, i64 %count)
  %busy = load atomic i8, ptr @is_busy monotonic, align 1
  %is_free = icmp eq i8 %busy, 0
  %several = icmp sgt i64 %threads, 1
  %is_countable = icmp ult i64 %count, u0x100000000
  %is_shared = and i1 %several, %is_countable
  %is_welcome = and i1 %is_free, %suits_workers
  %may_share = and i1 %is_shared, %is_welcome
  br i1 %may_share, label %acquire, label %alone
acquire:
  %was_busy = atomicrmw xchg ptr @is_busy, i8 1 acquire
  %acquired = icmp eq i8 %was_busy, 0
  br i1 %acquired, label %publish, label %alone
publish:
  call void @prepare_workers(i64 %threads)
  store ptr %function, ptr @job
  store ptr %closure, ptr getelementptr (%Job, ptr @job, i32 0, i32 1)
  store ptr %context, ptr getelementptr (%Job, ptr @job, i32 0, i32 2)
  store i64 %shown, ptr getelementptr (%Job, ptr @job, i32 0, i32 3)
  store atomic i64 %threads, ptr getelementptr (%Job, ptr @job, i32 0, i32 4) monotonic, align 8
  store i64 -1, ptr getelementptr (%Job, ptr @job, i32 0, i32 5)
  store i32 0, ptr getelementptr (%Job, ptr @job, i32 0, i32 6)
  store atomic i64 %count, ptr @unfinished monotonic, align 8
  call void @deal(i64 %count, i64 %threads)
  call void @take_part(i64 0, ptr %context)
  br label %wait
wait:
  %spins = phi i64 [ 0, %publish ], [ %more, %spin ], [ %more, %listen ]
  %left = load atomic i64, ptr @unfinished acquire, align 8
  %finished = icmp eq i64 %left, 0
  br i1 %finished, label %leave, label %spin
spin:
  %more = add i64 %spins, 1
  %yielded = call i1 @spin(i64 %more)
  %listens = and i1 %yielded, %polls
  br i1 %listens, label %listen, label %wait
listen:
  call void @poll_job(ptr %context)
  br label %wait
leave:
  %failed = load i64, ptr getelementptr (%Job, ptr @job, i32 0, i32 5)
  %outcome = load i32, ptr getelementptr (%Job, ptr @job, i32 0, i32 6)
  store atomic i8 0, ptr @is_busy release, align 1
  %failed_index = sub i64 %failed, 1
  %is_left = icmp eq i32 %outcome, -1
  br i1 %is_left, label %alone, label %done
alone:
  %index = phi i64 [ 0, %ask ], [ 0, %acquire ], [ %failed_index, %leave ], [ %next, %run ]
  %status = phi i32 [ 0, %ask ], [ 0, %acquire ], [ 0, %leave ], [ %latest, %run ]
  %remaining = icmp slt i64 %index, %count
  %healthy = icmp eq i32 %status, 0
  %proceed = and i1 %remaining, %healthy
  br i1 %proceed, label %run, label %done
run:
  %latest = call i32 %function(ptr %context, ptr %closure, i64 %index)
  %next = add i64 %index, 1
  br label %alone
done:
  %result = phi i32 [ %outcome, %leave ], [ %status, %alone ]
  ret i32 %result
}
