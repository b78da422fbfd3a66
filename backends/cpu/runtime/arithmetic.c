// Arithmetic that generated code does not do inline.
#include "runtime.h"

#include <fenv.h>

// A product that overflows stays too large to allocate, unless a later factor is zero.
uint64_t sw_multiply_sizes(uint64_t left, uint64_t right) {
    uint64_t product;
    return __builtin_mul_overflow(left, right, &product) ? UINT64_MAX : product;
}

// Python's //, without the traps of the processor's division.
int64_t sw_floor_divide(int64_t left, int64_t right) {
    if (right == 0 || right == -1) return (int64_t)((uint64_t)left * (uint64_t)right);
    int64_t rest = left % right;
    return left / right - (rest != 0 && (rest ^ right) < 0);
}

bool sw_take_invalid_flag(void) {
    if (!fetestexcept(FE_INVALID)) return false;
    feclearexcept(FE_INVALID);
    return true;
}

// LLVM calls these two on an x86 without F16C. Only macOS has them in a system library.
#if defined(__x86_64__) && defined(__FLT16_MAX__) && !defined(__APPLE__)

typedef union { float value; uint32_t bits; } Single;
typedef union { _Float16 value; uint16_t bits; } Half;

enum { EXTRA_BITS = 13, EXTRA_BIAS = 112u << 23, SINGLE_INFINITY = 0x7f800000, QUIET = 0x400000 };
enum { HALF_INFINITY = 0x7c00, LEAST_NORMAL_HALF = 0x400 };

__attribute__((used)) float __extendhfsf2(_Float16 x) {
    uint32_t bits = (Half){x}.bits, size = bits & 0x7fff;
    Single wide = {.bits = size << EXTRA_BITS};
    if (size < LEAST_NORMAL_HALF) wide.value = (float)size * 0x1p-24f;
    else if (size < HALF_INFINITY) wide.bits += EXTRA_BIAS;
    else wide.bits |= SINGLE_INFINITY | (size > HALF_INFINITY ? QUIET : 0);
    wide.bits |= (bits & 0x8000) << 16;
    return wide.value;
}

__attribute__((used)) _Float16 __truncsfhf2(float x) {
    uint32_t bits = (Single){x}.bits, narrow;
    Single size = {.bits = bits & 0x7fffffff};
    if (size.bits > SINGLE_INFINITY) {
        narrow = (size.bits | QUIET) >> EXTRA_BITS & 0x7fff;
    } else if (size.value >= 0x1p16f) {
        narrow = HALF_INFINITY;
    } else if (size.value < 0x1p-14f) {
        // Singles from 0.5 on are as far apart as subnormal halves, so the sum rounds to one.
        narrow = (Single){size.value + 0.5f}.bits - (Single){0.5f}.bits;
    } else {
        uint32_t is_odd = size.bits >> EXTRA_BITS & 1;
        narrow = (size.bits - EXTRA_BIAS + 0xfff + is_odd) >> EXTRA_BITS;
    }
    return (Half){.bits = narrow | (bits >> 16 & 0x8000)}.value;
}

#endif
