#include "solvers/ordering/cells.hpp"

#include <atomic>
#include <limits>
#include <unordered_set>

#include "comm/halo_plan.hpp"
#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/host_vectors.hpp"
#include "solvers/sparse/random.hpp"
#include "solvers/sparse/reach.hpp"
#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

// A cell stops growing here, which only a chain of rows reaches.
constexpr std::uint64_t deepest_cell = 256;
// A matrix is a grid when this share of its rows follow a neighbour.
constexpr double least_share_in_lines = 0.9;
// A multiple of a slice's height, and of the usual numbers of unknowns at a node.
constexpr GlobalIndex longest_line = 240;
// Thinner bundles would cut too many of a grid's couplings.
constexpr GlobalIndex fewest_lines_in_cell = 32;
// One row in so many tells which lines its own lies beside.
constexpr GlobalIndex line_sample = 16;

// A breadth-first search from all seeds at once, with one exchange for each level.
class CellSearch {
 public:
  CellSearch(const Communicator& comm, GraphView graph, GlobalIndex size)
      : comm_(comm),
        graph_(graph),
        size_(size),
        halo_(plan_halo(comm, graph.layout, graph.ghosts)),
        hub_length_(200 + 16 * comm.sum(graph.local.nonzeros()) / (graph.layout.global_size() + 1)),
        claims_(graph.local.rows() + graph.ghosts.size(), unclaimed),
        awaited_(halo_.exported) {
    std::ranges::sort(awaited_);
    awaited_.erase(std::unique(awaited_.begin(), awaited_.end()), awaited_.end());
  }

  Groups run() {
    plant_seeds();
    for (std::uint64_t level = 1; level <= deepest_cell && comm_.any(!front_.empty()); ++level) {
      const auto fronts = Split(front_.size(), 1024).map([&](std::size_t first, std::size_t end) {
        return advance(first, end);
      });
      front_.clear();
      for (const auto& part : fronts) front_.insert(front_.end(), part.begin(), part.end());
      take_others_claims();
    }
    const Layout& layout = graph_.layout;
    Groups cells{static_cast<LocalIndex>((layout.global_size() + size_ - 1) / size_),
                 HostArray<LocalIndex>(layout.local_size())};
    for_each_index(layout.local_size(), [&](LocalIndex i) {
      cells.of[i] = static_cast<LocalIndex>(claims_[i] == unclaimed ? layout.to_global(i) / size_
                                                                    : claims_[i] % next_level);
    });
    return cells;
  }

 private:
  // A claim is a level and then a cell, and the lowest holds.
  static constexpr std::uint64_t next_level = std::uint64_t{1} << 32U;
  static constexpr std::uint64_t unclaimed = std::numeric_limits<std::uint64_t>::max();

  void plant_seeds() {
    const Layout& layout = graph_.layout;
    for (const Layout::Range& range : layout.ranges()) {
      for (GlobalIndex cell = range.begin / size_; cell * size_ < range.end; ++cell) {
        const GlobalIndex choices = std::min(size_, layout.global_size() - cell * size_);
        const GlobalIndex row =
            cell * size_ + static_cast<GlobalIndex>(random_bits(3, cell) % choices);
        if (row < range.begin || row >= range.end) continue;
        claims_[front_.emplace_back(layout.to_local(row))] = cell;
      }
    }
  }

  // Returns the own rows that this part of the front is the first to reach.
  HostArray<LocalIndex> advance(std::size_t first, std::size_t end) {
    constexpr std::size_t lead = 8;
    constexpr auto relaxed = std::memory_order_relaxed;
    const Pattern& a = graph_.local;
    std::uint64_t* const claims = claims_.data();
    HostArray<LocalIndex> reached;
    for (std::size_t k = first; k < end; ++k) {
      if (k + 2 * lead < end) {
        __builtin_prefetch(&a.pointers[front_[k + 2 * lead]]);
        read_ahead(a.columns.data() + a.pointers[front_[k + lead]], 32, 0);
      }
      const LocalIndex i = front_[k];
      // Through a hub, one cell would take all.
      if (a.length(i) > hub_length_) continue;
      const std::uint64_t claim = std::atomic_ref(claims[i]).load(relaxed) + next_level;
      for (const LocalIndex j : a.columns_of(i)) {
        const std::atomic_ref other(claims[j]);
        std::uint64_t held = other.load(relaxed);
        while (held > claim && !other.compare_exchange_weak(held, claim, relaxed)) {
        }
        if (held == unclaimed && !a.is_ghost(j)) reached.push_back(j);
      }
    }
    return reached;
  }

  void take_others_claims() {
    std::erase_if(awaited_, [this](LocalIndex i) { return claims_[i] != unclaimed; });
    join_into_owners(comm_, halo_, claims_, std::ranges::min);
    for (const LocalIndex i : awaited_) {
      if (claims_[i] != unclaimed) front_.push_back(i);
    }
  }

