// Exceptions in the inner loops of ufuncs, which run without the GIL and perhaps on a worker.
#include "../runtime.h"
#include "objects.h"

// A thread's state has at least this many words, and its exception is among them.
enum { STATE_WORDS = 24 };

static size_t exception_word;
Object *sw_on_new_worker;  // a Python function, or null

// PyErr_Occurred needs the GIL, which can take 5 ms to get. So we read the field that it reads, whose
// place varies with the version: it is the first that comes to hold a raised exception or its type.
int sw_find_exception_field(Object *type, Object *exception) {
    Object **state = PyGILState_GetThisThreadState();
    PyErr_SetObject(type, exception);
    size_t word = 0;
    while (word < STATE_WORDS && state[word] != type && state[word] != exception) word++;
    PyErr_Clear();
    exception_word = word;
    return word < STATE_WORDS && !state[word];
}

static bool is_on_worker(const Context *context) { return context->task && !context->call; }

static void delete_thread_state(void) {
    void *state = PyGILState_GetThisThreadState();
    if (!state) return;
    PyEval_RestoreThread(state);
    PyThreadState_Clear(state);
    PyThreadState_DeleteCurrent();
}

static bool make_thread_state(void) {
    void *state = PyThreadState_New(PyInterpreterState_Main());
    on_worker_exit = delete_thread_state;
    if (!state || !sw_on_new_worker) return state != NULL;
    PyEval_RestoreThread(state);
    Object *result = PyObject_Vectorcall(sw_on_new_worker, NULL, 0, NULL);
    Py_DecRef(result);
    PyEval_SaveThread();
    if (!result) delete_thread_state();
    return result != NULL;
}

// The status before an inner loop that may be on a worker. Unless the worker has a thread state,
// a loop that raises makes a passing one, and the exception goes with it.
Status sw_before_inner_loop(Context *context) {
    if (!is_on_worker(context)) return SUCCEEDED;
    if (!Py_IsInitialized()) return LEFT_TO_CALLER;
    if (PyGILState_GetThisThreadState()) return SUCCEEDED;
    return make_thread_state() ? SUCCEEDED : LEFT_TO_CALLER;
}

// The status after any inner loop. A worker leaves the task to the caller, who then raises.
Status sw_after_inner_loop(Context *context) {
    Object **state = PyGILState_GetThisThreadState();
    if (!state || !state[exception_word]) return SUCCEEDED;
    if (is_on_worker(context)) {
        int gil = PyGILState_Ensure();
        PyErr_Clear();
        PyGILState_Release(gil);
        return LEFT_TO_CALLER;
    }
    // No Python may run on this thread until the exception is raised.
    if (context->call) fail(0, PYTHON_EXCEPTION, context->call);
    return PYTHON_EXCEPTION;
}
