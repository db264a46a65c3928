#include "io/formats/hdf5/hdf5_tidy_lines.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

// Small enough to stay in cache between the read and the check.
constexpr Offset tidy_piece_entries = Offset{1} << 15U;

// Gives numbers to the columns of other ranks as they come, and puts them in order at the end.
class GhostNumbers {
 public:
  explicit GhostNumbers(LocalIndex own) : own_(own) {}

  // -1 if there are too many.
  LocalIndex of(GlobalIndex column, LocalIndex line) {
    const Offset next = own_ + std::ssize(numbers_);
    if (next >= std::numeric_limits<LocalIndex>::max()) return -1;
    if (lines_.empty() || lines_.back() != line) lines_.push_back(line);
    return numbers_.try_emplace(column, static_cast<LocalIndex>(next)).first->second;
  }

  std::vector<GlobalIndex> sort(Pattern& local) const {
    std::vector<std::pair<GlobalIndex, LocalIndex>> sorted(numbers_.begin(), numbers_.end());
    std::sort(sorted.begin(), sorted.end());
    std::vector<GlobalIndex> ghosts(sorted.size());
    std::vector<LocalIndex> renumbered(sorted.size());
    for (LocalIndex g = 0; g < std::ssize(sorted); ++g) {
      ghosts[g] = sorted[g].first;
      renumbered[sorted[g].second - own_] = own_ + g;
    }
    for (const LocalIndex line : lines_) {
      for (Offset k = local.pointers[line]; k < local.pointers[line + 1]; ++k) {
        if (local.columns[k] >= own_) local.columns[k] = renumbered[local.columns[k] - own_];
      }
    }
    return ghosts;
  }

 private:
  LocalIndex own_;
  std::unordered_map<GlobalIndex, LocalIndex> numbers_;
  std::vector<LocalIndex> lines_;  // that have any
};

// Turns the indices of lines `line` to `end` into local columns. False if they are not tidy.
template <class Index>
bool number_piece(const Index* indices, LocalIndex line, LocalIndex end, Offset base,
                  const Layout& across, GhostNumbers& ghosts, Pattern& local) {
  // Unsigned, so that a difference below zero is merely out of range.
  const std::uint64_t first_own = base + (across.local_size() > 0 ? across.to_global(0) : 0);
  const std::uint64_t own = across.local_size();
  LocalIndex* out = local.columns.data() + local.pointers[line];
  for (; line < end; ++line) {
    GlobalIndex before = base - 1;
    for (const Index* last = indices + local.length(line); indices != last; ++indices, ++out) {
      const GlobalIndex index = *indices;
      if (index <= std::exchange(before, index)) return false;
      if (const std::uint64_t column = index - first_own; column < own) {
        *out = static_cast<LocalIndex>(column);
        continue;
      }
      if (index - base >= across.global_size()) return false;
      *out = ghosts.of(index - base, line);
      if (*out < 0) return false;
    }
  }
  return true;
}

// Only one thread may read the file, but fresh pages cost about as much. They also belong near the
// threads that will use them.
template <class T>
void touch_pages(Csr<T>& local) {
  constexpr Offset step = 4096 / sizeof(T);
  const Split<LocalIndex> split = split_rows(local);
  if (split.parts() == 1) return;
  split.each([&](LocalIndex first, LocalIndex end) {
    for (Offset k = local.pointers[first]; k < local.pointers[end]; k += step) {
      local.columns[k] = 0;
      local.values[k] = T{};
    }
  });
}

template <class Index, class T>
bool fill_lines(const StoredLines& stored, ReadProgress& progress, HostMatrix<T>& matrix) {
  Csr<T>& local = matrix.local;
  const HostArray<Offset>& pointers = local.pointers;
  GhostNumbers ghosts(local.own_columns);
  HostArray<Index> indices;
  for (LocalIndex line = 0; line < local.rows();) {
    // A piece is whole lines, and at least one.
    const Offset first = pointers[line];
    const auto past =
        std::upper_bound(pointers.begin() + line + 2, pointers.end(), first + tidy_piece_entries);
    const auto end = static_cast<LocalIndex>(past - pointers.begin() - 1);
    indices.resize(pointers[end] - first);
    stored.indices.read(stored.pointers.front() + first, std::span(indices));
    if (!number_piece(indices.data(), line, end, stored.base, matrix.column_layout, ghosts,
                      local)) {
      return false;
    }
    const std::span<T> values = std::span(local.values).subspan(first, indices.size());
    stored.values.read(stored.pointers.front() + first, values);
    if (!std::ranges::all_of(values, [](T value) { return is_finite(value); })) return false;
    progress.show(first, local.nonzeros());
    line = end;
  }
  matrix.ghosts = ghosts.sort(local);
  return true;
}

}  // namespace

template <class T>
std::optional<HostMatrix<T>> read_tidy_lines(const StoredLines& stored, const Layout& layout,
                                             const Layout& across, ReadProgress& progress) {
  HostMatrix<T> matrix{layout, across};
  Csr<T>& local = matrix.local;
  local.own_columns = across.local_size();
  local.pointers.resize(stored.pointers.size());
  std::ranges::transform(stored.pointers, local.pointers.begin(),
                         [first = stored.pointers.front()](Offset at) { return at - first; });
  local.columns.resize(local.nonzeros());
  local.values.resize(local.nonzeros());
  touch_pages(local);
  const bool tidy = stored.indices.fits_int32()
                        ? fill_lines<std::int32_t>(stored, progress, matrix)
                        : fill_lines<std::int64_t>(stored, progress, matrix);
  if (!tidy) return std::nullopt;
  return matrix;
}

#define INSTANTIATE(T)                                                                        \
  template std::optional<HostMatrix<T>> read_tidy_lines<T>(const StoredLines&, const Layout&, \
                                                           const Layout&, ReadProgress&);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
