#include "solvers/sparse/rounding.hpp"

#include <cstring>
#include <limits>

#include "base/threads.hpp"
#include "solvers/sparse/read_ahead.hpp"

namespace echelon {

template <class T>
bool round_entries(Rounding how, std::span<const double> from, T* to) {
  // Two at a time, as every processor can.
  using Pair = double __attribute__((vector_size(2 * sizeof(double))));
  using Rounded [[gnu::vector_size(2 * sizeof(T))]] = T;
  return split_evenly(from.size()).all([=](std::size_t first, std::size_t end) {
    auto in_range = Pair{} == 0;
    const auto round_some = [&in_range, how, from = from.data(), to](std::size_t k,
                                                                     std::size_t count) {
      Pair pair{};
      std::memcpy(&pair, from + k, count * sizeof(double));
      pair *= how.scale;
      const Pair size = pair > -pair ? pair : -pair;
      in_range &= size <= double{std::numeric_limits<T>::max()};
      const Rounded rounded = __builtin_convertvector(size < how.least ? Pair{} : pair, Rounded);
      std::memcpy(to + k, &rounded, count * sizeof(T));
    };
    std::size_t k = first;
    for (; k + 8 <= end; k += 8) {
      read_ahead(from.data() + k, 8);
#pragma GCC unroll 4
      for (std::size_t m = 0; m < 8; m += 2) round_some(k + m, 2);
    }
    for (; k < end; ++k) round_some(k, 1);
    return in_range[0] != 0 && in_range[1] != 0;
  });
}

template bool round_entries(Rounding, std::span<const double>, float*);
template bool round_entries(Rounding, std::span<const double>, double*);

}  // namespace echelon
