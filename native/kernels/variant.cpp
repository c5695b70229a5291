// One instruction set's copy of the kernels.
//
// The target is set by a pragma below the shared headers, not by a compiler flag. With a flag, the standard
// library's inline functions would be compiled for AVX too, and the linker might hand those to the baseline.

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <optional>
#include <thread>
#include <tuple>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "buffer.hpp"
#include "groups.hpp"
#include "kernels.hpp"

#define NEARKIN_TEXT_(...) #__VA_ARGS__
#define NEARKIN_TEXT(...) NEARKIN_TEXT_(__VA_ARGS__)

#if defined(NEARKIN_AVX512)
#define NEARKIN_TARGET "avx2,bmi,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl"
#elif defined(NEARKIN_AVX2)
#define NEARKIN_TARGET "avx2,bmi,bmi2,popcnt"
#endif

#if defined(NEARKIN_TARGET) && defined(__clang__)
_Pragma(NEARKIN_TEXT(clang attribute push(__attribute__((target(NEARKIN_TARGET))), apply_to = function)))
#elif defined(NEARKIN_TARGET)
_Pragma(NEARKIN_TEXT(GCC target(NEARKIN_TARGET)))
#endif

#include "kernels/search.hpp"
#include "kernels/summarise.hpp"
#include "kernels/tally.hpp"

#if defined(NEARKIN_TARGET) && defined(__clang__)
#pragma clang attribute pop
#endif

    namespace nearkin::NEARKIN_VARIANT {
  extern const Kernels table{NEARKIN_TEXT(NEARKIN_VARIANT), search, cut, summarise, tally};
}
