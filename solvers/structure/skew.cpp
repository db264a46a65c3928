#include "solvers/structure/skew.hpp"

#include <array>

#include "solvers/structure/sampling.hpp"

namespace echelon {
namespace {

// A diagonal entry that is this much larger than its neighbour's is a penalty.
constexpr double penalty_ratio = 1e5;

// An entry, on its way to the owner of its mirror image.
struct Mirrored {
  GlobalIndex row;
  GlobalIndex column;
  double entry;
  double diagonal;  // of its row
};

// Integers, whose order in a sum does not matter.
std::int64_t in_fixed_point(double part) {
  return static_cast<std::int64_t>(0x1p20 * std::fmin(std::fabs(part), 16));
}

}  // namespace

template <class T>
double skew_share(const Communicator& comm, const HostMatrix<T>& matrix,
                  std::span<const std::uint8_t> left_out) {
  const Csr<T>& a = matrix.local;
  const auto counts = [&](LocalIndex j) { return left_out.empty() || left_out[j] == 0; };
  Mail<Mirrored> entries;
  for_each_sampled(matrix.row_layout, [&](LocalIndex i) {
    const double own = diagonal_at(matrix, i);
    if (!counts(i) || own == 0) return;
    for (Offset k = a.pointers[i]; k < a.pointers[i + 1]; ++k) {
      if (a.columns[k] == i || !counts(a.columns[k]) || a.values[k] == 0) continue;
      const GlobalIndex column = matrix.global_column(a.columns[k]);
      entries[matrix.row_layout.owner(column)].push_back(
          {matrix.row_layout.to_global(i), column, a.values[k], own});
    }
  });
  std::array<std::int64_t, 2> sums{};
  auto& [skew, even] = sums;
  for (const auto& letter : comm.exchange(std::move(entries))) {
    for (const auto& [row, column, entry, own] : letter.second) {
      const LocalIndex j = matrix.row_layout.to_local(column);
      const double image = entry_at(matrix, j, row);
      // A fixed row says nothing about the flow.
      if (image == 0 || std::fabs(diagonal_at(matrix, j)) > penalty_ratio * std::fabs(own))
        continue;
      skew += in_fixed_point((entry - image) / own);
      even += in_fixed_point((entry + image) / own);
    }
  }
  comm.combine(Combine::sum, sums);
  return static_cast<double>(skew) / static_cast<double>(std::max<std::int64_t>(even, 1));
}

template double skew_share(const Communicator&, const HostMatrix<float>&,
                           std::span<const std::uint8_t>);
template double skew_share(const Communicator&, const HostMatrix<double>&,
                           std::span<const std::uint8_t>);

}  // namespace echelon
