#pragma once

#include <bit>
#include <cstdint>

#include "solvers/sparse/host_matrix.hpp"
#include "solvers/sparse/random.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon {

// A checksum of every entry's row, column and bits, whatever the layout. With it, a matrix that
// has moved between ranks can stand for the one that was read, which need not be kept. Collective.
template <class W>
std::uint64_t seal_of(const Communicator& comm, const HostMatrix<W>& matrix) {
  const Csr<W>& local = matrix.local;
  HostArray<std::uint64_t> keys(local.own_columns + matrix.ghosts.size());
  split_evenly(local.own_columns).each([&](LocalIndex first, LocalIndex end) {
    for_each_between(matrix.column_layout, first, end,
                     [&](LocalIndex j, GlobalIndex to) { keys[j] = random_bits(0, to); });
  });
  for (std::size_t g = 0; g < matrix.ghosts.size(); ++g) {
    keys[local.own_columns + g] = random_bits(0, matrix.ghosts[g]);
  }
  const auto seal_of_row = [&](LocalIndex row, GlobalIndex global_row) {
    std::uint64_t entries = random_bits(1, global_row);
    for (Offset k = local.pointers[row]; k < local.pointers[row + 1]; ++k) {
      const W value = local.values[k];
      std::uint64_t bits = keys[local.columns[k]] ^ std::bit_cast<std::uint64_t>(real_part(value));
      if constexpr (is_complex<W>) bits = scramble(bits) ^ std::bit_cast<std::uint64_t>(value.im);
      entries += scramble(bits);
    }
    return scramble(entries);
  };
  return comm.sum(split_rows(local).sum([&](LocalIndex first, LocalIndex end) {
    std::uint64_t sum = 0;
    for_each_between(matrix.row_layout, first, end,
                     [&](LocalIndex row, GlobalIndex global) { sum += seal_of_row(row, global); });
    return sum;
  }));
}

}  // namespace echelon
