// What the runtime's files share: they are compiled as one.
// Generated code and Python use the names that start with `sw_`.
//
// Generated code does not widen small arguments as C does, so it passes a flag as an `int`.
#pragma once

#include "system.h"

#include <stdatomic.h>

enum { CACHE_LINE = 64, MOST_THREADS = 1024 };

// What generated functions return. Higher numbers are failed checks.
typedef enum { LEFT_TO_CALLER = -1, SUCCEEDED, OUT_OF_MEMORY, PYTHON_EXCEPTION } Status;

#define LOAD(place) atomic_load_explicit(place, memory_order_relaxed)
#define STORE(place, value) atomic_store_explicit(place, value, memory_order_relaxed)

// ---- blocks.c

// The header that lies just before a block's data.
typedef struct Block {
    struct Block **previous, *next;  // in a heap; `previous` is the address of the pointer to it
    struct Block *next_free;
    size_t capacity;
    void *origin;  // malloc's pointer
    size_t used;
} Block;

static inline Block *block_of(void *data) { return (Block *)data - 1; }
static inline void *data_of(Block *block) { return block + 1; }

void *sw_malloc(void *unused, size_t size);
void *sw_realloc(void *unused, void *old, size_t size);
void sw_free(void *unused, void *data, size_t size);
static Block *take_fitting(Block **list, size_t size);
static void stop_expiry(void);
static void forget_spares(void);

// ---- heap.c

enum { SMALL_CLASSES = 8 };

typedef struct {
    Block *first;
    Block *released[SMALL_CLASSES + 1];  // for 64 to 8,192 bytes, and for more
} Heap;

extern _Atomic size_t sw_heap_bytes;

void *sw_allocate(Heap *heap, size_t size);
void sw_keep(void *data);
void sw_release(Heap *heap, void *data);
void sw_release_all(Heap *heap);
static void track(void *data, size_t size);
static void tell_tracemalloc(void);

// ---- context.c

// The state of a call, or of one task on the pool.
typedef struct Context {
    void *saved_thread;    // not null unless the GIL is held
    int64_t last_poll;     // the time of the last look at signals
    uint64_t task;         // from 1, or 0 in a call
    struct Context *call;  // the call's context, if the task runs on its thread
    int64_t shown[];       // the integers of an error
} Context;

void sw_release_gil(Context *context);
void sw_retake_gil(Context *context);
bool sw_poll(Context *context);
static bool poll_call(Context *call);

// ---- jobs.c

typedef Status Task(Context *context, void *closure, int64_t index);

Status sw_parallel(Context *context, Task *task, void *closure, int64_t count, int64_t shown,
                   int suits_workers, int polls);
void sw_set_threads(int64_t count, int is_limit);
int64_t sw_thread_count(void);
void sw_before_fork(void);
void sw_after_fork(void);
static bool is_needed(uint64_t task);
static void fail(uint64_t task, Status status, const Context *context);
static void poll_job(Context *call);
static void take_part(int64_t number, Context *call);
static bool has_share(int64_t number);

// ---- workers.c

static void (*_Atomic on_worker_exit)(void);

static void prepare_workers(int64_t threads);
static void wake_next(int64_t number, int64_t threads);
static bool spin(uint64_t turn);
static void stop_workers(void);
static void forget_workers(void);

// ---- From CPython, or else from standalone.c

void *PyEval_SaveThread(void);
void PyEval_RestoreThread(void *state);
int PyErr_CheckSignals(void);
int PyTraceMalloc_Track(unsigned domain, uintptr_t address, size_t size);
int PyTraceMalloc_Untrack(unsigned domain, uintptr_t address);
