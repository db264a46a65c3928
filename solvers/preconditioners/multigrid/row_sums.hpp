#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/zeroed_array.hpp"
#include "comm/halo_plan.hpp"
#include "solvers/sparse/host_matrix.hpp"

// The parts of a sparse matrix product, one row at a time. Layouts are contiguous.
namespace echelon::multigrid {

using Matrix = HostMatrix<double>;

struct SparseRow {
  const LocalIndex* columns;
  const double* values;
  LocalIndex length;
};

inline SparseRow row_of(const Csr<double>& rows, LocalIndex i) {
  const Offset first = rows.pointers[i];
  return {rows.columns.data() + first, rows.values.data() + first,
          static_cast<LocalIndex>(rows.pointers[i + 1] - first)};
}

// Sends stretches of one array, and makes another of those that arrive. Collective.
template <class T>
void carry(const Communicator& comm, std::span<const Segment> sends, const HostArray<T>& from,
           std::span<const Segment> receives, HostArray<T>& to) {
  to.resize(receives.empty() ? 0 : receives.back().begin + receives.back().count);
  Requests transfers(comm, Tag::letter);
  for (const Segment& part : receives) {
    transfers.receive(part.peer, to.data() + part.begin, part.count * sizeof(T));
  }
  for (const Segment& part : sends) {
    transfers.send(part.peer, from.data() + part.begin, part.count * sizeof(T));
  }
  transfers.wait();
}

// A rank's rows of a matrix, which must outlive this, and after them some rows of other ranks.
class RowsWithGhosts {
 public:
  // Collective.
  RowsWithGhosts(const Communicator& comm, const Matrix& matrix,
                 std::span<const GlobalIndex> wanted);
  RowsWithGhosts(const RowsWithGhosts&) = delete;
  RowsWithGhosts& operator=(const RowsWithGhosts&) = delete;

  SparseRow operator[](LocalIndex i) const {
    return i < own_rows_ ? row_of(own_, i) : fetched_[i - own_rows_];
  }
  // Asks the cache for the rows that a walk over `list` from entry k on will soon need.
  ECHELON_INLINE void prefetch(std::span<const LocalIndex> list, std::size_t k,
                               std::size_t lead) const {
    if (k + 2 * lead >= list.size()) return;
    const LocalIndex later = list[k + 2 * lead];
    __builtin_prefetch(later < own_rows_ ? static_cast<const void*>(&own_.pointers[later])
                                         : &fetched_[later - own_rows_]);
    const SparseRow row = (*this)[list[k + lead]];
    if (row.length == 0) return;
    __builtin_prefetch(row.columns);
    __builtin_prefetch(row.values);
    __builtin_prefetch(row.values + 7);
    if (!has_long_rows_) return;
    __builtin_prefetch(row.columns + 16);
    __builtin_prefetch(row.values + 15);
    __builtin_prefetch(row.values + 23);
  }
  Offset row_count() const { return own_rows_ + std::ssize(fetched_); }
  Offset nonzeros() const { return own_.nonzeros() + std::ssize(fetched_columns_); }
  // The matrix's ghost columns, and then those that only the fetched rows have.
  const std::vector<GlobalIndex>& ghosts() const { return ghosts_; }
  // The fetched entries, counted in the order of their owners.
  std::span<const Segment> arrivals() const { return arrivals_; }
  std::size_t column_count() const { return own_.own_columns + ghosts_.size(); }

 private:
  const Csr<double>& own_;
  LocalIndex own_rows_;
  bool has_long_rows_ = own_.nonzeros() > Offset{10} * own_rows_;
  std::vector<Segment> arrivals_;
  HostArray<LocalIndex> fetched_columns_;
  HostArray<double> fetched_values_;
  HostArray<SparseRow> fetched_;  // within those two
  std::vector<GlobalIndex> ghosts_;
};

// A sum of sparse rows. Each column is summed in the order of the calls, and columns come out in
// the order they were first met, so neither depends on how a rank numbers them.
class RowSum {
 public:
  // What is added to the `spare` columns after the others is never seen again, and must be 0.
  explicit RowSum(std::size_t columns, std::size_t spare = 0)
      : sums_(zeroed_array<double>(columns + spare)) {
    std::fill_n(sums_.begin() + static_cast<Offset>(columns), spare, 1.0);
  }

