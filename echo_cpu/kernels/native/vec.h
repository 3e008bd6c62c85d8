// One vector register of floats (Vec) or 32-bit words (Words), and the functions built on it.
// This is the only file that knows the register width.
#pragma once
#include <immintrin.h>

#include <cstdint>

// Clang has them even where it imitates MSVC.
#if defined(__GNUC__) || defined(__clang__)
#define GNU_EXTENSIONS
#endif

using Index = std::int64_t;
using Word = std::uint32_t;

#ifdef __AVX512F__
constexpr int LANES = 16;
using Vec = __m512;
using Words = __m512i;
#define OP(name) _mm512_##name
#define BITS(name) _mm512_##name##_si512

inline __mmask16 first_lanes(Index n) { return __mmask16(n >= LANES ? 0xFFFF : n > 0 ? (1 << n) - 1 : 0); }
inline Vec load(const float* p, Index n) { return _mm512_maskz_loadu_ps(first_lanes(n), p); }
inline void store(float* p, Vec v, Index n) { _mm512_mask_storeu_ps(p, first_lanes(n), v); }
inline Vec as_floats(Words w) { return _mm512_castsi512_ps(w); }
inline Words as_words(Vec v) { return _mm512_castps_si512(v); }
inline Vec pick(Vec v, Words lanes) { return _mm512_permutexvar_ps(lanes, v); }
inline Words widen(const std::uint16_t* p) { return _mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i*)p)); }
// v, or 0 where x is below the bound. NaN is not below it.
inline Vec unless_below(Vec x, float bound, Vec v) {
    return _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(x, _mm512_set1_ps(bound), _CMP_NLT_UQ), v);
}
// The pack instructions interleave their two inputs per 128 bits; this restores the order.
inline Words in_order(Words w) { return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), w); }
#else
constexpr int LANES = 8;
using Vec = __m256;
using Words = __m256i;
#define OP(name) _mm256_##name
#define BITS(name) _mm256_##name##_si256

inline Words first_lanes(Index n) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(int(n)), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
inline Vec load(const float* p, Index n) {
    return n >= LANES ? _mm256_loadu_ps(p) : _mm256_maskload_ps(p, first_lanes(n));
}
inline void store(float* p, Vec v, Index n) {
    n >= LANES ? _mm256_storeu_ps(p, v) : _mm256_maskstore_ps(p, first_lanes(n), v);
}
inline Vec as_floats(Words w) { return _mm256_castsi256_ps(w); }
inline Words as_words(Vec v) { return _mm256_castps_si256(v); }
inline Vec pick(Vec v, Words lanes) { return _mm256_permutevar8x32_ps(v, lanes); }
inline Words widen(const std::uint16_t* p) { return _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i*)p)); }
inline Vec unless_below(Vec x, float bound, Vec v) {
    return _mm256_and_ps(_mm256_cmp_ps(x, _mm256_set1_ps(bound), _CMP_NLT_UQ), v);
}
inline Words in_order(Words w) { return _mm256_permute4x64_epi64(w, 0xD8); }
#endif

#ifdef GNU_EXTENSIONS
#define UNROLL _Pragma("GCC unroll 16")
#define INLINE inline __attribute__((always_inline))
#else
#define UNROLL
#define INLINE __forceinline
inline Vec operator+(Vec a, Vec b) { return OP(add_ps)(a, b); }
inline Vec operator-(Vec a, Vec b) { return OP(sub_ps)(a, b); }
inline Vec operator*(Vec a, Vec b) { return OP(mul_ps)(a, b); }
inline Vec operator/(Vec a, Vec b) { return OP(div_ps)(a, b); }
#endif

