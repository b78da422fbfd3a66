// The runtime of an exported kernel, which has no GIL, signal or tracemalloc.
#include "core.c"

void *PyEval_SaveThread(void) { return NULL; }
void PyEval_RestoreThread(void *state) {}
int PyErr_CheckSignals(void) { return 0; }
int PyTraceMalloc_Track(unsigned domain, uintptr_t address, size_t size) { return 0; }
int PyTraceMalloc_Untrack(unsigned domain, uintptr_t address) { return 0; }

#if defined(_WIN32) && defined(__clang__)
// A function with a large frame first has this touch each of its pages, given their bytes in rax.
// Microsoft's libraries have it, and MinGW's may not.
__attribute__((naked, noinline, used)) void __chkstk(void) {
    __asm__("mov %rsp, %r10; mov %rax, %r11\n"
            "1: sub $4096, %r10; test %al, (%r10); sub $4096, %r11; ja 1b\n"
            "ret");
}
#endif
