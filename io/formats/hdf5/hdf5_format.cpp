#include <array>

#include "io/files/damage_guard.hpp"
#include "io/formats/bytes/byte_stream.hpp"
#include "io/formats/common/candidates.hpp"
#include "io/formats/common/dense.hpp"
#include "io/formats/common/foreign.hpp"
#include "io/formats/hdf5/hdf5_layout.hpp"
#include "io/formats/hdf5/hdf5_survey.hpp"

namespace echelon {
namespace {

constexpr std::array layouts{&binsparse_layout, &matlab_layout, &plain_layout};

// Null for anything but a group that holds a matrix.
const Hdf5Layout* layout_of(const hdf5::Object& group) {
  if (!group.is_group()) return nullptr;
  for (const Hdf5Layout* layout : layouts) {
    if (layout->recognises(group)) return layout;
  }
  return nullptr;
}

bool holds_vectors(const Hdf5Layout& layout, const hdf5::Object& group) {
  try {
    const StoredArrays arrays = layout.describe(group);
    return arrays.dense() || arrays.vector;
  } catch (const Error&) {
    return false;  // reported if this group is the one that gets read
  }
}

bool is_part_of_matrix(const hdf5::Object& root, const std::string& path) {
  const std::size_t slash = path.rfind('/');
  const hdf5::Object group = root.open(path.substr(0, slash));
  const Hdf5Layout* layout = layout_of(group);
  return layout != nullptr && layout->owns(group, path.substr(slash + 1));
}

// MATLAB's bookkeeping, its text, and its empty arrays, which store their shape.
bool is_matlab_extra(const hdf5::Object& object) {
  return object.path().starts_with("/#") || object.has_attribute("MATLAB_empty") ||
         object.text_attribute("MATLAB_class") == "char";
}

Candidates search(const hdf5::Object& root) {
  std::vector<std::string> paths = root.descendants();
  paths.insert(paths.begin(), root.path());
  Candidates found{
      .hint =
          "a sparse matrix is a Binsparse group, or one with the datasets `indptr`, `indices` and\n"
          "  `data` and the attribute `shape`; a case can name others with `pointers`, `indices` "
          "and `values`"};
  for (const std::string& path : paths) {
    const StallLimit limit;
    const hdf5::Object object = root.open(path);
    if (is_matlab_extra(object)) continue;
    if (const Hdf5Layout* layout = layout_of(object)) {
      (holds_vectors(*layout, object) ? found.vectors : found.matrices).push_back(path);
    } else if (hdf5::is_number_array(object) && !is_part_of_matrix(root, path)) {
      found.vectors.push_back(path);
    }
  }
  return found;
}

bool recognises_hdf5(const FileSample& sample) {
  const DamageGuard guard(sample.file, "HDF5");
  return hdf5::is_hdf5_file(sample.file);
}

FileContent read_arrays(const Communicator& comm, const OpenArrays& open, Log& log) {
  const StoredArrays& arrays = open.arrays;
  if (arrays.dense()) {
    AnyVectors vectors = read_dense(comm, open.group, arrays, NonFinite::refuse);
    verify_checksum(comm, open.checksum, vectors);
    return vectors;
  }
  AnyMatrix stored = arrays.pointers.empty() ? read_coordinates(comm, open.group, arrays, log)
                                             : read_compressed(comm, open.group, arrays, log);
  verify_checksum(comm, open.checksum, stored);
  const auto finish = [&](auto& matrix) -> FileContent {
    if (arrays.vector) return AnyVectors(as_vectors(comm, matrix));
    if (arrays.symmetry == Symmetry::general) return AnyMatrix(std::move(matrix));
    return AnyMatrix(add_other_triangle(comm, arrays, std::move(matrix)));
  };
  return std::visit(finish, stored);
}

constexpr const char* octave_mark = "OCTAVE_NEW_FORMAT";

// Julia and Octave wrap a sparse matrix in structures of their own.
std::optional<Error> foreign_hdf5(const std::filesystem::path& file, const hdf5::Object& root) {
  if (std::optional<Error> julia = foreign_format(ByteStream(file).head())) return julia;
  for (const std::string& path : root.descendants()) {
    if (root.open(path).has_attribute(octave_mark)) return octave_file();
  }
  return std::nullopt;
}

// Both store a table by columns, so HDF5 shows its axes reversed.
bool has_reversed_axes(const std::filesystem::path& file, const hdf5::Object& root,
                       const std::string& path) {
  return hdf5::Dataset(root, path).shape().size() == 2 &&
         (root.open(path.substr(0, path.rfind('/') + 1)).has_attribute(octave_mark) ||
          is_julia_file(ByteStream(file).head()));
}

std::string locate_or_name_format(const FileObject& source, Wanted wanted, std::string& note) {
  const hdf5::Object root = hdf5::Object::root_of(source.file);
  std::string path;
  try {
    path = locate(root, source.path, wanted, note);
  } catch (const Error& error) {
    if (error.code() != ExitCode::bad_input) throw;
    const std::optional<Error> foreign = foreign_hdf5(source.file, root);
    if (!foreign) throw;
    throw bad_input("{}\n  as plain HDF5, {}", foreign->what(), error.what());
  }
  // The only plain array of such a file is likely to be the right-hand side.
  if (wanted == Wanted::vectors || !source.path.empty() || root.open(path).is_group()) return path;
  if (const std::optional<Error> foreign = foreign_hdf5(source.file, root)) {
    throw bad_input("{}\n  its dense array can be read as it is, with the path {}", foreign->what(),
                    listed({path}));
  }
  return path;
}

std::string how_stored(const OpenArrays& open) {
  const StoredArrays& arrays = open.arrays;
  std::string how = open.group.path() == "/" ? "" : listed({open.group.path()});
  if (arrays.dense()) {
    add_clause(how, listed({arrays.values}));
    const bool by_rows = arrays.kind == StoredArrays::Kind::dense_rows;
    if (arrays.columns > 1) add_clause(how, by_rows ? "dense by rows" : "dense by columns");
  } else if (arrays.pointers.empty()) {
    add_clause(how, "coordinates");
  } else {
    add_clause(how, arrays.by_columns() ? "CSC" : "CSR");
    if (arrays.unlabelled) how += " (assumed: for CSC, add `format: csc`)";
  }
  add_clause(how, mirroring_text(arrays.symmetry));
  return how;
}

std::unique_ptr<OpenArrays> open_source(const Communicator& comm, const FileObject& source,
                                        Wanted wanted, Log& log) {
  std::string path = source.path;
  std::string note;
  comm.agree([&] {
    const StallLimit limit;
    if (!comm.is_root() || (source.arrays && !source.arrays->pointers.empty())) return;
    path = locate_or_name_format(source, wanted, note);
  });
  comm.broadcast(path);

  std::unique_ptr<OpenArrays> open;
  comm.agree(
      [&] { open = std::make_unique<OpenArrays>(open_arrays(source.file, path, source.arrays)); });
  for (const std::string& text : {note, open->arrays.note}) {
    if (!text.empty()) log.note(printable(text));
  }
  return open;
}

FileRead read_hdf5_file(const Communicator& comm, const FileObject& source, Wanted wanted,
                        Log& log) {
  const DamageGuard guard(source.file, "HDF5", comm.is_root());
  const std::unique_ptr<OpenArrays> open = open_source(comm, source, wanted, log);
  return {read_arrays(comm, *open, log), how_stored(*open)};
}

}  // namespace

const FileFormat hdf5_format{"HDF5", recognises_hdf5, read_hdf5_file};

std::optional<Survey> survey_hdf5(const Communicator& comm, const FileObject& source, Wanted wanted,
                                  Offset scan_above, Log& log) {
  const DamageGuard guard(source.file, "HDF5", comm.is_root());
  Log held_back;  // a file that is then read gives its notes itself
  const std::unique_ptr<OpenArrays> open = open_source(comm, source, wanted, held_back);
  const StoredArrays& arrays = open->arrays;
  if (arrays.dense()) return survey_dense(comm, open->group, arrays);
  if (arrays.pointers.empty() || !arrays.lines.empty() || arrays.vector ||
      arrays.symmetry != Symmetry::general) {
    return std::nullopt;
  }
  const Survey survey = survey_compressed(comm, open->group, arrays, scan_above, log);
  if (survey.scanned) {
    for (const std::string& note : held_back.notices()) log.note(note);
  }
  return survey;
}

OpenArrays open_arrays(const std::filesystem::path& file, const std::string& path,
                       const std::optional<NamedArrays>& names) {
  const StallLimit limit;
  hdf5::Object root = hdf5::Object::root_of(file);
  hdf5::Object object = root.open(path);
  if (names) return {describe_named(object, *names), std::move(object)};
  std::optional<StoredChecksum> checksum;
  if (const auto text = object.text_attribute(checksum_name)) checksum = {object.path(), *text};
  const Hdf5Layout* layout = layout_of(object);
  if (layout != nullptr) return {layout->describe(object), std::move(object), checksum};
  StoredArrays arrays = describe_dataset(root, path);
  if (arrays.kind == StoredArrays::Kind::dense_rows &&
      has_reversed_axes(file, root, object.path())) {
    arrays.kind = StoredArrays::Kind::dense_columns;
    std::swap(arrays.rows, arrays.columns);
  }
  return {std::move(arrays), std::move(root), checksum};
}

bool is_result_file(const hdf5::Object& root) {
  if (!root.has_attribute("echelon_version")) return false;
  const std::int64_t version = root.integer_attribute("format_version").value_or(0);
  if (version > result_format_version) {
    throw bad_input("format_version is {}, and this Echelon reads up to {}\n  use a newer Echelon",
                    version, result_format_version);
  }
  return version > 0;
}

std::string locate(const hdf5::Object& root, const std::string& path, Wanted wanted,
                   std::string& note) {
  const bool result_file = is_result_file(root);
  if (path.empty() && result_file) {
    if (root.has_child("result")) return "/result";
    search(root).refuse("it has no /result: the run that wrote it did not succeed");
  }
  if (path.empty()) return search(root).choose("", wanted, note);
  const std::optional<hdf5::Object> object = root.find(path);
  if (!object) search(root).refuse(fmt::format("it has no {}", path));
  if (object->is_group() && layout_of(*object) == nullptr) {
    search(root).refuse(fmt::format("the group {} is not a matrix", object->path()));
  }
  return object->path();
}

void check_values(const hdf5::Dataset& values, const StoredArrays& arrays,
                  const hdf5::Dataset& indices) {
  const int parts = arrays.interleaved && !values.is_complex() ? 2 : 1;
  check_length(values, (arrays.iso ? 1 : indices.size()) * parts,
               arrays.iso ? "one value for all entries" : "a value for each of " + indices.path());
}

void check_length(const hdf5::Dataset& dataset, std::int64_t length, std::string_view reason) {
  const auto& shape = dataset.shape();
  if (shape.size() == 2 && shape[0] != 1 && shape[1] != 1) {
    throw bad_input("{} is {} x {}\n  it must have one dimension", dataset.path(), shape[0],
                    shape[1]);
  }
  if (dataset.size() != length) {
    throw bad_input("{} has {} numbers\n  it must have {}: {}", dataset.path(), dataset.size(),
                    length, reason);
  }
}

}  // namespace echelon