  const Communicator& comm_;
  GraphView graph_;
  GlobalIndex size_;
  HaloPlan halo_;
  Offset hub_length_;
  std::vector<std::uint64_t> claims_;  // on own rows and ghosts
  std::vector<LocalIndex> awaited_;    // free rows that other ranks may claim
  HostArray<LocalIndex> front_;
};

// Runs of rows that each follow a neighbour, cut where they grow long.
struct Lines : Groups {
  std::vector<LocalIndex> sampled;  // rows, of which none is the end of a line that was cut
};

Lines lines_of(const Communicator& comm, GraphView graph) {
  const Layout& layout = graph.layout;
  HostArray<std::uint8_t> follows(layout.local_size());
  split_rows(graph.local).each([&](LocalIndex first, LocalIndex end) {
    for_each_between(layout, first, end, [&](LocalIndex i, GlobalIndex row) {
      const auto columns = graph.local.columns_of(i);
      read_ahead(columns.data(), std::ssize(columns));
      const auto is_before = [&](LocalIndex j) { return graph.global_column(j) == row - 1; };
      // Within a block, the row before is this rank's.
      const bool found = i % layout.sum_block() != 0 ? std::ranges::count(columns, i - 1) > 0
                                                     : std::ranges::any_of(columns, is_before);
      follows[i] = found ? 1 : 0;
    });
  });
  // For each share of the layout, where the run before it began, and then the lines before it.
  std::vector<GlobalIndex> starts(layout.shares().size() + 1, 0);
  std::vector<GlobalIndex> counts(starts.size(), 0);
  const auto walk = [&](auto visit) {
    for (const Layout::Range& range : layout.ranges()) {
      const std::size_t share = layout.share_of(range.begin);
      GlobalIndex place = (range.begin - starts[share] + longest_line - 1) % longest_line;
      LocalIndex i = range.local_begin;
      for (GlobalIndex row = range.begin; row < range.end; ++row, ++i) {
        place = follows[i] == 0 || place + 1 == longest_line ? 0 : place + 1;
        visit(share, i, place);
      }
    }
  };
  for (const Layout::Range& range : layout.ranges()) {
    GlobalIndex row = range.end - 1;
    while (row >= range.begin && follows[range.local_begin + (row - range.begin)] != 0) --row;
    if (row >= range.begin) starts[layout.share_of(range.begin) + 1] = row;
  }
  comm.combine(Combine::max, starts);
  std::inclusive_scan(starts.begin(), starts.end(), starts.begin(), std::ranges::max);
  walk([&](std::size_t share, LocalIndex /*i*/, GlobalIndex place) {
    if (place == 0) ++counts[share + 1];
  });
  comm.combine(Combine::sum, counts);
  std::partial_sum(counts.begin(), counts.end(), counts.begin());

  Lines lines{{static_cast<LocalIndex>(counts.back()), HostArray<LocalIndex>(follows.size())}};
  walk([&](std::size_t share, LocalIndex i, GlobalIndex place) {
    if (place == 0) ++counts[share];
    if (place % line_sample == 1) lines.sampled.push_back(i);
    lines.of[i] = static_cast<LocalIndex>(counts[share] - 1);
  });
  return lines;
}

// As group_graph, from `count` of this rank's rows, of which row_at(k) is one.
template <class RowAt>
Weights graph_from_rows(const Communicator& comm, GraphView graph, const Groups& groups,
                        LocalIndex count, RowAt row_at) {
  const std::vector<LocalIndex> of_ghosts =
      fetch_ghosts(comm, plan_halo(comm, graph.layout, graph.ghosts), groups.of.data());
  const auto ties_between = [&](LocalIndex first, LocalIndex end) {
    // Most ties repeat one of the last few thousand. The assembler joins those of other parts.
    constexpr unsigned recent_bits = 12;
    std::vector<std::uint64_t> recent(std::size_t{1} << recent_bits, 0);
    std::unordered_set<std::uint64_t> known;
    std::vector<Entry<double>> ties;
    const LocalIndex own_rows = graph.local.rows();
    const LocalIndex* const of = groups.of.data();
    for (LocalIndex k = first; k < end; ++k) {
      const LocalIndex i = row_at(k);
      const LocalIndex own = of[i];
      read_ahead(graph.local.columns_of(i).data(), graph.local.length(i));
      for (const LocalIndex j : graph.local.columns_of(i)) {
        const LocalIndex other = j < own_rows ? of[j] : of_ghosts[j - own_rows];
        if (other == own) continue;
        const std::uint64_t pair = static_cast<std::uint64_t>(std::max(own, other)) << 32U |
                                   static_cast<std::uint32_t>(std::min(own, other));
        if (std::exchange(recent[pair * 0x9e3779b97f4a7c15U >> (64 - recent_bits)], pair) == pair)
          continue;
        if (known.insert(pair).second) ties.insert(ties.end(), {{own, other, 1}, {other, own, 1}});
      }
    }
    return ties;
  };
  std::vector<Entry<double>> ties;
  comm.agree([&] {
    for (const auto& part : Split(count, 4096).map(ties_between)) {
      ties.insert(ties.end(), part.begin(), part.end());
    }
  });
  Assembler<double> assembler(comm, groups.count, groups.count);
  assembler.add(std::move(ties));
  return assembler.finish();
}

