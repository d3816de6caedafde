/* Reading a tensor at places that other tensors hold. A plain copy is a cast, in elementwise.c. */
#include "kernels.h"

/* `in` and each of `indices` have the shape of `out`, and `in` has a stride of 0 wherever an index decides.
   Index tensor j counts along an axis of `sizes[j]` elements, `strides[j]` apart. */
#define GATHER(T)                                                                                                  \
    void gather_##T(Work *work, Tensor *out, Tensor *in, Tensor **indices, int count, int *sizes, int *strides) {  \
        int ys = LAST_STRIDE(out), xs = LAST_STRIDE(in), varies = 0;                                               \
        for (int j = 0; j < count; j++) varies |= LAST_STRIDE(indices[j]);                                         \
        EACH_RUN(length) {                                                                                         \
            T *y = START(T, out);                                                                                  \
            const T *x = START(T, in);                                                                             \
            const int *index[MAX_RANK];                                                                            \
            for (int j = 0; j < count; j++) index[j] = START(int, indices[j]);                                     \
            for (int i = 0, place = 0; i < length; i++) {                                                          \
                if (varies || i == 0) {                                                                            \
                    place = 0;                                                                                     \
                    _Pragma("nounroll") for (int j = 0; j < count; j++) {                                          \
                        int chosen = index[j][i * LAST_STRIDE(indices[j])];                                        \
                        place += (chosen < 0 ? chosen + sizes[j] : chosen) * strides[j];                           \
                    }                                                                                              \
                }                                                                                                  \
                y[i * ys] = x[place + i * xs];                                                                     \
            }                                                                                                      \
        }                                                                                                          \
    }
GATHER(int8) GATHER(int16) GATHER(int32) GATHER(int64)
