#include "solvers/sparse/summary.hpp"

#include <xxhash.h>

#include <algorithm>

#include "base/threads.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/random.hpp"

namespace echelon {
namespace {

// Calls add(total, first local row, entries) for each block of one column. Returns each thread's
// total.
template <class Total, class T, class Add>
std::vector<Total> add_up_blocks(const HostVectors<T>& vectors, int column, Add add) {
  const LocalIndex block = vectors.layout.sum_block();
  return split_evenly(vectors.layout.local_size()).map([&](LocalIndex first, LocalIndex end) {
    Total total{};
    for (; first < end; first += block) {
      add(total, first, vectors.column(column).subspan(first, std::min(block, end - first)));
    }
    return total;
  });
}

}  // namespace

std::vector<double> totals_of(const Communicator& comm, std::vector<ExactSum> shares) {
  comm.combine(Combine::sum, std::span(reinterpret_cast<std::int64_t*>(shares.data()),
                                       shares.size() * ExactSum::size));
  std::vector<double> totals(shares.size());
  std::ranges::transform(shares, totals.begin(),
                         [](ExactSum& sum) { return round_and_spoil(sum); });
  return totals;
}

template <class T>
std::uint64_t hash_of(const Communicator& comm, const HostVectors<T>& vectors) {
  std::uint64_t sum = 0;
  for (int c = 0; c < vectors.columns; ++c) {
    const auto add = [&](std::uint64_t& total, LocalIndex first, std::span<const T> block) {
      const std::uint64_t key = random_bits(c, vectors.layout.to_global(first));
      total += XXH3_64bits_withSeed(block.data(), block.size_bytes(), key);
    };
    for (const std::uint64_t part : add_up_blocks<std::uint64_t>(vectors, c, add)) sum += part;
  }
  return random_bits(comm.sum(sum), vectors.layout.global_size());
}

template <class T>
std::vector<int> column_exponents(const Communicator& comm, const HostVectors<T>& vectors) {
  std::vector<double> largest(vectors.columns, 0.0);
  for (int c = 0; c < vectors.columns; ++c) {
    const auto add = [](Real<T>& total, LocalIndex /*first*/, std::span<const T> block) {
      Real<T> most = total;
      for (const T value : block) {
        most = std::max({most, std::fabs(real_part(value)), std::fabs(imaginary_part(value))});
      }
      total = most;
    };
    largest[c] = std::ranges::max(add_up_blocks<Real<T>>(vectors, c, add));
  }
  comm.combine(Combine::max, largest);
  std::vector<int> exponents(vectors.columns, 0);
  for (int c = 0; c < vectors.columns; ++c) {
    if (largest[c] > 0 && std::isfinite(largest[c])) exponents[c] = std::ilogb(largest[c]);
  }
  return exponents;
}

template <class T>
std::vector<double> column_norms(const Communicator& comm, const HostVectors<T>& vectors) {
  const std::vector<int> exponents = column_exponents(comm, vectors);
  std::vector<double> norms(vectors.columns);
  for (int c = 0; c < vectors.columns; ++c) {
    const PowerOfTwo scale(-exponents[c]);
    const auto add = [&](ExactSum& total, LocalIndex /*first*/, std::span<const T> block) {
      double sum = 0;
      for (const T value : block) {
        const Wide<T> scaled = scale(convert<Wide<T>>(value));
        sum +=
            real_part(scaled) * real_part(scaled) + imaginary_part(scaled) * imaginary_part(scaled);
      }
      add_to(total, sum);
    };
    ExactSum squares{};
    for (const ExactSum& part : add_up_blocks<ExactSum>(vectors, c, add)) {
      std::ranges::transform(part.words, squares.words, squares.words, std::plus<>());
    }
    comm.combine(Combine::sum, squares.words);
    norms[c] = std::ldexp(std::sqrt(round_and_spoil(squares)), exponents[c]);
  }
  return norms;
}

template <class W>
W inner_product(const Communicator& comm, const Layout& layout, std::span<const W> x,
                std::span<const W> y) {
  std::vector<ExactSum> parts(parts_of<W>);
  for (std::size_t first = 0; first < x.size(); first += layout.sum_block()) {
    W sum{};
    for (std::size_t i = first; i < std::min(x.size(), first + layout.sum_block()); ++i) {
      sum = sum + conjugate(x[i]) * y[i];
    }
    add_to(parts[0], real_part(sum));
    if constexpr (is_complex<W>) add_to(parts[1], sum.im);
  }
  const std::vector<double> totals = totals_of(comm, std::move(parts));
  if constexpr (is_complex<W>) {
    return {totals[0], totals[1]};
  } else {
    return totals[0];
  }
}

template <class T>
std::optional<GlobalIndex> first_non_finite(const Communicator& comm,
                                            const HostVectors<T>& vectors) {
  return first_row_where(comm, vectors.layout, [&](LocalIndex row) {
    for (int c = 0; c < vectors.columns; ++c) {
      if (!is_finite(vectors.column(c)[row])) return true;
    }
    return false;
  });
}

#define INSTANTIATE(T)                                                                    \
  template std::uint64_t hash_of(const Communicator&, const HostVectors<T>&);             \
  template std::vector<int> column_exponents(const Communicator&, const HostVectors<T>&); \
  template std::vector<double> column_norms(const Communicator&, const HostVectors<T>&);  \
  template std::optional<GlobalIndex> first_non_finite(const Communicator&, const HostVectors<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE
#define INSTANTIATE(W)                                                             \
  template W inner_product(const Communicator&, const Layout&, std::span<const W>, \
                           std::span<const W>);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
