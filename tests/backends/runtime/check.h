// The runtime without Python, for programs that a sanitizer watches.
#include "standalone.c"

#include <stdio.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

static void on_threads(int count, ThreadResult (*run)(void *)) {
    Thread threads[8];
    for (intptr_t k = 0; k < count; k++) CHECK(thread_start(&threads[k], run, (void *)k));
    for (int k = 0; k < count; k++) thread_join(threads[k]);
}
