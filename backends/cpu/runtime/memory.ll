; Memory for buffers. Data is aligned to a cache line, and a header lies just before it.
; A function's heap lists its live blocks, so that one call frees them on any way out, and keeps
; released blocks for reuse, so that a loop's temporaries cost neither malloc nor fresh pages.

%Header = type { ptr, ptr, ptr, i64, ptr }   ; previous, next, next free, capacity, malloc's pointer
%Heap = type { ptr, [9 x ptr] }              ; first block; free lists for 64 to 8,192 bytes, and more

declare ptr @malloc(i64)
declare void @free(ptr)
declare i32 @madvise(ptr, i64, i32)

; The eight blocks of 64 KiB to 16 MiB that were freed last. The C library would give their pages
; back after every call, and faulting them in again can take ten times as long as a kernel.
@recent = internal global [8 x ptr] zeroinitializer
@next_recent = internal global i64 0

define internal i1 @is_worth_keeping(i64 %size) alwaysinline {
  %above = sub i64 %size, 65536
  %worth = icmp ule i64 %above, 16711680
  ret i1 %worth
}

; Whether a block is at most a quarter too big for a size.
define internal i1 @suits(ptr %data, i64 %size) alwaysinline {
  %capacity_at = getelementptr %Header, ptr %data, i32 -1, i32 3
  %capacity = load i64, ptr %capacity_at
  %excess = sub i64 %capacity, %size
  %slack = lshr i64 %size, 2
  %suits = icmp ule i64 %excess, %slack
  ret i1 %suits
}

define internal void @give_back(ptr %data) {
  %exists = icmp ne ptr %data, null
  br i1 %exists, label %free, label %done
free:
  %origin = getelementptr %Header, ptr %data, i32 -1, i32 4
  %raw = load ptr, ptr %origin
  call void @free(ptr %raw)
  br label %done
done:
  ret void
}

define internal void @remember(ptr %slot, ptr %data) {
  %displaced = atomicrmw xchg ptr %slot, ptr %data acq_rel
  call void @give_back(ptr %displaced)
  ret void
}

define internal ptr @take_recent(i64 %size) {
entry:
  %newest = load atomic i64, ptr @next_recent monotonic, align 8
  br label %look
look:
  %age = phi i64 [ 1, %entry ], [ %older, %go_on ]
  %turn = sub i64 %newest, %age
  %position = and i64 %turn, 7
  %slot = getelementptr ptr, ptr @recent, i64 %position
  %data = atomicrmw xchg ptr %slot, ptr null acq_rel
  %exists = icmp ne ptr %data, null
  br i1 %exists, label %measure, label %go_on
measure:
  %suits = call i1 @suits(ptr %data, i64 %size)
  br i1 %suits, label %take, label %put_back
take:
  ret ptr %data
put_back:
  call void @remember(ptr %slot, ptr %data)
  br label %go_on
go_on:
  %older = add i64 %age, 1
  %more = icmp ule i64 %older, 8
  br i1 %more, label %look, label %none
none:
  ret ptr null
}

define ptr @sw_malloc(ptr %unused, i64 %size) {
  %is_kept = call i1 @is_worth_keeping(i64 %size)
  br i1 %is_kept, label %look, label %measure
look:
  %recent = call ptr @take_recent(i64 %size)
  %found = icmp ne ptr %recent, null
  br i1 %found, label %reuse, label %ask
reuse:
  ret ptr %recent
measure:
  %possible = icmp ult i64 %size, u0x4000000000000000
  br i1 %possible, label %ask, label %refused
ask:
  %padded = add i64 %size, 104
  %raw = call ptr @malloc(i64 %padded)
  %granted = icmp ne ptr %raw, null
  br i1 %granted, label %align, label %refused
align:
  %past = getelementptr i8, ptr %raw, i64 103
  %data = call ptr @llvm.ptrmask.p0.i64(ptr %past, i64 -64)
  %capacity = getelementptr %Header, ptr %data, i32 -1, i32 3
  store i64 %size, ptr %capacity
  %origin = getelementptr %Header, ptr %data, i32 -1, i32 4
  store ptr %raw, ptr %origin
  %large = icmp uge i64 %size, 4194304
  br i1 %large, label %advise, label %done
advise:                                      ; Huge pages, as NumPy asks for, fault far less often.
  %page = call ptr @llvm.ptrmask.p0.i64(ptr %data, i64 -4096)
  call i32 @madvise(ptr %page, i64 %size, i32 14)
  br label %done
done:
  ret ptr %data
refused:
  ret ptr null
}

