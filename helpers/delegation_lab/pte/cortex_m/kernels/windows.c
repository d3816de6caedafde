/* Convolution, pooling, resizing and matrix products. Images have five axes: N, C, D, H and W.
   A loop over a window is a few turns long, so unrolling it would only add instructions. */
#include "kernels.h"
#define SHORT_LOOP _Pragma("nounroll") for

typedef struct {
    int kernel[3], stride[3], padding[3], dilation[3];
} Window;

/* The input position that tap `k` reads for output position `o`, or -1 if it reads none. */
static inline int tap(const Window *w, int axis, int o, int k, int size, int transposed) {
    int i = o * w->stride[axis] - w->padding[axis] + k * w->dilation[axis];
    if (transposed) {
        i = o + w->padding[axis] - k * w->dilation[axis];
        if (i % w->stride[axis]) return -1;
        i /= w->stride[axis];
    }
    return i < size ? i : -1;
}

/* `weight` has the axes: group, output channel in the group, input channel in the group, D, H and W. */
static inline __attribute__((always_inline)) void
convolve(Work *work, Tensor *out, Tensor *in, Tensor *weight, Tensor *bias, const Window *w, int transposed) {
    int channels = weight->size[2], xs = in->stride[1], ws = weight->stride[2];
    EACH_RUN(length) {
        int group = at[1] / weight->size[1], member = at[1] % weight->size[1];
        const float *image = (float *)in->data + at[0] * in->stride[0] + group * channels * xs;
        const float *filter = (float *)weight->data + group * weight->stride[0] + member * weight->stride[1];
        float *y = START(float, out), start = ((float *)bias->data)[at[1]];
        SHORT_LOOP (int i = 0; i < length; i++) {
            float sum = start;
            SHORT_LOOP (int kd = 0; kd < w->kernel[0]; kd++) {
                int d = tap(w, 0, at[2], kd, in->size[2], transposed);
                SHORT_LOOP (int kh = 0; d >= 0 && kh < w->kernel[1]; kh++) {
                    int h = tap(w, 1, at[3], kh, in->size[3], transposed);
                    const float *row = image + d * in->stride[2] + h * in->stride[3];
                    const float *taps = filter + kd * weight->stride[3] + kh * weight->stride[4];
                    SHORT_LOOP (int kw = 0; h >= 0 && kw < w->kernel[2]; kw++) {
                        int x = tap(w, 2, at[4] + i, kw, in->size[4], transposed);
                        SHORT_LOOP (int c = 0; x >= 0 && c < channels; c++) sum += row[x + c * xs] * taps[kw + c * ws];
                    }
                }
            }
            y[i] = sum;
        }
    }
}

void convolution(Work *work, Tensor *out, Tensor *in, Tensor *weight, Tensor *bias, const Window *w) {
    convolve(work, out, in, weight, bias, w, 0);
}

void transposed_convolution(Work *work, Tensor *out, Tensor *in, Tensor *weight, Tensor *bias, const Window *w) {
    convolve(work, out, in, weight, bias, w, 1);
}

/* The part of a window that lies inside the input, and its length when padding counts too. */
typedef struct {
    int first, end, padded;
} Span;

/* A kernel of 0 stands for an adaptive pool, whose windows share the input out among the outputs. */
static inline Span span(const Window *w, int axis, int o, const Tensor *in, const Tensor *out) {
    int size = in->size[2 + axis], outputs = out->size[2 + axis];
    if (!w->kernel[axis]) return (Span){o * size / outputs, ((o + 1) * size + outputs - 1) / outputs, 0};
    int first = o * w->stride[axis] - w->padding[axis];
    int end = MIN(first + (w->kernel[axis] - 1) * w->dilation[axis] + 1, size + w->padding[axis]);
    int padded = end - first;
    while (first < 0) first += w->dilation[axis];
    return (Span){first, MIN(end, size), padded};
}

/* For windows that all lie inside the input: each tap is added to a whole run of outputs at once. */
void average_pool_inside(Work *work, Tensor *out, Tensor *in, const Window *w, int divisor) {
    int plane = in->stride[2], line = in->stride[3], across = w->stride[2];
    float share = 1.0f / divisor;
    EACH_RUN(length) {
        const float *corner = (float *)in->data + offset(in, at, 2) + at[2] * w->stride[0] * plane +
                              at[3] * w->stride[1] * line + at[4] * across;
        float *y = START(float, out);
        for (int i = 0; i < length; i++) y[i] = 0;
        SHORT_LOOP (int d = 0; d < w->kernel[0]; d++)
            SHORT_LOOP (int h = 0; h < w->kernel[1]; h++)
                SHORT_LOOP (int k = 0; k < w->kernel[2]; k++) {
                    const float *x = corner + d * plane + h * line + k;
                    for (int i = 0; i < length; i++) y[i] += x[i * across];
                }
        for (int i = 0; i < length; i++) y[i] *= share;
    }
}

