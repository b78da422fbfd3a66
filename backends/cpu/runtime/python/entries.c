// How a native entry goes through its table of steps, and how it ends.
#include "objects.h"

size_t sw_header_size, sw_stripes;
Object *sw_came_from_handler;  // the Python function in backends/signals.py

// The first two items of an entry's `self`, which take the calls that it does not serve.
enum { ON_MISS, ON_DECLINE };

// A slot is 4 * position + row. The rows are the known objects, the arguments, and those held.
enum { HELD = 2 };

typedef struct {
    Object *(*function)(Object *first, Object *second, Object **slot, const void *detail);
    const void *detail;
    uint32_t first, second, result;
} Step;

bool sw_run_steps(const Step *steps, int64_t count, Object **const *rows) {
    for (const Step *step = steps; step < steps + count; step++) {
        Object *first = rows[step->first % 4][step->first / 4];
        Object *second = rows[step->second % 4][step->second / 4];
        Object **slot = &rows[HELD][step->result];
        if (!(*slot = step->function(first, second, slot, step->detail))) return false;
    }
    return true;
}

// The first slot owns nothing.
void sw_drop_references(Object **held, int64_t count) {
    for (int64_t k = 1; k < count; k++) Py_DecRef(held[k]);
}

// Two steps on the `count` objects that are held just before their own slot.
Object *sw_call(Object *function, Object *unused, Object **slot, int64_t count) {
    return PyObject_Vectorcall(function, slot - count, count, NULL);
}

Object *sw_pack(Object *function, Object *unused, Object **slot, int64_t count) {
    Object *tuple = PyTuple_New(count), **items = slot - count;
    for (int64_t k = 0; tuple && k < count; k++) {
        PyTuple_SetItem(tuple, k, items[k]);
        items[k] = NULL;
    }
    return tuple;
}

// A guard that raises has only failed. But a signal's handler may run in a guard that is written in
// Python, and what it raises must stand: then this gives false.
static bool clear_guard_error(void) {
    if (!PyErr_Occurred()) return true;
    if (!PyErr_ExceptionMatches(PyExc_Exception)) return false;
    Object *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    Object *answer = &_Py_FalseStruct;
    if (traceback) {
        answer = PyObject_Vectorcall(sw_came_from_handler, &traceback, 1, NULL);
        Py_DecRef(answer);
    }
    if (answer && answer != &_Py_FalseStruct) {
        PyErr_Restore(type, value, traceback);
        return false;
    }
    Py_DecRef(type);
    Py_DecRef(value);
    Py_DecRef(traceback);
    return answer != NULL;
}

static inline __attribute__((always_inline)) size_t stripe(void) {
    return sw_stripes == 1 ? 0 : PyThreadState_GetID(PyThreadState_Get()) % sw_stripes;
}

// What a running entry holds a reference to. Without a GIL, that is one of the last items of
// `self`, each of which refers back to it.
static inline __attribute__((always_inline)) Object *anchor(Object *self) {
    if (sw_stripes == 1) return self;
    const List *list = fields_of(self);
    return list->items[list->size - 1 - stripe()];
}

// Keeps an entry's code loaded, and gives the thread's stripe.
size_t sw_enter(Object *self) {
    Py_IncRef(anchor(self));
    return stripe();
}

static Object *hand_over(Object *self, int whom, Object **arguments, size_t count,
                         Object *keywords) {
    Object *next = PySequence_GetItem(self, whom);
    Py_DecRef(anchor(self));
    Object *result = PyObject_Vectorcall(next, arguments, count, keywords);
    Py_DecRef(next);
    return result;
}

// An entry's last act is a jump to one of these three, which give up its reference to its own code.
Object *sw_leave(Object *self, Object *result, size_t count, Object *keywords) {
    Py_DecRef(anchor(self));
    return result;
}

Object *sw_pass_on(Object *self, Object **arguments, size_t count, Object *keywords) {
    if (!clear_guard_error()) return sw_leave(self, NULL, count, keywords);
    return hand_over(self, ON_MISS, arguments, count, keywords);
}

Object *sw_decline(Object *self, Object **arguments, size_t count, Object *keywords) {
    return hand_over(self, ON_DECLINE, arguments, count, keywords);
}

// A new reference to the pending exception, which is cleared, or else to False.
Object *sw_take_exception(void) {
    Object *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    if (!type) {
        Py_IncRef(&_Py_FalseStruct);
        return &_Py_FalseStruct;
    }
    PyErr_NormalizeException(&type, &value, &traceback);
    if (traceback) PyException_SetTraceback(value, traceback);
    Py_DecRef(type);
    Py_DecRef(traceback);
    return value;
}
