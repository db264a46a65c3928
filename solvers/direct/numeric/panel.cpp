#include "solvers/direct/numeric/panel.hpp"

#include <algorithm>
#include <numeric>

namespace echelon {
namespace {

// Rows go through all of a panel's columns while they are in the cache, a few columns at a time.
constexpr LocalIndex rows_together = 192;
constexpr int columns_together = 4;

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
  for (LocalIndex top = 0, end = 0; top < panel.height; top = end) {
    end = std::min(panel.height, std::max(top + rows_together, width));
    const auto divide = [&](int j) {
      if (top == 0 && !take_pivot(j)) return false;
      const LocalIndex row = std::max(top, j + 1);
      return rules.dense.scale(&x(row, j), end - row, panel.inverse[j], &l(row, j),
                               1 / pivot_threshold);
    };
    if (!sweep_columns(rules, x, l, rules.general() ? u : x, width, top, end, true, divide))
      return false;
  }
  panel.eliminated = width;
  return true;
}

template <class F>
void solve_with_triangle(const PivotRules<F>& rules, const Panel<F>& panel, DenseRoom<F>& x) {
  const auto rows = static_cast<LocalIndex>(x.step());
  for (LocalIndex top = 0; top < rows; top += rows_together) {
    sweep_columns(rules, x, x, panel.lower, panel.eliminated, top,
                  std::min(rows, top + rows_together), false, [](int /*column*/) { return true; });
  }
}

#define INSTANTIATE(F)                                            \
  template void clear_pivots(const PivotRules<F>&, Panel<F>&);    \
  template bool factor_in_order(const PivotRules<F>&, Panel<F>&); \
  template void solve_with_triangle(const PivotRules<F>&, const Panel<F>&, DenseRoom<F>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