/* `divisor` is a number; or 0 for the values inside the input; or -1 for those and the padding. */
void average_pool(Work *work, Tensor *out, Tensor *in, const Window *w, int divisor) {
    int plane = in->stride[2], line = in->stride[3];
    EACH_RUN(length) {
        const float *x = (float *)in->data + offset(in, at, 2);
        float *y = START(float, out);
        Span ds = span(w, 0, at[2], in, out), hs = span(w, 1, at[3], in, out);
        SHORT_LOOP (int i = 0; i < length; i++) {
            Span ws = span(w, 2, at[4] + i, in, out);
            float sum = 0;
            SHORT_LOOP (int d = ds.first; d < ds.end; d++)
                SHORT_LOOP (int h = hs.first; h < hs.end; h++)
                    SHORT_LOOP (int k = ws.first; k < ws.end; k++) sum += x[d * plane + h * line + k];
            int inside = (ds.end - ds.first) * (hs.end - hs.first) * (ws.end - ws.first);
            y[i] = sum / (divisor > 0 ? divisor : divisor ? ds.padded * hs.padded * ws.padded : inside);
        }
    }
}

void max_pool(Work *work, Tensor *out, Tensor *indices, Tensor *in, const Window *w) {
    int plane = in->stride[2], line = in->stride[3];
    EACH_RUN(length) {
        const float *x = (float *)in->data + offset(in, at, 2);
        float *y = START(float, out);
        int64 *places = START(int64, indices);
        Span ds = span(w, 0, at[2], in, out), hs = span(w, 1, at[3], in, out);
        SHORT_LOOP (int i = 0; i < length; i++) {
            Span ws = span(w, 2, at[4] + i, in, out);
            float best = -INFINITY;
            int place = 0;
            SHORT_LOOP (int d = ds.first; d < ds.end; d += w->dilation[0])
                SHORT_LOOP (int h = hs.first; h < hs.end; h += w->dilation[1])
                    SHORT_LOOP (int k = ws.first; k < ws.end; k += w->dilation[2])
                        if (x[d * plane + h * line + k] > best) best = x[place = d * plane + h * line + k];
            y[i] = best;
            places[i] = place;
        }
    }
}

/* Resizing takes four axes. The steps are the input pixels for each output pixel. */

void resize_nearest(Work *work, Tensor *out, Tensor *in, float down, float across) {
    EACH_RUN(length) {
        const float *row = (float *)in->data + offset(in, at, 2) + MIN((int)(at[2] * down), in->size[2] - 1) * in->stride[2];
        float *y = START(float, out);
        for (int i = 0, last = in->size[3] - 1; i < length; i++) y[i] = row[MIN((int)((at[3] + i) * across), last)];
    }
}

/* `centre` is 0.5 if a pixel stands for its middle, and 0 if the corners are aligned. */
void resize_bilinear(Work *work, Tensor *out, Tensor *in, float down, float across, float centre) {
    EACH_RUN(length) {
        float h = __builtin_fmaxf((at[2] + centre) * down - centre, 0), *y = START(float, out);
        int top = MIN((int)h, in->size[2] - 1), last = in->size[3] - 1;
        const float *above = (float *)in->data + offset(in, at, 2) + top * in->stride[2];
        const float *below = top + 1 < in->size[2] ? above + in->stride[2] : above;
        for (int i = 0; i < length; i++) {
            float w = __builtin_fmaxf((at[3] + i + centre) * across - centre, 0);
            int left = MIN((int)w, last), right = MIN(left + 1, last);
            float upper = above[left] + (w - left) * (above[right] - above[left]);
            float lower = below[left] + (w - left) * (below[right] - below[left]);
            y[i] = upper + (h - top) * (lower - upper);
        }
    }
}

/* Batches of matrices. */
void matmul(Work *work, Tensor *out, Tensor *left, Tensor *right) {
    int inner = left->size[2], down = right->stride[1], across = right->stride[2];
    EACH_RUN(length) {
        const float *a = (float *)left->data + offset(left, at, 2);
        const float *b = (float *)right->data + at[0] * right->stride[0] + at[2] * across;
        float *y = START(float, out);
        for (int i = 0; i < length; i++) {
            float sum = 0;
            for (int k = 0; k < inner; k++) sum += a[k] * b[k * down + i * across];
            y[i] = sum;
        }
    }
}
