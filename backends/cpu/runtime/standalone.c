// The runtime of an exported kernel, which has no GIL, signal or tracemalloc.
#include "core.c"

void *PyEval_SaveThread(void) { return NULL; }
void PyEval_RestoreThread(void *state) {}
int PyErr_CheckSignals(void) { return 0; }
int PyTraceMalloc_Track(unsigned domain, uintptr_t address, size_t size) { return 0; }
int PyTraceMalloc_Untrack(unsigned domain, uintptr_t address) { return 0; }
