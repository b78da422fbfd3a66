// The distributions that no library exports, or that are much quicker inline.
// Each gives the bits that NumPy or CPython would.
//
// Kernels take in the functions that they call, so nothing here may depend on the platform.
#include "python/objects.h"

#define INLINE __attribute__((always_inline))
#define USUALLY(condition) __builtin_expect(condition, 1)

double log(double), cos(double), sin(double);

// ---- NumPy's generators

// NumPy's `bitgen_t`.
typedef struct {
    void *state;
    uint64_t (*next_word)(void *);
    uint32_t (*next_half)(void *);
    double (*next_double)(void *);
} Bits;

typedef unsigned __int128 __attribute__((aligned(8))) Wide;
typedef struct { Wide state, increment; } Pcg;
typedef struct { Pcg *pcg; int has_half; uint32_t half; } PcgHolder;

static INLINE Wide pcg_step(const Pcg *pcg) {
    return pcg->state * ((Wide)2549297995355413924 << 64 | 4865540595714422341) + pcg->increment;
}

static INLINE uint64_t pcg_word(Wide state) {
    return __builtin_rotateright64((uint64_t)(state >> 64) ^ (uint64_t)state, state >> 122);
}

static INLINE double unit_interval(uint64_t bits) { return (double)(int64_t)bits * 0x1p-53; }

INLINE double draw_double(const Bits *bits) { return bits->next_double(bits->state); }

INLINE double draw_pcg_random(Pcg *pcg) {
    return unit_interval(pcg_word(pcg->state = pcg_step(pcg)) >> 11);
}

typedef struct { double step; uint64_t bound; } Layer;

// A ziggurat's usual case, in which one word is enough. In any other, the state stays as it was for
// NumPy's own function. `sign` is the bit that makes a result negative, if any does.
INLINE double draw_pcg_ziggurat(Pcg *pcg, const Layer *layers, uint64_t layer_shift,
                                uint64_t position_shift, uint64_t mask, uint64_t sign,
                                double (*numpys)(Bits *), Bits *bits) {
    Wide state = pcg_step(pcg);
    uint64_t word = pcg_word(state), position = word >> position_shift & mask;
    const Layer *layer = &layers[word >> layer_shift & 255];
    if (!USUALLY(position < layer->bound)) return numpys(bits);
    pcg->state = state;
    union { double value; uint64_t bits; } x = {(double)(int64_t)position * layer->step};
    x.bits |= (word & sign) << 55;
    return x.value;
}

// The next 32 bits. A PCG64 keeps the upper half of its last word.
static INLINE uint32_t next_half(const Bits *bits, int is_pcg) {
    if (!is_pcg) return bits->next_half(bits->state);
    PcgHolder *holder = bits->state;
    if (holder->has_half) {
        holder->has_half = false;
        return holder->half;
    }
    uint64_t word = pcg_word(holder->pcg->state = pcg_step(holder->pcg));
    holder->has_half = true;
    holder->half = word >> 32;
    return word;
}

// Lemire's method, for a number from 0 to `most`, which takes 1 to 32 bits.
INLINE uint64_t draw_multiplied(const Bits *bits, int is_pcg, uint64_t most) {
    for (uint64_t count = most + 1;;) {
        uint64_t product = next_half(bits, is_pcg) * count, fraction = (uint32_t)product;
        if (USUALLY(fraction >= count) || fraction >= (UINT64_C(1) << 32) % count)
            return product >> 32;
    }
}

// The same for a `RandomState`, which takes as many bits as `most` has until they do not pass it.
INLINE uint64_t draw_masked(const Bits *bits, int is_pcg, uint64_t most) {
    uint64_t mask = UINT64_MAX >> __builtin_clzll(most), n;
    do n = next_half(bits, is_pcg) & mask;
    while (n > most);
    return n;
}

double draw_legacy_exponential(const Bits *bits) { return -log(1.0 - draw_double(bits)); }

// The part of a `RandomState` that holds the second normal of a pair.
typedef struct { const Bits *bits; int has_second; double second; } Pair;

