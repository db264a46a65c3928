#include "io/checkpoint/reader.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/host_array.hpp"
#include "io/checkpoint/page_plan.hpp"
#include "io/hdf5/object.hpp"

namespace echelon {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t pages_read_at_once = 1024;

// Integers lie in HDF5's own records, which have checksums. Strings do not, so none is read until
// the whole file has been checked.
std::optional<CheckpointLabel> label_in(const hdf5::Object& root) {
  const auto version = root.integer_attribute("format_version");
  const auto series = root.integer_attribute("checkpoint_series");
  if (!version || !series) return std::nullopt;
  return CheckpointLabel{*version, {*series, root.integer_attribute("later_files").value_or(0)}};
}

template <class T>
T required(std::optional<T> attribute) {
  if (!attribute) throw bad_input("an attribute is missing");
  return *std::move(attribute);
}

CheckpointHeader header_in(const hdf5::Object& root) {
  CheckpointHeader header{.series = required(label_in(root)).series,
                          .repeat = required(root.integer_attribute("repeat")),
                          .iteration = required(root.integer_attribute("iteration")),
                          .resolved_case = required(root.text_attribute("case")),
                          .echelon_version = required(root.text_attribute("echelon_version")),
                          .reproducible = root.integer_attribute("reproducible").value_or(1) != 0};
  const std::int64_t steps = required(root.integer_attribute("steps"));
  for (std::int64_t k = 0; k < steps; ++k) {
    const auto of_result = [&](std::string_view what) {
      return root.integer_attribute(fmt::format("result_{}_{}", what, k)).value_or(0);
    };
    header.steps.push_back(
        {parse_fingerprint(required(root.text_attribute(fmt::format("fingerprint_{}", k)))),
         root.text_attribute(fmt::format("report_{}", k)).value_or(""),
         {of_result("rows"), of_result("columns"), of_result("complex") != 0}});
  }
  return header;
}

std::int64_t start_of(const hdf5::Object& dataset) {
  return static_cast<std::int64_t>(H5Dget_offset(dataset.id()));
}

Error failure_to_open() {
  return machine_error("cannot open it: {}", std::generic_category().message(errno));
}

bool is_plain_file(const fs::path& file) {
  struct stat facts {};
  if (::stat(file.c_str(), &facts) != 0) throw failure_to_open();
  return S_ISREG(facts.st_mode);
}

// Bad input from here means that the bytes are wrong.
template <class Look>
auto look_into(const fs::path& file, Look look) {
  try {
    return look(hdf5::Object::root_of(file));
  } catch (const hdf5::FailedSystemCall& error) {
    throw Error(ExitCode::machine, error.what());
  }
}

std::int64_t checksum_start_in(const hdf5::Object& root) {
  if (!label_in(root)) throw bad_input("Echelon did not write it");
  return start_of(root.open(checksum_path));
}

}  // namespace

std::optional<CheckpointLabel> label_of(const fs::path& file) {
  if (!is_plain_file(file)) return std::nullopt;
  try {
    return look_into(file, label_in);
  } catch (const Error& error) {
    if (error.code() == ExitCode::machine) throw;
    return std::nullopt;
  }
}

// Only rank 0 judges the file's form. A rank that finds another has a fault of its own.
CheckpointReader::CheckpointReader(const Communicator& comm, fs::path file)
    : comm_(comm), file_(std::move(file)) {
  std::int64_t length = 0;
  std::int64_t checksum_start = 0;
  comm.agree([&] {
    if (!comm.is_root()) return;
    if (!is_plain_file(file_)) throw bad_input("it is not a file");
    length = open();
    checksum_start = look_into(file_, checksum_start_in);
    if (length % page_bytes != 0 || checksum_start < 0 ||
        checksum_start > length - std::int64_t{sizeof(std::uint64_t)}) {
      throw bad_input("its length is wrong");
    }
  });
  comm.broadcast(length);
  comm.broadcast(checksum_start);
  comm.agree([&] {
    if (comm.is_root() || open() == length) return;
    throw machine_error("rank {} finds another length than rank 0", comm.rank());
  });
  verify(length, checksum_start);
  comm.agree([&] {
    try {
      read_index();
    } catch (const Error& error) {
      throw machine_error("it is whole, but rank {} failed on it: {}", comm.rank(), error.what());
    }
  });
}

