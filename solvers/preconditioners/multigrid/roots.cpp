#include "solvers/preconditioners/multigrid/roots.hpp"

#include "solvers/sparse/random.hpp"
#include "solvers/sparse/reach.hpp"
#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon::multigrid {
namespace {

// A stretch is so many times as long as rows reach, which keeps its seams a small part of it.
constexpr GlobalIndex reaches_in_stretch = 16;
constexpr GlobalIndex shortest_stretch = GlobalIndex{1} << 15U;
constexpr GlobalIndex longest_stretch = GlobalIndex{1} << 20U;
// In an order of compact cells, some entries lie at every distance, where a band has none beyond a
// few reaches. Seams shrink only slowly there, while the ranks that wait for each other multiply.
constexpr GlobalIndex reaches_in_band = 4;
constexpr double most_entries_beyond_band = 0.01;
constexpr GlobalIndex reaches_in_compact_stretch = 2;

GlobalIndex stretch_for(const Reach& reach) {
  const GlobalIndex usual = reach.of_most_rows();
  const bool is_band = reach.share_beyond(reaches_in_band * usual) <= most_entries_beyond_band;
  return std::clamp(usual * (is_band ? reaches_in_stretch : reaches_in_compact_stretch),
                    shortest_stretch, longest_stretch);
}

// First each stretch of rows finds the aggregates that lie within it, in the natural order, which
// packs them tightly. Stretches need nothing of each other, so no rank waits for more than one.
// The rows on their seams then take turns in a hashed order, which has only short chains.
class RootFinder {
 public:
  RootFinder(const Communicator& comm, const Matrix& a, const Couplings& couplings)
      : comm_(comm),
        a_(a),
        couplings_(couplings),
        back_(reversed(couplings.halo)),
        rows_(a.local.rows()),
        first_row_(rows_ == 0 ? 0 : a.row_layout.to_global(0)),
        stretch_(stretch_for(Reach(comm, a))),
        apart_(couplings.bar.size()),
        taken_(filled<std::uint8_t>(couplings.bar.size(), 0)),
        taker_(filled<LocalIndex>(couplings.bar.size(), -1)) {
    copy_in_parts(couplings.dominated.data(), rows_, apart_.data());
    update_ghosts(comm, couplings.halo, apart_);
  }

  HostArray<LocalIndex> run() {
    settle_seams(fill_stretches());
    return std::move(taker_);
  }

 private:
  // The rows on seams that could be roots, each followed by its strong neighbours.
  using Candidates = Pattern;

  // A stretch that several ranks share goes through them in their order.
  std::vector<LocalIndex> fill_stretches() {
    const Layout& layout = a_.row_layout;
    const GlobalIndex first = first_row_ / stretch_;
    const int count =
        rows_ == 0 ? 0 : static_cast<int>((first_row_ + rows_ - 1) / stretch_ - first) + 1;
    const auto ranks_before = static_cast<std::int64_t>(
        rows_ == 0 ? 0 : layout.share_of(first_row_) - layout.share_of(first * stretch_));
    std::vector<std::vector<LocalIndex>> seams(count);
    const std::int64_t last_round = comm_.max(ranks_before);
    for (std::int64_t round = 0; round <= last_round; ++round) {
      const int from = round == ranks_before ? 0 : 1;
      const int to = round == 0 ? count : std::min(count, 1);
      run_parts(to - from, [&](int k) { seams[from + k] = fill_stretch(first + from + k); });
      share_taken();
    }
    std::vector<LocalIndex> all;
    for (const auto& seam : seams) all.insert(all.end(), seam.begin(), seam.end());
    return all;
  }

  // Returns its rows that a strong neighbour in another stretch kept from being roots.
  std::vector<LocalIndex> fill_stretch(GlobalIndex number) {
    const auto local = [this](GlobalIndex row) {
      return static_cast<LocalIndex>(std::clamp<GlobalIndex>(row - first_row_, 0, rows_));
    };
    const LocalIndex first = local(number * stretch_);
    const LocalIndex end = local((number + 1) * stretch_);
    const auto is_inside = [&](LocalIndex j) {
      return (j >= first && j < end) || (j >= rows_ && a_.ghosts[j - rows_] / stretch_ == number);
    };
    std::vector<LocalIndex> seam;
    HostArray<LocalIndex> members;
    for (LocalIndex i = first; i < end; ++i) {
      read_ahead(a_.local, i);
      if ((taken_[i] | apart_[i]) != 0) continue;
      const auto is_free = [&](LocalIndex j) {
        if (is_inside(j)) return taken_[j] == 0;
        seam.push_back(i);
        return false;
      };
      members.clear();
      if (list_members(i, is_free, members)) take(members);
    }
    return seam;
  }

