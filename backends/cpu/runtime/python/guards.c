// The checks of a native entry. One that is a step gives null, or a pointer that it does not own.
#include "objects.h"

Object *sw_same(Object *object, Object *expected) { return object == expected ? object : NULL; }

Object *sw_has_type(Object *object, Object *expected) {
    return type_of(object) == expected ? object : NULL;
}

// It takes no reference to the code, for which threads without a GIL would fight.
Object *sw_has_code(Object *function, Object *expected) {
    return PyFunction_GetCode(function) == expected ? function : NULL;
}

Object *sw_equal(Object *object, Object *expected) {
    if (type_of(object) != type_of(expected)) return NULL;
    return PyObject_RichCompareBool(object, expected, EQUAL) == 1 ? object : NULL;
}

// In a form, this size or stride matches any.
#define ANY INT64_MIN

typedef struct {
    int64_t rank, mask, flags;
    struct { int64_t size, stride; } axes[];
} Form;

// Exactly an ndarray of this dtype and form. A stride that is never used matches any.
Object *sw_expect_array(Object *object, Object *dtype, Object **slot, const Form *form) {
    if (type_of(object) != &PyArray_Type) return NULL;
    const Array *array = fields_of(object);
    if (array->rank != form->rank || (array->flags & form->mask) != form->flags) return NULL;
    bool is_empty = false, strides_fit = true;
    for (int64_t axis = 0; axis < form->rank; axis++) {
        int64_t size = form->axes[axis].size, stride = form->axes[axis].stride;
        int64_t found = array->shape[axis];
        if ((size != ANY) & (size != found)) return NULL;
        strides_fit &= (stride == ANY) | (stride == array->strides[axis]) | (found == 1);
        is_empty |= found == 0;
    }
    if (!(strides_fit | is_empty)) return NULL;
    if (array->dtype == dtype) return object;
    return PyObject_RichCompareBool(array->dtype, dtype, EQUAL) == 1 ? object : NULL;
}

// The addresses of an array's lowest byte and of the one past its highest. Equal if it is empty.
typedef struct { uintptr_t low, high; } Extent;

static inline __attribute__((always_inline)) Extent extent_of(Object *object) {
    const Array *array = fields_of(object);
    const DType *dtype = fields_of(array->dtype);
    Extent extent = {(uintptr_t)array->data, (uintptr_t)array->data + dtype->item_size};
    for (int axis = 0; axis < array->rank; axis++) {
        if (!array->shape[axis]) return (Extent){0, 0};
        int64_t reach = (uint64_t)(array->shape[axis] - 1) * array->strides[axis];
        extent.low += reach < 0 ? reach : 0;
        extent.high += reach > 0 ? reach : 0;
    }
    return extent;
}

// Whether none of the first `written` arrays shares memory with a later one. Where their extents
// overlap, the Python function `exactly` decides.
bool sw_are_apart(Object *const *arrays, int64_t count, int64_t written, Object *exactly) {
    for (int64_t k = 0; k < written; k++) {
        Extent one = extent_of(arrays[k]);
        for (int64_t j = k + 1; j < count; j++) {
            Extent other = extent_of(arrays[j]);
            if (one.high <= other.low || other.high <= one.low) continue;
            Object *pair[] = {arrays[k], arrays[j]};
            Object *answer = PyObject_Vectorcall(exactly, pair, 2, NULL);
            Py_DecRef(answer);
            if (answer != &_Py_FalseStruct) return false;
        }
    }
    return true;
}

// Whether NumPy's error state has none of these bits. Its variable holds a capsule, which points to
// the modes.
bool sw_is_quiet(Object *variable, int bits) {
    Object *capsule;
    PyContextVar_Get(variable, NULL, &capsule);
    int modes = **(int **)fields_of(capsule);
    Py_DecRef(capsule);
    return !(modes & bits);
}
