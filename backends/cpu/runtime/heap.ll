; A function's heap lists its live blocks, so that one call frees them on any way out, and keeps
; released blocks for reuse, so that a loop's temporaries cost neither a lock nor fresh pages.

%Heap = type { ptr, [9 x ptr] }              ; first block; free lists for 64 to 8,192 bytes, and more

; The bytes in use in all heaps, their peak since tracemalloc was last told, and what it was told.
@sw_heap_bytes = global i64 0, align 64
@peak_bytes = internal global i64 0
@told_bytes = internal global i64 0

declare i32 @PyTraceMalloc_Track(i32, ptr, i64)
declare i32 @PyTraceMalloc_Untrack(i32, ptr)

define internal void @track(ptr %data, i64 %size) alwaysinline {
  call i32 @PyTraceMalloc_Track(i32 389047, ptr %data, i64 %size)  ; numpy.lib.tracemalloc_domain
  ret void
}

; That needs the GIL, so the heaps show as one block, which is brought up to date when it is held.
define internal void @tell_tracemalloc() {
  %peak = load atomic i64, ptr @peak_bytes monotonic, align 8
  %told = load i64, ptr @told_bytes
  %either = or i64 %peak, %told
  %is_news = icmp ne i64 %either, 0
  br i1 %is_news, label %tell_peak, label %done
tell_peak:
  %now = load atomic i64, ptr @sw_heap_bytes monotonic, align 8
  store atomic i64 %now, ptr @peak_bytes monotonic, align 8
  store i64 %now, ptr @told_bytes
  call void @track(ptr @sw_heap_bytes, i64 %peak)
  %any = icmp ne i64 %now, 0
  br i1 %any, label %tell_present, label %forget
tell_present:
  call void @track(ptr @sw_heap_bytes, i64 %now)
  br label %done
forget:
  call i32 @PyTraceMalloc_Untrack(i32 389047, ptr @sw_heap_bytes)
  br label %done
done:
  ret void
}

define internal void @count_bytes(i64 %change) {
  %before = atomicrmw add ptr @sw_heap_bytes, i64 %change monotonic
  %after = add i64 %before, %change
  %peak = load atomic i64, ptr @peak_bytes monotonic, align 8
  %higher = call i64 @llvm.umax.i64(i64 %peak, i64 %after)
  store atomic i64 %higher, ptr @peak_bytes monotonic, align 8
  ret void
}

; The n for which 64 << n is the smallest capacity that holds a size, but at most 8.
define internal i64 @size_class(i64 %size) alwaysinline {
  %least = call i64 @llvm.umax.i64(i64 %size, i64 64)
  %last = sub i64 %least, 1
  %zeros = call i64 @llvm.ctlz.i64(i64 %last, i1 false)
  %exact = sub i64 58, %zeros
  %class = call i64 @llvm.umin.i64(i64 %exact, i64 8)
  ret i64 %class
}

; Frees as many bytes of released blocks as are wanted, so that keeping them never raises the peak.
define internal void @make_room(ptr %list, i64 %size) {
entry:
  br label %test
test:
  %freed = phi i64 [ 0, %entry ], [ %more, %discard ]
  %first = load ptr, ptr %list
  %any = icmp ne ptr %first, null
  %short = icmp ult i64 %freed, %size
  %go_on = and i1 %any, %short
  br i1 %go_on, label %discard, label %done
discard:
  %second_at = getelementptr %Header, ptr %first, i32 -1, i32 2
  %held_at = getelementptr %Header, ptr %first, i32 -1, i32 5
  %second = load ptr, ptr %second_at
  %held = load i64, ptr %held_at
  %more = add i64 %freed, %held
  store ptr %second, ptr %list
  call void @sw_keep(ptr %first)
  call void @sw_free(ptr null, ptr %first, i64 0)
  br label %test
done:
  ret void
}

