/* Operators that work along one axis: reductions, softmax, normalization and top-k.
   That axis is each tensor's last, and the work has one run for each line along it. */
#include "kernels.h"

#define EACH_LINE(T)                                                \
    int n = LAST_SIZE(in), xs = LAST_STRIDE(in);                    \
    EACH_RUN(one) for (const T *x = START(T, in); x; x = 0)

#define REDUCTIONS(T)                                                                \
    void sum_##T(Work *work, Tensor *out, Tensor *in) {                              \
        EACH_LINE(T) {                                                               \
            T sum = 0;                                                               \
            for (int i = 0; i < n; i++) sum += x[i * xs];                            \
            *START(T, out) = sum;                                                    \
        }                                                                            \
    }                                                                                \
    void prod_##T(Work *work, Tensor *out, Tensor *in) {                             \
        EACH_LINE(T) {                                                               \
            T product = 1;                                                           \
            for (int i = 0; i < n; i++) product *= x[i * xs];                        \
            *START(T, out) = product;                                                \
        }                                                                            \
    }                                                                                \
    void cumsum_##T(Work *work, Tensor *out, Tensor *in) {                           \
        int ys = LAST_STRIDE(out);                                                   \
        EACH_LINE(T) {                                                               \
            T sum = 0, *y = START(T, out);                                           \
            for (int i = 0; i < n; i++) y[i * ys] = sum += x[i * xs];                \
        }                                                                            \
    }                                                                                \
    EXTREME(max_##T, T, >) EXTREME(min_##T, T, <)

#define EXTREME(name, T, beats)                                                      \
    void name(Work *work, Tensor *values, Tensor *indices, Tensor *in) {             \
        EACH_LINE(T) {                                                               \
            T best = x[0];                                                           \
            int place = 0;                                                           \
            for (int i = 1; i < n; i++)                                              \
                if (x[i * xs] beats best) best = x[i * xs], place = i;               \
            *START(T, values) = best;                                                \
            *START(int64, indices) = place;                                          \
        }                                                                            \
    }
REDUCTIONS(float32) REDUCTIONS(int32) REDUCTIONS(int64)

/* `spread` gets the sum of the squared deviations, over `divisor`. */
void mean_and_variance(Work *work, Tensor *mean, Tensor *spread, Tensor *in, float divisor) {
    EACH_LINE(float) {
        float sum = 0, squares = 0;
        for (int i = 0; i < n; i++) sum += x[i * xs];
        float middle = sum / n;
        for (int i = 0; i < n; i++) squares += (x[i * xs] - middle) * (x[i * xs] - middle);
        *START(float, mean) = middle;
        *START(float, spread) = squares / divisor;
    }
}

/* Every norm ends with this, once its statistics and weights are folded into a scale and a shift. */
void scale_and_shift(Work *work, Tensor *out, Tensor *in, Tensor *scale, Tensor *shift) {
    int ys = LAST_STRIDE(out), xs = LAST_STRIDE(in), as = LAST_STRIDE(scale), bs = LAST_STRIDE(shift);
    EACH_RUN(length) {
        float *y = START(float, out);
        const float *x = START(float, in), *a = START(float, scale), *b = START(float, shift);
        for (int i = 0; i < length; i++) y[i * ys] = x[i * xs] * a[i * as] + b[i * bs];
    }
}

void softmax(Work *work, Tensor *out, Tensor *in, int logarithm) {
    int ys = LAST_STRIDE(out);
    EACH_LINE(float) {
        float *y = START(float, out), largest = -INFINITY, sum = 0;
        for (int i = 0; i < n; i++) largest = __builtin_fmaxf(largest, x[i * xs]);
        for (int i = 0; i < n; i++) sum += y[i * ys] = expf(x[i * xs] - largest);
        if (logarithm) {
            float shift = largest + logf(sum);
            for (int i = 0; i < n; i++) y[i * ys] = x[i * xs] - shift;
        } else {
            for (int i = 0; i < n; i++) y[i * ys] *= 1 / sum;
        }
    }
}

/* Top-k keeps the k best indices in a heap with the worst at its root. Sorting is top-k of everything. */

typedef struct {
    const float *x;
    int stride;
    float sign; /* 1 if larger is better */
} Line;

static inline int worse(const Line *line, int a, int b) {
    float first = line->sign * line->x[a * line->stride], second = line->sign * line->x[b * line->stride];
    return first < second || (first == second && a > b);
}

static void sift_down(const Line *line, int *heap, int size, int parent) {
    for (int child; (child = 2 * parent + 1) < size; parent = child) {
        if (child + 1 < size && worse(line, heap[child + 1], heap[child])) child++;
        if (!worse(line, heap[child], heap[parent])) return;
        int moved = heap[parent];
        heap[parent] = heap[child];
        heap[child] = moved;
    }
}

void topk(Work *work, Tensor *values, Tensor *indices, Tensor *in, Tensor *scratch, int largest) {
    int k = LAST_SIZE(values), *heap = scratch->data;
    EACH_LINE(float) {
        Line line = {x, xs, largest ? 1 : -1};
        for (int i = 0; i < k; i++) heap[i] = i;
        for (int i = k / 2 - 1; i >= 0; i--) sift_down(&line, heap, k, i);
        for (int i = k; i < n; i++)
            if (worse(&line, heap[0], i)) heap[0] = i, sift_down(&line, heap, k, 0);
        float *value = START(float, values);
        int64 *index = START(int64, indices);
        for (int left = k - 1; left >= 0; left--) {
            value[left * LAST_STRIDE(values)] = x[heap[0] * xs];
            index[left * LAST_STRIDE(indices)] = heap[0];
            heap[0] = heap[left];
            sift_down(&line, heap, left, 0);
        }
    }
}
