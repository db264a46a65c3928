#include "solvers/cpu/panel_matrix.hpp"

#include <algorithm>
#include <numeric>

#include "solvers/sparse/row_parts.hpp"
#include "solvers/sparse/summation_order.hpp"

namespace echelon {
namespace {

// A shorter x stays in cache anyway.
constexpr LocalIndex fewest_scattered_columns = 100'000;
constexpr Offset sampled_stretches = 8;
constexpr Offset stretch_entries = 2048;
constexpr LocalIndex columns_a_line = 8;
// Narrow panels read x almost in order, but each costs a counter in every tile.
constexpr int least_panel_bits = 5;
constexpr Offset most_panels = 32768;

// The number of ghosts that come before the own columns, where those are one range.
LocalIndex ghosts_before_own(const Pattern& a, LocalIndex first, LocalIndex end) {
  LocalIndex count = 0;
  for (LocalIndex row = first; row < end; ++row) {
    const auto columns = a.columns_of(row);
    const auto own = std::ranges::find_if(columns, [&](LocalIndex j) { return !a.is_ghost(j); });
    if (own == columns.begin() || own == columns.end()) continue;
    count = std::max(count, *(own - 1) - a.own_columns + 1);
  }
  return count;
}

template <class T>
class PanelCutter {
 public:
  PanelCutter(const Csr<T>& a, LocalIndex first, LocalIndex end)
      : a_(a), first_(first), end_(end), ghosts_before_(ghosts_before_own(a, first, end)) {
    const Offset nonzeros = position_of(end);
    LocalIndex highest = a.own_columns;
    for (const LocalIndex column : std::span(a.columns).subspan(a.pointers[first], nonzeros)) {
      highest = std::max(highest, column);
    }
    while (highest >> panel_bits_ > most_panels) ++panel_bits_;
    next_.resize(((Offset{highest} + ghosts_before_) >> panel_bits_) + 2);
    to_.values.resize(nonzeros);
    to_.sums.resize(nonzeros);
    to_.columns.resize(nonzeros + PanelPattern::lead);
    std::fill_n(to_.columns.begin() + nonzeros, PanelPattern::lead, 0);
  }

  PanelMatrix<T> cut() {
    for (LocalIndex first = first_, end = first_; first < end_; first = end) {
      open_tile(first);
      for (Offset sums = 0; end < end_; ++end) {
        sums += 1 + lane_count * chunks_of(end);
        if (sums > PanelPattern::most_sums) break;
        to_.chunk_rows.insert(to_.chunk_rows.end(), chunks_of(end), end);
      }
      place_entries(first, end);
      find_runs(position_of(first), position_of(end));
    }
    open_tile(end_);
    return std::move(to_);
  }

 private:
  Offset position_of(LocalIndex row) const { return a_.pointers[row] - a_.pointers[first_]; }
  LocalIndex chunks_of(LocalIndex row) const {
    return a_.length(row) > longest_chained_row ? chunks_in(a_.length(row)) : 0;
  }
  void open_tile(LocalIndex row) {
    to_.tiles.push_back({row, to_.runs.size(), to_.chunk_rows.size()});
  }

  // Calls visit(position, panel). Panels follow the global order of the columns as far as that is
  // known here, and never step back within a row.
  template <class Visit>
  void for_entries(LocalIndex row, Visit visit) const {
    LocalIndex place = 0;
    for (Offset k = a_.pointers[row]; k < a_.pointers[row + 1]; ++k) {
      const LocalIndex j = a_.columns[k];
      const LocalIndex ghost = j - a_.own_columns;
      place = std::max(place, ghost < 0 ? j + ghosts_before_ : ghost < ghosts_before_ ? ghost : j);
      visit(k, place >> panel_bits_);
    }
  }

  // A stable counting sort by panel.
  void place_entries(LocalIndex first, LocalIndex end) {
    std::ranges::fill(next_, 0);
    next_[0] = position_of(first);
    for (LocalIndex row = first; row < end; ++row) {
      for_entries(row, [&](Offset /*k*/, LocalIndex panel) { ++next_[panel + 1]; });
    }
    std::partial_sum(next_.begin(), next_.end(), next_.begin());
    Offset first_lane = end - first;
    for (LocalIndex row = first; row < end; ++row) {
      const LocalIndex chunks = chunks_of(row);
      for_entries(row, [&](Offset k, LocalIndex panel) {
        const Offset to = next_[panel]++;
        to_.values[to] = a_.values[k];
        to_.columns[to] = a_.columns[k];
        const Offset place = k - a_.pointers[row];
        to_.sums[to] = static_cast<std::uint16_t>(
            chunks > 0 ? first_lane + place / row_chunk * lane_count + place % lane_count
                       : row - first);
      });
      first_lane += chunks * lane_count;
    }
  }

  void find_runs(Offset first, Offset end) {
    for (Offset k = first; k < end; ++k) {
      const bool ghost = a_.is_ghost(to_.columns[k]);
      if (k == first || ghost != to_.runs.back().ghosts) to_.runs.push_back({k, ghost});
      ++to_.runs.back().end;
      if (ghost) to_.columns[k] -= a_.own_columns;
    }
  }

  const Csr<T>& a_;
  LocalIndex first_;
  LocalIndex end_;
  LocalIndex ghosts_before_;
  int panel_bits_ = least_panel_bits;
  std::vector<Offset> next_;  // each panel's next free position
  PanelMatrix<T> to_;
};

}  // namespace

// Counts the cache lines that stretches of entries read: on a mesh, many share each.
bool is_scattered(const Pattern& a) {
  if (a.nonzeros() < fewest_scattered_columns) return false;
  Offset distinct = 0;
  LocalIndex highest = 0;
  std::vector<LocalIndex> lines(stretch_entries);
  for (Offset stretch = 0; stretch < sampled_stretches; ++stretch) {
    const auto first = a.columns.begin() + a.nonzeros() / sampled_stretches * stretch;
    std::transform(first, first + stretch_entries, lines.begin(),
                   [](LocalIndex column) { return column / columns_a_line; });
    std::ranges::sort(lines);
    highest = std::max(highest, lines.back() * columns_a_line);
    distinct += std::unique(lines.begin(), lines.end()) - lines.begin();
  }
  const auto exceeds_tile = [&a](LocalIndex row) {
    return chunks_in(a.length(row)) * lane_count >= PanelPattern::most_sums ? 1 : 0;
  };
  return highest >= fewest_scattered_columns &&
         2 * distinct > sampled_stretches * stretch_entries && sum_over_rows(a, exceeds_tile) == 0;
}

template <class T>
std::vector<PanelMatrix<T>> cut_into_panels(const Csr<T>& a) {
  return split_rows(a).map(
      [&](LocalIndex first, LocalIndex end) { return PanelCutter<T>(a, first, end).cut(); });
}

#define INSTANTIATE(T) template std::vector<PanelMatrix<T>> cut_into_panels(const Csr<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
