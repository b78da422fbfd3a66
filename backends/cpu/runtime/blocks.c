// Blocks of memory, whose data is aligned to a cache line.
//
// Large blocks that are freed are kept for a while as spares. The C library would give their pages
// back after every call, and faulting them in again can take ten times as long as a kernel.
#include "runtime.h"

#include <stdlib.h>
#include <string.h>

enum {
    SMALLEST_SPARE = 64 << 10,
    SMALLEST_OFFERED = 32 << 20,
    MOST_SPARES = 32,
    MOST_SPARE_BYTES = 512 << 20,
    SPARE_BYTES_AT_PEAK = 128 << 20,
    SPARE_BYTES_AT_REST = 32 << 20,
    SECONDS_TO_REST = 2,
    HUGE_PAGE = 2 << 20,
};

atomic_bool sw_wants_huge_pages = true;  // NumPy's switch, NUMPY_MADVISE_HUGEPAGE

static Block *spares;  // the newest first
static Lock spares_lock = UNLOCKED;

// The thread that frees spares once they have not been needed for a while.
static struct {
    Lock lock;
    atomic_bool is_pending;
    bool has_thread;
    Thread thread;
    Event hurry;
} expiry = {.lock = UNLOCKED};

// Unlinks the first block of a free list that holds a size and is at most a quarter too big for it.
static Block *take_fitting(Block **list, size_t size) {
    for (Block *block; (block = *list); list = &block->next_free) {
        if (block->capacity >= size && block->capacity - size <= size / 4) {
            *list = block->next_free;
            return block;
        }
    }
    return NULL;
}

// Keeps the newest spares that fit in a budget, and gives their bytes.
static size_t trim_spares(size_t budget) {
    size_t bytes = 0, count = 0;
    lock(&spares_lock);
    for (Block **link = &spares, *block; (block = *link);) {
        if (bytes + block->capacity <= budget && count < MOST_SPARES) {
            bytes += block->capacity;
            count++;
            link = &block->next_free;
        } else {
            *link = block->next_free;
            free(block->origin);
        }
    }
    unlock(&spares_lock);
    return bytes;
}

static ThreadResult expire_spares(void *unused) {
    event_wait_at_most(&expiry.hurry, SECONDS_TO_REST);
    expiry.is_pending = false;
    trim_spares(SPARE_BYTES_AT_REST);
    return 0;
}

static void join_expiry(void) {
    if (!expiry.has_thread) return;
    event_set(&expiry.hurry);
    thread_join(expiry.thread);
    event_destroy(&expiry.hurry);
    expiry.has_thread = false;
}

static void schedule_expiry(void) {
    if (atomic_exchange(&expiry.is_pending, true)) return;
    lock(&expiry.lock);
    join_expiry();
    if (event_create(&expiry.hurry)) {
        expiry.has_thread = thread_start(&expiry.thread, expire_spares, NULL);
        if (!expiry.has_thread) event_destroy(&expiry.hurry);
    }
    if (!expiry.has_thread) expiry.is_pending = false;
    unlock(&expiry.lock);
}

static void stop_expiry(void) {
    lock(&expiry.lock);
    join_expiry();
    unlock(&expiry.lock);
}

// After a fork, another thread may have left the list half changed.
static void forget_spares(void) {
    spares = NULL;
    spares_lock = expiry.lock = (Lock)UNLOCKED;
    expiry.is_pending = expiry.has_thread = false;
}

// Gives advice on the huge pages that lie wholly within a block.
static void advise(void (*advice)(void *, size_t), Block *block) {
    uintptr_t data = (uintptr_t)data_of(block), mask = -(uintptr_t)HUGE_PAGE;
    uintptr_t start = (data + HUGE_PAGE - 1) & mask, end = (data + block->capacity) & mask;
    advice((void *)start, end - start);
}

static Block *new_block(size_t capacity) {
    size_t padding = sizeof(Block) + CACHE_LINE;
    char *origin = capacity <= PTRDIFF_MAX - padding ? malloc(capacity + padding) : NULL;
    if (!origin) return NULL;
    char *earliest = origin + sizeof(Block);
    Block *block = block_of(earliest + -(uintptr_t)earliest % CACHE_LINE);
    block->capacity = capacity;
    block->origin = origin;
    if (capacity >= 2 * HUGE_PAGE && LOAD(&sw_wants_huge_pages)) advise(use_huge_pages, block);
    return block;
}

// These three have the signatures of a `PyDataMemAllocator`. Spares never make one fail.
void *sw_malloc(void *unused, size_t size) {
    Block *block;
    if (size >= SMALLEST_SPARE) {
        lock(&spares_lock);
        block = take_fitting(&spares, size);
        unlock(&spares_lock);
        if (block) return data_of(block);
        trim_spares(SPARE_BYTES_AT_PEAK);
    }
    if ((block = new_block(size))) return data_of(block);
    trim_spares(0);
    return (block = new_block(size)) ? data_of(block) : NULL;
}

void sw_free(void *unused, void *data, size_t size) {
    Block *block = block_of(data);
    if (block->capacity < SMALLEST_SPARE) {
        free(block->origin);
        return;
    }
    if (block->capacity >= SMALLEST_OFFERED) advise(offer_pages, block);
    lock(&spares_lock);
    block->next_free = spares;
    spares = block;
    unlock(&spares_lock);
    if (trim_spares(MOST_SPARE_BYTES) > SPARE_BYTES_AT_REST) schedule_expiry();
}

void *sw_realloc(void *unused, void *old, size_t size) {
    void *data = sw_malloc(NULL, size);
    if (!data) return NULL;
    size_t held = block_of(old)->capacity;
    memcpy(data, old, held < size ? held : size);
    sw_free(NULL, old, 0);
    return data;
}

// The pointer that the C library's `free` takes.
void *sw_origin(void *data) { return block_of(data)->origin; }
