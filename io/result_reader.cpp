#include "io/files/damage_guard.hpp"
#include "io/formats/bytes/byte_stream.hpp"
#include "io/formats/hdf5/hdf5_layout.hpp"
#include "io/result_file.hpp"

namespace echelon {
namespace {

RunRecord record_of(const hdf5::Object& root) {
  return {root.text_attribute("echelon_version").value_or("unknown"),
          root.text_attribute("case").value_or(""),
          root.text_attribute("backend").value_or("unknown"),
          root.integer_attribute("ranks").value_or(0),
          root.integer_attribute("resumed_from").value_or(0)};
}

std::string answer_of(const hdf5::Object& root) {
  if (root.has_child("result")) return "/result";
  if (root.has_child("unconverged")) return "/unconverged";
  std::string note;
  return locate(root, "", Wanted::vectors, note);
}

ResultIndex index_of(const std::filesystem::path& file) {
  const StallLimit limit;
  const ByteStream readable(file);
  if (!hdf5::is_hdf5_file(file)) {
    throw bad_input(
        "it is not an HDF5 file\n  give a result of `echelon run`, or a vector from `echelon "
        "convert`");
  }
  const hdf5::Object root = hdf5::Object::root_of(file);
  ResultIndex index;
  if (is_result_file(root)) index.record = record_of(root);
  index.datasets.push_back(answer_of(root));
  if (const auto steps = root.find("steps"); steps && steps->is_group()) {
    for (const std::string& path : steps->descendants()) {
      if (path.ends_with("/result") && root.open(path).is_dataset()) index.datasets.push_back(path);
    }
  }
  return index;
}

}  // namespace

Holding holding_of(const std::filesystem::path& file) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(file, error);
  if (status.type() == std::filesystem::file_type::not_found) return Holding::nothing;
  if (error) return Holding::result;
  if (!std::filesystem::is_regular_file(status)) return Holding::something_else;
  const DamageGuard guard(file, "HDF5");
  const StallLimit limit;
  try {
    const hdf5::Object root = hdf5::Object::root_of(file);
    if (root.has_child("result")) return Holding::result;
    return is_result_file(root) ? Holding::partial_result : Holding::something_else;
  } catch (const hdf5::FailedSystemCall&) {
    return Holding::result;
  } catch (const Error&) {
    return hdf5::is_hdf5_file(file) ? Holding::result : Holding::something_else;
  }
}

ResultIndex read_result_index(const Communicator& comm, const std::filesystem::path& file) {
  const DamageGuard guard(file, "HDF5", comm.is_root());
  ResultIndex index;
  try {
    comm.agree([&] { index = index_of(file); });
  } catch (const Error& error) {
    throw error.at(file.string());
  }
  return index;
}

StoredResult read_result(const Communicator& comm, const std::filesystem::path& file,
                         const std::string& dataset) {
  const DamageGuard guard(file, "HDF5", comm.is_root());
  try {
    std::unique_ptr<OpenArrays> open;
    StoredResult result;
    comm.agree([&] {
      open = std::make_unique<OpenArrays>(open_arrays(file, dataset));
      if (!open->arrays.dense()) {
        throw bad_input(
            "it holds a sparse matrix, and no result\n  give a result of `echelon run`");
      }
      result.single_precision =
          hdf5::Dataset(open->group, open->arrays.values).is_single_precision();
    });
    result.vectors = read_dense(comm, open->group, open->arrays, NonFinite::keep);
    verify_checksum(comm, open->checksum, result.vectors);
    return result;
  } catch (const Error& error) {
    throw error.at(file.string());
  }
}

}  // namespace echelon
