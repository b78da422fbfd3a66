// The part of the runtime that every kernel needs, even an exported one.
#include "arithmetic.c"
#include "blocks.c"
#include "context.c"
#include "heap.c"
#include "jobs.c"
#include "workers.c"
