#include <algorithm>
#include <limits>

#include "io/formats/hdf5/binsparse.hpp"
#include "io/hdf5/checksum.hpp"
#include "io/hdf5/skeleton.hpp"

namespace echelon {
namespace {

using hdf5::Element;

template <class T>
constexpr std::string_view value_type = is_complex<T> ? "complex[float64]" : "float64";

hdf5::Skeleton::Attribute descriptor(std::string_view format, std::string_view shape,
                                     Offset entries, std::string_view data_types) {
  return {"binsparse",
          fmt::format(R"({{"binsparse": {{"version": "0.1.0", "format": "{}", "shape": [{}], )"
                      R"("number_of_stored_values": {}, "data_types": {{{}}}}}, )"
                      R"("echelon": {{"format_version": {}}}}})",
                      format, shape, entries, data_types, matrix_format_version)};
}

// Writes item(0) to item(count - 1) from the position `first` of the dataset at byte `start`.
template <class T, class Item>
void write_items(SharedFile& file, std::int64_t start, Offset first, Offset count, Item item) {
  constexpr Offset piece = Offset{1} << 18U;
  HostArray<T> buffer;
  for (Offset done = 0; done < count; done += piece) {
    buffer.resize(std::min(piece, count - done));
    for (Offset k = 0; k < std::ssize(buffer); ++k) buffer[k] = static_cast<T>(item(done + k));
    file.local().write_at(start + (first + done) * Offset{sizeof(T)},
                          std::as_bytes(std::span(buffer)));
  }
}

template <class Index, class T>
void write_csr(const Communicator& comm, const std::filesystem::path& path,
               const HostMatrix<T>& matrix) {
  const Csr<T>& local = matrix.local;
  const Offset entries = comm.sum(local.nonzeros());
  const Offset first_entry = comm.sum_before(local.nonzeros());
  const GlobalIndex first_row = comm.sum_before(local.rows());
  const hdf5::Skeleton skeleton{
      {{"pointers_to_1", Element::int64, {matrix.rows() + 1}},
       {"indices_1", hdf5::element_of<Index>(), {entries}},
       {"values", Element::float64, {entries * parts_of<T>}}},
      {descriptor("CSR", fmt::format("{}, {}", matrix.rows(), matrix.columns()), entries,
                  fmt::format(R"("pointers_to_1": "int64", "indices_1": "int{}", "values": "{}")",
                              8 * sizeof(Index), value_type<T>)),
       checksum_attribute(checksum_of(comm, matrix))}};
  SharedFile file(comm, path);
  const std::vector<std::int64_t> starts = hdf5::lay_out(comm, file, skeleton);
  comm.agree([&] {
    const Offset closing_pointer = comm.rank() == comm.size() - 1 ? 1 : 0;
    write_items<Offset>(file, starts[0], first_row, local.rows() + closing_pointer,
                        [&](Offset row) { return first_entry + local.pointers[row]; });
    write_items<Index>(file, starts[1], first_entry, local.nonzeros(),
                       [&](Offset k) { return matrix.global_column(local.columns[k]); });
    file.local().write_at(starts[2] + first_entry * Offset{sizeof(T)},
                          std::as_bytes(std::span(local.values)));
  });
  file.commit();
}

}  // namespace

template <class T>
void write_binsparse(const Communicator& comm, const std::filesystem::path& file,
                     const HostMatrix<T>& matrix) {
  if (matrix.columns() <= std::numeric_limits<std::int32_t>::max()) {
    write_csr<std::int32_t>(comm, file, matrix);
  } else {
    write_csr<std::int64_t>(comm, file, matrix);
  }
}

template <class T>
void write_binsparse(const Communicator& comm, const std::filesystem::path& file,
                     const HostVectors<T>& vectors) {
  const GlobalIndex rows = vectors.layout.global_size();
  const int columns = vectors.columns;
  const hdf5::Skeleton skeleton{
      {{"values", Element::float64, {rows * columns * parts_of<T>}}},
      {descriptor(columns == 1 ? "DVEC" : "DMATR",
                  columns == 1 ? fmt::format("{}", rows) : fmt::format("{}, {}", rows, columns),
                  rows * columns, fmt::format(R"("values": "{}")", value_type<T>)),
       checksum_attribute(checksum_of(comm, vectors))}};
  SharedFile shared(comm, file);
  const std::int64_t start = hdf5::lay_out(comm, shared, skeleton)[0];
  const Offset first = comm.sum_before(std::ssize(vectors.values));
  comm.agree([&] {
    write_items<T>(shared, start, first, std::ssize(vectors.values), [&](Offset k) {
      return vectors.column(static_cast<int>(k % columns))[k / columns];
    });
  });
  shared.commit();
}

#define INSTANTIATE(T)                                                             \
  template void write_binsparse(const Communicator&, const std::filesystem::path&, \
                                const HostMatrix<T>&);                             \
  template void write_binsparse(const Communicator&, const std::filesystem::path&, \
                                const HostVectors<T>&);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
