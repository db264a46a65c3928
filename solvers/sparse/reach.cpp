#include "solvers/sparse/reach.hpp"

#include <bit>
#include <numeric>

#include "solvers/sparse/random.hpp"

namespace echelon {
namespace {

constexpr GlobalIndex sampled_reaches = 2048;

int exponent_above(GlobalIndex distance) {
  return static_cast<int>(
      std::bit_width(static_cast<std::uint64_t>(std::max<GlobalIndex>(distance, 1) - 1)));
}

double share_of(std::int64_t part, std::span<const std::int64_t> counts) {
  const std::int64_t all = std::reduce(counts.begin(), counts.end());
  return all == 0 ? 0 : static_cast<double>(part) / static_cast<double>(all);
}

}  // namespace

// One row at random from each of many equal stretches.
Reach::Reach(const Communicator& comm, GraphView matrix) {
  const GlobalIndex stride = matrix.layout.global_size() / sampled_reaches + 1;
  for (const Layout::Range& range : matrix.layout.ranges()) {
    for (GlobalIndex stretch = range.begin / stride; stretch * stride < range.end; ++stretch) {
      const GlobalIndex row =
          stretch * stride + static_cast<GlobalIndex>(random_bits(2, stretch) % stride);
      if (row < range.begin || row >= range.end) continue;
      int farthest = 0;
      for (const LocalIndex j : matrix.local.columns_of(matrix.layout.to_local(row))) {
        const GlobalIndex offset = matrix.global_column(j) - row;
        if (offset == 0) continue;
        in_runs_ += offset == -1 ? 1 : 0;
        const int exponent = exponent_above(std::abs(offset));
        ++entries_[exponent];
        farthest = std::max(farthest, exponent);
      }
      ++rows_[farthest];
    }
  }
  comm.combine(Combine::sum, rows_);
  comm.combine(Combine::sum, entries_);
  in_runs_ = comm.sum(in_runs_);
}

GlobalIndex Reach::of_most_rows() const {
  std::int64_t left = std::reduce(rows_.begin(), rows_.end()) / 2;
  int exponent = 0;
  while ((left -= rows_[exponent]) > 0) ++exponent;
  return GlobalIndex{1} << exponent;
}

double Reach::share_beyond(GlobalIndex distance) const {
  return share_of(std::reduce(entries_.begin() + exponent_above(distance) + 1, entries_.end()),
                  entries_);
}

double Reach::share_in_runs() const { return share_of(in_runs_, rows_); }

}  // namespace echelon
