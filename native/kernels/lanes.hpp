// How a panel holds its rows: one cache line for each column, one lane of that line for each row.
// Another row is then compared with all of them at once, at one load for each of its entries.
#pragma once

#include "kernels/measures.hpp"
#include "kernels/stream.hpp"

namespace nearkin::NEARKIN_VARIANT {

// 64 rows of small integers, for values on a scale of whole or half stars.
template <class M>
class ByteLanes {
 public:
  using Cell = std::uint8_t;
  static constexpr std::size_t width = line_bytes;
  static constexpr bool counts = M::terms >= Terms::count, squares = M::terms >= Terms::squares;
  // The dot product; the count and each side's sum, by which to centre afterwards; each side's squares.
  static constexpr std::size_t terms = 1 + 3 * counts + 2 * squares;
  struct Totals {
    alignas(line_bytes) std::int32_t of[terms][width];
  };

  static std::optional<ByteLanes> fit(const Summary& values, std::size_t longest_row) {
    constexpr float most_levels = 63;
    if (!values.halves || values.low < (counts ? -most_levels : 0) || values.high > most_levels) return {};
    ByteLanes lanes;
    lanes.steps_ = values.wholes ? 1 : 2;
    // The shift makes the lowest rating differ from a missing one. Centring removes it again.
    lanes.shift_ = counts ? 1 - values.low * lanes.steps_ : 0;
    const double top = std::max(1.0, lanes.level(values.high));
    if (top > most_levels || top * top * longest_row > INT32_MAX) return {};
    lanes.run_ = std::size_t(UINT16_MAX / (top * top)) / Stream::step * Stream::step;
    return lanes;
  }

  Cell cell(float value) const { return Cell(level(value)); }

  // Widening splits a vector into even and odd bytes, and those again. This place undoes both.
  static constexpr std::size_t place(std::size_t lane) {
    return lane / vector_bytes * vector_bytes + lane % float_lanes * 4 + lane % vector_bytes / float_lanes;
  }

  void sum(const Cell* panel, Stream& stream, Row row, const double*, double, Totals& totals) const {
    // As many vectors of a line at once as leave their sums in registers.
    constexpr std::size_t together = counts ? 1 : line_bytes / vector_bytes;
    // Times 65537, a level fills both halves of a 32-bit lane.
    const Floats steps = splat<Floats>(steps_ * 65537), shift = splat<Floats>(shift_ * 65537);
    totals = {};
    for (std::size_t start = 0; start < row.size(); start += run_) {
      for (std::size_t offset = 0; offset < line_bytes; offset += together * vector_bytes) {
        Shorts sums[together][2][terms] = {};
        stream.read(row.subspan(start, std::min(run_, row.size() - start)), offset > 0, [&](const Entry& entry) {
          const Floats scaled = splat<Floats>(entry.value) * steps;
          const Shorts other = Shorts(__builtin_convertvector(counts ? scaled + shift : scaled, Ints));
          for (std::size_t part = 0; part < together; ++part) {
            const Shorts own = load<Shorts>(panel + entry.index * line_bytes + offset + part * vector_bytes);
            add(sums[part][0], own & 0xFF, other);
            add(sums[part][1], own >> 8, other);
          }
        });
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
    if constexpr (counts) {
      const double shared = totals.of[1][lane], own = totals.of[2][lane], other = totals.of[3][lane];
      const double own_mean = level(own_centre), other_mean = level(other_centre);
      const double own_excess = own - shared * own_mean, other_excess = other - shared * other_mean;
      typename M::Sums sums{};
      sums.dot = unit * (dot - own_mean * other - other_mean * own_excess);
      sums.shared = shared;
      if constexpr (squares) {
        sums.own_squares = unit * (totals.of[4][lane] - own_mean * (own + own_excess));
        sums.other_squares = unit * (totals.of[5][lane] - other_mean * (other + other_excess));
      }
      return sums;
    } else {
      return unit * dot;
    }
  }

 private:
  double level(double value) const { return value * steps_ + shift_; }

  static void add(Shorts (&sums)[terms], Shorts own, Shorts other) {
    sums[0] += own * other;
    const auto shared = own != 0;
    if constexpr (counts) {
      sums[1] = shared ? sums[1] + 1 : sums[1];
      sums[2] += own;
      sums[3] = shared ? sums[3] + other : sums[3];
    }
    if constexpr (squares) {
      sums[4] += own * own;
      sums[5] = shared ? sums[5] + other * other : sums[5];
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
  static constexpr bool counts = M::terms >= Terms::count, squares = M::terms >= Terms::squares;
  static constexpr std::size_t terms = 1 + counts + 2 * squares;  // in the order of M::Sums
  struct Totals {
    alignas(line_bytes) double of[terms][width];
  };

  // A missing value has no bit set, so a rating of 0 is held as -0.
  Cell cell(float value) const { return value == 0 ? -0.0f : value; }
  static constexpr std::size_t place(std::size_t lane) { return lane; }

  void sum(const Cell* panel, Stream& stream, Row row, const double* own_centres, double other_centre,
           Totals& totals) const {
    constexpr std::size_t together = counts ? 2 : width / double_lanes;
    for (std::size_t offset = 0; offset < width; offset += together * double_lanes) {
      Doubles sums[together][terms] = {};
      stream.read(row, offset > 0, [&](const Entry& entry) {
        const Doubles other = splat<Doubles>(counts ? entry.value - other_centre : entry.value);
        for (std::size_t part = 0; part < together; ++part) {
          const std::size_t lane = offset + part * double_lanes;
          add(sums[part], widen(panel + entry.index * width + lane), load<Doubles>(own_centres + lane), other);
        }
      });
#pragma GCC unroll 8
      for (std::size_t at = 0; at < together * terms; ++at) {
        store(totals.of[at % terms] + offset + at / terms * double_lanes, sums[at / terms][at % terms]);
      }
    }
  }

  typename M::Sums sums(const Totals& totals, std::size_t lane, double, double) const {
    if constexpr (squares) {
      return {totals.of[0][lane], totals.of[1][lane], totals.of[2][lane], totals.of[3][lane]};
    } else if constexpr (counts) {
      return {totals.of[0][lane], totals.of[1][lane]};
    } else {
      return totals.of[0][lane];
    }
  }

 private:
  static void add(Doubles (&sums)[terms], Doubles own, Doubles own_centres, Doubles other) {
    const auto shared = Longs(own) != 0;
    if constexpr (counts) {
      own = shared ? own - own_centres : own;
      sums[1] = shared ? sums[1] + 1 : sums[1];
    }
    if constexpr (squares) {
      sums[2] += own * own;
      sums[3] = shared ? sums[3] + other * other : sums[3];
    }
    sums[0] += own * other;
  }
};

}  // namespace nearkin::NEARKIN_VARIANT
