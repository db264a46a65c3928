#include "solvers/direct/dealing.hpp"

#include "solvers/direct/numeric/factorise.hpp"

namespace echelon {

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
  // Calls visit(front, entry), where entry() makes it. A symmetric matrix's row gives the column of
  // the lower triangle.
  const auto for_each_entry = [&](auto visit) {
    matrix.row_layout.for_each([&](LocalIndex row, GlobalIndex global_row) {
      const LocalIndex i = plan.position_of_row(global_row);
      const LocalIndex own_front = front_of[i];
      for (Offset k = local.pointers[row]; k < local.pointers[row + 1]; ++k) {
        const LocalIndex column = local.columns[k];
        const LocalIndex j = column_positions[column];
        if (j < i && !general) continue;
        visit(j < i ? front_of[j] : own_front, [&]() -> PlacedEntry<F> {
          const F value = convert<F>(scaling.rows[row] *
                                     (scaling.columns[column] * convert<Wide<T>>(local.values[k])));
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

  FrontEntries<F> dealt;
  std::vector<Offset>& next = dealt.ends;  // at first, the counts
  Mail<PlacedEntry<F>> mail;
  comm.agree([&] {
    column_positions.resize(scaling.columns.size());
    for (LocalIndex j = 0; j < std::ssize(column_positions); ++j) {
      column_positions[j] = plan.analysis.position[matrix.global_column(j)];
    }
    next.assign(fronts.size(), 0);
    for_each_entry([&](LocalIndex number, auto /*entry*/) { ++next[number]; });
    if (alone) return;
    std::vector<Offset> counts(comm.size(), 0);
    for (LocalIndex number = 0; number < std::ssize(fronts); ++number) {
      for (int k = 0; k < fronts[number].ranks; ++k)
        counts[fronts[number].first_rank + k] += next[number];
      if (!is_mine(number)) next[number] = 0;
    }
    std::vector<std::vector<PlacedEntry<F>>> letters(comm.size());
    for (int rank = 0; rank < comm.size(); ++rank)
      letters[rank].reserve(rank == me ? 0 : counts[rank]);
    for_each_entry([&](LocalIndex number, auto entry) {
      const Front& front = fronts[number];
      for (int rank = front.first_rank; rank < front.first_rank + front.ranks; ++rank) {
        if (rank != me) letters[rank].push_back(entry());
      }
    });
    for (int rank = 0; rank < comm.size(); ++rank) mail[rank] = std::move(letters[rank]);
  });
  mail = comm.exchange(std::move(mail));
  comm.agree([&] {
    const auto front_for = [&](const PlacedEntry<F>& entry) {
      return front_of[std::min(entry.row, entry.column)];
    };
    for (const auto& [rank, letter] : mail) {
      for (const PlacedEntry<F>& entry : letter) ++next[front_for(entry)];
    }
    Offset total = 0;
    for (const LocalIndex number : fronts_in_turn(fronts, me)) {
      const Offset count = std::exchange(next[number], total);
      total += count;
    }
    dealt.begins = next;
    const std::size_t bytes = total * sizeof(PlacedEntry<F>);
    dealt.pool = std::make_shared<FrontPool>(bytes + 2 * plan.nonzeros() * sizeof(F) / comm.size());
    dealt.entries = static_cast<PlacedEntry<F>*>(dealt.pool->take(bytes));
    for_each_entry([&](LocalIndex number, auto entry) {
      if (is_mine(number)) dealt.entries[next[number]++] = entry();
    });
    for (const auto& [rank, letter] : mail) {
      for (const PlacedEntry<F>& entry : letter) dealt.entries[next[front_for(entry)]++] = entry;
    }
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
