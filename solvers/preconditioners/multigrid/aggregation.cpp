#include "solvers/preconditioners/multigrid/aggregation.hpp"

#include <algorithm>
#include <limits>

#include "solvers/sparse/random.hpp"
#include "solvers/sparse/read_ahead.hpp"

namespace echelon::multigrid {
namespace {

// Rows take turns in their natural order within a stretch, which packs aggregates tightly, and
// stretches in a hashed order, which keeps the chains of waiting ranks short.
constexpr int stretch_bits = 20;
constexpr unsigned row_bits = 50;
constexpr std::uint64_t no_turn = std::numeric_limits<std::uint64_t>::max();

std::uint64_t turn_of(GlobalIndex row) {
  return random_bits(0, row >> stretch_bits) >> (row_bits + 1) << row_bits |
         static_cast<std::uint64_t>(row);
}

// The other ranks that may claim a row which this one may claim.
std::vector<int> rivals_of(const Communicator& comm, const HaloPlan& halo) {
  std::vector<int> rivals;
  rivals.reserve(halo.sends.size());
  for (const Segment& part : halo.sends) rivals.push_back(part.peer);
  Mail<int> readers;
  for (const int reader : rivals) readers[reader] = rivals;
  for (const auto& [owner, its_readers] : comm.exchange(std::move(readers))) {
    rivals.push_back(owner);
    rivals.insert(rivals.end(), its_readers.begin(), its_readers.end());
  }
  std::erase(rivals, comm.rank());
  return rivals;
}

// A row becomes a root if, at its turn, it and its strong neighbours are all free, and takes them.
// A rank runs ahead until it would take a row that a rival with an earlier turn might want.
class RootFinder {
 public:
  RootFinder(const Communicator& comm, const Matrix& a, const Couplings& couplings)
      : comm_(comm),
        a_(a),
        couplings_(couplings),
        back_(reversed(couplings.halo)),
        first_row_(a.local.rows() == 0 ? 0 : a.row_layout.to_global(0)),
        state_(couplings.bar.size()),
        contested_(couplings.bar.size(), 0),
        taker_(couplings.bar.size(), -1) {
    std::ranges::transform(couplings.dominated, state_.begin(),
                           [](std::uint8_t dominated) { return dominated != 0 ? apart : free; });
    update_ghosts(comm, couplings.halo, state_);
    std::fill(contested_.begin() + a.local.rows(), contested_.end(), 1);
    for (const LocalIndex row : couplings.halo.exported) contested_[row] = 1;
    for (LocalIndex row = 0; row < a.local.rows();) {
      const GlobalIndex end = (((first_row_ + row) >> stretch_bits) + 1) << stretch_bits;
      stretches_.push_back(
          {row, static_cast<LocalIndex>(std::min<GlobalIndex>(end - first_row_, a.local.rows()))});
      row = stretches_.back().end;
    }
    std::ranges::sort(stretches_, std::greater<>(),
                      [this](const Remainder& stretch) { return turn_at(stretch.next); });
  }

  // For own rows and ghosts, the row of this rank that took each, or -1.
  HostArray<LocalIndex> run() {
    const std::vector<int> rivals = rivals_of(comm_, couplings_.halo);
    while (true) {
      const std::vector<std::uint64_t> turns =
          comm_.all_gather(stretches_.empty() ? no_turn : turn_at(stretches_.back().next));
      if (std::ranges::min(turns) == no_turn) return std::move(taker_);
      std::uint64_t limit = no_turn;
      for (const int rival : rivals) limit = std::min(limit, turns[rival]);
      while (!stretches_.empty() && advance(stretches_.back(), limit)) stretches_.pop_back();
      share_states();
    }
  }

 private:
  enum State : std::uint8_t { free, taken, apart };
  struct Remainder {
    LocalIndex next;
    LocalIndex end;
  };

  std::uint64_t turn_at(LocalIndex row) const { return turn_of(first_row_ + row); }

  // Lists the row and its strong neighbours, and says whether they can be an aggregate.
  bool gather_members(LocalIndex i) {
    members_.assign(1, i);
    const SparseRow row = row_of(a_.local, i);
    for (LocalIndex k = 0; k < row.length; ++k) {
      const LocalIndex j = row.columns[k];
      if (state_[j] == apart || !couplings_.is_strong(i, j, row.values[k])) continue;
      if (state_[j] == taken) return false;
      members_.push_back(j);
    }
    return members_.size() > 1 || row.length > couplings_.hub_length;
  }

