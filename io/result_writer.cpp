#include <cstring>

#include "io/formats/hdf5/hdf5_layout.hpp"
#include "io/hdf5/checksum.hpp"
#include "io/hdf5/skeleton.hpp"
#include "io/result_file.hpp"

namespace echelon {
namespace {

// This rank's rows of one dataset, as they will stand in the file.
struct OwnRows {
  Layout layout;
  std::int64_t row_bytes;
  HostArray<std::byte> bytes;
};

template <class T>
OwnRows by_rows(const HostVectors<T>& vectors) {
  OwnRows own{vectors.layout, vectors.columns * std::int64_t{sizeof(T)},
              HostArray<std::byte>(vectors.values.size() * sizeof(T))};
  std::byte* next = own.bytes.data();
  for (std::size_t row = 0; row < vectors.rows(); ++row) {
    for (int c = 0; c < vectors.columns; ++c, next += sizeof(T)) {
      std::memcpy(next, &vectors.column(c)[row], sizeof(T));
    }
  }
  return own;
}

void write_rows(PartialFile& file, std::int64_t start, const OwnRows& own) {
  for (const Layout::Range& range : own.layout.ranges()) {
    file.write_at(start + range.begin * own.row_bytes,
                  std::span(own.bytes).subspan(range.local_begin * own.row_bytes,
                                               (range.end - range.begin) * own.row_bytes));
  }
}

}  // namespace

struct ResultWriter::Parts {
  const Communicator& comm;
  std::filesystem::path file;
  hdf5::Skeleton skeleton;
  std::vector<OwnRows> contents;
};

// Nothing is on disk before commit, so even a job that is killed leaves nothing behind.
ResultWriter::ResultWriter(const Communicator& comm, const std::filesystem::path& file)
    : parts_(std::make_unique<Parts>(Parts{comm, file})) {}

ResultWriter::~ResultWriter() = default;

template <class T>
void ResultWriter::add(const std::string& dataset, const HostVectors<T>& vectors) {
  const Communicator& comm = parts_->comm;
  std::vector<std::int64_t> shape{vectors.layout.global_size()};
  if (vectors.columns != 1) shape.push_back(vectors.columns);
  // One long write a rank suits a parallel file system better than many short ones.
  const bool in_order = vectors.layout.contiguous();
  HostVectors<T> moved;
  if (!in_order) moved = redistribute(comm, vectors, Layout::even(comm, shape[0]));
  const hdf5::Skeleton::Attribute checksum = checksum_attribute(checksum_of(comm, vectors));
  comm.agree([&] {
    parts_->contents.push_back(by_rows(in_order ? vectors : moved));
    parts_->skeleton.datasets.push_back({dataset, hdf5::element_of<T>(), shape, {checksum}});
  });
}

void ResultWriter::commit(const RunRecord& record) {
  const Communicator& comm = parts_->comm;
  parts_->skeleton.attributes = {{"format_version", result_format_version},
                                 {"case", record.resolved_case},
                                 {"echelon_version", record.echelon_version},
                                 {"backend", record.backend},
                                 {"ranks", record.ranks},
                                 {"resumed_from", record.resumed_from}};
  SharedFile file(comm, parts_->file);
  const std::vector<std::int64_t> starts = hdf5::lay_out(comm, file, parts_->skeleton);
  comm.agree([&] {
    for (std::size_t i = 0; i < starts.size(); ++i) {
      write_rows(file.local(), starts[i], parts_->contents[i]);
    }
  });
  file.commit();
}

#define INSTANTIATE(T) template void ResultWriter::add(const std::string&, const HostVectors<T>&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
