// Calls what a dict has for the kinds of a call's arguments, or else what a Python function chooses.
// It is loaded on its own, since it runs before the rest of the runtime has been compiled.
#include "objects.h"

size_t sw_header_size;

// The items of the tuple that is `self`.
enum { ROUTES, CHOOSER, FUNCTION, NDARRAY, BOOL };

// The key is the addresses of the arguments' kinds, and of the function's code and defaults.
// A kind is an array's class of dtype, a bool itself, and otherwise the type.
static Object *key_for(Object *self, Object *const *arguments, int64_t count) {
    Object *key = PyBytes_FromStringAndSize(NULL, (count + 3) * sizeof(Object *));
    if (!key) return NULL;
    Object **words = (Object **)PyBytes_AsString(key), *function = PyTuple_GetItem(self, FUNCTION);
    Object *ndarray = PyTuple_GetItem(self, NDARRAY), *boolean = PyTuple_GetItem(self, BOOL);
    for (int64_t k = 0; k < count; k++) {
        Object *given = arguments[k], *type = type_of(given);
        if (type == ndarray) words[k] = type_of(((Array *)fields_of(given))->dtype);
        else words[k] = type == boolean ? given : type;
    }
    words[count] = PyFunction_GetCode(function);
    words[count + 1] = PyFunction_GetDefaults(function);
    words[count + 2] = PyFunction_GetKwDefaults(function);
    return key;
}

Object *sw_dispatch(Object *self, Object *const *arguments, size_t count, Object *keywords) {
    Object *key = key_for(self, arguments, count + (keywords ? PyTuple_Size(keywords) : 0));
    if (!key) return NULL;
    // A borrowed reference would not be safe from a thread that clears the routes.
    Object *target = PyObject_GetItem(PyTuple_GetItem(self, ROUTES), key);
    if (!target) {
        PyErr_Clear();
        Object *choose = PyMethod_New(PyTuple_GetItem(self, CHOOSER), key);
        if (choose) target = PyObject_Vectorcall(choose, arguments, count, keywords);
        Py_DecRef(choose);
    }
    Py_DecRef(key);
    if (!target) return NULL;
    Object *result = PyObject_Vectorcall(target, arguments, count, keywords);
    Py_DecRef(target);
    return result;
}
