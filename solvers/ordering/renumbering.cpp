#include "solvers/ordering/renumbering.hpp"

#include <algorithm>

#include "comm/halo_plan.hpp"
#include "solvers/sparse/properties.hpp"

namespace echelon {

Renumbering Renumbering::identity(const Layout& layout) {
  Renumbering same{layout, layout, {}, std::vector<int>(layout.local_size(), 0)};
  same.numbers.reserve(layout.local_size());
  layout.for_each([&](LocalIndex /*local*/, GlobalIndex index) { same.numbers.push_back(index); });
  return same;
}

GlobalIndex Renumbering::origin_of(const Communicator& comm, GlobalIndex number) const {
  return first_row_where(comm, from, [&](LocalIndex i) { return numbers[i] == number; })
      .value_or(0);
}

Renumbering compose(const Communicator& comm, const Renumbering& first, const Renumbering& next) {
  const HostMatrix<double> step = backward_matrix<double>(first);
  const HaloPlan plan = plan_halo(comm, step.column_layout, step.ghosts);
  const std::vector<GlobalIndex> numbers = with_ghosts(comm, plan, next.numbers);
  const std::vector<int> exponents = with_ghosts(comm, plan, next.exponents);
  Renumbering both{first.from, next.to, first.numbers, first.exponents};
  for (LocalIndex i = 0; i < step.local.rows(); ++i) {
    both.numbers[i] = numbers[step.local.columns[i]];
    both.exponents[i] += exponents[step.local.columns[i]];
  }
  return both;
}

template <class T>
HostMatrix<T> backward_matrix(const Renumbering& renumbering) {
  MatrixBuilder<T> builder(renumbering.from, renumbering.to, std::ssize(renumbering.numbers));
  for (std::size_t i = 0; i < renumbering.numbers.size(); ++i) {
    const T factor = convert<T>(std::ldexp(1.0, renumbering.exponents[i]));
    builder.add_row({&renumbering.numbers[i], 1}, {&factor, 1});
  }
  return builder.finish();
}

#define INSTANTIATE(T) template HostMatrix<T> backward_matrix<T>(const Renumbering&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
