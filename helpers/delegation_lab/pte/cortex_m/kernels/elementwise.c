/* One result for each element, with broadcasting: q/dq, casts, arithmetic, comparisons and selects. */
#include "kernels.h"

/* The expression may use the element `a`, and the settings `p` and `q`. */
#define UNARY(name, In, Out, expression)                                      \
    void name(Work *work, Tensor *out, Tensor *in, float p, float q) {        \
        int ys = LAST_STRIDE(out), xs = LAST_STRIDE(in);                      \
        EACH_RUN(length) {                                                    \
            Out *y = START(Out, out);                                         \
            const In *x = START(In, in);                                      \
            for (int i = 0; i < length; i++) {                                \
                In a = x[i * xs];                                             \
                y[i * ys] = expression;                                       \
            }                                                                 \
        }                                                                     \
    }

#define BINARY(name, In, Out, expression)                                                 \
    void name(Work *work, Tensor *out, Tensor *left, Tensor *right) {                     \
        int ys = LAST_STRIDE(out), as = LAST_STRIDE(left), bs = LAST_STRIDE(right);       \
        EACH_RUN(length) {                                                                \
            Out *y = START(Out, out);                                                     \
            const In *first = START(In, left), *second = START(In, right);                \
            for (int i = 0; i < length; i++) {                                            \
                In a = first[i * as], b = second[i * bs];                                 \
                y[i * ys] = expression;                                                   \
            }                                                                             \
        }                                                                                 \
    }

/* Quantize and dequantize. */

