#include <array>

#include "io/formats/bytes/byte_stream.hpp"
#include "io/formats/common/dense.hpp"
#include "io/formats/common/fields.hpp"
#include "io/formats/common/foreign.hpp"
#include "io/formats/common/format.hpp"
#include "io/lone_triangle.hpp"
#include "io/matrix_file.hpp"

namespace echelon {
namespace {

// Those with a signature come first, and the least demanding last.
constexpr std::array formats{&hdf5_format,          &matlab5_format, &npy_format,
                             &npz_format,           &petsc_format,   &tar_format,
                             &matrix_market_format, &hypre_format,   &harwell_boeing_format,
                             &text_columns_format};

std::size_t recognise(const FileSample& sample) {
  if (sample.head.empty()) throw bad_input("it is empty\n  copy or write it again");
  if (const std::optional<Error> foreign = foreign_format(sample.head);
      foreign && !is_julia_file(sample.head)) {
    throw Error(*foreign);
  }
  std::string known;
  for (std::size_t i = 0; i < formats.size(); ++i) {
    if (formats[i]->recognises(sample)) return i;
    known += fmt::format("{}{}", i == 0 ? "" : ", ", formats[i]->name);
  }
  if (const std::optional<Error> julia = foreign_format(sample.head)) throw Error(*julia);
  if (sample.head.starts_with("\x89HDF") || sample.head.starts_with("MATLAB 7.3")) {
    throw bad_input(
        "it is an HDF5 file that is compressed or damaged\n  unpack it, or copy it again");
  }
  throw bad_input("unknown format: it starts with {}\n  save it as one of: {}",
                  excerpt(sample.head.substr(0, sample.head.find_first_of("\r\n"))), known);
}

void reshape(const Communicator& comm, FileContent& content, Wanted wanted) {
  const auto to_matrix = [&](const auto& vectors) { return AnyMatrix(as_matrix(comm, vectors)); };
  const auto to_vectors = [&](const auto& matrix) { return AnyVectors(as_vectors(comm, matrix)); };
  if (const auto* vectors = std::get_if<AnyVectors>(&content)) {
    if (wanted == Wanted::matrix) content = std::visit(to_matrix, *vectors);
  } else if (wanted == Wanted::vectors) {
    content = std::visit(to_vectors, std::get<AnyMatrix>(content));
  }
}

void check_options(const FileObject& source, const FileFormat& format) {
  if (source.arrays && &format != &hdf5_format) {
    throw bad_input(
        "it is a {} file, which has no datasets\n  leave their names, `format` and `shape` out",
        format.name);
  }
  if (source.scalar && &format != &petsc_format && &format != &hypre_format) {
    throw bad_input("it is a {} file, which says what its numbers are\n  leave `scalar` out",
                    format.name);
  }
}

FileRead read(const Communicator& comm, const FileObject& source, Wanted wanted, Log& log) {
  try {
    std::size_t format = 0;
    std::string how;
    comm.agree([&] {
      if (!comm.is_root()) return;
      ByteStream bytes(source.file);
      format = recognise({source.file, bytes.head()});
      check_options(source, *formats[format]);
      how = formats[format]->name;
      add_clause(how, bytes.compression());
    });
    comm.broadcast(format);
    const Symmetry symmetry = source.symmetry.value_or(Symmetry::general);
    if (symmetry != Symmetry::general) wanted = Wanted::matrix;
    FileRead taken = formats[format]->read(comm, source, wanted, log);
    reshape(comm, taken.content, wanted);
    add_clause(how, taken.how);
    if (symmetry != Symmetry::general) {
      std::visit([&](auto& matrix) { matrix = with_both_triangles(comm, matrix, symmetry); },
                 std::get<AnyMatrix>(taken.content));
      add_clause(how, fmt::format("taken as {}", mirroring_text(symmetry)));
    }
    return {std::move(taken.content), how};
  } catch (const Error& error) {
    log.status({});
    throw error.at(source.file.string());
  }
}

template <class Content>
Content content_as(FileRead taken, std::string* how) {
  if (how != nullptr) *how = taken.how;
  return std::get<Content>(std::move(taken.content));
}

}  // namespace

AnyMatrix read_matrix(const Communicator& comm, const FileObject& source, Log& log,
                      std::string* how) {
  return content_as<AnyMatrix>(read(comm, source, Wanted::matrix, log), how);
}

AnyVectors read_vectors(const Communicator& comm, const FileObject& source, Log& log,
                        std::string* how) {
  return content_as<AnyVectors>(read(comm, source, Wanted::vectors, log), how);
}

void check_format(const Communicator& comm, const FileObject& source) {
  try {
    comm.agree([&] {
      if (!comm.is_root()) return;
      check_options(source, *formats[recognise({source.file, ByteStream(source.file).head()})]);
    });
  } catch (const Error& error) {
    throw error.at(source.file.string());
  }
}

FileContent read_content(const Communicator& comm, const FileObject& source, Log& log) {
  return read(comm, source, Wanted::either, log).content;
}

}  // namespace echelon
