// Each block is marked at both ends, so that an overlap or a short block shows.
#include "check.h"

enum { SLOTS = 12, MEBIBYTE = 1 << 20 };

typedef struct { unsigned char *data, mark; size_t size; } Held;

static Held marked(unsigned char *data, size_t size, unsigned char mark) {
    CHECK(data && (uintptr_t)data % CACHE_LINE == 0);
    data[0] = data[size - 1] = mark;
    return (Held){data, mark, size};
}

static void *checked(Held held) {
    CHECK(!held.data || (held.data[0] == held.mark && held.data[held.size - 1] == held.mark));
    return held.data;
}

static ThreadResult use_a_heap(void *number) {
    uint64_t state = (intptr_t)number;
    for (int call = 0; call < 20; call++) {
        Heap heap = {0};
        Held held[SLOTS] = {0};
        for (int turn = 0; turn < 100; turn++) {
            state = state * 6364136223846793005 + 1;
            size_t slot = (state >> 32) % SLOTS, size = 1 + (state >> (45 + (state >> 16) % 19));
            sw_release(&heap, checked(held[slot]));
            held[slot] = marked(sw_allocate(&heap, size), size, turn);
        }
        CHECK(!sw_allocate(&heap, SIZE_MAX) && !sw_allocate(&heap, SIZE_MAX - 100));
        if (held[0].data) sw_keep(held[0].data);
        sw_release_all(&heap);
        if (!checked(held[0])) continue;
        held[0].data = sw_realloc(NULL, held[0].data, 3 * held[0].size);
        sw_free(NULL, checked(held[0]), 0);
    }
    return 0;
}

static ThreadResult leave_large_spares(void *number) {
    for (int turn = 0; turn < 3; turn++) {
        size_t size = 33 * MEBIBYTE;
        sw_free(NULL, checked(marked(sw_malloc(NULL, size), size, turn)), 0);
        if (number) sw_before_fork();
    }
    return 0;
}

int main(void) {
    on_threads(4, use_a_heap);
    CHECK(sw_heap_bytes == 0);

    void *spare = sw_malloc(NULL, 4 * MEBIBYTE);
    sw_free(NULL, spare, 0);
    CHECK(sw_malloc(NULL, 4 * MEBIBYTE - 1) == spare);
    sw_free(NULL, spare, 0);

    on_threads(2, leave_large_spares);
    sw_before_fork();
    CHECK(!expiry.has_thread && trim_spares(SIZE_MAX) <= SPARE_BYTES_AT_REST);
    trim_spares(0);
    puts("passed");
}
