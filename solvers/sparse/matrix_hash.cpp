// Ranks own whole blocks of rows, so a sum over the blocks is the same under any layout. Hashing a
// block at once is several times faster than hashing each of its rows.
#include "solvers/sparse/matrix_hash.hpp"

#include <xxhash.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "solvers/sparse/random.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

template <class Item>
std::uint64_t chained_hash(std::uint64_t before, std::span<const Item> items) {
  return XXH3_64bits_withSeed(items.data(), items.size_bytes(), before);
}

template <class Index>
std::vector<std::uint64_t> hashes_of_blocks(const Layout& rows, const Layout& columns,
                                            const Pattern& local,
                                            std::span<const GlobalIndex> ghosts) {
  const LocalIndex block = rows.sum_block();
  std::vector<std::uint64_t> hashes((local.rows() + block - 1) / block);
  split_rows(local).each([&](LocalIndex first, LocalIndex last_end) {
    std::vector<LocalIndex> lengths;
    HostArray<Index> global_columns;
    for (; first < last_end; first += block) {
      const LocalIndex end = std::min(first + block, local.rows());
      lengths.resize(end - first);
      for (LocalIndex row = first; row < end; ++row) lengths[row - first] = local.length(row);
      const std::uint64_t hash = chained_hash<LocalIndex>(rows.to_global(first), lengths);

      const auto own =
          std::span(local.columns)
              .subspan(local.pointers[first], local.pointers[end] - local.pointers[first]);
      if (local.own_columns == columns.global_size()) {
        hashes[first / block] = chained_hash(hash, own);
        continue;
      }
      global_columns.resize(own.size());
      std::ranges::transform(own, global_columns.begin(), [&](LocalIndex column) {
        return static_cast<Index>(local.is_ghost(column) ? ghosts[column - local.own_columns]
                                                         : columns.to_global(column));
      });
      hashes[first / block] = chained_hash<Index>(hash, global_columns);
    }
  });
  return hashes;
}

}  // namespace

MatrixHasher::MatrixHasher(const Communicator& comm, const Layout& rows, const Layout& columns,
                           const Pattern& local, std::span<const GlobalIndex> ghosts)
    : rows_(rows.global_size()), columns_(columns.global_size()) {
  const bool narrow = columns_ <= std::numeric_limits<LocalIndex>::max();
  const auto hash = narrow ? hashes_of_blocks<LocalIndex> : hashes_of_blocks<GlobalIndex>;
  comm.agree([&] { blocks_ = hash(rows, columns, local, ghosts); });
  pattern_ = total(comm, std::accumulate(blocks_.begin(), blocks_.end(), std::uint64_t{0}));
}

std::uint64_t MatrixHasher::of_values(const Communicator& comm, const Layout& rows,
                                      const Pattern& local, const std::byte* values,
                                      std::size_t entry_bytes) const {
  const LocalIndex block = rows.sum_block();
  const auto hash_of_part = [&](LocalIndex first, LocalIndex last_end) {
    std::uint64_t sum = 0;
    for (; first < last_end; first += block) {
      const LocalIndex end = std::min(first + block, local.rows());
      sum += chained_hash(blocks_[first / block],
                          std::span(values + local.pointers[first] * entry_bytes,
                                    values + local.pointers[end] * entry_bytes));
    }
    return sum;
  };
  return total(comm, split_rows(local).sum(hash_of_part));
}

std::uint64_t MatrixHasher::total(const Communicator& comm, std::uint64_t own) const {
  return random_bits(random_bits(comm.sum(own), rows_), columns_);
}

}  // namespace echelon
