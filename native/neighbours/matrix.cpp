#include "neighbours/matrix.hpp"

#include <numeric>
#include <stdexcept>

#include "kernels/kernels.hpp"

namespace nearkin {
namespace {

// Rows per task: a small matrix stays on one thread, and a large one is shared evenly.
std::size_t step_for(std::size_t rows, std::size_t entries) { return 1 + rows * 50'000 / (entries + 1); }

// `places` holds 1 + the last place of each column's entry. It is stale if another column is now in that place.
Row merge_repeats(std::span<Entry> row, Index* places) {
  Index size = 0;
  for (const Entry entry : row) {
    Index& place = places[entry.index];
    if (place > 0 && place <= size && row[place - 1].index == entry.index) {
      row[place - 1].value += entry.value;
    } else {
      row[size] = entry;
      place = ++size;
    }
  }
  return row.first(size);
}

// Where each row's neighbours go until their number is known: k places, or fewer if it cannot have nearly k.
Buffer<std::int64_t> reserve(std::span<const Row> rows, std::size_t width, std::size_t entries, std::size_t k) {
  const bool generous = rows.size() * k > 8 * entries;
  Buffer<Index> degrees(generous ? width : 0);
  for (const Row row : rows.first(generous ? rows.size() : 0)) {
    for (const Entry& entry : row) ++degrees[entry.index];
  }
  Buffer<std::int64_t> starts(rows.size() + 1);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    std::size_t met = generous ? 0 : k;
    for (std::size_t at = 0; at < rows[row].size() && met < k; ++at) met += degrees[rows[row][at].index] - 1;
    starts[row + 1] = starts[row] + std::min(met, k);
  }
  return starts;
}

}  // namespace

template <class Column, class Value>
Matrix::Matrix(std::span<const std::int64_t> starts, std::span<const Column> columns, std::span<const Value> values,
               std::size_t width, const Workers& workers)
    : entries_(columns.size()), width_(width) {
  if (starts.empty() || starts.front() < 0 || !std::is_sorted(starts.begin(), starts.end()) ||
      std::size_t(starts.back()) > std::min(columns.size(), values.size())) {
    throw std::invalid_argument("the matrix's indptr does not fit its entries");
  }
  rows_.resize(starts.size() - 1);
  std::vector<Buffer<Index>> places(workers.threads());
  workers.run(rows_.size(), step_for(rows_.size(), columns.size()),
              [&](unsigned worker, std::size_t begin, std::size_t end) {
                for (std::size_t row = begin; row < end; ++row) {
                  const std::span<Entry> entries(entries_.data() + starts[row], starts[row + 1] - starts[row]);
                  const Column* from = columns.data() + starts[row];
                  const Value* value = values.data() + starts[row];
                  const auto limit = std::make_unsigned_t<Column>(width);
                  unsigned outside = 0, unsorted = 0;
                  for (std::size_t at = 0; at < entries.size(); ++at) {
                    entries[at] = {Index(from[at]), float(value[at])};
                    outside |= std::make_unsigned_t<Column>(from[at]) >= limit;
                  }
                  for (std::size_t at = 1; at < entries.size(); ++at) unsorted |= from[at] <= from[at - 1];
                  if (outside) throw std::invalid_argument("the matrix has an index outside its shape");
                  rows_[row] = unsorted ? merge_repeats(entries, places[worker].at_least(width)) : entries;
                }
              });
}

#define NEARKIN_MATRIX_OF(Column, Value)                                                                               \
  template Matrix::Matrix(std::span<const std::int64_t>, std::span<const Column>, std::span<const Value>, std::size_t, \
                          const Workers&)
NEARKIN_MATRIX_OF(std::int32_t, float);
NEARKIN_MATRIX_OF(std::int32_t, double);
NEARKIN_MATRIX_OF(std::int64_t, float);
NEARKIN_MATRIX_OF(std::int64_t, double);

void Matrix::transpose(const Workers& workers) {
  transposed_ = nearkin::transpose(rows_, width_, workers);
  entries_ = {};
  width_ = rows_.size();
  rows_.resize(transposed_.size());
  for (std::size_t row = 0; row < rows_.size(); ++row) rows_[row] = transposed_[row];
}

Matrix::Compressed Matrix::neighbours(Similarity similarity, std::size_t k, Workers& workers) const {
  const std::size_t count = rows_.size();
  std::vector<Summary> summaries(count);
  const std::size_t entries = entries_.size() + transposed_.all().size();
  workers.run(count, step_for(count, entries), [&](unsigned, std::size_t begin, std::size_t end) {
    for (std::size_t row = begin; row < end; ++row) {
      const double squares = (summaries[row] = kernels().summarise(rows_[row])).squares;
      // Within these bounds a dot product fits a float32.
      if (squares != 0 && !(squares > 1e-30 && squares < 1e38)) {
        throw std::invalid_argument("row " + std::to_string(row) +
                                    (std::isfinite(squares) ? " has a norm outside 1e-15 to 1e19; rescale it"
                                                            : " has a value that is not a finite float32"));
      }
    }
  });

  std::vector<Index> everyone(count);
  std::iota(everyone.begin(), everyone.end(), 0);
  std::vector<Pool> pools(count);
  const Buffer<std::int64_t> reserved = reserve(rows_, width_, entries, k);
  Compressed result{Buffer<std::int64_t>(count + 1), Buffer<std::int32_t>(reserved[count]),
                    Buffer<float>(reserved[count])};
  const auto finish = [&](Index row, std::span<const Candidate> found, Floor) {
    result.starts[row + 1] = found.size();
    std::ranges::transform(found, result.columns.data() + reserved[row], &Candidate::rank);
    std::ranges::transform(found, result.values.data() + reserved[row], &Candidate::score);
  };
  kernels().search({rows_, summaries, everyone, width_, {}, similarity, k, everyone, pools, finish}, workers);

  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  const auto close_gaps = [&](auto* values) {
    for (std::size_t row = 0; row < count; ++row) {
      if (reserved[row] == result.starts[row]) continue;
      std::copy_n(values + reserved[row], result.starts[row + 1] - result.starts[row], values + result.starts[row]);
    }
  };
  workers.run(2, reserved[count] > 1'000'000 ? 1 : 2, [&](unsigned, std::size_t begin, std::size_t end) {
    if (begin == 0) close_gaps(result.columns.data());
    if (end == 2) close_gaps(result.values.data());
  });
  return result;
}

}  // namespace nearkin
