#pragma once

#include <array>
#include <vector>

#include "solvers/backend/local_factor.hpp"
#include "solvers/cpu/dense_kernels.hpp"

namespace echelon {

// A pivot must be at least this part of the largest entry in its column.
constexpr double pivot_threshold = 0.01;

template <class F>
struct PivotRules {
  DenseKernels<F> dense;
  FactorSymmetry symmetry;
  double tiny;     // a column with no larger entry has a null pivot
  F null_inverse;  // which stands for its reciprocal

  bool general() const { return symmetry == FactorSymmetry::general; }
  bool hermitian() const { return symmetry == FactorSymmetry::hermitian; }
  F mirror(F entry) const { return hermitian() ? conjugate(entry) : entry; }
  F diagonal(F entry) const { return hermitian() ? convert<F>(real_part(entry)) : entry; }
};

struct PivotCounts {
  std::array<std::int64_t, 3> signs{};  // positive, negative and null
  bool overflowed = false;

  PivotCounts& operator+=(const PivotCounts& other) {
    for (int sign = 0; sign < 3; ++sign) signs[sign] += other.signs[sign];
    overflowed = overflowed || other.overflowed;
    return *this;
  }
};

// A matrix in memory that only ever grows, with the slack that the dense kernels need.
template <class F>
class DenseRoom {
 public:
  void reshape(Offset rows, Offset columns) {
    step_ = rows;
    const std::size_t size = rows * columns + dense_slack_bytes / sizeof(F);
    if (size <= entries_.size()) return;
    entries_ = {};
    entries_.assign(size + size / 4, F{});
  }
  F& operator()(Offset row, Offset column) { return entries_[column * step_ + row]; }
  const F& operator()(Offset row, Offset column) const { return entries_[column * step_ + row]; }
  Tall<F> from(Offset row, Offset column) const { return {&(*this)(row, column), step_}; }
  Offset step() const { return step_; }

 private:
  HostArray<F> entries_;
  Offset step_ = 0;
};

// The columns of a front among which pivots are sought together, from the diagonal down. Those that
// are eliminated come to stand first.
template <class F>
struct Panel {
  LocalIndex first = 0;  // in the front
  int width = 0;
  LocalIndex height = 0;
  LocalIndex summed = 0;  // the rows that may have pivots
  bool is_last = false;   // of a root, so no column may be left

  DenseRoom<F> x;          // the columns; of a symmetric front, the eliminated ones become L D
  DenseRoom<F> lower;      // L
  DenseRoom<F> upper;      // for LU: the transpose of D U, in the panel's own columns
  std::vector<F> inverse;  // as in FactorPanel
  std::vector<F> beside;   // empty without pairs
  int eliminated = 0;
  std::vector<LocalIndex> order;  // where each column was at first
  std::vector<LocalIndex> swaps;  // for LU: the row that took each pivot's place, in turn
  PivotCounts counts;
};

// Takes the pivots as they stand, which is several times faster. False, with `x` spoilt, if one
// turns out too small.
template <class F>
bool factor_in_order(const PivotRules<F>& rules, Panel<F>& panel);

// Takes what pivots it can find: 1 x 1 and 2 x 2 ones for a symmetric front (Duff and Reid, 1983),
// and for LU those in any summed row.
template <class F>
void factor_with_pivoting(const PivotRules<F>& rules, Panel<F>& panel);

// x = x L^-T, for the triangle of a factored panel. That makes rows of D U from a front's rows.
template <class F>
void solve_with_triangle(const PivotRules<F>& rules, const Panel<F>& panel, DenseRoom<F>& x);

// The rows from `first` to before `end` of an update, while other threads take the others. Both are
// multiples of `piece_rows`, or the update's end. The kernels' slack reaches into the top of the
// next column, so the last rows that fill no strip go with the first piece instead.
constexpr LocalIndex piece_rows = 96;
template <class F>
void subtract_piece(const DenseKernels<F>& dense, const DenseUpdate<F>& update, LocalIndex first,
                    LocalIndex end);

// So many multiplications of the dense kernels count as one short step of a loop.
constexpr int multiplications_a_step = 8;

// What both ways of factoring begin with.
template <class F>
void clear_pivots(const PivotRules<F>& rules, Panel<F>& panel);

}  // namespace echelon
