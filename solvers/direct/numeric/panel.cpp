#include "solvers/direct/numeric/panel.hpp"

#include <algorithm>
#include <numeric>

#include "solvers/sharing/work_sharing.hpp"

namespace echelon {
namespace {

// Rows go through all of a panel's columns while they are in the cache, a few columns at a time.
constexpr LocalIndex rows_together = 192;
constexpr int columns_together = 4;
// So many rows fill whole vectors and tiles, so the kernels use no slack behind them.
constexpr LocalIndex even_rows = 48;

// The steps of one row's way through a triangle.
std::int64_t steps_through(int columns) {
  return 1 + columns * (columns + 8) / multiplications_a_step;
}

// Calls finish(j) for each column j of x, once l b^T of the columns before it has been
// subtracted in these rows. It must then make column j of l. `skips` the rows above the diagonal.
template <class F, class Finish>
bool sweep_columns(const PivotRules<F>& rules, DenseRoom<F>& x, const DenseRoom<F>& l,
                   const DenseRoom<F>& b, int columns, LocalIndex top, LocalIndex end, bool skips,
                   Finish finish) {
  const auto subtract = [&](int column, int count, int from) {
    const LocalIndex row = skips ? std::max(top, column) : top;
    if (column == from) return;
    rules.dense.subtract({&x(row, column), x.step(), end - row, count, column - from,
                          l.from(row, from), b.from(column, from), rules.hermitian()});
  };
  for (int first = 0; first < columns; first += columns_together) {
    const int last = std::min(first + columns_together, columns);
    subtract(first, last - first, 0);
    for (int j = first; j < last; ++j) {
      subtract(j, 1, first);
      if (!finish(j)) return false;
    }
  }
  return true;
}

}  // namespace

template <class F>
void clear_pivots(const PivotRules<F>& rules, Panel<F>& panel) {
  panel.lower.reshape(panel.height, panel.width);
  if (rules.general()) panel.upper.reshape(panel.width, panel.width);
  panel.inverse.resize(panel.width);
  panel.beside.clear();
  panel.eliminated = 0;
  for (std::vector<LocalIndex>* places : {&panel.order, &panel.swaps}) {
    places->resize(panel.width);
    std::iota(places->begin(), places->end(), 0);
  }
  panel.counts = {};
}

template <class F>
bool factor_in_order(const PivotRules<F>& rules, Panel<F>& panel) {
  clear_pivots(rules, panel);
  DenseRoom<F>& x = panel.x;
  DenseRoom<F>& l = panel.lower;
  DenseRoom<F>& u = panel.upper;
  const int width = panel.width;
  for (int j = 0; j < width && rules.general(); ++j) {
    for (int i = 0; i < j; ++i) u(j, i) = x(i, j);
  }
  const auto take_pivot = [&](int j) {
    const F pivot = rules.diagonal(x(j, j));
    if (!(magnitude(pivot) > rules.tiny) || !is_finite(pivot)) return false;
    panel.inverse[j] = reciprocal(pivot);
    ++panel.counts.signs[real_part(pivot) > 0 ? 0 : 1];
    if (rules.general()) {  // row j of D U
      rules.dense.subtract(
          {&u(j + 1, j), u.step(), width - j - 1, 1, j, u.from(j + 1, 0), l.from(j, 0)});
    }
    return true;
  };
  const auto sweep = [&](LocalIndex top, LocalIndex end) {
    const auto divide = [&](int j) {
      if (top == 0 && !take_pivot(j)) return false;
      const LocalIndex row = std::max(top, j + 1);
      return rules.dense.scale(&x(row, j), end - row, panel.inverse[j], &l(row, j),
                               1 / pivot_threshold);
    };
    return sweep_columns(rules, x, l, rules.general() ? u : x, width, top, end, true, divide);
  };
  // The head has the pivots, and the rows under it are independent.
  const LocalIndex rest =
      panel.height <= rows_together ? 0 : (panel.height - width) / even_rows * even_rows;
  const LocalIndex head = panel.height - rest;
  const auto sweep_rest = [&](LocalIndex first, LocalIndex end) {
    for (LocalIndex top = first; top < end; top += rows_together) {
      if (!sweep(head + top, head + std::min(end, top + rows_together))) return false;
    }
    return true;
  };
  if (!sweep(0, head) || !holds_in_parts(rest, steps_through(width), even_rows, sweep_rest))
    return false;
  panel.eliminated = width;
  return true;
}

template <class F>
void solve_with_triangle(const PivotRules<F>& rules, const Panel<F>& panel, DenseRoom<F>& x) {
  const auto sweep = [&](LocalIndex first, LocalIndex end) {
    for (LocalIndex top = first; top < end; top += rows_together) {
      sweep_columns(rules, x, x, panel.lower, panel.eliminated, top,
                    std::min(end, top + rows_together), false, [](int /*column*/) { return true; });
    }
  };
  const auto rows = static_cast<LocalIndex>(x.step());
  const LocalIndex rest = rows <= rows_together ? 0 : rows / even_rows * even_rows;
  const LocalIndex head = rows - rest;
  sweep(0, head);
  work_in_parts(rest, steps_through(panel.eliminated), even_rows,
                [&](LocalIndex first, LocalIndex end) { sweep(head + first, head + end); });
}

template <class F>
void subtract_piece(const DenseKernels<F>& dense, const DenseUpdate<F>& update, LocalIndex first,
                    LocalIndex end) {
  if (first == 0 && end == update.rows) return dense.subtract(update);
  const auto subtract_rows = [&](LocalIndex from, LocalIndex to) {
    DenseUpdate<F> piece = update;
    piece.c += from;
    piece.rows = to - from;
    piece.a = update.a.from_row(from);
    piece.lower = update.lower && from == 0;
    dense.subtract(piece);
  };
  const LocalIndex in_strips = update.rows - update.rows % dense.strip_rows;
  subtract_rows(first, std::min(end, in_strips));
  if (first == 0) subtract_rows(in_strips, update.rows);
}

#define INSTANTIATE(F)                                                                    \
  template void clear_pivots(const PivotRules<F>&, Panel<F>&);                            \
  template void subtract_piece(const DenseKernels<F>&, const DenseUpdate<F>&, LocalIndex, \
                               LocalIndex);                                               \
  template bool factor_in_order(const PivotRules<F>&, Panel<F>&);                         \
  template void solve_with_triangle(const PivotRules<F>&, const Panel<F>&, DenseRoom<F>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