inline Vec splat(float x) { return OP(set1_ps)(x); }
inline Words splat_word(Word x) { return OP(set1_epi32)(int(x)); }
inline Vec load(const float* p) { return OP(loadu_ps)(p); }
inline Words load(const Word* p) { return BITS(loadu)((const Words*)p); }
inline void store(float* p, Vec v) { OP(storeu_ps)(p, v); }
inline void store(Word* p, Words w) { BITS(storeu)((Words*)p, w); }
inline Vec muladd(Vec a, Vec b, Vec c) { return OP(fmadd_ps)(a, b, c); }
// Both return `b` where either is NaN, so put the data second to let NaN through.
inline Vec larger(Vec a, Vec b) { return OP(max_ps)(a, b); }
inline Vec smaller(Vec a, Vec b) { return OP(min_ps)(a, b); }
inline Vec magnitude(Vec v) { return as_floats(BITS(and)(as_words(v), splat_word(0x7FFFFFFF))); }
inline Words to_int(Vec v) { return OP(cvtps_epi32)(v); }
inline Vec to_float(Words w) { return OP(cvtepi32_ps)(w); }

inline Words lane_numbers() {
    static const Word numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load(numbers);
}
// Lane i takes the value of lane i ^ distance.
inline Vec partner(Vec v, int distance) { return pick(v, BITS(xor)(lane_numbers(), splat_word(distance))); }

inline float sum_of(Vec v) {
    UNROLL for (int d = LANES / 2; d; d /= 2) v = v + partner(v, d);
    return OP(cvtss_f32)(v);
}
inline Word sum_of(Words w) {
    UNROLL for (int d = LANES / 2; d; d /= 2) w = OP(add_epi32)(w, as_words(partner(as_floats(w), d)));
    Word lanes[LANES];
    store(lanes, w);
    return lanes[0];
}
inline float max_of(Vec v) {
    UNROLL for (int d = LANES / 2; d; d /= 2) v = larger(v, partner(v, d));
    return OP(cvtss_f32)(v);
}

constexpr float LOG2_E = 1.44269504f;

// 2^x for x up to 125, as 2^n 2^r with |r| <= 1/2 and a minimax polynomial: relative error below 3e-6.
// Below 2^-43 it is 0, which keeps products clear of denormals. Those are slow.
inline Vec power_of_two(Vec x) {
    const Words n = to_int(x);
    const Vec r = x - to_float(n);
    Vec p = muladd(muladd(splat(0.00957010206f), r, splat(0.0559178632f)), r, splat(0.240247448f));
    p = muladd(muladd(p, r, splat(0.693121814f)), r, splat(0.999999261f));
    return unless_below(x, -43, as_floats(OP(add_epi32)(as_words(p), OP(slli_epi32)(n, 23))));
}

inline Vec sigmoid(Vec x) {
    return splat(1) / (splat(1) + power_of_two(smaller(splat(43), x * splat(-LOG2_E))));
}

// sin(x)^2 has period pi. The clamp keeps the result within [0, 1] where x is too large to reduce.
inline Vec sine_squared(Vec x) {
    const Vec n = to_float(to_int(x * splat(0.318309886f)));
    const Vec r = muladd(n, splat(8.74227766e-8f), muladd(n, splat(-3.14159274f), x));
    const Vec s = smaller(splat(2.5f), r * r);
    Vec p = muladd(splat(-1 / 39916800.f), s, splat(1 / 362880.f));
    p = muladd(muladd(muladd(p, s, splat(-1 / 5040.f)), s, splat(1 / 120.f)), s, splat(-1 / 6.f));
    p = muladd(p, s, splat(1));
    return s * p * p;
}

// 1 / rms of n floats.
inline float inverse_rms(const float* x, Index n, float eps) {
    Vec even = splat(0), odd = splat(0);
    for (Index i = 0; i < n; i += 2 * LANES) {
        const Vec a = load(x + i, n - i), b = load(x + i + LANES, n - i - LANES);
        even = muladd(a, a, even), odd = muladd(b, b, odd);
    }
    return 1 / _mm_cvtss_f32(_mm_sqrt_ss(_mm_set_ss(sum_of(even + odd) / float(n) + eps)));
}