// Returns the file's length.
std::int64_t CheckpointReader::open() {
  descriptor_ = Descriptor(file_, O_RDONLY);
  const std::int64_t length =
      descriptor_.is_open() ? ::lseek(descriptor_.number(), 0, SEEK_END) : -1;
  if (length < 0) throw failure_to_open();
  return length;
}

// Each rank takes an equal share of the pages.
void CheckpointReader::verify(std::int64_t length, std::int64_t checksum_start) const {
  const std::int64_t pages = length / page_bytes;
  const std::int64_t last = pages * (comm_.rank() + 1) / comm_.size();
  std::uint64_t stored = 0;
  std::uint64_t sum = 0;
  comm_.agree([&] {
    read_exactly(descriptor_, checksum_start, std::as_writable_bytes(std::span(&stored, 1)));
    HostArray<std::byte> buffer;
    for (std::int64_t page = pages * comm_.rank() / comm_.size(); page < last;
         page += pages_read_at_once) {
      const std::int64_t offset = page * page_bytes;
      buffer.resize(std::min(pages_read_at_once, last - page) * page_bytes);
      read_exactly(descriptor_, offset, buffer);
      // The checksum's own bytes count as zeros.
      for (std::int64_t k = 0; k < std::int64_t{sizeof stored}; ++k) {
        const std::int64_t place = checksum_start + k - offset;
        if (place >= 0 && place < std::ssize(buffer)) buffer[place] = std::byte{0};
      }
      sum += checksum_of_pages(offset, buffer);
    }
  });
  sum = comm_.sum(sum);
  comm_.agree([&] {
    if (sum != stored) throw bad_input("its content does not match its checksum");
  });
}

void CheckpointReader::read_index() {
  const hdf5::Object root = hdf5::Object::root_of(file_);
  header_ = header_in(root);
  const std::string numbers_prefix = fmt::format("{}/", numbers_group);
  for (const std::string& path : root.descendants()) {
    const hdf5::Object object = root.open(path);
    if (!object.is_dataset()) continue;
    const Array array{start_of(object),
                      static_cast<std::int64_t>(H5Dget_storage_size(object.id()))};
    arrays_[path] = array;
    if (!path.starts_with(numbers_prefix)) continue;
    std::vector<double>& values = numbers_[path.substr(numbers_prefix.size())];
    values.resize(array.bytes / sizeof(double));
    read_exactly(descriptor_, array.start, std::as_writable_bytes(std::span(values)));
  }
}

void CheckpointReader::read_column(const std::string& path, const StateVectors& vectors, int column,
                                   std::byte* rows) const {
  const auto found = arrays_.find(path);
  const std::int64_t column_bytes = stored_column_bytes(vectors);
  if (found == arrays_.end() || found->second.bytes != vectors.columns * column_bytes) {
    throw bad_input("{} is missing or has another size\n  start afresh with `restart: never`",
                    path);
  }
  const auto entry = static_cast<std::int64_t>(vectors.entry_bytes);
  const std::int64_t start = found->second.start + column * column_bytes;
  try {
    for (const Layout::Range& range : vectors.layout->ranges()) {
      read_exactly(descriptor_, start + range.begin * entry,
                   {rows + range.local_begin * entry,
                    static_cast<std::size_t>((range.end - range.begin) * entry)});
    }
  } catch (const Error& error) {
    throw error.at(file_.string());
  }
}

SavedState CheckpointReader::state(Device& device) const {
  const auto load = [this, &device](const StateVectors& vectors) {
    comm_.agree([&] {
      const std::string path = fmt::format("{}/{}", vectors_group, vectors.name);
      HostArray<std::byte> rows(vectors.layout->local_size() * vectors.entry_bytes);
      for (int c = 0; c < vectors.columns; ++c) {
        read_column(path, vectors, c, rows.data());
        if (rows.empty()) continue;
        device.upload(vectors.data + c * vectors.stride_bytes, rows.data(), rows.size());
      }
    });
  };
  return {numbers_, load};
}

void CheckpointReader::load_result(const StateVectors& vectors) const {
  comm_.agree([&] {
    for (int c = 0; c < vectors.columns; ++c) {
      read_column(vectors.name, vectors, c, vectors.data + c * vectors.stride_bytes);
    }
  });
}

}  // namespace echelon
