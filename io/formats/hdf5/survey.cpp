#include "io/formats/hdf5/survey.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "io/formats/hdf5/hdf5_survey.hpp"
#include "solvers/sparse/properties.hpp"

namespace echelon {

std::optional<Survey> survey_file(const Communicator& comm, const FileObject& source, Wanted wanted,
                                  Offset scan_above, Log& log) {
  // These change the matrix or are refused, which only reading it shows.
  if (source.scalar || source.symmetry.value_or(Symmetry::general) != Symmetry::general)
    return std::nullopt;
  try {
    bool is_hdf5 = false;
    comm.agree([&] {
      std::error_code missing;
      is_hdf5 = comm.is_root() && std::filesystem::is_regular_file(source.file, missing) &&
                hdf5_format.recognises({source.file, ""});
    });
    if (!comm.any(is_hdf5)) return std::nullopt;
    return survey_hdf5(comm, source, wanted, scan_above, log);
  } catch (const Error& error) {
    throw error.at(source.file.string());
  }
}

void TriangleScan::count_nonzero(GlobalIndex line, GlobalIndex index) {
  const GlobalIndex row = by_columns_ ? index : line;
  const GlobalIndex column = by_columns_ ? line : index;
  SideCount& side = column < row ? found_.sides.below : found_.sides.above;
  ++side.count;
  // Either way, the entries of one row come in ascending order.
  if (side.first_row && *side.first_row <= row) return;
  side.first_row = row;
  side.first_column = column;
}

template <class T>
void TriangleScan::add(GlobalIndex line, std::span<const GlobalIndex> indices,
                       std::span<const T> values) {
  order_.resize(indices.size());
  std::iota(order_.begin(), order_.end(), 0);
  if (!std::ranges::is_sorted(indices)) {
    std::ranges::sort(order_, {}, [&](std::size_t k) { return std::pair(indices[k], k); });
  }
  bool has_diagonal = false;
  for (std::size_t k = 0; k < order_.size();) {
    const GlobalIndex index = indices[order_[k]];
    T sum{};
    for (; k < order_.size() && indices[order_[k]] == index; ++k) sum = sum + values[order_[k]];
    if (!is_finite(sum)) throw infinite_sum(line, index);
    if (sum == T{}) continue;
    has_diagonal = has_diagonal || index == line;
    if (index != line) count_nonzero(line, index);
  }
  if (!has_diagonal && !found_.first_zero_diagonal) found_.first_zero_diagonal = line;
}

TriangleSurvey TriangleScan::finish(const Communicator& comm) {
  for (SideCount* side : {&found_.sides.below, &found_.sides.above}) {
    const std::optional<GlobalIndex> row = lowest_row(comm, side->first_row);
    const GlobalIndex column =
        side->first_row == row ? side->first_column : std::numeric_limits<GlobalIndex>::max();
    *side = {comm.sum(side->count), row, comm.min(column)};
  }
  found_.first_zero_diagonal = lowest_row(comm, found_.first_zero_diagonal);
  return found_;
}

#define INSTANTIATE(W) \
  template void TriangleScan::add(GlobalIndex, std::span<const GlobalIndex>, std::span<const W>);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
