#include <bit>
#include <limits>
#include <numeric>

#include "solvers/cuda/native_operators.hpp"
#include "solvers/cuda/triangle_kernel.hpp"
#include "solvers/sparse/exact_in_single.hpp"
#include "solvers/sparse/summation_order.hpp"

namespace echelon::gpu {
namespace {

using Rows = std::span<const LocalIndex>;

// A level's rows are sorted by length among this many.
constexpr std::size_t level_window = 1024;
// Long rows go into smaller gangs, which more warps share.
constexpr LocalIndex most_gang_entries = 1024;
constexpr LocalIndex unplaced = -1;

// Lays a triangle out in the format of triangle_kernel.hpp.
template <class T>
class GangBuilder {
 public:
  GangBuilder(const Csr<T>& triangle, const StagedRows& order)
      : a_(triangle),
        order_(order),
        level_(triangle.rows(), 0),
        position_(triangle.rows(), unplaced) {
    values_.reserve(triangle.nonzeros());
    for (int stage = 0; stage < order.stage_count(); ++stage) {
      add_stage(order.rows_of(stage));
      stage_starts_.push_back(static_cast<LocalIndex>(gangs_.size()));
    }
  }

  // The first gang of each stage, and the end of the last.
  const std::vector<LocalIndex>& stage_starts() const { return stage_starts_; }
  GangArrays<T> upload(ResidentArrays& to) const {
    GangArrays<T> arrays{to.add(gangs_), to.add(awaited_), to.add(rows_), to.add(reciprocals_),
                         to.add(near_),  to.add(far_),     nullptr,       nullptr};
    if constexpr (std::is_same_v<T, double>) {
      if (is_single_beside_diagonal(a_, order_.side, 0, a_.rows())) {
        arrays.singles = to.add(HostArray<float>(values_.begin(), values_.end()));
        return arrays;
      }
    }
    arrays.values = to.add(values_);
    return arrays;
  }

 private:
  LocalIndex width_of(LocalIndex row) const { return a_.length(row) - 1; }

  // Rows of earlier stages have their positions, and count for nothing. Returns each level's size.
  std::vector<LocalIndex> find_levels(Rows rows) {
    std::vector<LocalIndex> sizes;
    for (const LocalIndex row : rows) {
      for (const LocalIndex needed : dependencies(a_, order_.side, row)) {
        if (a_.is_ghost(needed) || position_[needed] != unplaced) continue;
        level_[row] = std::max(level_[row], level_[needed] + 1);
      }
      if (level_[row] == std::ssize(sizes)) sizes.push_back(0);
      ++sizes[level_[row]];
    }
    return sizes;
  }

  void add_stage(Rows rows) {
    std::vector<LocalIndex> next = find_levels(rows);
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0);
    std::vector<LocalIndex> by_level(rows.size());
    for (const LocalIndex row : rows) by_level[next[level_[row]]++] = row;
    std::size_t first = 0;
    for (const std::size_t level_end : next) {
      while (first < level_end) {
        const std::size_t count = std::min(level_window, level_end - first);
        add_independent_rows(std::span(by_level).subspan(first, count));
        first += count;
      }
    }
  }

  void add_independent_rows(std::span<LocalIndex> rows) {
    std::ranges::sort(rows, {}, [this](LocalIndex row) { return std::pair(-width_of(row), row); });
    while (!rows.empty()) {
      const LocalIndex width = width_of(rows.front());
      const auto fitting = std::clamp(most_gang_entries / std::max(width, 1), 1, lane_count);
      const std::size_t most = std::min(rows.size(), std::bit_floor<std::size_t>(fitting));
      std::size_t count = 1;
      // A row that would be mostly padding starts the next gang.
      while (count < most && width_of(rows[count]) + 2 >= width / 2) ++count;
      add_gang(rows.first(count));
      rows = rows.subspan(count);
    }
  }

  // The first row is the longest.
  void add_gang(Rows rows) {
    const auto height_log = static_cast<std::uint8_t>(std::bit_width(rows.size() - 1));
    Gang gang{.first_value = std::ssize(values_),
              .first_awaited = std::ssize(awaited_),
              .first_position = static_cast<LocalIndex>(rows_.size()),
              .entries = width_of(rows.front()) << height_log,
              .rows = static_cast<std::uint8_t>(rows.size()),
              .height_log = height_log};
    values_.resize(values_.size() + gang.entries, T{});
    sources_.assign(gang.entries, 0);
    for (std::size_t member = 0; member < rows.size(); ++member) {
      const LocalIndex row = rows[member];
      position_[row] = static_cast<LocalIndex>(rows_.size());
      rows_.push_back(row);
      gang_at_.push_back(static_cast<LocalIndex>(gangs_.size()));
      reciprocals_.push_back(reciprocal(a_.values[diagonal_position(a_, order_.side, row)]));
      std::size_t entry = member;
      towards_diagonal(a_, order_.side, row, [&](Offset k) {
        values_[gang.first_value + entry] = a_.values[k];
        sources_[entry] = depend(row, a_.columns[k]);
        entry += std::size_t{1} << height_log;
      });
    }
    gang.awaited_count = static_cast<LocalIndex>(std::ssize(awaited_) - gang.first_awaited);
    store_sources(gang);
    gangs_.push_back(gang);
    last_waiter_.push_back(unplaced);
  }

