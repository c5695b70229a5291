// Vector types as wide as the instruction set's, and the few operations that the compiler cannot derive.
// Everything else in the kernels is a plain loop or an operator on these types.
#pragma once

namespace nearkin::NEARKIN_VARIANT {

#if defined(NEARKIN_AVX512)
constexpr std::size_t vector_bytes = 64;
#elif defined(NEARKIN_AVX2)
constexpr std::size_t vector_bytes = 32;
#else
constexpr std::size_t vector_bytes = 16;
#endif

constexpr std::size_t float_lanes = vector_bytes / sizeof(float);
constexpr std::size_t double_lanes = vector_bytes / sizeof(double);

using Shorts = std::uint16_t __attribute__((vector_size(vector_bytes)));
using Ints = std::int32_t __attribute__((vector_size(vector_bytes)));
using Words = std::uint32_t __attribute__((vector_size(vector_bytes)));
using Longs = std::int64_t __attribute__((vector_size(vector_bytes)));
using Floats = float __attribute__((vector_size(vector_bytes)));
using Doubles = double __attribute__((vector_size(vector_bytes)));

template <class Vector>
inline Vector load(const void* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class Vector>
inline void store(void* to, Vector vector) {
  std::memcpy(to, &vector, sizeof vector);
}

// Subtracting zero changes no value, so the compiler leaves a bare broadcast.
template <class Vector, class Scalar>
inline Vector splat(Scalar value) {
  return value - Vector{};
}

inline Doubles widen(const float* from) {
#if defined(NEARKIN_AVX512)
  return _mm512_maskz_cvtps_pd(0xFF, _mm256_loadu_ps(from));
#elif defined(NEARKIN_AVX2)
  return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
  return Doubles{from[0], from[1]};
#endif
}

// A bit for each lane in which `a` is greater than `b`.
inline std::uint64_t greater(Ints a, Ints b) {
#if defined(NEARKIN_AVX512)
  // Left to itself, GCC 12 may spill this mask as 16 bits and read it back as 64.
  std::uint16_t mask = _mm512_cmpgt_epi32_mask(__m512i(a), __m512i(b));
  asm("" : "+r"(mask));
  return mask;
#elif defined(NEARKIN_AVX2)
  return unsigned(_mm256_movemask_ps(__m256(a > b)));
#elif defined(__x86_64__)
  return unsigned(_mm_movemask_ps(__m128(a > b)));
#else
  const Ints bits = (a > b) & Ints{1, 2, 4, 8};
  return unsigned(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

// Writes the lanes that `mask` names side by side, and gives their number. It may overwrite a whole vector.
inline std::size_t compress(void* to, Ints lanes, std::uint64_t mask) {
#if defined(NEARKIN_AVX512)
  store(to, _mm512_maskz_compress_epi32(mask, __m512i(lanes)));
  return __builtin_popcountll(mask);
#elif defined(NEARKIN_AVX2)
  // For each mask, the numbers of its lanes, a byte each.
  static constexpr auto orders = [] {
    std::array<std::uint64_t, 256> orders{};
    for (unsigned each = 1; each < 256; ++each) orders[each] = orders[each & (each - 1)] << 8 | __builtin_ctz(each);
    return orders;
  }();
  store(to, _mm256_permutevar8x32_epi32(__m256i(lanes), _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(orders[mask]))));
  return __builtin_popcountll(mask);
#else
  std::size_t count = 0;
  for (std::size_t lane = 0; lane < float_lanes; ++lane) {
    store(static_cast<std::int32_t*>(to) + count, lanes[lane]);
    count += mask >> lane & 1;
  }
  return count;
#endif
}

// Scores are never negative, so their bits order them as integers.
template <class Score>
inline std::int32_t bits(Score score) {
  return std::bit_cast<std::int32_t>(score);
}

template <class Visit>
inline void for_each_bit(std::uint64_t mask, Visit visit) {
  for (; mask; mask &= mask - 1) visit(std::size_t(__builtin_ctzll(mask)));
}

// Arrays of scores are padded with zeros to a multiple of this, so that their loops need no scalar tail.
constexpr std::size_t block = 64;

constexpr std::size_t round_up(std::size_t count, std::size_t step) { return (count + step - 1) / step * step; }

}  // namespace nearkin::NEARKIN_VARIANT
