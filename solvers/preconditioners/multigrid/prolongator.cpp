#include "solvers/preconditioners/multigrid/prolongator.hpp"

#include <array>

#include "solvers/preconditioners/multigrid/short_rows.hpp"
#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon::multigrid {
namespace {

// Entries are whole multiples of 1 / this. So they are exact in single precision, and a row that
// should add up to 1 does.
constexpr double prolongator_unit = 0x1p22;
// Against the diagonal, strong couplings that add up to less are as good as none.
constexpr double least_strong_sum = 0x1p-100;

// The aggregates of a rank's rows and ghosts, by their places in global order.
class AggregatePlaces {
 public:
  AggregatePlaces(const Layout& coarse, const Aggregates& aggregates)
      : numbered_(number_columns(coarse, aggregates.of)) {
    if (numbered_.own == 0 || numbered_.ghosts.empty()) return;
    below_ = static_cast<LocalIndex>(
        std::ranges::lower_bound(numbered_.ghosts, coarse.to_global(0)) - numbered_.ghosts.begin());
    const LocalIndex own = numbered_.own;
    for_each_index(numbered_.local.size(),
                   [own, below = below_, local = numbered_.local.data()](std::size_t i) {
                     const LocalIndex j = local[i];
                     local[i] = j < own ? j + below : j < own + below ? j - own : j;
                   });
  }

  const LocalIndex* data() const { return numbered_.local.data(); }
  LocalIndex none() const { return numbered_.count(); }
  const std::vector<GlobalIndex>& ghosts() const { return numbered_.ghosts; }
  void to_columns(std::span<LocalIndex> places) const {
    if (below_ == 0) return;
    const LocalIndex own = numbered_.own;
    for (LocalIndex& j : places) j = j < below_ ? own + j : j < own + below_ ? j - below_ : j;
  }

 private:
  NumberedColumns numbered_;
  LocalIndex below_ = 0;  // the ghosts that come before the rank's own columns
};

// Two numbers that sort by the first, and then by the second.
std::uint64_t packed(LocalIndex first, LocalIndex second) {
  return static_cast<std::uint64_t>(first) << 32U | static_cast<std::uint32_t>(second);
}
LocalIndex first_of(std::uint64_t pair) { return static_cast<LocalIndex>(pair >> 32U); }
LocalIndex second_of(std::uint64_t pair) { return static_cast<LocalIndex>(pair); }

// With no branch, which would be mispredicted every other time.
ECHELON_INLINE void put_in_order(std::uint64_t& low, std::uint64_t& high) {
  const std::uint64_t change = (low ^ high) & -static_cast<std::uint64_t>(low > high);
  low ^= change;
  high ^= change;
}

// Makes ranges of rows, with scratch of its own.
class ConstantSmoother {
 public:
  ConstantSmoother(const Csr<double>& a, const Couplings& couplings, const AggregatePlaces& places,
                   double damping)
      : a_(a),
        couplings_(couplings),
        places_(places),
        damping_(damping),
        shares_(places.none() + 1, 0) {}

  Csr<double> rows(LocalIndex first, LocalIndex end) {
    Csr<double> p;
    p.pointers.resize(end - first + 1);
    p.columns.resize(Offset{ShortRow::width} * (end - first));
    p.values.resize(p.columns.size());
    Offset next = 0;
    // Each step is taken for a batch of rows, so that their long chains of operations overlap.
    for (LocalIndex start = first; start < end; start += batch_rows) {
      const std::span batch(batch_.data(), std::min(batch_rows, end - start));
      list_ties(start, batch);
      for (Draft& row : batch) weigh(row);
      share_out(batch);
      for (Draft& row : batch) settle(row);
      Offset* pointer = &p.pointers[start - first];
      for (const Draft& row : batch) *++pointer = next = write(row, next, p);
    }
    p.columns.resize(next);
    p.values.resize(next);
    places_.to_columns(p.columns);
    return p;
  }

 private:
  static constexpr LocalIndex batch_rows = 64;

  // A row on its way. Sums are those of D^-1 A, and shares are in the prolongator's units.
  struct Draft {
    LocalIndex own;  // its aggregate's place
    Offset end;      // of its strong ties to other aggregates, in the batch's lists
    double sum;
    double strong_sum;
    double weight;     // turns a pull into a share
    LocalIndex given;  // to other aggregates
    LocalIndex lost;   // to rows that are in none
    std::array<std::uint64_t, ShortRow::width> entries;
  };