// The polar method.
double draw_legacy_normal(Pair *pair) {
    if (pair->has_second) {
        double second = pair->second;
        pair->has_second = false;
        pair->second = 0.0;
        return second;
    }
    double x, y, square;
    do {
        x = 2.0 * draw_double(pair->bits) - 1.0;
        y = 2.0 * draw_double(pair->bits) - 1.0;
        square = x * x + y * y;
    } while (square >= 1.0 || square == 0.0);
    double factor = __builtin_sqrt(-2.0 * log(square) / square);
    pair->second = factor * x;
    pair->has_second = true;
    return factor * y;
}

// ---- Python's `random.Random`, a Mersenne Twister

enum { WORDS = 624, DISTANCE = 397 };

typedef struct { uint32_t index, words[WORDS]; } Twister;
typedef uint32_t Four __attribute__((vector_size(16), aligned(4)));

// Four words from `k` on, where `k` is 1 more than a multiple of 4. They wrap around.
static INLINE Four four_words(const uint32_t *words, size_t k) {
    if (USUALLY(k != WORDS - 3)) return *(const Four *)&words[k];
    return __builtin_shufflevector(*(const Four *)&words[k - 1], *(const Four *)words, 1, 2, 3, 4);
}

__attribute__((noinline)) void draw_twist(uint32_t *words) {
    for (size_t k = 0; k < WORDS; k += 4) {
        Four *own = (Four *)&words[k];
        Four far = four_words(words, k + DISTANCE - (k + DISTANCE < WORDS ? 0 : WORDS));
        Four joined = (*own & 0x80000000) | (four_words(words, k + 1) & 0x7fffffff);
        *own = far ^ joined >> 1 ^ (-(joined & 1) & 0x9908b0df);
    }
}

static INLINE uint64_t next_word(Twister *twister) {
    uint32_t k = twister->index;
    if (!USUALLY(k < WORDS)) {
        draw_twist(twister->words);
        k = 0;
    }
    twister->index = k + 1;
    uint32_t y = twister->words[k];
    y ^= y >> 11;
    y ^= y << 7 & 0x9d2c5680;
    y ^= y << 15 & 0xefc60000;
    return y ^ y >> 18;
}

__attribute__((noinline)) double draw_python_random(Twister *twister) {
    uint64_t high = next_word(twister) >> 5, low = next_word(twister) >> 6;
    return unit_interval(high << 26 | low);
}

// Takes as many bits as the limit has, until they are below it. The low word comes first.
uint64_t draw_python_randrange(Twister *twister, uint64_t limit) {
    int length = 64 - __builtin_clzll(limit);
    for (;;) {
        uint64_t n = next_word(twister);
        if (length <= 32) n >>= 32 - length;
        else n |= next_word(twister) >> (64 - length) << 32;
        if (n < limit) return n;
    }
}

double draw_python_expovariate(Twister *twister) { return -log(1.0 - draw_python_random(twister)); }

// The ratio of uniforms.
double draw_python_normalvariate(Twister *twister) {
    const double scale = 0x1.b72cd3f331398p0;  // 4 exp(-1/2) / sqrt(2)
    for (;;) {
        double u = draw_python_random(twister), v = 1.0 - draw_python_random(twister);
        double z = (u - 0.5) * scale / v;
        if (z * z / 4.0 <= -log(v)) return z;
    }
}

// Box and Muller's method. The second value of a pair waits in an attribute, or else that is None.
double draw_python_gauss(Twister *twister, Object *generator, Object *name, Object *none) {
    Object *attributes = PyObject_GenericGetDict(generator, NULL);
    Object *waiting = PyObject_GetItem(attributes, name), *later = none;
    double first;
    if (!waiting) PyErr_Clear();
    if (waiting && waiting != none) {
        first = PyFloat_AsDouble(waiting);
    } else {
        double angle = draw_python_random(twister) * 0x1.921fb54442d18p2;
        double radius = __builtin_sqrt(2.0 * draw_python_expovariate(twister));
        first = cos(angle) * radius;
        later = PyFloat_FromDouble(sin(angle) * radius);
    }
    PyDict_SetItem(attributes, name, later);
    if (later != none) Py_DecRef(later);
    Py_DecRef(waiting);
    Py_DecRef(attributes);
    return first;
}