  // Whether it reached the stretch's end.
  bool advance(Remainder& stretch, std::uint64_t limit) {
    const auto is_contested = [this](LocalIndex j) { return contested_[j] != 0; };
    for (LocalIndex i = stretch.next; i < stretch.end; ++i) {
      read_ahead(a_.local, i);
      if (state_[i] != free || !gather_members(i)) continue;
      if (std::ranges::any_of(members_, is_contested) && turn_at(i) > limit) {
        stretch.next = i;
        return false;
      }
      for (const LocalIndex j : members_) {
        state_[j] = taken;
        taker_[j] = i;
      }
    }
    return true;
  }

  void share_states() {
    const std::vector<State> claims = fetch_ghosts(comm_, back_, state_.data() + a_.local.rows());
    for (std::size_t e = 0; e < claims.size(); ++e) {
      if (claims[e] == taken) state_[couplings_.halo.exported[e]] = taken;
    }
    update_ghosts(comm_, couplings_.halo, state_);
  }

  const Communicator& comm_;
  const Matrix& a_;
  const Couplings& couplings_;
  HaloPlan back_;
  GlobalIndex first_row_;
  HostArray<State> state_;
  HostArray<std::uint8_t> contested_;
  HostArray<LocalIndex> taker_;
  std::vector<Remainder> stretches_;  // the next one last
  std::vector<LocalIndex> members_;
};

Aggregates number_roots(const Communicator& comm, const HaloPlan& halo,
                        const HostArray<LocalIndex>& taker) {
  const auto rows = static_cast<LocalIndex>(std::ssize(taker) - halo.ghost_count);
  GlobalIndex roots = 0;
  for (LocalIndex i = 0; i < rows; ++i) roots += taker[i] == i ? 1 : 0;
  Aggregates found{HostArray<GlobalIndex>(taker.size()), comm.sum(roots), comm.sum_before(roots)};
  HostArray<GlobalIndex>& of = found.of;
  GlobalIndex next = found.first;
  for (LocalIndex i = 0; i < rows; ++i) {
    of[i] = next;
    next += taker[i] == i ? 1 : 0;
  }
  // Only roots' entries are read here, and those keep their values.
  for (std::size_t j = 0; j < taker.size(); ++j) of[j] = taker[j] < 0 ? -1 : of[taker[j]];

  const std::vector<GlobalIndex> claims = fetch_ghosts(comm, reversed(halo), of.data() + rows);
  for (std::size_t e = 0; e < claims.size(); ++e) {
    if (claims[e] >= 0) of[halo.exported[e]] = claims[e];
  }
  update_ghosts(comm, halo, of);
  return found;
}

// The neighbour that pulls hardest, or -1. `appeal` is 1 / bar for rows that roots took, and else
// 0.
LocalIndex hardest_pulling(const Matrix& a, const Couplings& couplings,
                           const HostArray<double>& appeal, LocalIndex i) {
  const SparseRow row = row_of(a.local, i);
  const double sign = couplings.pull(i, 1);
  LocalIndex nearest = -1;
  double hardest = 0;
  for (LocalIndex k = 0; k < row.length; ++k) {
    const LocalIndex j = row.columns[k];
    const double pull = sign * row.values[k] * appeal[j];
    nearest += (j - nearest) & -static_cast<LocalIndex>(pull > hardest);
    hardest = std::max(hardest, pull);
  }
  return nearest;
}

}  // namespace

Aggregates aggregate(const Communicator& comm, const Matrix& a, const Couplings& couplings) {
  Aggregates found = number_roots(comm, couplings.halo, RootFinder(comm, a, couplings).run());
  HostArray<double> appeal(found.of.size());
  for (std::size_t j = 0; j < appeal.size(); ++j) {
    appeal[j] = found.of[j] < 0 ? 0 : 1 / couplings.bar[j];
  }
  for (LocalIndex i = 0; i < a.local.rows(); ++i) {
    read_ahead(a.local, i);
    if (found.of[i] >= 0 || couplings.dominated[i] != 0) continue;
    const LocalIndex nearest = hardest_pulling(a, couplings, appeal, i);
    found.of[i] = nearest < 0 ? -1 : found.of[nearest];
    found.stranded += nearest < 0 ? 1 : 0;
  }
  update_ghosts(comm, couplings.halo, found.of);
  found.stranded = comm.sum(found.stranded);
  return found;
}

}  // namespace echelon::multigrid
