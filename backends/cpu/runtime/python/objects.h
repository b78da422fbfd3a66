// What the runtime uses of CPython and NumPy. `entry/assumptions.py` checks the layouts at start-up.
//
// Python.h would tie the code to one version and one build. No function here is variadic, since
// Apple's Arm processors pass such arguments differently.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Object Object;

// The size of every object's header, which ends in its type. It is larger without a GIL.
extern size_t sw_header_size;

static inline void *fields_of(Object *object) { return (char *)object + sw_header_size; }
static inline Object *type_of(Object *object) { return ((Object **)fields_of(object))[-1]; }

typedef struct {
    int64_t size;
    Object **items;
} List;

typedef struct {
    char *data;
    int rank;
    int64_t *shape, *strides;
    Object *base, *dtype;
    int flags;
    void *weak_references, *buffer_information;
    Object *memory_handler;
} Array;

typedef struct {
    void *scalar_type;
    int codes, number;
    uint64_t flags;
    int64_t item_size;
} DType;

enum { C_CONTIGUOUS = 0x1, OWNS_DATA = 0x4, WRITEABLE = 0x400 };
enum { EQUAL = 2 };

extern Object PyArray_Type, _Py_FalseStruct, *PyExc_Exception;

Object *PyArray_NewFromDescr(Object *type, Object *dtype, int rank, const int64_t *shape,
                             const int64_t *strides, void *data, int flags, Object *parent);
int PyArray_SetBaseObject(Object *array, Object *base);

// Both take null.
void Py_IncRef(Object *object);
void Py_DecRef(Object *object);

char *PyBytes_AsString(Object *bytes);
Object *PyBytes_FromStringAndSize(const char *contents, int64_t size);
int PyContextVar_Get(Object *variable, Object *otherwise, Object **value);
int PyDict_SetItem(Object *dict, Object *key, Object *value);
double PyFloat_AsDouble(Object *number);
Object *PyFloat_FromDouble(double value);
Object *PyFunction_GetCode(Object *function);
Object *PyFunction_GetDefaults(Object *function);
Object *PyFunction_GetKwDefaults(Object *function);
Object *PyMethod_New(Object *function, Object *self);
Object *PyObject_GenericGetDict(Object *object, void *unused);
Object *PyObject_GetItem(Object *container, Object *key);
int PyObject_RichCompareBool(Object *left, Object *right, int relation);
Object *PyObject_Vectorcall(Object *callable, Object *const *arguments, size_t count,
                            Object *keywords);
Object *PySequence_GetItem(Object *sequence, int64_t position);
Object *PyTuple_GetItem(Object *tuple, int64_t position);
Object *PyTuple_New(int64_t size);
int PyTuple_SetItem(Object *tuple, int64_t position, Object *item);
int64_t PyTuple_Size(Object *tuple);

void PyErr_Clear(void);
int PyErr_ExceptionMatches(Object *type);
void PyErr_Fetch(Object **type, Object **value, Object **traceback);
void PyErr_NormalizeException(Object **type, Object **value, Object **traceback);
Object *PyErr_Occurred(void);
void PyErr_Restore(Object *type, Object *value, Object *traceback);
void PyErr_SetObject(Object *type, Object *value);
int PyException_SetTraceback(Object *exception, Object *traceback);

int Py_IsInitialized(void);
int PyGILState_Ensure(void);
void *PyGILState_GetThisThreadState(void);
void PyGILState_Release(int state);
void *PyInterpreterState_Main(void);
void PyThreadState_Clear(void *state);
void PyThreadState_DeleteCurrent(void);
void *PyThreadState_Get(void);
uint64_t PyThreadState_GetID(void *state);
void *PyThreadState_New(void *interpreter);
