// The ndarrays that generated code gives to Python.
#include "../runtime.h"
#include "objects.h"

#include <string.h>

// Results own their data, which NumPy resizes and frees through this `PyDataMem_Handler`.
struct {
    char name[127];
    uint8_t version;
    void *context;
    void *(*malloc)(void *, size_t);
    void *(*calloc)(void *, size_t, size_t);
    void *(*realloc)(void *, void *, size_t);
    void (*free)(void *, void *, size_t);
} sw_handler = {"stridewise", 1, NULL, sw_malloc, NULL, sw_realloc, sw_free};

Object *sw_handler_capsule;

Object *sw_new_array(Object *dtype, int rank, const int64_t *shape, const int64_t *strides,
                     void *data, int flags) {
    Py_IncRef(dtype);
    return PyArray_NewFromDescr(&PyArray_Type, dtype, rank, shape, strides, data, flags, NULL);
}

Object *sw_rank_zero_array(Object *dtype, const void *element, size_t item_size) {
    Object *made = sw_new_array(dtype, 0, NULL, NULL, NULL, 0);
    if (made) memcpy(((Array *)fields_of(made))->data, element, item_size);
    return made;
}

// An ndarray that takes over a block from sw_allocate. The block is freed if that fails.
Object *sw_own_array(Object *dtype, int rank, const int64_t *shape, const int64_t *strides,
                     void *data) {
    Object *made = sw_new_array(dtype, rank, shape, strides, data, WRITEABLE);
    if (!made) {
        sw_free(NULL, data, 0);
        return NULL;
    }
    Array *array = fields_of(made);
    array->flags |= OWNS_DATA;
    Py_IncRef(array->memory_handler = sw_handler_capsule);
    track(data, block_of(data)->used);
    return made;
}

// A view of an ndarray, which is writable if that is and `writable` has NumPy's flag.
Object *sw_view(Object *dtype, int rank, const int64_t *shape, const int64_t *strides,
                Object *base, int64_t offset, int writable) {
    const Array *whole = fields_of(base);
    Object *view =
        sw_new_array(dtype, rank, shape, strides, whole->data + offset, whole->flags & writable);
    if (!view) return NULL;
    Py_IncRef(base);
    PyArray_SetBaseObject(view, base);
    return view;
}
