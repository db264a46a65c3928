#include "solvers/cpu/sliced_matrix.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <numeric>

#include "solvers/cpu/node.hpp"
#include "solvers/sparse/read_ahead.hpp"

namespace echelon {
namespace {

// A smaller matrix stays in cache, where a mirror only costs instructions.
constexpr Offset fewest_mirrored_nonzeros = 100'000;
// With longer rows, not even a strip a few windows wide stays there.
constexpr Offset longest_mirrored_rows = 40;
// Once so many searches for a slice have failed in turn, only one group of rows in so many is
// tried.
constexpr int patient_searches = 15;
constexpr std::size_t thin_halo_entries = 200'000;

struct LooseRow {
  LocalIndex row;
  LocalIndex length;
  bool near;
};

LocalIndex highest_of(std::span<const LocalIndex> columns) {
  // Separate maxima, which the compiler makes vectors of.
  constexpr std::size_t lanes = 16;
  std::array<LocalIndex, lanes> highest{};
  std::size_t k = 0;
  for (; k + lanes <= columns.size(); k += lanes) {
    read_ahead(&columns[k], lanes);
    for (std::size_t l = 0; l < lanes; ++l) highest[l] = std::max(highest[l], columns[k + l]);
  }
  for (; k < columns.size(); ++k) highest[0] = std::max(highest[0], columns[k]);
  return std::ranges::max(highest);
}

bool is_near_row(const Pattern& a, LocalIndex row) {
  const auto columns = a.columns_of(row);
  return !columns.empty() && a.length(row) <= longest_chained_row &&
         columns.back() - columns.front() <= narrow_reach;
}

bool may_join_node(const LooseRow& row) {
  return row.length > 1 && row.length <= longest_chained_row;
}

// Whether its rows would be slower in bundles.
bool is_worth_keeping(const Node& node) { return node.entries() >= 2 * node.width(); }

// Whether most of a slice's worth of rows span the columns of the row before, which saves a search
// for diagonals that would lose to nodes.
bool has_twin_rows(const Pattern& a, LocalIndex first) {
  int twins = 0;
  for (LocalIndex row = first + 1; row < first + slice_height; ++row) {
    const auto one = a.columns_of(row - 1);
    const auto other = a.columns_of(row);
    const bool agree = one.size() > 1 && one.size() == other.size() &&
                       one.front() == other.front() && one.back() == other.back();
    twins += agree ? 1 : 0;
  }
  return twins >= slice_height / 2;
}

// Far rows and then near ones, by length, and within a length as they came. Most rows are short,
// and are only counted.
void sort_loose_rows(std::vector<LooseRow>& rows) {
  constexpr LocalIndex long_rows = longest_chained_row + 1;
  const auto bucket = [](const LooseRow& row) {
    return row.near ? long_rows + row.length : std::min(row.length, LocalIndex{long_rows});
  };
  std::array<std::int32_t, 2 * long_rows + 1> next{};
  for (const LooseRow& row : rows) ++next[bucket(row) + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<LooseRow> sorted(rows.size());
  for (const LooseRow& row : rows) sorted[next[bucket(row)]++] = row;
  std::ranges::sort(sorted.begin() + next[long_rows - 1], sorted.begin() + next[long_rows], {},
                    [](const LooseRow& row) { return std::pair(row.length, row.row); });
  rows.swap(sorted);
}

// How far the slices of most windows reach ahead: on a grid, one plane.
LocalIndex usual_reach(const SlicedPattern& part) {
  std::vector<LocalIndex> reaches(part.windows.size(), 0);
  for (std::size_t w = 0; w + 1 < part.windows.size(); ++w) {
    const SlicedPattern::Window& window = part.windows[w];
    if (window.slice == part.windows[w + 1].slice || part.slices[window.slice].width == 0) continue;
    reaches[w] = part.wide[window.wide + part.slices[window.slice].width - 1];
  }
  const auto middle = reaches.begin() + std::ssize(reaches) / 2;
  std::nth_element(reaches.begin(), middle, reaches.end());
  return *middle;
}

// Strips that fit a second cache of under 1 MiB are too narrow to stream, so those aim at the
// third.
Offset strip_bytes() {
  constexpr Offset kibibyte = 1024;
  return (sysconf(_SC_LEVEL2_CACHE_SIZE) >= 1024 * kibibyte ? 384 : 2048) * kibibyte;
}

// Where a plane is too large for the cache, takes one strip of every plane, and then the next.
std::vector<LocalIndex> order_in_strips(const SlicedPattern& part, Offset bytes_a_row) {
  std::vector<LocalIndex> visits(part.windows.size() - 1);
  std::iota(visits.begin(), visits.end(), 0);
  const Offset reach = usual_reach(part);
  const Offset strips =
      std::min(reach * bytes_a_row / strip_bytes() + 1, reach / (3 * SlicedPattern::window_rows));
  if (strips <= 1) return visits;
  std::ranges::sort(visits, {}, [&](LocalIndex w) {
    return std::pair(part.windows[w].first_row % reach * strips / reach, w);
  });
  return visits;
}

// Coming back to a window costs a second pass over its vectors, so if ghosts are read all over the
// rank, only a part of the work hides their journey.
std::size_t count_early_visits(const SlicedPattern& boundary) {
  const std::size_t windows = boundary.windows.size() - 1;
  std::size_t with_ghosts = 0;
  for (std::size_t w = 0; w < windows; ++w) with_ghosts += boundary.has_rows_in(w) ? 1 : 0;
  return 8 * with_ghosts > windows ? windows / 8 : windows;
}

template <class T>
class Slicer {
 public:
  Slicer(const Csr<T>& a, LocalIndex first, LocalIndex end, int columns)
      : a_(a),
        first_(first),
        end_(end),
        columns_(columns),
        mirrors_(!is_complex<T> && columns == 1 && a.rows() == a.own_columns &&
                 a.nonzeros() >= fewest_mirrored_nonzeros &&
                 a.nonzeros() <= longest_mirrored_rows * a.rows()),
        sources_(mirrors_ ? (end - first) / slice_height + 1 : 0) {
    const Offset rows = end - first;
    const Offset nonzeros = a.pointers[end] - a.pointers[first];
    sliced_.end_row = end;
    sliced_.own_columns = a.own_columns;
    sliced_.awaits_symmetry = mirrors_ && !looks_symmetric(a);
    // Upper bounds, so that nothing is moved. Pages that are never written cost nothing.
    sliced_.values.reserve(nonzeros * 4 / 3 + rows + 4 * slice_height);
    sliced_.interior.wide.reserve(nonzeros + SlicedPattern::far_lead);
    sliced_.interior.narrow.reserve(nonzeros + rows);
  }

  SlicedMatrix<T> slice() {
    add_margin();
    for (LocalIndex window = first_; window < end_; window += SlicedPattern::window_rows) {
      add_window(window, std::min(SlicedPattern::window_rows, end_ - window) + window);
    }
    open_window(sliced_.interior, end_);
    open_window(sliced_.boundary, end_);
    add_margin();
    if (columns_ == 1 && size_in_bytes(sliced_.boundary.wide) > highest_ * Offset{sizeof(T)}) {
      sliced_.joined_columns = highest_ + 1;
    }
    for (SlicedPattern* part : {&sliced_.interior, &sliced_.boundary}) {
      std::fill_n(extend(part->wide, SlicedPattern::far_lead), SlicedPattern::far_lead, 0);
    }
    const Offset vector_bytes = Offset{4} * columns_ * sizeof(T);
    sliced_.visits =
        order_in_strips(sliced_.interior, sliced_.bytes() / (end_ - first_ + 1) + vector_bytes);
    sliced_.early_visits = count_early_visits(sliced_.boundary);
    return std::move(sliced_);
  }

 private:
  // A slice that later ones may mirror.
  struct Source {
    const SlicedPattern* part = nullptr;
    Offset wide = 0;
    Offset value = 0;
    std::uint8_t width = 0;
    std::uint8_t mirrored = 0;
  };
  // Lane 0 of a diagonal, in `values` or else among the current slice's diagonals.
  struct Lanes {
    const T* values = nullptr;
    Offset position = 0;
    bool current = false;
  };

  // A mirror loads whole vectors that reach beyond the diagonal it wants.
  void add_margin() { std::fill_n(extend(sliced_.values, slice_height), slice_height, T{}); }

  // Its slices are aligned.
  void open_window(SlicedPattern& part, LocalIndex first_row) {
    while (sliced_.values.size() % slice_height != 0) sliced_.values.push_back(T{});
    part.windows.push_back({first_row, 0, std::ssize(part.slices), std::ssize(part.nodes),
                            std::ssize(part.bundles), std::ssize(sliced_.values),
                            std::ssize(part.wide), std::ssize(part.narrow),
                            std::ssize(part.masks)});
  }

  // This is also what brings the window's columns into the cache.
  void look_for_ghosts(LocalIndex window, LocalIndex end) {
    const Offset first = a_.pointers[window];
    const LocalIndex highest =
        highest_of(std::span(a_.columns).subspan(first, a_.pointers[end] - first));
    has_ghosts_ = a_.pointers[end] > first && a_.is_ghost(highest);
    sliced_.reads_ghosts = sliced_.reads_ghosts || has_ghosts_;
    highest_ = std::max(highest_, highest);
    // The ghosts of several columns are interleaved, so no vector load can take them.
    column_end_ = columns_ == 1 ? highest_ + 1 : a_.own_columns;
    // With a thin halo, a whole huge page would be mostly wasted.
    if (sliced_.boundary.wide.size() > thin_halo_entries) {
      sliced_.boundary.wide.reserve(a_.pointers[end_] - a_.pointers[first_] +
                                    SlicedPattern::far_lead);
    }
  }

  void add_window(LocalIndex window, LocalIndex end) {
    look_for_ghosts(window, end);
    std::vector<LocalIndex> boundary_slices;
    std::vector<LooseRow> interior_rows;
    std::vector<LooseRow> boundary_rows;
    interior_rows.reserve(end - window);
    boundary_rows.reserve(has_ghosts_ ? end - window : 0);
    open_window(sliced_.interior, window);
    for (LocalIndex first = window; first < end; first += slice_height) {
      read_ahead(a_.values.data() + a_.pointers[first],
                 a_.pointers[std::min(first + slice_height, end)] - a_.pointers[first]);
      if (first + slice_height <= end && finds_slice(first)) {
        if (has_ghosts_ && slice_reads_ghosts(first)) {
          boundary_slices.push_back(first);
          continue;
        }
        if (is_complex<T> || mirrors_ || !is_smaller_in_nodes(a_, first, found_)) {
          add_slice(first, sliced_.interior);
          continue;
        }
      }
      for (LocalIndex row = first; row < std::min(first + slice_height, end); ++row) {
        if (has_ghosts_ && a_.reads_ghosts(row)) {
          boundary_rows.push_back({row, a_.length(row), false});
        } else {
          interior_rows.push_back({row, a_.length(row), is_near_row(a_, row)});
        }
      }
    }
    if constexpr (!is_complex<T>) take_nodes(interior_rows, sliced_.interior);
    add_bundles(interior_rows, sliced_.interior);
    open_window(sliced_.boundary, window);
    for (const LocalIndex first : boundary_slices) {
      found_.find(a_, first, column_end_);
      add_slice(first, sliced_.boundary);
    }
    if constexpr (!is_complex<T>) take_nodes(boundary_rows, sliced_.boundary);
    add_bundles(boundary_rows, sliced_.boundary);
  }

  bool finds_slice(LocalIndex first) {
    const bool searches = misses_ < patient_searches || misses_ % patient_searches == 0;
    if (searches && !is_complex<T> && !mirrors_ && has_twin_rows(a_, first)) return false;
    misses_ = searches && found_.find(a_, first, column_end_) ? 0 : misses_ + 1;
    return misses_ == 0;
  }

  bool slice_reads_ghosts(LocalIndex first) const {
    return std::any_of(found_.offsets.begin(), found_.offsets.begin() + found_.width,
                       [&](LocalIndex offset) { return a_.is_ghost(first + offset); });
  }

  // The diagonal at this offset in the slice that has `row`. `hint` counts from its last.
  Lanes lanes_of(LocalIndex row, LocalIndex offset, int hint, LocalIndex current_first) const {
    if (row < first_) return {};
    const bool current = row >= current_first;
    const Source& source = sources_[(row - first_) / slice_height];
    if (!current && source.part == nullptr) return {};
    const LocalIndex* offsets = current ? found_.offsets.data() : &source.part->wide[source.wide];
    const int width = current ? found_.width : source.width;
    Offset d = width - 1 - hint;
    if (d < 0 || offsets[d] != offset) d = std::find(offsets, offsets + width, offset) - offsets;
    if (d == width) return {};
    if (current) return {&by_diagonal_[d * slice_height], d * slice_height, true};
    const Offset position = source.value + (d - source.mirrored) * slice_height;
    return {&sliced_.values[position], position, false};
  }

  // Finds two stored diagonals that together hold the bits of diagonal d, shifted.
  bool find_mirror(LocalIndex first, int d, std::array<Lanes, 2>& pair) const {
    const LocalIndex offset = found_.offsets[d];
    if (offset >= 0) return false;
    const LocalIndex start = first + offset;
    const int shift = start % slice_height;
    pair = {lanes_of(start, -offset, d, first),
            lanes_of(start + slice_height - 1, -offset, d, first)};
    for (int r = 0; r < slice_height; ++r) {
      if (!found_.has(d, r)) continue;
      const T* source = pair[(shift + r) / slice_height].values;
      // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the two zeros must differ
      if (source == nullptr || std::memcmp(source + (shift + r) % slice_height,
                                           &by_diagonal_[d * slice_height + r], sizeof(T)) != 0) {
        return false;
      }
    }
    if (pair[0].values == nullptr) pair[0] = pair[1];
    if (pair[1].values == nullptr) pair[1] = pair[0];
    const auto within_reach = [this](const Lanes& lanes) {
      return lanes.current || std::ssize(sliced_.values) - lanes.position < (1 << 30);
    };
    return within_reach(pair[0]) && within_reach(pair[1]);
  }

  void add_slice(LocalIndex first, SlicedPattern& to) {
    const int width = found_.width;
    found_.copy_values(a_, first, by_diagonal_.data());
    int mirrored = 0;
    while (mirrors_ && mirrored < width && find_mirror(first, mirrored, pairs_[mirrored])) {
      ++mirrored;
    }

    const Offset value = std::ssize(sliced_.values);
    std::array<LocalIndex, 3 * longest_chained_row> indices;
    LocalIndex* end = std::copy_n(found_.offsets.begin(), width, indices.data());
    for (int d = 0; d < mirrored; ++d) {
      for (const Lanes& lanes : pairs_[d]) {
        *end++ = static_cast<LocalIndex>(lanes.position -
                                         (lanes.current ? mirrored * slice_height : value));
      }
    }
    const std::span<const LocalIndex> wide(indices.data(), end);
    // A window's slices come first, so the last slice's indices end `wide`.
    const bool repeats = std::ssize(to.slices) > to.windows.back().slice &&
                         to.slices.back().width == width && to.slices.back().mirrored == mirrored &&
                         std::ranges::equal(wide, std::span(to.wide).last(wide.size()));
    if (!repeats) std::ranges::copy(wide, extend(to.wide, wide.size()));
    to.slices.push_back({static_cast<std::uint16_t>(first - to.windows.back().first_row),
                         static_cast<std::uint8_t>(width), static_cast<std::uint8_t>(mirrored),
                         found_.masked, repeats});
    if (found_.masked) std::copy_n(found_.masks.begin(), width, extend(to.masks, width));
    const int stored = (width - mirrored) * slice_height;
    std::copy_n(by_diagonal_.data() + mirrored * slice_height, stored,
                extend(sliced_.values, stored));
    if (mirrors_ && width > 0) {
      sources_[(first - first_) / slice_height] = {&to, std::ssize(to.wide) - std::ssize(wide),
                                                   value, to.slices.back().width,
                                                   to.slices.back().mirrored};
    }
  }

  // Leaves the other rows.
  void take_nodes(std::vector<LooseRow>& rows, SlicedPattern& to) {
    constexpr Node::Range all_columns{0, std::numeric_limits<LocalIndex>::max()};
    auto kept = rows.begin();
    auto next = rows.begin();
    for (int lone = 0; next != rows.end() && lone < most_lone_rows;) {
      std::array<LocalIndex, slice_height> candidates;
      std::size_t count = 0;
      for (auto row = next; row != rows.end() && may_join_node(*row) && count < candidates.size();
           ++row) {
        candidates[count++] = row->row;
      }
      if (count > 1) node_.find(a_, std::span(candidates).first(count), 1, all_columns);
      if (count > 1 && is_worth_keeping(node_)) {
        add_node(candidates[0], to);
        next += node_.height();
        lone = 0;
      } else {
        *kept++ = *next++;
        lone += count > 1 ? 1 : 0;
      }
    }
    rows.erase(kept, next);
  }

  void add_node(LocalIndex first, SlicedPattern& to) {
    const int width = node_.width();
    const int height = node_.height();
    const auto columns = node_.columns();
    const bool near = &to == &sliced_.interior && columns.back() - columns.front() <= narrow_reach;
    SlicedPattern::Window& window = to.windows.back();
    to.nodes.push_back({static_cast<std::uint16_t>(first - window.first_row),
                        static_cast<std::uint8_t>(width), static_cast<std::uint8_t>(height),
                        node_.masked(), near});
    if (near) {
      window.front = std::max(window.front, columns.back() + 1);
      to.wide.push_back(columns.front());
      std::ranges::transform(columns, extend(to.narrow, width), [&](LocalIndex column) {
        return static_cast<std::uint16_t>(column - columns.front());
      });
    } else {
      std::ranges::copy(columns, extend(to.wide, width));
    }
    T* values = extend(sliced_.values, width * height);
    if (node_.masked()) {
      std::ranges::copy(node_.masks(), extend(to.masks, width));
      std::fill_n(values, width * height, T{});
    }
    node_.for_each_entry(a_, [&](int d, int place, Offset position) {
      values[d * height + place] = a_.values[position];
    });
  }

  void add_bundles(std::vector<LooseRow>& rows, SlicedPattern& to) {
    if (rows.empty()) return;
    sort_loose_rows(rows);
    for (auto next = rows.begin(); next != rows.end();) {
      if (next->length > longest_chained_row) {
        next += add_long_bundle({next, rows.end()}, to);
        continue;
      }
      const auto end = std::find_if(next, rows.end(), [&](const LooseRow& row) {
        return row.near != next->near || row.length != next->length;
      });
      to.bundles.push_back({next->length, static_cast<std::uint16_t>(end - next), next->near});
      interleave<interleaved_rows>({next, end}, to);
      next = end;
    }
  }

  // Takes the first of `rows` and those after it with the same columns, and returns their number.
  int add_long_bundle(std::span<const LooseRow> rows, SlicedPattern& to) {
    const auto columns = a_.columns_of(rows.front().row);
    int count = 1;
    while (count < std::min<Offset>(std::ssize(rows), slice_height) &&
           std::ranges::equal(a_.columns_of(rows[count].row), columns)) {
      ++count;
    }
    to.bundles.push_back({rows.front().length, static_cast<std::uint16_t>(count), false});
    std::ranges::copy(columns, extend(to.wide, columns.size()));
    for (const LooseRow& row : rows.first(count)) {
      to.narrow.push_back(static_cast<std::uint16_t>(row.row - to.windows.back().first_row));
      std::ranges::copy(a_.values_of(row.row), extend(sliced_.values, columns.size()));
    }
    return count;
  }

  // Rows of one kind and length, in groups of `count`, and the rest in smaller ones.
  template <Offset count>
  void interleave(std::span<const LooseRow> rows, SlicedPattern& to) {
    if (rows.empty()) return;
    const Offset taken = std::ssize(rows) / count * count;
    const Offset length = rows.front().length;
    const bool near = rows.front().near;
    SlicedPattern::Window& window = to.windows.back();
    T* values = extend(sliced_.values, taken * length);
    LocalIndex* wide = extend(to.wide, near ? taken : taken * length);
    std::uint16_t* narrow = extend(to.narrow, near ? taken * length : taken);
    for (Offset first = 0; first < taken; first += count) {
      const LocalIndex* columns[count];
      const T* entries[count];
#pragma GCC unroll 4
      for (Offset r = 0; r < count; ++r) {
        const LocalIndex row = rows[first + r].row;
        columns[r] = a_.columns_of(row).data();
        entries[r] = a_.values_of(row).data();
        *narrow++ = static_cast<std::uint16_t>(row - window.first_row);
        if (near) window.front = std::max(window.front, columns[r][length - 1] + 1);
      }
      for (Offset k = 0; k < length; ++k) {
#pragma GCC unroll 4
        for (Offset r = 0; r < count; ++r) *values++ = entries[r][k];
      }
      for (Offset k = 0; k < (near ? 1 : length); ++k) {
#pragma GCC unroll 4
        for (Offset r = 0; r < count; ++r) *wide++ = columns[r][k];
      }
      for (Offset k = 1; near && k < length; ++k) {
#pragma GCC unroll 4
        for (Offset r = 0; r < count; ++r) {
          *narrow++ = static_cast<std::uint16_t>(columns[r][k] - columns[r][0]);
        }
      }
    }
    if constexpr (count > 1) interleave<count / 2>(rows.subspan(taken), to);
  }

  const Csr<T>& a_;
  LocalIndex first_;
  LocalIndex end_;
  int columns_;
  bool mirrors_;
  bool has_ghosts_ = false;  // in the current window
  LocalIndex highest_ = 0;   // of the columns so far
  LocalIndex column_end_ = 0;
  int misses_ = 0;               // groups of rows since the last slice
  std::vector<Source> sources_;  // one for each slice's worth of rows
  SlicedMatrix<T> sliced_;
  Node node_;
  // The current slice.
  Diagonals found_;
  std::array<T, longest_chained_row * slice_height> by_diagonal_;
  std::array<std::array<Lanes, 2>, longest_chained_row> pairs_;
};

}  // namespace

template <class T>
SlicedMatrix<T> slice_matrix(const Csr<T>& a, LocalIndex first, LocalIndex end, int columns) {
  return Slicer<T>(a, first, end, columns).slice();
}

#define INSTANTIATE(T) \
  template SlicedMatrix<T> slice_matrix(const Csr<T>&, LocalIndex, LocalIndex, int);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