  // Appends the row and its strong neighbours, and says whether they can be an aggregate.
  template <class Test>
  ECHELON_INLINE bool list_members(LocalIndex i, Test is_free,
                                   HostArray<LocalIndex>& members) const {
    const std::size_t lone = members.size() + 1;
    members.push_back(i);
    const SparseRow row = row_of(a_.local, i);
    for (LocalIndex k = 0; k < row.length; ++k) {
      const LocalIndex j = row.columns[k];
      if (!couplings_.is_strong(i, j, row.values[k]) || apart_[j] != 0) continue;
      if (!is_free(j)) return false;
      members.push_back(j);
    }
    return members.size() > lone || row.length > couplings_.hub_length;
  }

  void take(std::span<const LocalIndex> members) {
    for (const LocalIndex j : members) {
      taken_[j] = 1;
      taker_[j] = members.front();
    }
  }

  // In each round, a candidate wins if no other with a higher bid wants one of its members.
  void settle_seams(const std::vector<LocalIndex>& seams) {
    const auto is_free = [this](LocalIndex j) { return taken_[j] == 0; };
    Candidates candidates;
    for (const LocalIndex i : seams) {
      if (is_free(i) && list_members(i, is_free, candidates.columns)) {
        candidates.pointers.push_back(std::ssize(candidates.columns));
      }
      candidates.columns.resize(candidates.nonzeros());
    }
    std::vector<LocalIndex> left(candidates.rows());
    std::iota(left.begin(), left.end(), 0);
    // No two rows have one bid, since the scrambling has an inverse.
    const auto bid_of = [&](LocalIndex c) {
      return scramble(first_row_ + candidates.columns_of(c)[0]);
    };
    HostArray<std::uint64_t> bids(taken_.size());
    while (comm_.any(!left.empty())) {
      std::fill(bids.begin() + rows_, bids.end(), 0);
      for (const LocalIndex j : couplings_.halo.exported) bids[j] = 0;
      for (const LocalIndex c : left) {
        for (const LocalIndex j : candidates.columns_of(c)) bids[j] = 0;
      }
      for (const LocalIndex c : left) {
        for (const LocalIndex j : candidates.columns_of(c)) bids[j] = std::max(bids[j], bid_of(c));
      }
      share_highest(bids);
      for (const LocalIndex c : left) {
        const auto holds = [&bids, bid = bid_of(c)](LocalIndex j) { return bids[j] == bid; };
        if (std::ranges::all_of(candidates.columns_of(c), holds)) take(candidates.columns_of(c));
      }
      share_taken();
      std::erase_if(left, [&](LocalIndex c) {
        return !std::ranges::all_of(candidates.columns_of(c), is_free);
      });
    }
  }

  void share_taken() { share_highest(taken_); }

  template <class Value>
  void share_highest(HostArray<Value>& values) const {
    const std::vector<Value> claims = fetch_ghosts(comm_, back_, values.data() + rows_);
    for (std::size_t e = 0; e < claims.size(); ++e) {
      Value& own = values[couplings_.halo.exported[e]];
      own = std::max(own, claims[e]);
    }
    update_ghosts(comm_, couplings_.halo, values);
  }

  const Communicator& comm_;
  const Matrix& a_;
  const Couplings& couplings_;
  HaloPlan back_;
  LocalIndex rows_;
  GlobalIndex first_row_;
  GlobalIndex stretch_;
  // For own rows and ghosts.
  HostArray<std::uint8_t> apart_;  // it joins no aggregate
  HostArray<std::uint8_t> taken_;
  HostArray<LocalIndex> taker_;
};

}  // namespace

HostArray<LocalIndex> find_roots(const Communicator& comm, const Matrix& a,
                                 const Couplings& couplings) {
  return RootFinder(comm, a, couplings).run();
}

}  // namespace echelon::multigrid
