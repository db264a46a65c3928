#include "io/hdf5/checksum.hpp"

#include "solvers/sparse/matrix_hash.hpp"
#include "solvers/sparse/summary.hpp"

namespace echelon {
namespace {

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
  return MatrixHasher(comm, matrix).of(comm, matrix);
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