#define QDQ(Integer)                                                                                        \
    void quantize_##Integer(Work *work, Tensor *out, Tensor *in, float scale, int zero, int low, int high) { \
        float inverse = 1 / scale, least = low - zero, most = high - zero;                                  \
        EACH_RUN(length) {                                                                                  \
            Integer *y = START(Integer, out);                                                               \
            const float *x = START(float, in);                                                              \
            for (int i = 0; i < length; i++) {                                                              \
                float steps = __builtin_fminf(__builtin_fmaxf(x[i] * inverse, least), most);                \
                y[i] = (int)__builtin_rintf(steps) + zero;                                                  \
            }                                                                                               \
        }                                                                                                   \
    }                                                                                                       \
    UNARY(dequantize_##Integer, Integer, float, (a - q) * p)
QDQ(int8) QDQ(uint8) QDQ(int16) QDQ(int32)

/* Casts. One to the same type is a copy. */

#define CASTS(In)                                                                              \
    UNARY(cast_##In##_float32, In, float32, a) UNARY(cast_##In##_bool8, In, bool8, a)          \
    UNARY(cast_##In##_int8, In, int8, a) UNARY(cast_##In##_uint8, In, uint8, a)                \
    UNARY(cast_##In##_int16, In, int16, a) UNARY(cast_##In##_int32, In, int32, a)              \
    UNARY(cast_##In##_int64, In, int64, a)
CASTS(float32) CASTS(bool8) CASTS(int8) CASTS(uint8) CASTS(int16) CASTS(int32) CASTS(int64)

/* Functions of one float. The support library has exp and log, and the rest are made from those. */

static float exp_minus_one(float x) { return fabsf(x) < 0.01f ? x * (1 + x / 2 * (1 + x / 3)) : expf(x) - 1; }
static float log_of_one_plus(float x) { return fabsf(x) < 0.01f ? x * (1 - x * (0.5f - x / 3)) : logf(1 + x); }

static float hyperbolic_tangent(float x) {
    float e = exp_minus_one(-2 * fabsf(x));
    return __builtin_copysignf(e / (e + 2), x);
}

/* Formula 7.1.26 of Abramowitz and Stegun's Handbook of Mathematical Functions, good to 1.5e-7. */
static float error_function(float x) {
    float t = 1 / (1 + 0.3275911f * fabsf(x));
    float sum = t * (0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
    return __builtin_copysignf(1 - sum * expf(-x * x), x);
}

static float power(float base, float exponent) {
    if (exponent == 0) return 1;
    int whole = exponent == floorf(exponent), odd = whole && (int)exponent % 2;
    float size = expf(exponent * logf(whole ? fabsf(base) : base));
    return odd && base < 0 ? -size : size;
}

#define OF_FLOAT(name, expression) UNARY(name##_float32, float, float, expression)
OF_FLOAT(exp, expf(a))
OF_FLOAT(expm1, exp_minus_one(a))
OF_FLOAT(log, logf(a))
OF_FLOAT(log1p, log_of_one_plus(a))
OF_FLOAT(log2, logf(a) * 1.44269504f)
OF_FLOAT(log10, logf(a) * 0.43429448f)
OF_FLOAT(sqrt, sqrtf(a))
OF_FLOAT(rsqrt, 1 / sqrtf(a))
OF_FLOAT(reciprocal, 1 / a)
OF_FLOAT(sin, sinf(a))
OF_FLOAT(cos, cosf(a))
OF_FLOAT(tanh, hyperbolic_tangent(a))
OF_FLOAT(erf, error_function(a))
OF_FLOAT(sigmoid, 1 / (1 + expf(-a)))
OF_FLOAT(floor, floorf(a))
OF_FLOAT(ceil, __builtin_ceilf(a))
OF_FLOAT(trunc, __builtin_truncf(a))
OF_FLOAT(round, __builtin_rintf(a))
OF_FLOAT(clamp, __builtin_fminf(__builtin_fmaxf(a, p), q))
OF_FLOAT(leaky_relu, a > 0 ? a : a * p)
OF_FLOAT(elu, a > 0 ? a : p * exp_minus_one(a * q))
OF_FLOAT(gelu, 0.5f * a * (1 + error_function(a * 0.70710678f)))
OF_FLOAT(gelu_tanh, 0.5f * a * (1 + hyperbolic_tangent(0.79788456f * (a + 0.044715f * a * a * a))))

/* Arithmetic and comparisons, for each type that PyTorch computes in. */

#define ARITHMETIC(T)                                                                          \
    UNARY(neg_##T, T, T, -a) UNARY(abs_##T, T, T, a < 0 ? -a : a)                              \
    UNARY(sign_##T, T, T, (a > 0) - (a < 0))                                                   \
    BINARY(add_##T, T, T, a + b) BINARY(sub_##T, T, T, a - b) BINARY(mul_##T, T, T, a * b)     \
    BINARY(minimum_##T, T, T, MIN(a, b)) BINARY(maximum_##T, T, T, MAX(a, b))                  \
    BINARY(eq_##T, T, bool8, a == b) BINARY(ne_##T, T, bool8, a != b)                          \
    BINARY(lt_##T, T, bool8, a < b) BINARY(le_##T, T, bool8, a <= b)                           \
    BINARY(gt_##T, T, bool8, a > b) BINARY(ge_##T, T, bool8, a >= b)
ARITHMETIC(float32) ARITHMETIC(int32) ARITHMETIC(int64)

BINARY(div_float32, float, float, a / b)
BINARY(pow_float32, float, float, power(a, b))
BINARY(div_trunc_float32, float, float, __builtin_truncf(a / b))
BINARY(div_floor_float32, float, float, floorf(a / b))
BINARY(fmod_float32, float, float, fmodf(a, b))
BINARY(remainder_float32, float, float, a - b * floorf(a / b))

#define WHOLE_NUMBERS(T)                                                       \
    BINARY(div_trunc_##T, T, T, a / b)                                         \
    BINARY(div_floor_##T, T, T, a / b - (a % b && (a < 0) != (b < 0)))         \
    BINARY(fmod_##T, T, T, a % b)                                              \
    BINARY(remainder_##T, T, T, a % b + (a % b && (a < 0) != (b < 0) ? b : 0))
WHOLE_NUMBERS(int32) WHOLE_NUMBERS(int64)

#define BITS(T) BINARY(and_##T, T, T, a & b) BINARY(or_##T, T, T, a | b) BINARY(xor_##T, T, T, a ^ b)
BITS(bool8) BITS(int32) BITS(int64)

/* Selecting only moves bits, so one kernel serves every type of a width. */

#define WHERE(T)                                                                                           \
    void where_##T(Work *work, Tensor *out, Tensor *condition, Tensor *left, Tensor *right) {              \
        int ys = LAST_STRIDE(out), cs = LAST_STRIDE(condition), as = LAST_STRIDE(left), bs = LAST_STRIDE(right); \
        EACH_RUN(length) {                                                                                 \
            T *y = START(T, out);                                                                          \
            const bool8 *c = START(bool8, condition);                                                      \
            const T *a = START(T, left), *b = START(T, right);                                             \
            for (int i = 0; i < length; i++) y[i * ys] = c[i * cs] ? a[i * as] : b[i * bs];                \
        }                                                                                                  \
    }
WHERE(int8) WHERE(int16) WHERE(int32) WHERE(int64)

void arange(Work *work, Tensor *out, float start, float step) {
    EACH_RUN(length) {
        float *y = START(float, out);
        for (int i = 0; i < length; i++) y[i] = start + (at[0] + i) * step;
    }
}
