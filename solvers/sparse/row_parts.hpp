#pragma once

#include <numeric>

#include "base/threads.hpp"
#include "comm/layout.hpp"
#include "solvers/sparse/csr.hpp"

// Passes over a rank's rows on several threads.
namespace echelon {

// Parts of equal work, for a pass that takes so many steps for each entry. Those of a light pass
// begin on whole blocks.
inline Split<LocalIndex> split_rows(const Pattern& a, Offset steps = 1) {
  const auto work_before = [&a](LocalIndex row) { return a.pointers[row] + Offset{2} * row; };
  const Offset work = work_before(a.rows());
  const Offset parts = std::min<Offset>(steps * work / (2 * least_steps_of_part), thread_count());
  const LocalIndex unit = steps > 1 ? 8 : largest_sum_block;
  std::vector<LocalIndex> borders{0};
  LocalIndex row = 0;
  for (Offset part = 1; part < parts; ++part) {
    while (row < a.rows() && work_before(row) < work * part / parts) row += unit;
    if (row > borders.back() && row < a.rows()) borders.push_back(row);
  }
  borders.push_back(a.rows());
  return Split(std::move(borders));
}

// Calls visit(row) for each.
template <class Visit>
void for_each_row(const Pattern& a, Visit visit) {
  split_rows(a).each([&](LocalIndex first, LocalIndex end) {
    const Visit own = visit;  // so that no store can seem to change what it captures
    for (LocalIndex row = first; row < end; ++row) own(row);
  });
}

// The sum of term(row), which is an integer.
template <class Term>
auto sum_over_rows(const Pattern& a, Term term) {
  return split_rows(a).sum([&](LocalIndex first, LocalIndex end) {
    const Term own = term;
    decltype(own(first)) sum = 0;
    for (LocalIndex row = first; row < end; ++row) sum += own(row);
    return sum;
  });
}

// Calls visit(local, global) for a rank's indices from `first` to before `end`, in order.
template <class Visit>
void for_each_between(const Layout& layout, LocalIndex first, LocalIndex end, Visit visit) {
  for (const Layout::Range& range : layout.ranges()) {
    const auto range_end = static_cast<LocalIndex>(range.local_begin + (range.end - range.begin));
    const GlobalIndex shift = range.begin - range.local_begin;
    const LocalIndex stop = std::min(end, range_end);
    for (LocalIndex i = std::max(first, range.local_begin); i < stop; ++i) visit(i, i + shift);
  }
}

// An array whose pages are first touched by the threads that will use them.
template <class T>
HostArray<T> filled(std::size_t count, T value) {
  HostArray<T> array(count);
  fill_in_parts(array.data(), count, value);
  return array;
}
template <class T>
HostArray<T> copy_of(const HostArray<T>& from) {
  HostArray<T> array(from.size());
  copy_in_parts(from.data(), from.size(), array.data());
  return array;
}
inline Pattern copy_of(const Pattern& from) {
  return {copy_of(from.pointers), copy_of(from.columns), from.own_columns};
}

// Turns pointers[row + 1] from each row's length into its end.
inline void accumulate_lengths(HostArray<Offset>& pointers) {
  const auto split = split_evenly(pointers.size());
  if (split.parts() > 1) {
    const std::vector<Offset> sums = split.map([&](std::size_t first, std::size_t end) {
      return std::reduce(pointers.data() + first, pointers.data() + end);
    });
    Offset before = 0;
    for (int part = 1; part < split.parts(); ++part) {
      pointers[split.first(part)] += before += sums[part - 1];
    }
  }
  split.each([&](std::size_t first, std::size_t end) {
    std::partial_sum(pointers.data() + first, pointers.data() + end, pointers.data() + first);
  });
}

// The rows of the parts, one after another. A Pattern has no values.
template <class Rows>
Rows stacked(std::vector<Rows> parts) {
  if (parts.size() == 1) return std::move(parts.front());
  std::vector<std::pair<LocalIndex, Offset>> starts{{0, 0}};
  starts.reserve(parts.size() + 1);
  for (const Rows& part : parts) {
    starts.emplace_back(starts.back().first + part.rows(), starts.back().second + part.nonzeros());
  }
  constexpr bool has_values = !std::is_same_v<Rows, Pattern>;
  Rows all;
  all.own_columns = parts.front().own_columns;
  all.pointers.resize(starts.back().first + 1);
  all.columns.resize(starts.back().second);
  if constexpr (has_values) all.values.resize(starts.back().second);
  run_parts(static_cast<int>(parts.size()), [&](int number) {
    const Rows part = std::move(parts[number]);
    const auto [row, entry] = starts[number];
    for (LocalIndex i = 1; i <= part.rows(); ++i) all.pointers[row + i] = entry + part.pointers[i];
    std::ranges::copy(part.columns, all.columns.begin() + entry);
    if constexpr (has_values) std::ranges::copy(part.values, all.values.begin() + entry);
  });
  return all;
}

}  // namespace echelon