  // Makes the gang in hand wait for that column if it must, and returns the entry's source.
  LocalIndex depend(LocalIndex row, LocalIndex column) {
    if (a_.is_ghost(column)) return ~order_.ghost_slots[column - a_.own_columns];
    const LocalIndex gang = gang_at_[position_[column]];
    const auto waiter = static_cast<LocalIndex>(gangs_.size());
    if (gang >= stage_starts_.back() && std::exchange(last_waiter_[gang], waiter) != waiter) {
      awaited_.push_back(gang);
    }
    return position_[row] - position_[column];
  }

  void store_sources(Gang& gang) {
    gang.is_near = std::ranges::all_of(sources_, [](LocalIndex source) {
      return source >= 0 && source <= std::numeric_limits<std::uint16_t>::max();
    });
    gang.first_source = gang.is_near ? std::ssize(near_) : std::ssize(far_);
    if (gang.is_near) {
      near_.insert(near_.end(), sources_.begin(), sources_.end());
    } else {
      far_.insert(far_.end(), sources_.begin(), sources_.end());
    }
  }

  const Csr<T>& a_;
  const StagedRows& order_;
  std::vector<LocalIndex> level_;        // of each row, within its stage
  std::vector<LocalIndex> position_;     // of each row
  std::vector<LocalIndex> gang_at_;      // each position
  std::vector<LocalIndex> last_waiter_;  // for each gang
  std::vector<LocalIndex> sources_;      // of the gang in hand
  std::vector<LocalIndex> stage_starts_{0};
  std::vector<Gang> gangs_;
  std::vector<LocalIndex> awaited_;
  std::vector<LocalIndex> rows_;
  std::vector<T> reciprocals_;
  std::vector<std::uint16_t> near_;
  std::vector<LocalIndex> far_;
  HostArray<T> values_;
};

template <class T>
class NativeTriangle final : public LocalTriangle<T> {
 public:
  NativeTriangle(Device& device, Queue& queue, const Csr<T>& triangle, const StagedRows& order,
                 int columns)
      : device_(device),
        queue_(queue),
        rows_(triangle.rows()),
        columns_(columns),
        arrays_(device),
        solved_(device, rows_ * columns) {
    const GangBuilder<T> builder(triangle, order);
    gangs_ = builder.upload(arrays_);
    stage_starts_ = builder.stage_starts();
    counters_ = {device, stage_count() + std::size_t{1} * stage_starts_.back() * columns};
  }

  void solve_stage(int stage, View<const T> b, const T* ghosts, View<T> x) override {
    const ProfilerRange range("triangular stage");
    if (stage == 0) device_.zero(counters_.data(), counters_.bytes());
    const StageWork<T> work{.first_gang = stage_starts_[stage],
                            .end_gang = stage_starts_[stage + 1],
                            .columns = columns_,
                            .b = b,
                            .ghosts = ghosts,
                            .x = x,
                            .solved = {solved_.data(), rows_},
                            .ticket = counters_.data() + stage,
                            .finished = counters_.data() + stage_count(),
                            .stalled = queue_.stall_flag()};
    enqueue_stage(gangs_, work, queue_.main());
  }
  std::int64_t matrix_bytes() const override { return arrays_.bytes(); }

 private:
  std::size_t stage_count() const { return stage_starts_.size() - 1; }

  Device& device_;
  Queue& queue_;
  Offset rows_;
  int columns_;
  ResidentArrays arrays_;
  GangArrays<T> gangs_{};
  std::vector<LocalIndex> stage_starts_;
  Buffer<T> solved_;
  Buffer<std::int32_t> counters_;  // each stage's ticket, and then the flags
};

}  // namespace

template <class T>
std::unique_ptr<LocalTriangle<T>> make_native_triangle(Device& device, Queue& queue,
                                                       const Csr<T>& triangle,
                                                       const StagedRows& order, int columns) {
  return std::make_unique<NativeTriangle<T>>(device, queue, triangle, order, columns);
}

#define INSTANTIATE(T)                                                                            \
  template std::unique_ptr<LocalTriangle<T>> make_native_triangle(Device&, Queue&, const Csr<T>&, \
                                                                  const StagedRows&, int);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon::gpu
