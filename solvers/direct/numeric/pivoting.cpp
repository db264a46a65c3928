#include <algorithm>
#include <limits>
#include <utility>

#include "solvers/direct/numeric/panel.hpp"
#include "solvers/sharing/work_sharing.hpp"

namespace echelon {
namespace {

template <class F>
class PivotSearch {
 public:
  PivotSearch(const PivotRules<F>& rules, Panel<F>& panel)
      : rules_(rules), panel_(panel), x_(panel.x), l_(panel.lower), next_(panel.eliminated) {}

  // Goes round the columns until all that are left have failed in a row.
  void run() {
    for (int column = 0, failures = 0; failures < panel_.width - next_; ++column) {
      if (column < next_ || column >= panel_.width) column = next_;
      const bool found = rules_.general() ? try_any_row(column) : try_diagonal(column);
      failures = found ? 0 : failures + 1;
    }
    // Only at a root is a null column of LU sure to meet a null row.
    while (panel_.is_last && next_ < panel_.width) {
      for (LocalIndex row = next_; row < panel_.height; ++row) {
        if (!(size_at(row, next_) <= rules_.tiny)) panel_.counts.overflowed = true;
      }
      take_null();
    }
  }

 private:
  struct Largest {
    double anywhere = 0;
    double among_candidates = 0;
    LocalIndex candidate = -1;
  };

  double size_at(LocalIndex row, LocalIndex column) const { return sum_of_parts(x_(row, column)); }

  // Of a column's entries that are left, but for the diagonal and one more row if it is symmetric.
  Largest largest_in(int column, LocalIndex candidates, LocalIndex skipped = -1) const {
    const bool mirrored = !rules_.general();
    Largest largest;
    for (LocalIndex row = next_; row < candidates; ++row) {
      if (mirrored && (row == column || row == skipped)) continue;
      const double size = mirrored && row < column ? size_at(column, row) : size_at(row, column);
      if (size > largest.among_candidates) largest = {size, size, row};
    }
    std::array<double, 4> chains{};
    for (LocalIndex row = candidates; row < panel_.height; ++row) {
      chains[row % 4] = std::max(chains[row % 4], size_at(row, column));
    }
    largest.anywhere = std::max({largest.anywhere, chains[0], chains[1], chains[2], chains[3]});
    return largest;
  }

  bool passes(double pivot, double largest) const {
    return pivot >= pivot_threshold * largest && std::max(pivot, largest) > rules_.tiny &&
           pivot <= std::numeric_limits<Real<F>>::max();
  }

  bool try_any_row(int column) {
    const Largest largest = largest_in(column, panel_.summed);
    const LocalIndex row =
        passes(size_at(column, column), largest.anywhere) ? column : largest.candidate;
    if (row < 0 || !passes(size_at(row, column), largest.anywhere)) return false;
    DenseRoom<F>& u = panel_.upper;
    if (column != next_) {
      std::swap_ranges(&x_(next_, next_), &x_(panel_.height, next_), &x_(next_, column));
      for (int j = 0; j < next_; ++j) std::swap(u(next_, j), u(column, j));
      std::swap(panel_.order[next_], panel_.order[column]);
    }
    panel_.swaps[next_] = row;
    for (int j = 0; j < next_; ++j) std::swap(l_(next_, j), l_(row, j));
    for (int j = next_; j < panel_.width; ++j) {
      std::swap(x_(next_, j), x_(row, j));
      u(j, next_) = x_(next_, j);
    }
    take_single();
    return true;
  }

  bool try_diagonal(int column) {
    const Largest largest = largest_in(column, panel_.width);
    const double diagonal = sum_of_parts(rules_.diagonal(x_(column, column)));
    if (diagonal <= rules_.tiny && largest.anywhere <= rules_.tiny) {
      bring_forward(column, next_);
      take_null();
      return true;
    }
    if (!passes(diagonal, largest.anywhere))
      return largest.candidate >= 0 && try_partner(column, largest.candidate);
    bring_forward(column, next_);
    take_single();
    return true;
  }

  bool try_partner(int column, int partner) {
    const auto [first, second] = std::minmax(column, partner);
    const double link = size_at(second, first);
    const double beside_partner = largest_in(partner, panel_.width, column).anywhere;
    const F own = rules_.diagonal(x_(column, column));
    const F partners = rules_.diagonal(x_(partner, partner));
    if (passes(sum_of_parts(partners), std::max(link, beside_partner))) {
      bring_forward(partner, next_);
      take_single();
      return true;
    }
    const double beside_column = largest_in(column, panel_.width, partner).anywhere;
    const F crossed = x_(second, first) * rules_.mirror(x_(second, first));
    const double determinant = sum_of_parts(own * partners - crossed);
    const double growth = std::max(sum_of_parts(partners) * beside_column + link * beside_partner,
                                   link * beside_column + sum_of_parts(own) * beside_partner);
    // The first two keep cancellation out of the pair's inverse.
    if (!(2 * determinant >= sum_of_parts(crossed) && link > rules_.tiny &&
          determinant >= pivot_threshold * growth && is_finite(determinant))) {
      return false;
    }
    bring_forward(first, next_);
    bring_forward(second, next_ + 1);
    take_pair();
    return true;
  }