define void @sw_free(ptr %unused, ptr %data, i64 %size) {
  %capacity_at = getelementptr %Header, ptr %data, i32 -1, i32 3
  %capacity = load i64, ptr %capacity_at
  %is_kept = call i1 @is_worth_keeping(i64 %capacity)
  br i1 %is_kept, label %keep, label %free
keep:
  %turn = atomicrmw add ptr @next_recent, i64 1 monotonic
  %position = and i64 %turn, 7
  %slot = getelementptr ptr, ptr @recent, i64 %position
  call void @remember(ptr %slot, ptr %data)
  ret void
free:
  call void @give_back(ptr %data)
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

; A product that overflows stays too large to allocate, unless a later factor is zero.
define i64 @sw_multiply_sizes(i64 %left, i64 %right) {
  %pair = call { i64, i1 } @llvm.umul.with.overflow.i64(i64 %left, i64 %right)
  %product = extractvalue { i64, i1 } %pair, 0
  %overflowed = extractvalue { i64, i1 } %pair, 1
  %size = select i1 %overflowed, i64 -1, i64 %product
  ret i64 %size
}

; Python's //, without the traps of sdiv.
define i64 @sw_floor_divide(i64 %left, i64 %right) {
  %shifted = add i64 %right, 1
  %trivial = icmp ult i64 %shifted, 2
  br i1 %trivial, label %multiply, label %divide
multiply:
  %product = mul i64 %left, %right
  ret i64 %product
divide:
  %quotient = sdiv i64 %left, %right
  %rest = srem i64 %left, %right
  %signs = xor i64 %rest, %right
  %opposed = icmp slt i64 %signs, 0
  %inexact = icmp ne i64 %rest, 0
  %down = and i1 %opposed, %inexact
  %step = sext i1 %down to i64
  %floored = add i64 %quotient, %step
  ret i64 %floored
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

; Takes a released large block that suits a size. If there is none, frees as many bytes of them
; as are wanted, so that keeping them never raises the peak.
define internal ptr @reuse_large(ptr %list, i64 %size) {
entry:
  br label %search
search:
  %link = phi ptr [ %list, %entry ], [ %next_link, %measure ]
  %spare = load ptr, ptr %link
  %exists = icmp ne ptr %spare, null
  br i1 %exists, label %measure, label %make_room
measure:
  %next_link = getelementptr %Header, ptr %spare, i32 -1, i32 2
  %fits = call i1 @suits(ptr %spare, i64 %size)
  br i1 %fits, label %take, label %search
take:
  %rest = load ptr, ptr %next_link
  store ptr %rest, ptr %link
  ret ptr %spare
make_room:
  %freed = phi i64 [ 0, %search ], [ %more, %discard ]
  %first = load ptr, ptr %list
  %any = icmp ne ptr %first, null
  %short = icmp ult i64 %freed, %size
  %go_on = and i1 %any, %short
  br i1 %go_on, label %discard, label %none
discard:
  %second_at = getelementptr %Header, ptr %first, i32 -1, i32 2
  %held_at = getelementptr %Header, ptr %first, i32 -1, i32 3
  %second = load ptr, ptr %second_at
  %held = load i64, ptr %held_at
  %more = add i64 %freed, %held
  store ptr %second, ptr %list
  call void @sw_keep(ptr %first)
  call void @sw_free(ptr null, ptr %first, i64 0)
  br label %make_room
none:
  ret ptr null
}

define ptr @sw_allocate(ptr %heap, i64 %size) {
  %class = call i64 @size_class(i64 %size)
  %list = getelementptr %Heap, ptr %heap, i32 0, i32 1, i64 %class
  %small = icmp ult i64 %class, 8
  br i1 %small, label %look, label %large
look:
  %spare = load ptr, ptr %list
  %rounded = shl i64 64, %class
  %found = icmp ne ptr %spare, null
  br i1 %found, label %reuse, label %fresh
reuse:
  %link = getelementptr %Header, ptr %spare, i32 -1, i32 2
  %rest = load ptr, ptr %link
  store ptr %rest, ptr %list
  ret ptr %spare
large:
  %reused = call ptr @reuse_large(ptr %list, i64 %size)
  %is_reused = icmp ne ptr %reused, null
  br i1 %is_reused, label %reuse_whole, label %fresh
reuse_whole:
  ret ptr %reused
fresh:
  %capacity = phi i64 [ %size, %large ], [ %rounded, %look ]
  %data = call ptr @sw_malloc(ptr null, i64 %capacity)
  %granted = icmp ne ptr %data, null
  br i1 %granted, label %enlist, label %done
enlist:                                      ; "previous" is the address of the pointer to a block.
  %first = load ptr, ptr %heap
  %previous = getelementptr %Header, ptr %data, i32 -1, i32 0
  %next = getelementptr %Header, ptr %data, i32 -1, i32 1
  store ptr %heap, ptr %previous
  store ptr %first, ptr %next
  store ptr %data, ptr %heap
  call void @set_previous(ptr %first, ptr %next)
  br label %done
done:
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
