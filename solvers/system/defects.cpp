#include "solvers/system/defects.hpp"

#include <array>
#include <limits>

#include "comm/halo_plan.hpp"

namespace echelon {
namespace {

struct WorstDefect {
  double ratio = 0;
  double largest_sum = 0;
  double largest_room = 0;

  void see(double size, double room) {
    if (size > ratio * room) ratio = size / room;
    largest_sum = std::max(largest_sum, size);
    largest_room = std::max(largest_room, room);
  }
  Defect over(const Communicator& comm) const {
    std::array<double, 3> all{ratio, largest_sum, largest_room};
    comm.combine(Combine::max, all);
    return {all[0], all[1] > 0 ? all[1] / all[2] : 0};
  }
};

}  // namespace

template <class W>
Defect defect_of(const Communicator& comm, const HostMatrix<W>& a, std::span<const W> v,
                 const Scales& scales) {
  const HaloPlan plan = plan_halo(comm, a.column_layout, a.ghosts);
  const std::vector<W> x = with_ghosts(comm, plan, std::vector<W>(v.begin(), v.end()));
  std::vector<double> sizes(v.size());
  for (std::size_t j = 0; j < v.size(); ++j)
    sizes[j] = std::ldexp(sum_of_parts(v[j]), scales.column(static_cast<LocalIndex>(j)));
  sizes = with_ghosts(comm, plan, std::move(sizes));
  WorstDefect worst;
  for (LocalIndex row = 0; row < a.local.rows(); ++row) {
    W sum{};
    double room = 0;
    for (Offset k = a.local.pointers[row]; k < a.local.pointers[row + 1]; ++k) {
      sum = sum + a.local.values[k] * x[a.local.columns[k]];
      room += sizes[a.local.columns[k]];
    }
    worst.see(std::ldexp(sum_of_parts(sum), -scales.rows[row]), room);
  }
  return worst.over(comm);
}

// It makes no transpose. Each column's terms are summed as integers, in units of its
// largest, so their order does not matter.
template <class W>
Defect adjoint_defect_of(const Communicator& comm, const HostMatrix<W>& matrix,
                         std::span<const W> v, const Scales& scales) {
  // Two words hold a term to far below its last bit, and the sum of any number.
  struct Sums {
    std::array<std::int64_t, 2 * parts_of<W> + 1> words{};  // the last is the room
  };
  constexpr double word = 0x1p30;
  const Csr<W>& a = matrix.local;
  const HaloPlan plan = plan_halo(comm, matrix.column_layout, matrix.ghosts);
  const auto for_each_term = [&](auto visit) {
    for (LocalIndex i = 0; i < a.rows(); ++i) {
      if (v[i] == W{}) continue;
      const int exponent = exponent_of(v[i]) + scales.rows[i];
      for (Offset k = a.pointers[i]; k < a.pointers[i + 1]; ++k)
        visit(i, exponent, k, a.columns[k]);
    }
  };
  std::vector<int> most(a.own_columns + plan.ghost_count, std::numeric_limits<int>::min());
  for_each_term([&](LocalIndex /*i*/, int exponent, Offset /*k*/, LocalIndex j) {
    most[j] = std::max(most[j], exponent);
  });
  join_into_owners(comm, plan, most, [](int one, int other) { return std::max(one, other); });
  std::ranges::copy(fetch_ghosts(comm, plan, most.data()), most.begin() + a.own_columns);

  std::vector<Sums> sums(most.size());
  for_each_term([&](LocalIndex i, int /*exponent*/, Offset k, LocalIndex j) {
    const W weight = PowerOfTwo(scales.rows[i] - most[j])(v[i]);
    const W term = conjugate(PowerOfTwo(-scales.rows[i] - scales.column(j))(a.values[k])) * weight;
    std::int64_t* words = sums[j].words.data();
    for (int part = 0; part < parts_of<W>; ++part) {
      const double scaled = word * (part == 0 ? real_part(term) : imaginary_part(term));
      const auto whole = static_cast<std::int64_t>(scaled);
      *words++ += whole;
      *words++ += static_cast<std::int64_t>(word * (scaled - static_cast<double>(whole)));
    }
    *words += static_cast<std::int64_t>(word * sum_of_parts(weight));
  });
  join_into_owners(comm, plan, sums, [](Sums one, const Sums& other) {
    std::ranges::transform(one.words, other.words, one.words.begin(), std::plus());
    return one;
  });

  WorstDefect worst;
  for (LocalIndex j = 0; j < a.own_columns; ++j) {
    const auto& words = sums[j].words;
    if (words.back() == 0) continue;
    double size = 0;
    for (int part = 0; part < parts_of<W>; ++part) {
      size += std::fabs(static_cast<double>(words[2 * part]) +
                        static_cast<double>(words[2 * part + 1]) / word);
    }
    const PowerOfTwo unit(most[j]);
    worst.see(unit(size / word), unit(static_cast<double>(words.back()) / word));
  }
  return worst.over(comm);
}

#define INSTANTIATE(W)                                                                             \
  template Defect defect_of(const Communicator&, const HostMatrix<W>&, std::span<const W>,         \
                            const Scales&);                                                        \
  template Defect adjoint_defect_of(const Communicator&, const HostMatrix<W>&, std::span<const W>, \
                                    const Scales&);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
