// Made by `stridewise export`, for the processor that made it. Link with -lm -pthread.
#ifndef STRIDEWISE_step_H
#define STRIDEWISE_step_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef SW_MEMREF_FLOAT64_2
#define SW_MEMREF_FLOAT64_2
typedef struct {
  double *allocated;
  double *aligned;
  int64_t offset;
  int64_t sizes[2];
  int64_t strides[2];
} sw_memref_float64_2;
#endif

#ifndef SW_MEMREF_INT64_1
#define SW_MEMREF_INT64_1
typedef struct {
  int64_t *allocated;
  int64_t *aligned;
  int64_t offset;
  int64_t sizes[1];
  int64_t strides[1];
} sw_memref_int64_1;
#endif

#ifndef SW_MEMREF_FLOAT64_1
#define SW_MEMREF_FLOAT64_1
typedef struct {
  double *allocated;
  double *aligned;
  int64_t offset;
  int64_t sizes[1];
  int64_t strides[1];
} sw_memref_float64_1;
#endif

// Gives 0, or the status of an error. Offsets and strides count elements. Arrays must be in
// row-major order with no gaps, and one that is written must overlap no other. The caller frees
// the `allocated` pointer of each array result. These are checked too:
//   x->sizes[1] == 3
int32_t step(
    const sw_memref_float64_2 *x,
    const sw_memref_int64_1 *rows,
    double dt,
    sw_memref_float64_1 *result0,
    double *result1);

// Kernels run on one thread until this is called.
void step_set_num_threads(int64_t count);

static inline const char *step_error(int32_t status) {
  switch (status) {
    case 0: return "no error";
    case -1: return "the sizes or strides are not those that it was exported for";
    case 1: return "MemoryError: unable to allocate an array";
    case 3: return "IndexError: index \077 is out of bounds for axis 0 with size \077";
    case 4: return "IndexError: index \077 is out of bounds for axis 0 with size \077";
    case 5: return "IndexError: index \077 is out of bounds for axis 0 with size \077";
    default: return "unknown status";
  }
}

#ifdef __cplusplus
}
#endif

#endif