  // Inlined, its loop would run out of registers.
  [[gnu::noinline]] void list_ties(LocalIndex start, std::span<Draft> batch) {
    const auto most =
        static_cast<std::size_t>(a_.pointers[start + batch.size()] - a_.pointers[start]);
    if (pulls_.size() < most) {
      pulls_.resize(most);
      pullers_.resize(most);
    }
    const LocalIndex* const place = places_.data();
    const double* const bar = couplings_.bar.data();
    double* const pulls = pulls_.data();
    LocalIndex* const pullers = pullers_.data();
    Offset count = 0;
    LocalIndex i = start;
    for (Draft& draft : batch) {
      const SparseRow row = row_of(a_, i);
      read_ahead(a_, i);
      const LocalIndex own = place[i];
      const double own_bar = bar[i];
      const double sign = couplings_.pull(i, 1);
      const double scale = std::fabs(couplings_.inverse[i++]);
      double sum = 0;
      double strong_sum = 0;
      for (LocalIndex k = 0; k < row.length; ++k) {
        const LocalIndex j = row.columns[k];
        const LocalIndex its = place[j];
        const double pull = sign * row.values[k];
        const std::int64_t strong = pull > own_bar * bar[j] ? -1 : 0;
        sum -= pull;
        strong_sum += std::bit_cast<double>(std::bit_cast<std::int64_t>(pull) & strong);
        pulls[count] = pull * scale;
        pullers[count] = its;
        count += strong & static_cast<Offset>(its != own);
      }
      draft.own = own;
      draft.end = count;
      draft.sum = sum * scale;
      draft.strong_sum = strong_sum * scale;
    }
  }

  // By the diagonal of the filtered row, which dominates it, so that one damping suits every level.
  ECHELON_INLINE void weigh(Draft& row) const {
    const double diagonal = row.strong_sum > least_strong_sum ? row.strong_sum + std::fabs(row.sum)
                                                              : std::max(1.0, std::fabs(row.sum));
    row.weight = damping_ * prolongator_unit / diagonal;
  }

  // Leaves the three largest shares, each with its place, in a row's last entries.
  void share_out(std::span<Draft> batch) {
    LocalIndex* const shares = shares_.data();
    const double* const pulls = pulls_.data();
    const LocalIndex* const pullers = pullers_.data();
    const LocalIndex none = places_.none();
    Offset begin = 0;
    for (Draft& row : batch) {
      const Offset end = row.end;
      LocalIndex given = 0;
      for (Offset k = begin; k < end; ++k) {
        const auto share = static_cast<LocalIndex>(row.weight * pulls[k]);
        shares[pullers[k]] += share;
        given += share;
      }
      row.lost = std::exchange(shares[none], 0);
      row.given = given - row.lost;
      std::array<std::uint64_t, ShortRow::width> entries{};
      for (Offset k = begin; k < end; ++k) {
        entries[0] = packed(std::exchange(shares[pullers[k]], 0), pullers[k]);
        put_in_order(entries[0], entries[1]);
        put_in_order(entries[1], entries[2]);
        put_in_order(entries[2], entries[3]);
      }
      row.entries = entries;
      begin = end;
    }
  }

  // The three share out what the others had. The entries become places and values, in order.
  ECHELON_INLINE static void settle(Draft& row) {
    auto [e0, e1, e2, e3] = row.entries;
    const double gain =
        static_cast<double>(row.given) / std::max(first_of(e1) + first_of(e2) + first_of(e3), 1);
    LocalIndex rest =
        static_cast<LocalIndex>(prolongator_unit + 0.5 - row.weight * row.sum) - row.lost;
    const auto turn = [gain, &rest](std::uint64_t entry) {
      const auto value = static_cast<LocalIndex>(gain * first_of(entry));
      rest -= value;
      return packed(second_of(entry), value);
    };
    e1 = turn(e1);
    e2 = turn(e2);
    e3 = turn(e3);
    e0 = packed(row.own, rest);
    put_in_order(e0, e1);
    put_in_order(e2, e3);
    put_in_order(e0, e2);
    put_in_order(e1, e3);
    put_in_order(e1, e2);
    row.entries = {e0, e1, e2, e3};
  }

  // Returns the position after the row.
  ECHELON_INLINE Offset write(const Draft& row, Offset next, Csr<double>& p) const {
    const LocalIndex none = places_.none();
#pragma GCC unroll 4
    for (const std::uint64_t entry : row.entries) {
      p.columns[next] = first_of(entry);
      p.values[next] = second_of(entry) / prolongator_unit;
      next += static_cast<int>(first_of(entry) != none) & static_cast<int>(second_of(entry) != 0);
    }
    return next;
  }

  const Csr<double>& a_;
  const Couplings& couplings_;
  const AggregatePlaces& places_;
  double damping_;
  HostArray<LocalIndex> shares_;  // by place; 0 between rows
  std::array<Draft, batch_rows> batch_;
  HostArray<double> pulls_;
  HostArray<LocalIndex> pullers_;
};

}  // namespace

Matrix smooth_constant(const Communicator& comm, const Matrix& a, const Couplings& couplings,
                       const Aggregates& aggregates, const Layout& coarse, double damping) {
  Matrix p;
  comm.agree([&] {
    const AggregatePlaces places(coarse, aggregates);
    const auto rows_between = [&](LocalIndex first, LocalIndex end) {
      return ConstantSmoother(a.local, couplings, places, damping).rows(first, end);
    };
    p = {a.row_layout, coarse, stacked(split_rows(a.local).map(rows_between)), places.ghosts()};
    p.local.own_columns = coarse.local_size();
    drop_unused_ghosts(p.local, p.ghosts);
  });
  return p;
}

}  // namespace echelon::multigrid
