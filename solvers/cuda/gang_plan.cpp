#include "solvers/cuda/gang_plan.hpp"

#include <limits>
#include <numeric>

#include "solvers/cuda/lent_parts.hpp"
#include "solvers/sparse/summation_order.hpp"

namespace echelon::gpu {
namespace {

// A level's rows are sorted by length among this many.
constexpr LocalIndex level_window = 1024;
// Long rows go into smaller gangs, which more warps share.
constexpr LocalIndex most_gang_entries = 1024;
// How many levels a gang's herald stands before the last row that it reads.
constexpr int herald_lead = 2;

class GangPlanner {
 public:
  GangPlanner(const Pattern& triangle, const StagedRows& order, GangLimits limits,
              const LentThreads& threads)
      : a_(triangle),
        order_(order),
        limits_(limits),
        threads_(threads),
        parts_(parts_for(threads, triangle.nonzeros())),
        turn_(triangle.rows()),
        level_(triangle.rows()),
        position_(triangle.rows()),
        to_{.side = order.side, .rows = HostArray<LocalIndex>(triangle.rows())} {}

  GangPlan plan() {
    for_each(a_.rows(),
             [this](Offset turn) { turn_[order_.rows[turn]] = static_cast<LocalIndex>(turn); });
    std::vector<Group> groups = find_groups();
    for_each(std::ssize(groups), [&](Offset g) { form_gangs(groups[g]); });
    auto next = groups.begin();
    for (int stage = 0; stage < order_.stage_count(); ++stage) {
      for (; next != groups.end() && next->first < order_.stage_starts[stage + 1]; ++next)
        adopt(*next);
      to_.stage_starts.push_back(
          static_cast<LocalIndex>(in_blocks() ? to_.pieces.size() : to_.gangs.size()));
    }
    std::vector<LocalIndex> last_read(to_.gangs.size());
    for_each(std::ssize(to_.gangs), [&](Offset g) { last_read[g] = survey(to_.gangs[g]); });
    for_each(std::ssize(to_.gangs),
             [&](Offset g) { to_.gangs[g].herald = herald_of(g, last_read); });
    make_room();
    for_each(std::ssize(to_.gangs), [this](Offset g) { store_sources(to_.gangs[g]); });
    return std::move(to_);
  }

 private:
  // Consecutive turns of the order, which take the same positions: a stage, or its rows of one
  // block.
  struct Group {
    LocalIndex first;
    LocalIndex end;
    std::vector<Gang> gangs;
  };

  template <class Work>
  void for_each(Offset count, Work work) const {
    in_parts(threads_, parts_, count, [&](int /*part*/, Offset first, Offset end) {
      for (Offset i = first; i < end; ++i) work(i);
    });
  }
  bool in_blocks() const { return !order_.block_starts.empty(); }
  LocalIndex width_of(LocalIndex row) const { return a_.length(row) - 1; }

  std::vector<Group> find_groups() const {
    std::vector<Group> groups;
    const auto& starts = order_.block_starts;
    for (int stage = 0; stage < order_.stage_count(); ++stage) {
      const LocalIndex stage_end = order_.stage_starts[stage + 1];
      for (LocalIndex turn = order_.stage_starts[stage]; turn < stage_end;) {
        const auto after = std::ranges::upper_bound(starts, order_.rows[turn]);
        const LocalIndex lowest = after == starts.begin() ? 0 : *(after - 1);
        const LocalIndex beyond = after == starts.end() ? a_.rows() : *after;
        const LocalIndex first = turn;
        while (turn < stage_end && order_.rows[turn] >= lowest && order_.rows[turn] < beyond)
          ++turn;
        groups.push_back({first, turn});
      }
    }
    return groups;
  }

  // Rows of earlier groups count for nothing. Returns each level's size.
  std::vector<LocalIndex> find_levels(std::span<const LocalIndex> rows, LocalIndex first_turn) {
    std::vector<LocalIndex> sizes;
    for (const LocalIndex row : rows) {
      LocalIndex level = 0;
      for (const LocalIndex needed : dependencies(a_, order_.side, row)) {
        if (!a_.is_ghost(needed) && turn_[needed] >= first_turn)
          level = std::max(level, level_[needed] + 1);
      }
      if (level == std::ssize(sizes)) sizes.push_back(0);
      ++sizes[level_[row] = level];
    }
    return sizes;
  }

