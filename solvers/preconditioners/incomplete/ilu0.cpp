#include "base/zeroed_array.hpp"
#include "solvers/distributed/triangular_solve.hpp"
#include "solvers/preconditioners/incomplete/borrowed_rows.hpp"
#include "solvers/preconditioners/incomplete/factors.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

// Eliminates a row's entry k with a long earlier row.
template <class T>
void eliminate_by_search(std::span<const LocalIndex> pattern, T* entries, LocalIndex k,
                         const BorrowedRows<T>& earlier) {
  const T* const pivot = earlier.find(pattern[k], pattern[k]);
  if (pivot == nullptr) return;
  entries[k] = entries[k] / *pivot;
  for (std::size_t place = k + 1; place < pattern.size(); ++place) {
    const T* const above = earlier.find(pattern[k], pattern[place]);
    if (above != nullptr) entries[place] = entries[place] - entries[k] * *above;
  }
}

// Eliminates a row's first `below` entries. `places`, which count from 1, are all 0 before and
// after. A bad pivot only spoils later rows, so the first one is found afterwards.
template <class T>
void factor_row(Csr<T>& lu, LocalIndex row, LocalIndex below, const BorrowedRows<T>& earlier,
                HostArray<LocalIndex>& places) {
  const std::span<const LocalIndex> pattern = lu.columns_of(row);
  T* const entries = lu.values.data() + lu.pointers[row];
  for (LocalIndex k = 0; k < std::ssize(pattern); ++k) places[pattern[k]] = k + 1;
  for (LocalIndex k = 0; k < below; ++k) {
    const auto [columns, values] = earlier[pattern[k]];
    if (is_worth_searching(columns.size(), pattern.size() - k)) {
      eliminate_by_search(pattern, entries, k, earlier);
      continue;
    }
    const std::size_t pivot = std::ranges::find(columns, pattern[k]) - columns.begin();
    if (pivot == columns.size()) continue;
    entries[k] = entries[k] / values[pivot];
    for (std::size_t m = pivot + 1; m < columns.size(); ++m) {
      const LocalIndex place = places[columns[m]] - 1;
      if (place >= 0) entries[place] = entries[place] - entries[k] * values[m];
    }
  }
  for (const LocalIndex column : pattern) places[column] = 0;
}

// The factors of matrices of one pattern.
template <class T>
class Ilu0 {
 public:
  Ilu0(Device& device, const HostMatrix<T>& matrix, const HostMatrix<T>& lower)
      : schedule_(schedule_for(device, lower, Triangle::lower)),
        lu_{matrix.row_layout,
            matrix.column_layout,
            {copy_of(matrix.local), copy_of(matrix.local.values)},
            matrix.ghosts},
        earlier_(device.comm(), lu_, lower, schedule_),
        below_(lower.local.rows()) {
    for_each_index(lower.local.rows(),
                   [&](LocalIndex row) { below_[row] = lower.local.length(row) - 1; });
  }

  void take_values(const HostMatrix<T>& matrix) {
    copy_in_parts(matrix.local.values.data(), matrix.local.values.size(), lu_.local.values.data());
  }

  LuFactors<T> factors() {
    std::vector<HostArray<LocalIndex>> places(earlier_.parts());
    run_parts(earlier_.parts(), [&](int part) {
      places[part] = zeroed_array<LocalIndex>(earlier_.unknown_column() + 1);
    });
    earlier_.sweep([&](int part, std::span<const LocalIndex> rows) {
      for (const LocalIndex row : rows)
        factor_row(lu_.local, row, below_[row], earlier_, places[part]);
    });
    return {triangle_of(lu_, Triangle::lower), triangle_of(lu_, Triangle::upper)};
  }

 private:
  Schedule schedule_;
  HostMatrix<T> lu_;
  BorrowedRows<T> earlier_;
  HostArray<LocalIndex> below_;  // each row's entries before the diagonal
};

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> make_ilu0(const PreconditionerTask<T>& task) {
  auto ilu = std::make_shared<Ilu0<T>>(task.device, task.matrix,
                                       triangle_of(task.matrix, Triangle::lower));
  LuFactors<T> factors = ilu->factors();
  Factorise<T> again;
  if (task.expects_updates) {
    again = [ilu](const PreconditionerTask<T>& next) {
      ilu->take_values(next.matrix);
      return ilu->factors();
    };
  }
  ilu.reset();
  return solve_with_lu(task, std::move(factors), std::move(again));
}

#define INSTANTIATE(T) \
  template std::unique_ptr<Preconditioner<T>> make_ilu0(const PreconditionerTask<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
