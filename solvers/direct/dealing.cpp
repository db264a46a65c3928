#include "solvers/direct/dealing.hpp"

#include "solvers/direct/numeric/schedule.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

// Where each part's entries begin in the letter to each rank, from its counts for each front. One
// more row has the letters' lengths.
std::vector<std::vector<Offset>> letter_starts(std::span<const Front> fronts,
                                               std::span<const std::vector<Offset>> counts,
                                               int ranks) {
  std::vector starts(counts.size() + 1, std::vector<Offset>(ranks, 0));
  for (std::size_t part = 0; part < counts.size(); ++part) {
    std::vector<Offset>& ends = starts[part + 1] = starts[part];
    for (std::size_t number = 0; number < fronts.size(); ++number) {
      for (int k = 0; k < fronts[number].ranks; ++k)
        ends[fronts[number].first_rank + k] += counts[part][number];
    }
  }
  return starts;
}

}  // namespace

HostArray<LocalIndex> fronts_of_positions(const Analysis& analysis) {
  HostArray<LocalIndex> front_of(analysis.position.size());
  for (LocalIndex number = 0; number < std::ssize(analysis.fronts); ++number) {
    const Front& front = analysis.fronts[number];
    std::fill_n(front_of.begin() + front.first, front.pivots, number);
  }
  return front_of;
}

template <class F, class T>
FrontEntries<F> deal_entries(const Communicator& comm, const HostMatrix<T>& matrix,
                             const DirectPlan& plan, const PivotScaling& scaling,
                             std::span<const LocalIndex> front_of) {
  const Csr<T>& local = matrix.local;
  const std::vector<Front>& fronts = plan.analysis.fronts;
  const bool general = plan.symmetry == FactorSymmetry::general;
  const bool conjugates = plan.symmetry == FactorSymmetry::hermitian;
  HostArray<LocalIndex> column_positions;
  const Split<LocalIndex> split = split_rows(local);
  // Calls visit(front, entry) for a part of the rows, where entry() makes it. A symmetric matrix's
  // row gives the column of the lower triangle.
  const auto for_each_entry = [&](int part, auto visit) {
    for_each_between(matrix.row_layout, split.first(part), split.end(part),
                     [&](LocalIndex row, GlobalIndex global_row) {
                       const LocalIndex i = plan.position_of_row(global_row);
                       const LocalIndex own_front = front_of[i];
                       for (Offset k = local.pointers[row]; k < local.pointers[row + 1]; ++k) {
                         const LocalIndex column = local.columns[k];
                         const LocalIndex j = column_positions[column];
                         if (j < i && !general) continue;
                         visit(j < i ? front_of[j] : own_front, [&]() -> PlacedEntry<F> {
                           const F value =
                               convert<F>(scaling.rows[row] * (scaling.columns[column] *
                                                               convert<Wide<T>>(local.values[k])));
                           if (general) return {i, j, value};
                           return {j, i, conjugates ? conjugate(value) : value};
                         });
                       }
                     });
  };
  const int me = comm.rank();
  const bool alone = comm.size() == 1;
  const auto is_mine = [&](LocalIndex number) {
    return alone || (me >= fronts[number].first_rank &&
                     me < fronts[number].first_rank + fronts[number].ranks);
  };

  // For each part, where its next entry of each front goes. At first, how many it has.
  std::vector<std::vector<Offset>> next(split.parts());
  Mail<PlacedEntry<F>> mail;
  comm.agree([&] {
    column_positions.resize(scaling.columns.size());
    for_each_index(static_cast<LocalIndex>(column_positions.size()), [&](LocalIndex j) {
      column_positions[j] = plan.analysis.position[matrix.global_column(j)];
    });
    run_parts(split.parts(), [&](int part) {
      std::vector<Offset> counts(fronts.size(), 0);
      for_each_entry(part, [&](LocalIndex number, auto /*entry*/) { ++counts[number]; });
      next[part] = std::move(counts);
    });
    if (alone) return;
    const std::vector<std::vector<Offset>> starts = letter_starts(fronts, next, comm.size());
    std::vector<PlacedEntry<F>*> letters(comm.size());
    for (int rank = 0; rank < comm.size(); ++rank) {
      mail[rank].resize(rank == me ? 0 : starts.back()[rank]);
      letters[rank] = mail[rank].data();
    }
    run_parts(split.parts(), [&](int part) {
      std::vector<Offset> places = starts[part];
      for_each_entry(part, [&](LocalIndex number, auto entry) {
        const Front& front = fronts[number];
        for (int rank = front.first_rank; rank < front.first_rank + front.ranks; ++rank) {
          if (rank != me) letters[rank][places[rank]++] = entry();
        }
      });
    });
  });
  mail = comm.exchange(std::move(mail));
  FrontEntries<F> dealt;
  comm.agree([&] {
    const auto front_for = [&](const PlacedEntry<F>& entry) {
      return front_of[std::min(entry.row, entry.column)];
    };
    // Each part also takes its share of every letter.
    const auto for_each_arrival = [&](int part, auto visit) {
      for (const auto& [rank, letter] : mail) {
        const std::size_t end = letter.size() * (part + 1) / split.parts();
        for (std::size_t k = letter.size() * part / split.parts(); k < end; ++k)
          visit(next[part][front_for(letter[k])]++, letter[k]);
      }
    };
    if (!alone)
      run_parts(split.parts(), [&](int part) {
        for_each_arrival(part, [](Offset /*place*/, const auto& /*entry*/) {});
      });
    dealt.begins.resize(fronts.size());
    dealt.ends.resize(fronts.size());
    Offset total = 0;
    for (const LocalIndex number : fronts_in_turn(fronts, me)) {
      dealt.begins[number] = total;
      for (std::vector<Offset>& places : next) {
        const Offset count = std::exchange(places[number], total);
        total += count;
      }
      dealt.ends[number] = total;
    }
    const std::size_t bytes = total * sizeof(PlacedEntry<F>);
    dealt.pool = std::make_shared<FrontPool>(bytes + 2 * plan.nonzeros() * sizeof(F) / comm.size());
    dealt.make_room(total);
    run_parts(split.parts(), [&](int part) {
      Offset* const places = next[part].data();
      for_each_entry(part, [&](LocalIndex number, auto entry) {
        if (is_mine(number)) dealt.entries[places[number]++] = entry();
      });
      for_each_arrival(part,
                       [&](Offset place, const auto& entry) { dealt.entries[place] = entry; });
    });
  });
  return dealt;
}

#define INSTANTIATE_FOR(F, T)                                                      \
  template FrontEntries<F> deal_entries(const Communicator&, const HostMatrix<T>&, \
                                        const DirectPlan&, const PivotScaling&,    \
                                        std::span<const LocalIndex>);
#define INSTANTIATE(T) INSTANTIATE_FOR(T, T)
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
INSTANTIATE_FOR(float, double)
INSTANTIATE_FOR(Complex32, Complex64)
#undef INSTANTIATE
#undef INSTANTIATE_FOR

}  // namespace echelon
