#include "io/hdf5/checksum.hpp"

#include <xxhash.h>

#include <algorithm>
#include <limits>

#include "solvers/sparse/random.hpp"
#include "solvers/sparse/summary.hpp"

namespace echelon {
namespace {

template <class Item>
std::uint64_t chained_hash(std::uint64_t before, std::span<const Item> items) {
  return XXH3_64bits_withSeed(items.data(), items.size_bytes(), before);
}

// Ranks own whole blocks of rows, so a sum over the blocks is the same under any layout. Hashing
// a block at once is several times faster than hashing each of its rows.
template <class Index, class T>
std::uint64_t sum_of_block_hashes(const HostMatrix<T>& matrix) {
  const Csr<T>& local = matrix.local;
  const LocalIndex block = matrix.row_layout.sum_block();
  const bool columns_are_global = local.own_columns == matrix.columns();
  std::vector<LocalIndex> lengths;
  HostArray<Index> global_columns;
  std::uint64_t sum = 0;
  for (LocalIndex first = 0; first < local.rows(); first += block) {
    const LocalIndex end = std::min(first + block, local.rows());
    const Offset begin = local.pointers[first];
    const Offset count = local.pointers[end] - begin;
    lengths.resize(end - first);
    for (LocalIndex row = first; row < end; ++row) lengths[row - first] = local.length(row);
    std::uint64_t hash = chained_hash<LocalIndex>(matrix.row_layout.to_global(first), lengths);

    const auto columns = std::span(local.columns).subspan(begin, count);
    if (columns_are_global) {
      hash = chained_hash(hash, columns);
    } else {
      global_columns.resize(count);
      std::ranges::transform(columns, global_columns.begin(), [&matrix](LocalIndex column) {
        return static_cast<Index>(matrix.global_column(column));
      });
      hash = chained_hash<Index>(hash, global_columns);
    }
    sum += chained_hash(hash, std::span(local.values).subspan(begin, count));
  }
  return sum;
}

std::string checksum_text(std::uint64_t checksum) { return fmt::format("{:016x}", checksum); }

template <class Any>
void verify_any(const Communicator& comm, const std::optional<StoredChecksum>& stored,
                const Any& content) {
  if (!stored) return;
  const std::string found =
      checksum_text(std::visit([&](const auto& held) { return checksum_of(comm, held); }, content));
  comm.agree([&] {
    if (found == stored->text) return;
    throw bad_input(
        "{0} does not match its checksum: the numbers have changed since Echelon wrote them\n"
        "  the file is damaged, so copy or write it again; or, if you edited it on purpose,\n"
        "  remove the checksum, in h5py with `del file[{1:?}].attrs[\"{2}\"]`",
        stored->holder == "/" ? "it" : stored->holder, stored->holder, checksum_name);
  });
}

}  // namespace

template <class T>
std::uint64_t checksum_of(const Communicator& comm, const HostMatrix<T>& matrix) {
  const bool narrow = matrix.columns() <= std::numeric_limits<LocalIndex>::max();
  std::uint64_t sum = 0;
  comm.agree([&] {
    sum =
        narrow ? sum_of_block_hashes<LocalIndex>(matrix) : sum_of_block_hashes<GlobalIndex>(matrix);
  });
  return random_bits(random_bits(comm.sum(sum), matrix.rows()), matrix.columns());
}

template <class T>
std::uint64_t checksum_of(const Communicator& comm, const HostVectors<T>& vectors) {
  if constexpr (std::is_same_v<T, Wide<T>>) {
    return hash_of(comm, vectors);
  } else {
    return hash_of(comm, convert_vectors<Wide<T>>(comm, vectors));
  }
}

hdf5::Skeleton::Attribute checksum_attribute(std::uint64_t checksum) {
  return {checksum_name, checksum_text(checksum)};
}

void verify_checksum(const Communicator& comm, const std::optional<StoredChecksum>& stored,
                     const AnyMatrix& matrix) {
  verify_any(comm, stored, matrix);
}

void verify_checksum(const Communicator& comm, const std::optional<StoredChecksum>& stored,
                     const AnyVectors& vectors) {
  verify_any(comm, stored, vectors);
}

#define INSTANTIATE(W) \
  template std::uint64_t checksum_of(const Communicator&, const HostMatrix<W>&);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE
#define INSTANTIATE(T) \
  template std::uint64_t checksum_of(const Communicator&, const HostVectors<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
