// The pool's threads, which are numbered from 1: how they start, wait, sleep, wake and end.
// Only the thread that has acquired the pool starts or stops them.
#include "runtime.h"

enum { TURNS_BETWEEN_YIELDS = 4096, NANOSECONDS_BEFORE_SLEEP = 2000000 };

static struct {
    _Alignas(CACHE_LINE) atomic_bool is_asleep;
    Thread thread;
    Event alarm;
} workers[MOST_THREADS];

static int64_t worker_count;
static int callers_core = -1;
static atomic_bool is_stopping;

// One turn of a busy wait. Every few microseconds it yields the core, and says so: OpenBLAS's
// threads spin too, and would otherwise be starved or starve us.
static bool spin(uint64_t turn) {
    if (turn % TURNS_BETWEEN_YIELDS) return false;
    thread_yield();
    return true;
}

// Waking a thread is slow, so thread n wakes only 2n + 1 and 2n + 2.
static void wake_next(int64_t number, int64_t threads) {
    for (int64_t next = 2 * number + 1; next < threads && next <= 2 * number + 2; next++)
        if (workers[next].is_asleep && atomic_exchange(&workers[next].is_asleep, false))
            event_set(&workers[next].alarm);
}

static bool spin_for_share(int64_t number) {
    int64_t deadline = 0;
    for (uint64_t turn = 1; !has_share(number); turn++) {
        if (!spin(turn)) continue;
        int64_t now = nanoseconds();
        if (!deadline) deadline = now + NANOSECONDS_BEFORE_SLEEP;
        if (now > deadline || is_stopping) return false;
    }
    return true;
}

static ThreadResult work(void *argument) {
    int64_t number = (intptr_t)argument;
    while (!is_stopping) {
        take_part(number, NULL);
        if (spin_for_share(number)) continue;
        workers[number].is_asleep = true;
        if (!has_share(number) && !is_stopping) event_wait(&workers[number].alarm);
        workers[number].is_asleep = false;
    }
    if (on_worker_exit) on_worker_exit();
    return 0;
}

static bool start_worker(int64_t number) {
    if (!event_create(&workers[number].alarm)) return false;
    if (thread_start(&workers[number].thread, work, (void *)(intptr_t)number)) return true;
    event_destroy(&workers[number].alarm);
    return false;
}

// A worker that cannot be started only leaves its share to the others.
static void prepare_workers(int64_t threads) {
    while (worker_count + 1 < threads && start_worker(worker_count + 1)) {
        worker_count++;
        callers_core = -1;
    }
    // When no core is idle, as while OpenBLAS's threads spin, the system would wake the workers on
    // the caller's core, and they would only take turns with it.
    int core = current_core();
    if (core == callers_core) return;
    callers_core = core;
    for (int64_t number = 1; number <= worker_count; number++)
        thread_avoid_core(workers[number].thread, core);
}

static void stop_workers(void) {
    is_stopping = true;
    for (int64_t number = 1; number <= worker_count; number++) event_set(&workers[number].alarm);
    for (int64_t number = 1; number <= worker_count; number++) thread_join(workers[number].thread);
    for (int64_t number = 1; number <= worker_count; number++)
        event_destroy(&workers[number].alarm);
    forget_workers();
}

static void forget_workers(void) {
    for (; worker_count; worker_count--) workers[worker_count].is_asleep = false;
    is_stopping = false;
}