  ECHELON_INLINE void add(double weight, SparseRow row) {
    make_room(row.length);
    LocalIndex k = 0;
    for (; k + 4 <= row.length; k += 4) add_some<4>(weight, row.columns + k, row.values + k);
    for (; k < row.length; ++k) add_some<1>(weight, row.columns + k, row.values + k);
  }
  // For adding so many entries with add_some.
  ECHELON_INLINE void make_room(std::size_t entries) {
    if (count_ + entries > met_.size()) met_.resize(2 * (count_ + entries));
  }
  // The columns differ, so no load has to wait for the stores of the others.
  template <int count, class Value>
  ECHELON_INLINE void add_some(double weight, const LocalIndex* columns, const Value* values) {
    double* const sums = sums_.data();
    LocalIndex* const met = met_.data();
    LocalIndex js[count];
    double before[count];
    double terms[count];
#pragma GCC unroll 4
    for (int k = 0; k < count; ++k) {
      js[k] = columns[k];
      before[k] = sums[js[k]];
      terms[k] = weight * values[k];
    }
#pragma GCC unroll 4
    for (int k = 0; k < count; ++k) sums[js[k]] = before[k] + terms[k];
      // A zero marks a new column, with no branch. One that cancels to zero is listed twice.
#pragma GCC unroll 4
    for (int k = 0; k < count; ++k) {
      met[count_] = js[k];
      count_ += std::bit_cast<std::uint64_t>(before[k]) == 0 ? 1 : 0;
    }
  }

  std::size_t most_entries() const { return count_; }
  // Every column that was added to, whatever its sum, and some twice.
  std::span<const LocalIndex> met() const { return {met_.data(), count_}; }
  // Calls visit(column, sum) for each sum that is not zero, and starts afresh.
  template <class Visit>
  ECHELON_INLINE void drain(Visit visit) {
    for (const LocalIndex j : std::span(met_).first(std::exchange(count_, 0))) {
      const double sum = std::exchange(sums_[j], 0.0);
      if (std::bit_cast<std::uint64_t>(sum) != 0) visit(j, sum);
    }
  }

 private:
  HostArray<double> sums_;
  HostArray<LocalIndex> met_;
  std::size_t count_ = 0;
};

// How the columns of such sums, a rank's own and then ghosts in any order, become a matrix's.
struct SumColumns {
  SumColumns(const Layout& layout, std::span<const GlobalIndex> unordered);

  LocalIndex own = 0;
  LocalIndex below = 0;  // the ghosts that come before the rank's own columns
  std::vector<GlobalIndex> ghosts;
  // A key is a column's place in global order, counted from the rank's first own column.
  std::vector<LocalIndex> ghost_keys;
};

// Makes rows of such sums.
class RowWriter {
 public:
  RowWriter(const SumColumns& columns, LocalIndex rows, Offset expected_nonzeros);

  void add_row(RowSum& sum);
  Csr<double> finish() { return std::move(rows_); }

 private:
  const SumColumns& columns_;
  Csr<double> rows_;
  HostArray<LocalIndex> keys_;
  HostArray<double> values_;
  std::vector<std::pair<LocalIndex, double>> long_row_;
};

// Global columns as a rank numbers them: its own, and then its ghosts in ascending order.
struct NumberedColumns {
  HostArray<LocalIndex> local;  // count() for a negative column
  std::vector<GlobalIndex> ghosts;
  LocalIndex own = 0;

  LocalIndex count() const { return own + static_cast<LocalIndex>(ghosts.size()); }
};
NumberedColumns number_columns(const Layout& layout, std::span<const GlobalIndex> columns);

// Row i has a 1 in column targets[i], or nothing if that is negative.
Matrix indicator(const Layout& rows, const Layout& columns, std::span<const GlobalIndex> targets);

}  // namespace echelon::multigrid
