#include "solvers/cuda/slice_plan.hpp"

#include <bit>
#include <limits>

#include "solvers/cuda/lent_parts.hpp"
#include "solvers/sparse/summation_order.hpp"

namespace echelon::gpu {
namespace {

// Rows are sorted by length among this many: little padding, and x and y stay close together.
constexpr std::size_t sorting_window = 1024;

class Slicer {
 public:
  using Rows = std::span<const LocalIndex>;

  Slicer(const Pattern& a, std::size_t value_bytes) : a_(a), value_bytes_(value_bytes) {}

  SlicePlan slice(std::vector<LocalIndex> rows) {
    const auto is_long = [this](LocalIndex row) { return a_.length(row) > longest_chained_row; };
    for (const LocalIndex row : rows) {
      if (is_long(row)) add_long_row(row);
    }
    std::erase_if(rows, is_long);
    add_short_rows(rows);
    return std::move(to_);
  }

 private:
  static Rows slice_at(Rows rows, std::size_t first) {
    return rows.subspan(first, std::min<std::size_t>(lane_count, rows.size() - first));
  }

  void add_short_rows(Rows rows) {
    std::vector<LocalIndex> irregular;
    for (std::size_t first = 0; first < rows.size(); first += lane_count) {
      const Rows group = slice_at(rows, first);
      if (find_diagonals(group)) {
        add_diagonal_slice(group);
      } else {
        irregular.insert(irregular.end(), group.begin(), group.end());
      }
      if (irregular.size() < sorting_window && first + lane_count < rows.size()) continue;
      std::ranges::sort(irregular, {},
                        [this](LocalIndex row) { return std::pair(-a_.length(row), row); });
      for (std::size_t k = 0; k < irregular.size(); k += lane_count) {
        add_indexed_slice(slice_at(irregular, k));
      }
      irregular.clear();
    }
  }

  std::uint32_t leaders_of(Rows rows) const {
    std::uint32_t leaders = 1;
    for (std::size_t lane = 1; lane < rows.size(); ++lane) {
      if (!std::ranges::equal(a_.columns_of(rows[lane]), a_.columns_of(rows[lane - 1]))) {
        leaders |= 1U << lane;
      }
    }
    return leaders;
  }

  // True if the rows lie, each in its own order, on so few diagonals that indices would cost more.
  bool find_diagonals(Rows rows) {
    std::size_t longest = 0;
    for (const LocalIndex row : rows) longest = std::max<std::size_t>(longest, a_.length(row));
    const std::size_t index_bytes = std::popcount(leaders_of(rows)) * sizeof(std::uint16_t);
    const std::size_t most = longest + longest * index_bytes / (lane_count * value_bytes_);
    diagonals_.clear();
    for (std::size_t lane = 0; lane < rows.size(); ++lane) {
      const LocalIndex row = rows[lane];
      const auto columns = a_.columns_of(row);
      if (!std::is_sorted(columns.begin(), columns.end())) return false;
      std::size_t d = 0;
      for (const LocalIndex column : columns) {
        while (d < diagonals_.size() && diagonals_[d].base < column - row) ++d;
        if (d == diagonals_.size() || diagonals_[d].base != column - row) {
          diagonals_.insert(diagonals_.begin() + d, {column - row, 0});
        }
        diagonals_[d++].rows |= 1U << lane;
      }
      if (diagonals_.size() > most) return false;
    }
    return true;
  }

  Slice& begin_slice(Rows rows, std::size_t strips, Indexing indexing) {
    LocalIndex first_row = rows.front();
    const auto gap = [](LocalIndex row, LocalIndex next) { return next != row + 1; };
    if (rows.size() < lane_count || std::ranges::adjacent_find(rows, gap) != rows.end()) {
      first_row = ~static_cast<LocalIndex>(to_.listed_rows.size());
      to_.listed_rows.insert(to_.listed_rows.end(), rows.begin(), rows.end());
      to_.listed_rows.resize(to_.listed_rows.size() + lane_count - rows.size(), -1);
    }
    to_.slices.push_back(
        {std::ssize(to_.strips), 0, first_row, 1, static_cast<std::uint16_t>(strips), indexing});
    return to_.slices.back();
  }

  void add_diagonal_slice(Rows rows) {
    begin_slice(rows, diagonals_.size(), Indexing::diagonal);
    to_.strips.insert(to_.strips.end(), diagonals_.begin(), diagonals_.end());
  }

  // The first row is the longest.
  void add_indexed_slice(Rows rows) {
    Slice& slice = begin_slice(rows, a_.length(rows.front()), Indexing::near);
    slice.leaders = leaders_of(rows);
    for (int s = 0; s < slice.strips; ++s) {
      Strip strip{std::numeric_limits<LocalIndex>::max(), 0};
      LocalIndex highest = 0;
      for (std::size_t lane = 0; lane < rows.size() && s < a_.length(rows[lane]); ++lane) {
        const LocalIndex column = a_.columns_of(rows[lane])[s];
        strip = {std::min(strip.base, column), strip.rows | 1U << lane};
        highest = std::max(highest, column);
      }
      to_.strips.push_back(strip);
      if (highest - strip.base > std::numeric_limits<std::uint16_t>::max())
        slice.indexing = Indexing::far;
    }
    if (slice.indexing == Indexing::near) {
      add_indices(rows, slice, to_.near);
    } else {
      add_indices(rows, slice, to_.far);
    }
  }

