/* What every kernel shares. The kernels are plain scalar C: the loops that one would write first. */
#include <stdint.h>

enum { MAX_RANK = 8 };

/* Strides are in elements. A stride of 0 repeats a value, which is how broadcasting works. */
typedef struct {
    void *data;
    int rank, size[MAX_RANK], stride[MAX_RANK];
} Tensor;

/* A kernel's work, cut into runs of at most `longest` elements along the last axis of `size`. The kernel
   does run number `item`, then every `step`th. A step of 1 is the whole operator; a larger one is a sample. */
typedef struct {
    int item, step, items, longest;
    int rank, size[MAX_RANK];
} Work;

/* Sets `at` to the index of the next run's first element. Returns its length, or 0 when none is left. */
__attribute__((noinline, unused)) static int next_run(Work *work, int *at) {
    if (work->item >= work->items) return 0;
    int last = work->rank - 1, length = work->size[last];
    int runs = (length + work->longest - 1) / work->longest, rest = work->item / runs;
    at[last] = work->item % runs * work->longest;
#pragma nounroll
    for (int axis = last - 1; axis >= 0; axis--) {
        at[axis] = rest % work->size[axis];
        rest /= work->size[axis];
    }
    work->item += work->step;
    return length - at[last] < work->longest ? length - at[last] : work->longest;
}

__attribute__((noinline, unused)) static int offset(const Tensor *tensor, const int *at, int axes) {
    int sum = 0;
#pragma nounroll
    for (int axis = 0; axis < axes; axis++) sum += at[axis] * tensor->stride[axis];
    return sum;
}

#define EACH_RUN(length) for (int at[MAX_RANK], length; (length = next_run(work, at));)
/* Where the run starts in a tensor, which may have more axes than the work does. */
#define START(Type, tensor) ((Type *)(tensor)->data + offset(tensor, at, work->rank))
#define LAST_STRIDE(tensor) ((tensor)->stride[(tensor)->rank - 1])
#define LAST_SIZE(tensor) ((tensor)->size[(tensor)->rank - 1])

typedef float float32;
typedef int8_t int8;
typedef uint8_t uint8;
typedef int16_t int16;
typedef int32_t int32;
typedef int64_t int64;
typedef _Bool bool8;

/* From the compiler's support library. */
float expf(float), logf(float), sinf(float), cosf(float), fmodf(float, float);
#define INFINITY __builtin_inff()
#define sqrtf __builtin_sqrtf
#define floorf __builtin_floorf
#define fabsf __builtin_fabsf
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
