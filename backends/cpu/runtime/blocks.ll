; Blocks of memory. Data is aligned to a cache line, and a header lies just before it.
; Large blocks that are freed are kept for a while as spares. The C library would give their pages
; back after every call, and faulting them in again can take ten times as long as a kernel.

; previous and next in a heap, next on a free list, capacity, malloc's pointer, bytes in use
%Header = type { ptr, ptr, ptr, i64, ptr, i64 }

@spares = internal global ptr null           ; the newest first
@spares_lock = internal global [64 x i8] zeroinitializer, align 64
@is_expiring = internal global i8 0
@sw_wants_huge_pages = global i8 1           ; NumPy's switch, NUMPY_MADVISE_HUGEPAGE

declare ptr @malloc(i64)
declare void @free(ptr)
declare i32 @madvise(ptr, i64, i32)
declare i32 @sleep(i32)

; Unlinks the first block of a free list that holds a size and is at most a quarter too big for it.
define internal ptr @take_fitting(ptr %list, i64 %size) {
entry:
  %slack = lshr i64 %size, 2
  br label %search
search:
  %link = phi ptr [ %list, %entry ], [ %next_link, %measure ]
  %data = load ptr, ptr %link
  %exists = icmp ne ptr %data, null
  br i1 %exists, label %measure, label %done
measure:
  %next_link = getelementptr %Header, ptr %data, i32 -1, i32 2
  %capacity_at = getelementptr %Header, ptr %data, i32 -1, i32 3
  %capacity = load i64, ptr %capacity_at
  %excess = sub i64 %capacity, %size
  %is_enough = icmp uge i64 %capacity, %size
  %is_snug = icmp ule i64 %excess, %slack
  %fits = and i1 %is_enough, %is_snug
  br i1 %fits, label %take, label %search
take:
  %rest = load ptr, ptr %next_link
  store ptr %rest, ptr %link
  br label %done
done:
  ret ptr %data
}

define internal void @give_back(ptr %data) {
  %raw = call ptr @sw_origin(ptr %data)
  call void @free(ptr %raw)
  ret void
}

; Keeps the newest spares that fit in a budget, and at most 32. Gives the bytes that are kept.
define internal i64 @trim_spares(i64 %budget) {
entry:
  call i32 @pthread_mutex_lock(ptr @spares_lock)
  br label %test
test:
  %link = phi ptr [ @spares, %entry ], [ %next_link, %measure ], [ %link, %drop ]
  %bytes = phi i64 [ 0, %entry ], [ %more_bytes, %measure ], [ %bytes, %drop ]
  %count = phi i64 [ 0, %entry ], [ %more, %measure ], [ %count, %drop ]
  %data = load ptr, ptr %link
  %exists = icmp ne ptr %data, null
  br i1 %exists, label %measure, label %done
measure:
  %next_link = getelementptr %Header, ptr %data, i32 -1, i32 2
  %capacity_at = getelementptr %Header, ptr %data, i32 -1, i32 3
  %capacity = load i64, ptr %capacity_at
  %more_bytes = add i64 %bytes, %capacity
  %more = add i64 %count, 1
  %is_affordable = icmp ule i64 %more_bytes, %budget
  %is_among_few = icmp ule i64 %more, 32
  %stays = and i1 %is_affordable, %is_among_few
  br i1 %stays, label %test, label %drop
drop:
  %rest = load ptr, ptr %next_link
  store ptr %rest, ptr %link
  call void @give_back(ptr %data)
  br label %test
done:
  call i32 @pthread_mutex_unlock(ptr @spares_lock)
  ret i64 %bytes
}

; A thread that frees all but 32 MiB of the spares two seconds from now.
define internal ptr @expire_spares(ptr %unused) {
  call i32 @sleep(i32 2)
  store atomic i8 0, ptr @is_expiring seq_cst, align 1
  call i64 @trim_spares(i64 33554432)
  ret ptr null
}

; Advises the system on the huge pages that lie wholly within a block.
define internal void @advise(ptr %data, i64 %size, i32 %advice) {
  %inside = getelementptr i8, ptr %data, i64 2097151
  %past = getelementptr i8, ptr %data, i64 %size
  %first = call ptr @llvm.ptrmask.p0.i64(ptr %inside, i64 -2097152)
  %last = call ptr @llvm.ptrmask.p0.i64(ptr %past, i64 -2097152)
  %start = ptrtoint ptr %first to i64
  %end = ptrtoint ptr %last to i64
  %length = sub i64 %end, %start
  call i32 @madvise(ptr %first, i64 %length, i32 %advice)
  ret void
}

