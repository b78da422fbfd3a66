// A function's heap lists its live blocks, so that one call frees them on any way out, and keeps
// released blocks for reuse, so that a loop's temporaries cost neither a lock nor fresh pages.
#include "runtime.h"

enum { NUMPY_DOMAIN = 389047 };  // numpy.lib.tracemalloc_domain

// The bytes in use in all heaps, their peak since tracemalloc was last told, and what it was told.
_Alignas(CACHE_LINE) _Atomic size_t sw_heap_bytes;
static _Atomic size_t peak_bytes, told_bytes;
// Without a GIL this is raised, since threads that make small calls would fight over the count.
size_t sw_smallest_counted;

static void track(void *data, size_t size) { PyTraceMalloc_Track(NUMPY_DOMAIN, (uintptr_t)data, size); }

// tracemalloc needs the GIL, so the heaps show as one block, which is updated when that is held.
static void tell_tracemalloc(void) {
    size_t peak = LOAD(&peak_bytes);
    if (!(peak | LOAD(&told_bytes))) return;
    size_t now = LOAD(&sw_heap_bytes);
    STORE(&peak_bytes, now);
    STORE(&told_bytes, now);
    track(&sw_heap_bytes, peak);
    if (now) track(&sw_heap_bytes, now);
    else PyTraceMalloc_Untrack(NUMPY_DOMAIN, (uintptr_t)&sw_heap_bytes);
}

static void count_use(Block *block, size_t before, size_t after) {
    if (before == after || block->capacity < sw_smallest_counted) return;
    size_t change = after - before;
    size_t now = atomic_fetch_add_explicit(&sw_heap_bytes, change, memory_order_relaxed) + change;
    if (now > LOAD(&peak_bytes)) STORE(&peak_bytes, now);
}

// The n for which 64 << n is the smallest capacity that holds a size, but at most SMALL_CLASSES.
static inline unsigned size_class(size_t size) {
    unsigned exact = 58 - __builtin_clzll((size < 64 ? 64 : size) - 1);
    return exact < SMALL_CLASSES ? exact : SMALL_CLASSES;
}

static void discard(Block *block) {
    sw_keep(data_of(block));
    sw_free(NULL, data_of(block), 0);
}

// Frees as many bytes of released blocks as are wanted, so that keeping them never raises the peak.
static void make_room(Block **list, size_t size) {
    for (size_t freed = 0; *list && freed < size;) {
        Block *block = *list;
        *list = block->next_free;
        freed += block->used;
        discard(block);
    }
}

static void *enlist_new(Heap *heap, size_t size, size_t capacity) {
    void *data = sw_malloc(NULL, capacity);
    if (!data) return NULL;
    Block *block = block_of(data);
    block->previous = &heap->first;
    block->next = heap->first;
    if (block->next) block->next->previous = &block->next;
    heap->first = block;
    count_use(block, 0, block->used = size);
    return data;
}

static void *allocate_large(Heap *heap, size_t size) {
    Block **list = &heap->released[SMALL_CLASSES], *block = take_fitting(list, size);
    if (block) {
        count_use(block, block->used, size);
        block->used = size;
        return data_of(block);
    }
    // An array may be growing from one iteration to the next.
    size_t margin = *list && size <= PTRDIFF_MAX ? size / 8 : 0;
    make_room(list, size);
    return enlist_new(heap, size, size + margin);
}

void *sw_allocate(Heap *heap, size_t size) {
    unsigned class = size_class(size);
    if (class == SMALL_CLASSES) return allocate_large(heap, size);
    Block *block = heap->released[class];
    if (!block) return enlist_new(heap, size, (size_t)64 << class);
    heap->released[class] = block->next_free;
    return data_of(block);
}

// Takes a block off its heap's list, so that it outlives the function.
void sw_keep(void *data) {
    Block *block = block_of(data);
    *block->previous = block->next;
    if (block->next) block->next->previous = block->previous;
    count_use(block, block->used, 0);
}

void sw_release(Heap *heap, void *data) {
    if (!data) return;
    Block *block = block_of(data), **list = &heap->released[size_class(block->capacity)];
    block->next_free = *list;
    *list = block;
}

void sw_release_all(Heap *heap) {
    while (heap->first) discard(heap->first);
}
