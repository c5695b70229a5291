// How a panel holds its rows: one cache line for each column, one lane of that line for each row.
// Another row is then compared with all of them at once, at one load for each of its entries.
#pragma once

#include "kernels/measures.hpp"

namespace nearkin::NEARKIN_VARIANT {

// The lines that a row needs lie all over a panel that outgrows the core's own caches.
inline void fetch_ahead(const void* panel, const Entry& entry, Row row) {
  const std::size_t at = &entry - row.data();
  prefetch(&entry + entries_ahead);
  prefetch(static_cast<const char*>(panel) + row[std::min(at + 32, row.size() - 1)].index * line_bytes);
}

// 64 rows of small integers, for values on a scale of whole or half stars.
template <class M>
class ByteLanes {
 public:
  using Cell = std::uint8_t;
  static constexpr std::size_t width = line_bytes;
  static constexpr std::size_t terms = M::centred ? 6 : 1;
  struct Totals {
    alignas(line_bytes) std::int32_t of[terms][width];
  };

  static std::optional<ByteLanes> fit(const Summary& values, std::size_t longest_row) {
    constexpr float most_levels = 63;
    if (!values.halves || values.low < (M::centred ? -most_levels : 0) || values.high > most_levels) return {};
    ByteLanes lanes;
    lanes.steps_ = values.wholes ? 1 : 2;
    // Pearson ignores a shift, and must tell the lowest rating from a blank.
    lanes.shift_ = M::centred ? 1 - values.low * lanes.steps_ : 0;
    const double top = std::max(1.0, lanes.level(values.high));
    if (top > most_levels || top * top * longest_row > INT32_MAX) return {};
    lanes.run_ = std::size_t(UINT16_MAX / (top * top));
    return lanes;
  }

  Cell cell(float value) const { return Cell(level(value)); }

  // Widening splits a vector into even and odd bytes, and those again. This place undoes both.
  static constexpr std::size_t place(std::size_t lane) {
    return lane / vector_bytes * vector_bytes + lane % float_lanes * 4 + lane % vector_bytes / float_lanes;
  }

  void sum(const Cell* panel, Row row, const double*, double, Totals& totals) const {
    // As many vectors of a line at once as leave their sums in registers.
    constexpr std::size_t together = M::centred ? 1 : line_bytes / vector_bytes;
    // Times 65537, a level fills both halves of a 32-bit lane.
    const Floats steps = splat<Floats>(steps_ * 65537), shift = splat<Floats>(shift_ * 65537);
    totals = {};
    for (std::size_t start = 0; start < row.size(); start += run_) {
      for (std::size_t offset = 0; offset < line_bytes; offset += together * vector_bytes) {
        Shorts sums[together][2][terms] = {};
        for (const Entry& entry : row.subspan(start, std::min(run_, row.size() - start))) {
          fetch_ahead(panel, entry, row);
          const Floats scaled = splat<Floats>(entry.value) * steps;
          const Shorts other = Shorts(__builtin_convertvector(M::centred ? scaled + shift : scaled, Ints));
          for (std::size_t part = 0; part < together; ++part) {
            const Shorts own = load<Shorts>(panel + entry.index * line_bytes + offset + part * vector_bytes);
            add(sums[part][0], own & 0xFF, other);
            add(sums[part][1], own >> 8, other);
          }
        }
#pragma GCC unroll 12
        for (std::size_t at = 0; at < together * 2 * terms; ++at) {
          const std::size_t part = at / (2 * terms), odd = at / terms % 2, term = at % terms;
          std::int32_t* to = totals.of[term] + offset + part * vector_bytes + odd * float_lanes;
          const Words pairs = Words(sums[part][odd][term]);
          store(to, load<Words>(to) + (pairs & 0xFFFF));
          store(to + 2 * float_lanes, load<Words>(to + 2 * float_lanes) + (pairs >> 16));
        }
      }
    }
  }

  typename M::Sums sums(const Totals& totals, std::size_t lane, double own_centre, double other_centre) const {
    const double unit = steps_ == 1 ? 1 : 0.25, dot = totals.of[0][lane];
    if constexpr (M::centred) {
      const double own = totals.of[1][lane], own_squares = totals.of[2][lane], other = totals.of[3][lane],
                   other_squares = totals.of[4][lane], shared = totals.of[5][lane];
      const double own_mean = level(own_centre), other_mean = level(other_centre);
      const double own_excess = own - shared * own_mean, other_excess = other - shared * other_mean;
      return {unit * (dot - own_mean * other - other_mean * own_excess),
              unit * (own_squares - own_mean * (own + own_excess)),
              unit * (other_squares - other_mean * (other + other_excess)), shared};
    } else {
      return unit * dot;
    }
  }

 private:
  double level(double value) const { return value * steps_ + shift_; }

  static void add(Shorts (&sums)[terms], Shorts own, Shorts other) {
    sums[0] += own * other;
    if constexpr (M::centred) {
      const auto shared = own != 0;
      sums[1] += own;
      sums[2] += own * own;
      sums[3] = shared ? sums[3] + other : sums[3];
      sums[4] = shared ? sums[4] + other * other : sums[4];
      sums[5] = shared ? sums[5] + 1 : sums[5];
    }
  }

  float steps_, shift_;  // a value's level is value * steps + shift
  std::size_t run_;      // how many products fit in 16 bits
};

// 16 rows of any values.
template <class M>
class FloatLanes {
 public:
  using Cell = float;
  static constexpr std::size_t width = line_bytes / sizeof(Cell);
  static constexpr std::size_t terms = M::centred ? 4 : 1;
  struct Totals {
    alignas(line_bytes) double of[terms][width];
  };

  // A blank has no bit set, so a rating of 0 is held as -0.
  Cell cell(float value) const { return value == 0 ? -0.0f : value; }
  static constexpr std::size_t place(std::size_t lane) { return lane; }

  void sum(const Cell* panel, Row row, const double* own_centres, double other_centre, Totals& totals) const {
    constexpr std::size_t together = M::centred ? 2 : width / double_lanes;
    for (std::size_t offset = 0; offset < width; offset += together * double_lanes) {
      Doubles sums[together][terms] = {};
      for (const Entry& entry : row) {
        fetch_ahead(panel, entry, row);
        const Doubles other = splat<Doubles>(M::centred ? entry.value - other_centre : entry.value);
        for (std::size_t part = 0; part < together; ++part) {
          const std::size_t lane = offset + part * double_lanes;
          add(sums[part], widen(panel + entry.index * width + lane), load<Doubles>(own_centres + lane), other);
        }
      }
#pragma GCC unroll 8
      for (std::size_t at = 0; at < together * terms; ++at) {
        store(totals.of[at % terms] + offset + at / terms * double_lanes, sums[at / terms][at % terms]);
      }
    }
  }

  typename M::Sums sums(const Totals& totals, std::size_t lane, double, double) const {
    if constexpr (M::centred) {
      return {totals.of[0][lane], totals.of[1][lane], totals.of[2][lane], totals.of[3][lane]};
    } else {
      return totals.of[0][lane];
    }
  }

 private:
  static void add(Doubles (&sums)[terms], Doubles own, Doubles own_centres, Doubles other) {
    if constexpr (M::centred) {
      const auto shared = Longs(own) != 0;
      own = shared ? own - own_centres : own;
      sums[1] += own * own;
      sums[2] = shared ? sums[2] + other * other : sums[2];
      sums[3] = shared ? sums[3] + 1 : sums[3];
    }
    sums[0] += own * other;
  }
};

}  // namespace nearkin::NEARKIN_VARIANT