  template <class Index>
  void add_indices(Rows rows, Slice& slice, std::vector<Index>& indices) {
    const std::size_t leaders = std::popcount(slice.leaders);
    Offset first = slice.first_index = std::ssize(indices);
    indices.resize(indices.size() + slice.strips * leaders, 0);
    for (std::size_t lane = 0; lane < rows.size(); ++lane) {
      if ((slice.leaders >> lane & 1U) == 0) continue;
      const auto columns = a_.columns_of(rows[lane]);
      for (std::size_t s = 0; s < columns.size(); ++s) {
        const bool near = slice.indexing == Indexing::near;
        indices[first + s * leaders] =
            static_cast<Index>(columns[s] - (near ? to_.strips[slice.first_strip + s].base : 0));
      }
      ++first;
    }
  }

  // The places of its values are left to `joined`.
  void add_long_row(LocalIndex row) {
    const auto columns = a_.columns_of(row);
    const LocalIndex chunks = chunks_in(a_.length(row));
    const LocalIndex first_chunk = to_.shared_chunks();
    if (chunks > 1) to_.split_rows.push_back({row, first_chunk, chunks});
    for (LocalIndex k = 0; k < chunks; ++k) {
      const LocalIndex first = k * row_chunk;
      to_.chunks.push_back({0, std::ssize(to_.far) + first, chunks > 1 ? ~(first_chunk + k) : row,
                            std::min(row_chunk, a_.length(row) - first)});
      to_.chunk_origins.push_back(a_.pointers[row] + first);
    }
    to_.far.insert(to_.far.end(), columns.begin(), columns.end());
  }

  const Pattern& a_;
  std::size_t value_bytes_;
  std::vector<Strip> diagonals_;  // of the slice in hand, ascending
  SlicePlan to_;
};

void append(SlicePlan& all, SlicePlan part) {
  const auto listed = static_cast<LocalIndex>(all.listed_rows.size());
  for (Slice& slice : part.slices) {
    slice.first_strip += std::ssize(all.strips);
    slice.first_index +=
        slice.indexing == Indexing::near ? std::ssize(all.near) : std::ssize(all.far);
    if (slice.first_row < 0) slice.first_row -= listed;
  }
  for (Chunk& chunk : part.chunks) {
    chunk.first_index += std::ssize(all.far);
    if (chunk.row < 0) chunk.row -= all.shared_chunks();
  }
  for (SplitRow& row : part.split_rows) row.first_chunk += all.shared_chunks();
  const auto take = [&](auto array) {
    (all.*array).insert((all.*array).end(), (part.*array).begin(), (part.*array).end());
  };
  take(&SlicePlan::slices);
  take(&SlicePlan::strips);
  take(&SlicePlan::chunks);
  take(&SlicePlan::chunk_origins);
  take(&SlicePlan::split_rows);
  take(&SlicePlan::listed_rows);
  take(&SlicePlan::near);
  take(&SlicePlan::far);
}

SlicePlan joined(std::vector<SlicePlan> parts) {
  SlicePlan all = std::move(parts.front());
  for (SlicePlan& part : std::span(parts).subspan(1)) append(all, std::move(part));
  all.value_count = std::ssize(all.strips) * lane_count;
  for (Chunk& chunk : all.chunks) {
    chunk.first_value = std::exchange(all.value_count, all.value_count + chunk.length);
  }
  return all;
}

template <class T>
void place_values(const SlicePlan& plan, const Slice& slice, const Csr<T>& a, T* values) {
  for (int lane = 0; lane < lane_count; ++lane) {
    const LocalIndex row =
        slice.first_row >= 0 ? slice.first_row + lane : plan.listed_rows[~slice.first_row + lane];
    Offset k = row >= 0 ? a.pointers[row] : 0;
    for (Offset s = slice.first_strip; s < slice.first_strip + slice.strips; ++s) {
      values[s * lane_count + lane] = (plan.strips[s].rows >> lane & 1U) != 0 ? a.values[k++] : T{};
    }
  }
}

}  // namespace

SlicePlan plan_slices(const Pattern& a, bool boundary, std::size_t value_bytes,
                      const LentThreads& threads) {
  std::vector<SlicePlan> parts(parts_for(threads, a.nonzeros()));
  const Offset slices = (Offset{a.rows()} + lane_count - 1) / lane_count;
  in_parts(
      threads, static_cast<int>(parts.size()), slices, [&](int part, Offset first, Offset end) {
        std::vector<LocalIndex> rows;
        const auto end_row = static_cast<LocalIndex>(std::min<Offset>(end * lane_count, a.rows()));
        for (auto row = static_cast<LocalIndex>(first * lane_count); row < end_row; ++row) {
          if (a.reads_ghosts(row) == boundary) rows.push_back(row);
        }
        parts[part] = Slicer(a, value_bytes).slice(std::move(rows));
      });
  return joined(std::move(parts));
}

template <class T>
HostArray<T> sliced_values(const SlicePlan& plan, const Csr<T>& a, const LentThreads& threads) {
  HostArray<T> values(plan.value_count);
  const int parts = parts_for(threads, plan.value_count);
  in_parts(threads, parts, std::ssize(plan.slices), [&](int /*part*/, Offset first, Offset end) {
    for (Offset s = first; s < end; ++s) place_values(plan, plan.slices[s], a, values.data());
  });
  in_parts(threads, parts, std::ssize(plan.chunks), [&](int /*part*/, Offset first, Offset end) {
    for (Offset c = first; c < end; ++c) {
      const Chunk& chunk = plan.chunks[c];
      std::copy_n(&a.values[plan.chunk_origins[c]], chunk.length, &values[chunk.first_value]);
    }
  });
  return values;
}

#define INSTANTIATE(T) \
  template HostArray<T> sliced_values(const SlicePlan&, const Csr<T>&, const LentThreads&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon::gpu