  // Swaps a row and column of a symmetric front with an earlier one, in the lower triangle.
  void bring_forward(int from, int to) {
    if (from == to) return;
    std::swap(panel_.order[from], panel_.order[to]);
    for (int j = 0; j < next_; ++j) std::swap(l_(from, j), l_(to, j));
    for (int j = 0; j < to; ++j) std::swap(x_(from, j), x_(to, j));
    std::swap(x_(from, from), x_(to, to));
    for (int i = to + 1; i < from; ++i) {
      x_(i, to) = rules_.mirror(std::exchange(x_(from, i), rules_.mirror(x_(i, to))));
    }
    x_(from, to) = rules_.mirror(x_(from, to));
    std::swap_ranges(&x_(from + 1, from), &x_(panel_.height, from), &x_(from + 1, to));
  }

  void take_single() {
    const int j = next_;
    const F pivot = rules_.diagonal(x_(j, j));
    panel_.inverse[j] = reciprocal(pivot);
    ++panel_.counts.signs[real_part(pivot) > 0 ? 0 : 1];
    if (!rules_.dense.scale(&x_(j + 1, j), panel_.height - j - 1, panel_.inverse[j], &l_(j + 1, j),
                            std::numeric_limits<Real<F>>::max())) {
      panel_.counts.overflowed = true;
    }
    eliminate(1);
  }

  void take_pair() {
    const int j = next_;
    const F a = rules_.diagonal(x_(j, j));
    const F b = rules_.diagonal(x_(j + 1, j + 1));
    const F link = x_(j + 1, j);
    const F determinant = rules_.diagonal(a * b - link * rules_.mirror(link));
    const F first = panel_.inverse[j] = b / determinant;
    const F second = panel_.inverse[j + 1] = a / determinant;
    panel_.beside.resize(panel_.width, F{});
    const F below = panel_.beside[j] = -link / determinant;
    const F above = rules_.mirror(below);
    ++panel_.counts.signs[real_part(determinant) < 0 || real_part(a) > 0 ? 0 : 1];
    ++panel_.counts.signs[real_part(determinant) > 0 && real_part(a) > 0 ? 0 : 1];
    l_(j + 1, j) = F{};
    for (LocalIndex i = j + 2; i < panel_.height; ++i) {
      l_(i, j) = x_(i, j) * first + x_(i, j + 1) * below;
      l_(i, j + 1) = x_(i, j) * above + x_(i, j + 1) * second;
    }
    eliminate(2);
  }

  void take_null() {
    const int j = next_++;
    panel_.inverse[j] = rules_.null_inverse;
    ++panel_.counts.signs[2];
    std::fill(&l_(j, j), &l_(panel_.height, j), F{});
    std::fill(&x_(j, j), &x_(panel_.height, j), F{});
    if (rules_.general()) std::fill(&panel_.upper(j, j), &panel_.upper(panel_.width, j), F{});
  }

  void eliminate(int pivots) {
    const int j = std::exchange(next_, next_ + pivots);
    if (next_ == panel_.width) return;
    const DenseRoom<F>& right = rules_.general() ? panel_.upper : x_;
    const DenseUpdate<F> update{&x_(next_, next_),
                                x_.step(),
                                panel_.height - next_,
                                panel_.width - next_,
                                pivots,
                                l_.from(next_, j),
                                right.from(next_, j),
                                rules_.hermitian(),
                                !rules_.general()};
    work_in_parts(update.rows, update.columns, piece_rows, [&](LocalIndex first, LocalIndex end) {
      subtract_piece(rules_.dense, update, first, end);
    });
  }

  const PivotRules<F>& rules_;
  Panel<F>& panel_;
  DenseRoom<F>& x_;
  DenseRoom<F>& l_;
  int& next_;
};

}  // namespace

template <class F>
void factor_with_pivoting(const PivotRules<F>& rules, Panel<F>& panel) {
  clear_pivots(rules, panel);
  PivotSearch<F>(rules, panel).run();
}

#define INSTANTIATE(F) template void factor_with_pivoting(const PivotRules<F>&, Panel<F>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
