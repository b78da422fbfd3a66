// Tasks write plain memory, so that ThreadSanitizer sees any order that the pool fails to give.
#include "check.h"

enum { MOST_TASKS = 100, NONE = -1, FAILED_CHECK = 3 };

typedef struct {
    int64_t runs[MOST_TASKS], first_failing, left_by_workers;
} Work;

static Status task(Context *context, void *closure, int64_t index) {
    Work *work = closure;
    if (index % 7 == 0) thread_yield();
    if (index == work->left_by_workers && context->task && !context->call) return LEFT_TO_CALLER;
    if (work->first_failing != NONE && index >= work->first_failing) {
        context->shown[0] = index;
        return FAILED_CHECK;
    }
    // Tasks after one that is left may run twice.
    work->runs[index] = work->left_by_workers == NONE ? work->runs[index] + 1 : 1;
    return sw_poll(context) ? SUCCEEDED : PYTHON_EXCEPTION;
}

static void run_job(int64_t count, int64_t first_failing, int64_t left_by_workers) {
    Context *context = calloc(1, sizeof(Context) + sizeof(int64_t));
    Work work = {{0}, first_failing, left_by_workers};
    Status status = sw_parallel(context, task, &work, count, 1, true, true);
    CHECK(status == (first_failing == NONE ? SUCCEEDED : FAILED_CHECK));
    CHECK(first_failing == NONE || context->shown[0] == first_failing);
    for (int64_t k = 0; k < MOST_TASKS; k++)
        CHECK(work.runs[k] == (k < (first_failing == NONE ? count : first_failing)));
    free(context);
}

static ThreadResult run_jobs(void *number) {
    for (int64_t turn = 0; turn < 150; turn++) {
        int64_t count = 1 + (turn * 37 + (intptr_t)number) % MOST_TASKS;
        run_job(count, NONE, NONE);
        run_job(count, turn % count, NONE);
        run_job(count, NONE, turn % count);
        if (turn % 50 == 49) sw_before_fork();
    }
    return 0;
}

static _Atomic int arrivals;

// It ends only if each of the four tasks has a thread of its own.
static Status meet(Context *context, void *closure, int64_t index) {
    for (arrivals++; arrivals % 4;) thread_yield();
    return SUCCEEDED;
}

static void wake_sleepers(void) {
    Context context = {0};
    sw_set_threads(4, false);
    for (int turn = 0; turn < 3; turn++) {
        CHECK(sw_parallel(&context, meet, NULL, 4, 0, true, false) == SUCCEEDED);
        for (int number = 1; number < 4; number++)
            while (!workers[number].is_asleep) thread_yield();
    }
}

int main(void) {
    wake_sleepers();
    for (int threads = 2; threads <= 16; threads += 7) {
        sw_set_threads(threads, false);
        run_jobs(0);
        on_threads(3, run_jobs);
    }
    sw_set_threads(MOST_THREADS, true);
    CHECK(sw_thread_count() == usable_cores());
    sw_before_fork();
    CHECK(worker_count == 0);
    puts("passed");
}
