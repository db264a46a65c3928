#include "solvers/preconditioners/multigrid/slivers.hpp"

#include <array>
#include <limits>
#include <numeric>

#include "solvers/preconditioners/multigrid/galerkin.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/row_parts.hpp"
#include "solvers/sparse/transpose.hpp"

namespace echelon::multigrid {
namespace {

// Sizes are those of the matrix scaled to a unit diagonal. Well-shaped elements of low order have
// no entries of the wrong sign as large as this, and the Krylov method deals with a few for less.
constexpr double telling_entry = 0.45;
constexpr GlobalIndex fewest_telling_rows = 8;
// Where there are slivers, a row is taken to be in one if it has such an entry of this size,
constexpr double sliver_entry = 0.2;
// and a row is solved together with the neighbours whose entries, of either sign, have the first
// of these sizes, or the second if either row is in a sliver.
constexpr double tight_entry = 0.3;
constexpr double tight_sliver_entry = 0.12;
constexpr int most_tight_rows = 12;
// It bounds the inverse's entries, which must survive rounding to single precision.
constexpr double sliver_shift = 1e-4;

// The rows of G, where G^T G is the inverse.
class InverseFactor {
 public:
  InverseFactor(const Communicator& comm, const Matrix& a, const Couplings& couplings)
      : comm_(comm),
        a_(a),
        couplings_(couplings),
        unit_(diagonal_of(a)),
        in_sliver_(couplings.bar.size(), 0) {
    for (LocalIndex i = 0; i < a.local.rows(); ++i) {
      const bool is_apart = unit_[i] == 0 || a.local.length(i) > couplings.hub_length;
      unit_[i] = is_apart ? 0 : 1 / std::sqrt(std::fabs(unit_[i]));
    }
    unit_.resize(couplings.bar.size());
    update_ghosts(comm, couplings.halo, unit_);
  }

  // Returns how many have a telling entry.
  GlobalIndex mark_sliver_rows() {
    const GlobalIndex count = sum_over_rows(a_.local, [this](LocalIndex i) {
      const SparseRow row = row_of(a_.local, i);
      const double weight = -couplings_.pull(i, unit_[i]);
      double largest = 0;
      for (LocalIndex k = 0; k < row.length; ++k) {
        const LocalIndex j = row.columns[k];
        largest = std::max(largest, j == i ? 0 : weight * row.values[k] * unit_[j]);
      }
      in_sliver_[i] = largest > sliver_entry ? 1 : 0;
      return largest > telling_entry ? 1 : 0;
    });
    update_ghosts(comm_, couplings_.halo, in_sliver_);
    return comm_.sum(count);
  }

  Matrix factor() const {
    Matrix g{a_.row_layout, a_.column_layout, {}, a_.ghosts};
    Pattern in_a;  // the same, as A numbers its columns
    comm_.agree([&] {
      in_a = tight_pattern();
      g.local = {in_a, HostArray<double>(in_a.columns.size())};
      drop_unused_ghosts(g.local, g.ghosts);
    });
    const RowsWithGhosts rows(comm_, a_, g.ghosts);
    for_each_row(g.local, [&](LocalIndex i) {
      double* const values = g.local.values.data() + g.local.pointers[i];
      const LocalIndex count = g.local.length(i);
      if (count > 1 && solve_row(rows, g.local.columns_of(i), in_a.columns_of(i), values)) return;
      std::fill_n(values, count, 0.0);
      values[count - 1] = std::sqrt(std::fabs(couplings_.inverse[i]));
    });
    return g;
  }

 private:
  // Each row's tight entries before its diagonal, and then that.
  Pattern tight_pattern() const {
    Pattern tight;
    tight.own_columns = a_.local.own_columns;
    tight.pointers.reserve(a_.local.rows() + 1);
    for (LocalIndex i = 0; i < a_.local.rows(); ++i) {
      const SparseRow row = row_of(a_.local, i);
      int count = 1;
      for (LocalIndex k = 0; k < row.length && row.columns[k] != i; ++k) {
        const LocalIndex j = row.columns[k];
        const double least =
            (in_sliver_[i] | in_sliver_[j]) == 0 ? tight_entry : tight_sliver_entry;
        if (std::fabs(unit_[i] * row.values[k] * unit_[j]) <= least || count == most_tight_rows)
          continue;
        tight.columns.push_back(j);
        ++count;
      }
      tight.columns.push_back(i);
      tight.pointers.push_back(std::ssize(tight.columns));
    }
    return tight;
  }

  // With L L^T the matrix of these rows and columns, the last row of L^-1. False if there is none.
  bool solve_row(const RowsWithGhosts& rows, std::span<const LocalIndex> members,
                 std::span<const LocalIndex> columns, double* g) const {
    const auto n = static_cast<int>(columns.size());
    const double sign = -couplings_.pull(columns.back(), 1);
    std::array<std::array<double, most_tight_rows>, most_tight_rows> l{};
    for (int r = 0; r < n; ++r) {
      const SparseRow row = rows[members[r]];
      for (int c = 0; c <= r; ++c) {
        const auto k = std::find(row.columns, row.columns + row.length, columns[c]) - row.columns;
        double entry =
            k == row.length ? 0 : sign * unit_[columns[r]] * row.values[k] * unit_[columns[c]];
        for (int m = 0; m < c; ++m) entry -= l[r][m] * l[c][m];
        if (c == r && !(entry > -sliver_shift / 2)) return false;
        l[r][c] = c == r ? std::sqrt(entry + sliver_shift) : entry / l[c][c];
      }
    }
    for (int c = n - 1; c >= 0; --c) {
      double entry = c == n - 1 ? 1 : 0;
      for (int r = c + 1; r < n; ++r) entry -= g[r] * l[r][c];
      g[c] = entry / l[c][c];
    }
    for (int c = 0; c < n; ++c) g[c] *= unit_[columns[c]];
    return true;
  }

  const Communicator& comm_;
  const Matrix& a_;
  const Couplings& couplings_;
  // For own rows and ghosts.
  HostArray<double> unit_;  // scales to a unit diagonal; 0 for a row that takes no part
  HostArray<std::uint8_t> in_sliver_;
};

}  // namespace

std::optional<Matrix> inverse_around_slivers(const Communicator& comm, const Matrix& a,
                                             const Couplings& couplings, double scale) {
  // Scaled by its own diagonal alone, a telling entry is as large in one of its two rows.
  if (couplings.largest_push <= telling_entry) return std::nullopt;
  InverseFactor factor(comm, a, couplings);
  if (factor.mark_sliver_rows() < fewest_telling_rows) return std::nullopt;
  const Matrix g = factor.factor();

  Matrix diagonal{a.row_layout, a.column_layout};
  comm.agree([&] {
    Csr<double>& local = diagonal.local;
    local.own_columns = a.local.rows();
    local.pointers.resize(a.local.rows() + 1);
    std::iota(local.pointers.begin(), local.pointers.end(), 0);
    local.columns.resize(a.local.rows());
    std::iota(local.columns.begin(), local.columns.end(), 0);
    local.values.assign(a.local.rows(), couplings.has_negative_diagonal ? -scale : scale);
  });
  return galerkin_product(comm, transposed(comm, g, false), diagonal, g,
                          std::numeric_limits<Offset>::max());
}

}  // namespace echelon::multigrid
