// Calls from generated code into Python.
#include "objects.h"

// Calls a Python function and drops the references to its arguments. A null argument is one that
// could not be made: its exception stands, and the result is null.
Object *sw_call_and_drop(Object *function, Object *const *arguments, int64_t count) {
    bool all_exist = true;
    for (int64_t k = 0; k < count; k++) all_exist &= arguments[k] != NULL;
    Object *result = all_exist ? PyObject_Vectorcall(function, arguments, count, NULL) : NULL;
    for (int64_t k = 0; k < count; k++) Py_DecRef(arguments[k]);
    return result;
}

// A tuple that takes over a C-contiguous ndarray of this dtype and shape, in which a negative size
// matches any. Null for any other object, whose reference is then still the caller's.
Object *sw_tuple_if_dense(Object *object, Object *dtype, int rank, const int64_t *sizes) {
    if (type_of(object) != &PyArray_Type) return NULL;
    const Array *array = fields_of(object);
    if (array->rank != rank || array->dtype != dtype || !(array->flags & C_CONTIGUOUS)) return NULL;
    for (int axis = 0; axis < rank; axis++)
        if (sizes[axis] >= 0 && sizes[axis] != array->shape[axis]) return NULL;
    Object *tuple = PyTuple_New(1);
    if (tuple) PyTuple_SetItem(tuple, 0, object);
    return tuple;
}