  void form_gangs(Group& group) {
    const auto rows = std::span(order_.rows).subspan(group.first, group.end - group.first);
    std::vector<LocalIndex> next = find_levels(rows, group.first);
    std::exclusive_scan(next.begin(), next.end(), next.begin(), group.first);
    for (const LocalIndex row : rows) to_.rows[next[level_[row]]++] = row;
    LocalIndex first = group.first;
    for (const LocalIndex level_end : next) {
      while (first < level_end) {
        const LocalIndex end = first + std::min(level_window, level_end - first);
        add_independent_rows(std::exchange(first, end), end, group.gangs);
      }
    }
    for (LocalIndex p = group.first; p < group.end; ++p) position_[to_.rows[p]] = p;
  }

  void add_independent_rows(LocalIndex first, LocalIndex end, std::vector<Gang>& gangs) {
    std::ranges::sort(to_.rows.begin() + first, to_.rows.begin() + end, {},
                      [this](LocalIndex row) { return std::pair(-width_of(row), row); });
    while (first < end) {
      const LocalIndex width = width_of(to_.rows[first]);
      const LocalIndex most =
          std::min(std::clamp(most_gang_entries / std::max(width, 1), 1, lane_count), end - first);
      LocalIndex rows = 1;
      // A row that would be mostly padding starts the next gang.
      while (rows < most && width_of(to_.rows[first + rows]) + 2 >= width / 2) ++rows;
      gangs.push_back({.first_position = std::exchange(first, first + rows),
                       .entries = width * rows,
                       .rows = static_cast<std::uint8_t>(rows),
                       .lanes = static_cast<std::uint8_t>(
                           width <= limits_.batch_depth ? rows : lane_count / rows * rows)});
    }
  }

  void adopt(const Group& group) {
    for (const Gang& gang : group.gangs) {
      const auto number = static_cast<LocalIndex>(to_.gangs.size());
      to_.gangs.push_back(gang);
      if (!in_blocks()) continue;
      if (gang.first_position == group.first ||
          to_.pieces.back().rows + gang.rows > limits_.piece_rows) {
        to_.pieces.push_back({number, number, gang.first_position, 0});
      }
      ++to_.pieces.back().end_gang;
      to_.pieces.back().rows += gang.rows;
    }
  }

  // Calls visit(entry, position, source) for all but the padding.
  template <class Visit>
  void for_each_source(const Gang& gang, Visit visit) const {
    to_.for_each_entry(a_, gang, [&](LocalIndex entry, LocalIndex position, Offset k) {
      const LocalIndex j = a_.columns[k];
      visit(entry, position,
            a_.is_ghost(j) ? ~order_.ghost_slots[j - a_.own_columns] : position - position_[j]);
    });
  }

  // Finds whether it is near, and returns the last position that it reads, or -1.
  LocalIndex survey(Gang& gang) const {
    LocalIndex last = -1;
    gang.is_near = true;
    for_each_source(gang, [&](LocalIndex /*entry*/, LocalIndex position, LocalIndex source) {
      gang.is_near =
          gang.is_near && source > 0 && source <= std::numeric_limits<std::uint16_t>::max();
      if (source > 0) last = std::max(last, position - source);
    });
    return last;
  }

  LocalIndex herald_of(Offset gang, std::span<const LocalIndex> last_read) const {
    LocalIndex herald = last_read[gang];
    for (int lead = 0; lead < herald_lead && herald >= 0; ++lead) {
      const auto after = std::ranges::upper_bound(to_.gangs, herald, {}, &Gang::first_position);
      herald = last_read[after - 1 - to_.gangs.begin()];
    }
    return herald;
  }

  void make_room() {
    Offset near = 0;
    Offset far = 0;
    for (Gang& gang : to_.gangs) {
      Offset& sources = gang.is_near ? near : far;
      gang.first_source = std::exchange(sources, sources + gang.entries);
      gang.first_value = std::exchange(to_.value_count, to_.value_count + gang.entries);
    }
    to_.near.resize(near);
    to_.far.resize(far);
  }

  void store_sources(const Gang& gang) {
    const auto store = [&]<class Source>(Source* sources) {
      std::fill_n(sources, gang.entries, 0);
      for_each_source(gang,
                      [sources](LocalIndex entry, LocalIndex /*position*/, LocalIndex source) {
                        sources[entry] = static_cast<Source>(source);
                      });
    };
    if (gang.is_near) return store(to_.near.data() + gang.first_source);
    store(to_.far.data() + gang.first_source);
  }

  const Pattern& a_;
  const StagedRows& order_;
  GangLimits limits_;
  const LentThreads& threads_;
  int parts_;
  // Of each row.
  HostArray<LocalIndex> turn_;
  HostArray<LocalIndex> level_;  // within its group
  HostArray<LocalIndex> position_;
  GangPlan to_;
};

}  // namespace

GangPlan plan_gangs(const Pattern& triangle, const StagedRows& order, GangLimits limits,
                    const LentThreads& threads) {
  return GangPlanner(triangle, order, limits, threads).plan();
}

}  // namespace echelon::gpu
