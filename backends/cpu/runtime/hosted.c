// The whole runtime, as it is loaded into Python.
#include "core.c"

#include "python/arrays.c"
#include "python/calls.c"
#include "python/entries.c"
#include "python/guards.c"
#include "python/inner_loops.c"
