// A job is a parallel loop on the pool, which runs one at a time; a caller that finds the pool busy
// works alone. Each thread is dealt the same share of the tasks every time, so that it meets the
// data in its own cache, and when that is done it takes from the ends of the others' shares.
//
// Nobody waits for a worker that has claimed nothing. A job's plain fields are read only after a
// claim, while it cannot end.
#include "runtime.h"

#include <string.h>

// Retaking the GIL can cost 5 ms, so a job with fewer tasks keeps it.
enum { FEWEST_TASKS_WITHOUT_GIL = 16 };

static _Alignas(CACHE_LINE) struct {
    Task *task;
    void *closure;
    Context *call;
    int64_t shown;  // how many integers an error may show
    _Atomic int64_t threads;
    // The first task that has failed: 0 for an exception on the caller's thread, all ones for none.
    _Atomic uint64_t failed;
    Status status;
} job;

// A thread's unclaimed tasks, as end << 32 | start. The caller's come first.
static struct { _Alignas(CACHE_LINE) _Atomic uint64_t range; } shares[MOST_THREADS];
static _Alignas(CACHE_LINE) _Atomic int64_t unfinished;
static _Alignas(CACHE_LINE) atomic_bool is_busy;
static Lock failure_lock = UNLOCKED;

static _Alignas(CACHE_LINE) struct {
    _Atomic int64_t count;  // 0 until the cores have been counted
    _Atomic int64_t limit;  // 0 if the count was chosen, and does not follow the cores
} allowance = {.count = 1};

void sw_set_threads(int64_t count, int is_limit) {
    count = count < 1 ? 1 : count < MOST_THREADS ? count : MOST_THREADS;
    allowance.limit = is_limit ? count : 0;
    allowance.count = is_limit ? 0 : count;
}

// Cores are counted late, since a forked child sets its affinity after its hooks have run.
int64_t sw_thread_count(void) {
    int64_t count = LOAD(&allowance.count);
    if (count) return count;
    int64_t cores = usable_cores(), limit = allowance.limit;
    int64_t found = cores < 1 ? 1 : limit && limit < cores ? limit : cores;
    return atomic_compare_exchange_strong(&allowance.count, &count, found) ? found : count;
}

static inline bool has_tasks(uint64_t range) { return (uint32_t)range < range >> 32; }

static bool has_share(int64_t number) { return has_tasks(shares[number].range); }

// Only the first failure counts, as it would on one thread, so the tasks after it are not needed.
static bool is_needed(uint64_t task) { return task < LOAD(&job.failed); }

static void fail(uint64_t task, Status status, const Context *context) {
    lock(&failure_lock);
    if (is_needed(task)) {
        STORE(&job.failed, task);
        job.status = status;
        memmove(job.call->shown, context->shown, job.shown * sizeof(int64_t));
    }
    unlock(&failure_lock);
}

// The caller's thread, for which `call` is not null, looks for Ctrl-C on behalf of the whole job.
static void poll_job(Context *call) {
    if (call && is_needed(0) && !poll_call(call)) {
        fail(0, PYTHON_EXCEPTION, call);
        sw_release_gil(call);  // A worker may need it to finish its task.
    }
}

static void run_task(uint64_t index, Context *call) {
    if (!is_needed(index + 1)) return;
    Context *context = __builtin_alloca(sizeof(Context) + job.shown * sizeof(int64_t));
    context->saved_thread = context;  // A task has no GIL to release.
    context->task = index + 1;
    context->call = call;
    Status status = job.task(context, job.closure, index);
    if (status != SUCCEEDED) fail(index + 1, status, context);
}

// Runs what is unclaimed of a thread's share: from its start if it is one's own, else from its end.
static void run_share(int64_t owner, bool is_own, Context *call) {
    _Atomic uint64_t *share = &shares[owner].range;
    int64_t finished = 0;
    for (uint64_t range; has_tasks(range = LOAD(share));) {
        uint64_t rest = is_own ? range + 1 : range - (UINT64_C(1) << 32);
        if (atomic_compare_exchange_weak_explicit(share, &range, rest, memory_order_acquire,
                                                  memory_order_relaxed)) {
            run_task(is_own ? (uint32_t)range : rest >> 32, call);
            finished++;
        }
    }
    if (finished) atomic_fetch_sub_explicit(&unfinished, finished, memory_order_release);
}

// Runs a thread's own share, and then the others' in turn while the job lasts.
static void take_part(int64_t number, Context *call) {
    int64_t threads = LOAD(&job.threads), owner = number, turn = 0;
    wake_next(number, threads);
    do {
        run_share(owner, turn == 0, call);
        owner = owner + 1 < threads ? owner + 1 : 0;
    } while (++turn < threads && LOAD(&unfinished));
}

static void deal(uint64_t count, int64_t threads) {
    for (uint64_t end = count; threads > 0; threads--) {
        uint64_t start = end - end / threads;
        atomic_store_explicit(&shares[threads - 1].range, end << 32 | start, memory_order_release);
        end = start;
    }
    // A worker now sees its share, or is seen to be asleep.
    atomic_thread_fence(memory_order_seq_cst);
}

// The threads that would share so many tasks, which are about to run.
int64_t sw_threads_for(Context *context, int64_t count) {
    if (count >= FEWEST_TASKS_WITHOUT_GIL) sw_release_gil(context);
    if (count <= 1) return 1;
    int64_t allowed = sw_thread_count();
    return allowed < count ? allowed : count;
}

static bool acquire_pool(void) {
    return !LOAD(&is_busy) && !atomic_exchange_explicit(&is_busy, true, memory_order_acquire);
}

static void release_pool(void) { atomic_store_explicit(&is_busy, false, memory_order_release); }

// A task that gives LEFT_TO_CALLER is run again by the caller, and so are all after it.
// Only if the tasks poll does the caller look for Ctrl-C while it waits. Others cannot be stopped,
// and may be one of several jobs that must all run before Python sees the arrays.
Status sw_parallel(Context *context, Task *task, void *closure, int64_t count, int64_t shown,
                   int suits_workers, int polls) {
    int64_t threads = sw_threads_for(context, count), index = 0;
    if (threads > 1 && count <= UINT32_MAX && suits_workers && acquire_pool()) {
        prepare_workers(threads);
        job.task = task;
        job.closure = closure;
        job.call = context;
        job.shown = shown;
        job.status = SUCCEEDED;
        STORE(&job.threads, threads);
        STORE(&job.failed, UINT64_MAX);
        STORE(&unfinished, count);
        deal(count, threads);
        take_part(0, context);
        for (uint64_t turn = 1; atomic_load_explicit(&unfinished, memory_order_acquire); turn++)
            if (spin(turn) && polls) poll_job(context);
        Status status = job.status;
        index = LOAD(&job.failed) - 1;
        release_pool();
        if (status != LEFT_TO_CALLER) return status;
    }
    for (; index < count; index++) {
        Status status = task(context, closure, index);
        if (status != SUCCEEDED) return status;
    }
    return SUCCEEDED;
}

// Ends the idle threads, of which Python would warn. They start again when they are needed.
void sw_before_fork(void) {
    stop_expiry();
    if (!acquire_pool()) return;
    stop_workers();
    release_pool();
}

// The child has none of the other threads, whatever they were doing.
void sw_after_fork(void) {
    forget_spares();
    forget_workers();
    memset(shares, 0, sizeof shares);
    failure_lock = (Lock)UNLOCKED;
    is_busy = false;
    if (allowance.limit) allowance.count = 0;
}