// The cell of each row's line. Lines ascend with the rows.
HostArray<LocalIndex> through_lines(const Communicator& comm, const Lines& lines,
                                    const Layout& owners, const Groups& cells) {
  std::vector<GlobalIndex> others;
  LocalIndex last = -1;
  for (const LocalIndex line : lines.of) {
    if (std::exchange(last, line) != line && owners.to_local(line) < 0) others.push_back(line);
  }
  const std::vector<LocalIndex> of_others =
      fetch_ghosts(comm, plan_halo(comm, owners, others), cells.of.data());
  HostArray<LocalIndex> of(lines.of.size());
  split_evenly(of.size()).each([&](std::size_t first, std::size_t end) {
    for (std::size_t i = first; i < end; ++i) {
      if (i > first && lines.of[i] == lines.of[i - 1]) {
        of[i] = of[i - 1];
        continue;
      }
      const LocalIndex own = owners.to_local(lines.of[i]);
      of[i] = own >= 0 ? cells.of[own]
                       : of_others[std::ranges::lower_bound(others, lines.of[i]) - others.begin()];
    }
  });
  return of;
}

}  // namespace

Groups grow_cells(const Communicator& comm, GraphView graph, GlobalIndex size) {
  return CellSearch(comm, graph, size).run();
}

Groups compact_cells(const Communicator& comm, GraphView graph, GlobalIndex size) {
  const GlobalIndex rows = graph.layout.global_size();
  // Lines are counted in a LocalIndex.
  const bool has_few_lines = rows / 8 < std::numeric_limits<LocalIndex>::max();
  if (!has_few_lines || Reach(comm, graph).share_in_runs() < least_share_in_lines) {
    return grow_cells(comm, graph, size);
  }
  const Lines lines = lines_of(comm, graph);
  const Weights beside =
      graph_from_rows(comm, graph, lines, static_cast<LocalIndex>(lines.sampled.size()),
                      [&](LocalIndex k) { return lines.sampled[k]; });
  const GlobalIndex fewest = std::min<GlobalIndex>(fewest_lines_in_cell, lines.count / 64 + 1);
  const Groups cells = grow_cells(comm, beside, std::max(size * lines.count / rows, fewest));
  return {cells.count, through_lines(comm, lines, beside.row_layout, cells)};
}

Weights group_graph(const Communicator& comm, GraphView graph, const Groups& groups) {
  return graph_from_rows(comm, graph, groups, graph.local.rows(), std::identity());
}

GroupPlaces::GroupPlaces(const Communicator& comm, const Layout& layout, const Groups& groups)
    : sizes(groups.count, 0) {
  if (!layout.contiguous()) {
    // Doubles hold these numbers exactly.
    HostVectors<double> numbers(layout);
    std::ranges::copy(groups.of, numbers.values.begin());
    numbers = redistribute(comm, numbers, Layout::even(comm, layout.global_size()));
    *this = {comm, numbers.layout, {groups.count, {numbers.values.begin(), numbers.values.end()}}};
    std::ranges::copy(within, numbers.values.begin());
    numbers = redistribute(comm, numbers, layout);
    within.assign(numbers.values.begin(), numbers.values.end());
    return;
  }
  within.reserve(groups.of.size());
  for (const LocalIndex group : groups.of) within.push_back(sizes[group]++);
  if (comm.size() == 1) return;
  std::vector<GlobalIndex> through = sizes;
  comm.sum_through(through);
  for_each_index(within.size(),
                 [&](std::size_t i) { within[i] += through[groups.of[i]] - sizes[groups.of[i]]; });
  comm.combine(Combine::sum, sizes);
}

std::vector<GlobalIndex> on_all_ranks(const Communicator& comm, const Layout& layout,
                                      std::span<const LocalIndex> own) {
  std::vector<GlobalIndex> all(layout.global_size(), 0);
  layout.for_each([&](LocalIndex i, GlobalIndex index) { all[index] = own[i]; });
  comm.combine(Combine::sum, all);
  return all;
}

}  // namespace echelon
