#include "solvers/preconditioners/multigrid/prolongator.hpp"

#include <array>

#include "solvers/preconditioners/multigrid/short_rows.hpp"
#include "solvers/sparse/read_ahead.hpp"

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
    for (LocalIndex& j : numbered_.local) j = j < own ? j + below_ : j < own + below_ ? j - own : j;
  }

  const LocalIndex* data() const { return numbered_.local.data(); }
  LocalIndex none() const { return numbered_.count(); }
  const std::vector<GlobalIndex>& ghosts() const { return numbered_.ghosts; }
  LocalIndex column_at(LocalIndex place) const {
    const LocalIndex own = numbered_.own;
    return place < below_ ? own + place : place < own + below_ ? place - below_ : place;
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
    for (LocalIndex i = first; i < end; ++i) {
      read_ahead(a_, i);
      const LocalIndex none = places_.none();
      for (const std::uint64_t entry : entries_of(i)) {
        p.columns[next] = places_.column_at(first_of(entry));
        p.values[next] = second_of(entry) / prolongator_unit;
        next += static_cast<int>(first_of(entry) != none) & static_cast<int>(second_of(entry) != 0);
      }
      p.pointers[i - first + 1] = next;
    }
    p.columns.resize(next);
    p.values.resize(next);
    return p;
  }

 private:
  // Of a row of D^-1 A.
  struct Ties {
    double sum = 0;
    double strong_sum = 0;
    LocalIndex count = 0;  // the strong ones to other aggregates, which are listed
  };

  ECHELON_INLINE Ties list_ties(LocalIndex i) {
    const SparseRow row = row_of(a_, i);
    if (std::ssize(pulls_) < row.length) {
      pulls_.resize(row.length);
      pullers_.resize(row.length);
    }
    const LocalIndex* const place = places_.data();
    const double* const bar = couplings_.bar.data();
    double* const pulls = pulls_.data();
    LocalIndex* const pullers = pullers_.data();
    const LocalIndex own = place[i];
    const double own_bar = bar[i];
    const double sign = couplings_.pull(i, 1);
    const double scale = std::fabs(couplings_.inverse[i]);
    Ties ties;
    for (LocalIndex k = 0; k < row.length; ++k) {
      const LocalIndex j = row.columns[k];
      const LocalIndex its = place[j];
      const double pull = sign * row.values[k];
      const std::uint64_t strong = pull > own_bar * bar[j] ? 1 : 0;
      ties.sum -= pull;
      ties.strong_sum += std::bit_cast<double>(std::bit_cast<std::uint64_t>(pull) & -strong);
      pulls[ties.count] = pull * scale;
      pullers[ties.count] = its;
      ties.count += static_cast<int>(strong) & static_cast<int>(its != own);
    }
    ties.sum *= scale;
    ties.strong_sum *= scale;
    return ties;
  }

  // Places and values in ascending order. Some values may be 0.
  ECHELON_INLINE std::array<std::uint64_t, ShortRow::width> entries_of(LocalIndex i) {
    const Ties ties = list_ties(i);
    // That of the filtered row, which it dominates, so that one damping suits every level.
    const double diagonal = ties.strong_sum > least_strong_sum
                                ? ties.strong_sum + std::fabs(ties.sum)
                                : std::max(1.0, std::fabs(ties.sum));
    const double weight = damping_ * prolongator_unit / diagonal;
    LocalIndex* const shares = shares_.data();
    LocalIndex given = 0;
    for (LocalIndex k = 0; k < ties.count; ++k) {
      const auto share = static_cast<LocalIndex>(weight * pulls_[k]);
      shares[pullers_[k]] += share;
      given += share;
    }
    const LocalIndex lost = std::exchange(shares[places_.none()], 0);

    std::array<std::uint64_t, ShortRow::width> entries{};
    for (LocalIndex k = 0; k < ties.count; ++k) {
      entries[0] = packed(std::exchange(shares[pullers_[k]], 0), pullers_[k]);
      put_in_order(entries[0], entries[1]);
      put_in_order(entries[1], entries[2]);
      put_in_order(entries[2], entries[3]);
    }
    // The three largest share out what the others had.
    const LocalIndex kept = first_of(entries[1]) + first_of(entries[2]) + first_of(entries[3]);
    const double gain = static_cast<double>(given - lost) / std::max(kept, 1);
    LocalIndex rest = static_cast<LocalIndex>(prolongator_unit + 0.5 - weight * ties.sum) - lost;
    const auto settle = [&](std::uint64_t& entry) {
      const auto value = static_cast<LocalIndex>(gain * first_of(entry));
      entry = packed(second_of(entry), value);
      rest -= value;
    };
    settle(entries[1]);
    settle(entries[2]);
    settle(entries[3]);
    entries[0] = packed(places_.data()[i], rest);
    put_in_order(entries[0], entries[1]);
    put_in_order(entries[2], entries[3]);
    put_in_order(entries[0], entries[2]);
    put_in_order(entries[1], entries[3]);
    put_in_order(entries[1], entries[2]);
    return entries;
  }

  const Csr<double>& a_;
  const Couplings& couplings_;
  const AggregatePlaces& places_;
  double damping_;
  HostArray<LocalIndex> shares_;  // by place; 0 between rows
  HostArray<double> pulls_;
  HostArray<LocalIndex> pullers_;
};

}  // namespace

Matrix smooth_constant(const Communicator& comm, const Matrix& a, const Couplings& couplings,
                       const Aggregates& aggregates, const Layout& coarse, double damping) {
  Matrix p;
  comm.agree([&] {
    const AggregatePlaces places(coarse, aggregates);
    p = {a.row_layout, coarse,
         ConstantSmoother(a.local, couplings, places, damping).rows(0, a.local.rows()),
         places.ghosts()};
    p.local.own_columns = coarse.local_size();
    drop_unused_ghosts(p.local, p.ghosts);
  });
  return p;
}

}  // namespace echelon::multigrid