define ptr @sw_allocate(ptr %heap, i64 %size) {
  %class = call i64 @size_class(i64 %size)
  %list = getelementptr %Heap, ptr %heap, i32 0, i32 1, i64 %class
  %small = icmp ult i64 %class, 8
  br i1 %small, label %look, label %search
look:
  %released = load ptr, ptr %list
  %rounded = shl i64 64, %class
  %found = icmp ne ptr %released, null
  br i1 %found, label %reuse, label %fresh
reuse:
  %link = getelementptr %Header, ptr %released, i32 -1, i32 2
  %rest = load ptr, ptr %link
  store ptr %rest, ptr %list
  ret ptr %released
search:
  %fitting = call ptr @take_fitting(ptr %list, i64 %size)
  %fits = icmp ne ptr %fitting, null
  br i1 %fits, label %measure, label %make_room
measure:
  %old_size_at = getelementptr %Header, ptr %fitting, i32 -1, i32 5
  %old_size = load i64, ptr %old_size_at
  %growth = sub i64 %size, %old_size
  %is_same = icmp eq i64 %growth, 0
  br i1 %is_same, label %done, label %count
make_room:
  %outgrown = load ptr, ptr %list
  %any_released = icmp ne ptr %outgrown, null
  call void @make_room(ptr %list, i64 %size)
  %eighth = lshr i64 %size, 3                ; An array may be growing from one iteration to the next.
  %margin = select i1 %any_released, i64 %eighth, i64 0
  %roomy = call i64 @llvm.uadd.sat.i64(i64 %size, i64 %margin)
  br label %fresh
fresh:
  %capacity = phi i64 [ %roomy, %make_room ], [ %rounded, %look ]
  %new = call ptr @sw_malloc(ptr null, i64 %capacity)
  %granted = icmp ne ptr %new, null
  br i1 %granted, label %enlist, label %done
enlist:                                      ; "previous" is the address of the pointer to a block.
  %first = load ptr, ptr %heap
  %previous = getelementptr %Header, ptr %new, i32 -1, i32 0
  %next = getelementptr %Header, ptr %new, i32 -1, i32 1
  store ptr %heap, ptr %previous
  store ptr %first, ptr %next
  store ptr %new, ptr %heap
  call void @set_previous(ptr %first, ptr %next)
  br label %count
count:
  %counted = phi ptr [ %fitting, %measure ], [ %new, %enlist ]
  %change = phi i64 [ %growth, %measure ], [ %size, %enlist ]
  %size_at = getelementptr %Header, ptr %counted, i32 -1, i32 5
  store i64 %size, ptr %size_at
  call void @count_bytes(i64 %change)
  br label %done
done:
  %data = phi ptr [ %fitting, %measure ], [ null, %fresh ], [ %counted, %count ]
  ret ptr %data
}

define internal void @set_previous(ptr %data, ptr %link) alwaysinline {
  %exists = icmp ne ptr %data, null
  br i1 %exists, label %set, label %done
set:
  %previous = getelementptr %Header, ptr %data, i32 -1, i32 0
  store ptr %link, ptr %previous
  br label %done
done:
  ret void
}

; Takes a block off its heap's list, so that it outlives the function.
define void @sw_keep(ptr %data) {
  %previous = getelementptr %Header, ptr %data, i32 -1, i32 0
  %next = getelementptr %Header, ptr %data, i32 -1, i32 1
  %link = load ptr, ptr %previous
  %following = load ptr, ptr %next
  store ptr %following, ptr %link
  call void @set_previous(ptr %following, ptr %link)
  %size_at = getelementptr %Header, ptr %data, i32 -1, i32 5
  %size = load i64, ptr %size_at
  atomicrmw sub ptr @sw_heap_bytes, i64 %size monotonic
  ret void
}

define void @sw_release(ptr %heap, ptr %data) {
  %owned = icmp ne ptr %data, null
  br i1 %owned, label %shelve, label %done
shelve:
  %capacity = getelementptr %Header, ptr %data, i32 -1, i32 3
  %size = load i64, ptr %capacity
  %class = call i64 @size_class(i64 %size)
  %list = getelementptr %Heap, ptr %heap, i32 0, i32 1, i64 %class
  %link = getelementptr %Header, ptr %data, i32 -1, i32 2
  %rest = load ptr, ptr %list
  store ptr %rest, ptr %link
  store ptr %data, ptr %list
  br label %done
done:
  ret void
}

define void @sw_release_all(ptr %heap) {
  br label %test
test:
  %data = load ptr, ptr %heap
  %exists = icmp ne ptr %data, null
  br i1 %exists, label %discard, label %done
discard:
  call void @sw_keep(ptr %data)
  call void @sw_free(ptr null, ptr %data, i64 0)
  br label %test
done:
  ret void
}