define internal ptr @new_block(i64 %capacity) {
  %padded = call i64 @llvm.uadd.sat.i64(i64 %capacity, i64 112)
  %raw = call ptr @malloc(i64 %padded)
  %granted = icmp ne ptr %raw, null
  br i1 %granted, label %align, label %refused
align:
  %past = getelementptr i8, ptr %raw, i64 111
  %data = call ptr @llvm.ptrmask.p0.i64(ptr %past, i64 -64)
  %capacity_at = getelementptr %Header, ptr %data, i32 -1, i32 3
  store i64 %capacity, ptr %capacity_at
  %origin = getelementptr %Header, ptr %data, i32 -1, i32 4
  store ptr %raw, ptr %origin
  %is_huge = icmp uge i64 %capacity, 4194304
  %switch = load atomic i8, ptr @sw_wants_huge_pages monotonic, align 1
  %is_on = icmp ne i8 %switch, 0
  %is_wanted = and i1 %is_huge, %is_on
  br i1 %is_wanted, label %advise, label %done
advise:
  call void @advise(ptr %data, i64 %capacity, i32 14)  ; MADV_HUGEPAGE
  br label %done
done:
  ret ptr %data
refused:
  ret ptr null
}

; Spares add at most 128 MiB to our peak, and never make an allocation fail.
define ptr @sw_malloc(ptr %unused, i64 %size) {
entry:
  %is_large = icmp uge i64 %size, 65536
  br i1 %is_large, label %look, label %ask
look:
  call i32 @pthread_mutex_lock(ptr @spares_lock)
  %spare = call ptr @take_fitting(ptr @spares, i64 %size)
  call i32 @pthread_mutex_unlock(ptr @spares_lock)
  %found = icmp ne ptr %spare, null
  br i1 %found, label %done, label %make_room
make_room:
  call i64 @trim_spares(i64 134217728)
  br label %ask
ask:
  %fresh = call ptr @new_block(i64 %size)
  %granted = icmp ne ptr %fresh, null
  br i1 %granted, label %done, label %insist
insist:
  call i64 @trim_spares(i64 0)
  %last_try = call ptr @new_block(i64 %size)
  br label %done
done:
  %data = phi ptr [ %spare, %look ], [ %fresh, %ask ], [ %last_try, %insist ]
  ret ptr %data
}

define void @sw_free(ptr %unused, ptr %data, i64 %size) {
  %capacity_at = getelementptr %Header, ptr %data, i32 -1, i32 3
  %capacity = load i64, ptr %capacity_at
  %is_large = icmp uge i64 %capacity, 65536
  br i1 %is_large, label %measure, label %free
measure:
  %is_huge = icmp uge i64 %capacity, 33554432
  br i1 %is_huge, label %offer, label %keep
offer:                                       ; MADV_FREE: the system may take the pages if it is short.
  call void @advise(ptr %data, i64 %capacity, i32 8)
  br label %keep
keep:
  call i32 @pthread_mutex_lock(ptr @spares_lock)
  %link = getelementptr %Header, ptr %data, i32 -1, i32 2
  %rest = load ptr, ptr @spares
  store ptr %rest, ptr %link
  store ptr %data, ptr @spares
  call i32 @pthread_mutex_unlock(ptr @spares_lock)
  %kept = call i64 @trim_spares(i64 536870912)
  %is_much = icmp ugt i64 %kept, 33554432
  br i1 %is_much, label %schedule, label %done
schedule:
  %was_expiring = atomicrmw xchg ptr @is_expiring, i8 1 seq_cst
  %is_needed = icmp eq i8 %was_expiring, 0
  br i1 %is_needed, label %start, label %done
start:
  call ptr @start_thread(ptr @expire_spares, ptr null)
  br label %done
free:
  call void @give_back(ptr %data)
  br label %done
done:
  ret void
}

define ptr @sw_realloc(ptr %unused, ptr %old, i64 %size) {
  %new = call ptr @sw_malloc(ptr null, i64 %size)
  %granted = icmp ne ptr %new, null
  br i1 %granted, label %move, label %done
move:
  %capacity = getelementptr %Header, ptr %old, i32 -1, i32 3
  %held = load i64, ptr %capacity
  %kept = call i64 @llvm.umin.i64(i64 %held, i64 %size)
  call void @llvm.memcpy.p0.p0.i64(ptr %new, ptr %old, i64 %kept, i1 false)
  call void @sw_free(ptr null, ptr %old, i64 0)
  br label %done
done:
  ret ptr %new
}

; The pointer that the C library's `free` takes.
define ptr @sw_origin(ptr %data) {
  %origin = getelementptr %Header, ptr %data, i32 -1, i32 4
  %raw = load ptr, ptr %origin
  ret ptr %raw
}
