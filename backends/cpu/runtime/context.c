// The GIL, and reasons to stop.
#include "runtime.h"

enum { NANOSECONDS_WITH_GIL = 5000000, NANOSECONDS_BETWEEN_SIGNALS = 250000000 };

int64_t sw_nanoseconds(void) { return nanoseconds(); }

// Where Python has no GIL, this detaches the thread, so that the collector need not wait for it.
void sw_release_gil(Context *context) {
    if (!context->saved_thread) context->saved_thread = PyEval_SaveThread();
}

void sw_retake_gil(Context *context) {
    if (context->saved_thread) {
        PyEval_RestoreThread(context->saved_thread);
        context->saved_thread = NULL;
    }
    tell_tracemalloc();
}

// Lets other Python threads run once the call is long, and takes the GIL back now and then to run
// signal handlers, so that Ctrl-C works. False if a handler has raised.
static bool poll_call(Context *call) {
    int64_t now = sw_nanoseconds();
    if (!call->last_poll) call->last_poll = now;
    int64_t elapsed = now - call->last_poll;
    if (elapsed > NANOSECONDS_BETWEEN_SIGNALS) {
        call->last_poll = now;
        sw_retake_gil(call);
        if (PyErr_CheckSignals()) return false;
    }
    if (elapsed > NANOSECONDS_WITH_GIL) sw_release_gil(call);
    return true;
}

// Whether a loop is to go on. Long loops ask every few milliseconds.
bool sw_poll(Context *context) {
    if (!context->task) return poll_call(context);
    poll_job(context->call);
    return is_needed(context->task);
}
