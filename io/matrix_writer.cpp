#include "io/files/shared_file.hpp"
#include "io/formats/common/fields.hpp"
#include "io/formats/hdf5/binsparse.hpp"
#include "io/formats/text/matrix_market_writer.hpp"
#include "io/matrix_file.hpp"
#include "solvers/sparse/assemble.hpp"

namespace echelon {
namespace {

enum class OutputFormat { binsparse, matrix_market };

OutputFormat format_of(const std::filesystem::path& file) {
  const std::string ending = lower_case(file.extension().string());
  if (ending == ".h5" || ending == ".hdf5") return OutputFormat::binsparse;
  if (ending == ".mtx") return OutputFormat::matrix_market;
  throw Error(ExitCode::bad_input,
              "the name does not say which format to write\n"
              "  end it in .h5 for HDF5, or .mtx for Matrix Market",
              true)
      .at(file.string());
}

template <class T>
const Layout& rows_of(const HostMatrix<T>& matrix) {
  return matrix.row_layout;
}

template <class T>
const Layout& rows_of(const HostVectors<T>& vectors) {
  return vectors.layout;
}

template <class Held>
void write(const Communicator& comm, const std::filesystem::path& file, const Held& held) {
  const bool in_order = rows_of(held).contiguous();
  Held moved;
  if (!in_order) moved = redistribute(comm, held, Layout::even(comm, rows_of(held).global_size()));
  if (format_of(file) == OutputFormat::binsparse) {
    write_binsparse(comm, file, in_order ? held : moved);
  } else {
    write_matrix_market(comm, file, in_order ? held : moved);
  }
}

template <class T>
std::string describe(const Communicator& comm, const HostMatrix<T>& matrix) {
  return fmt::format("a {} {} x {} matrix with {} nonzeros", is_complex<T> ? "complex" : "real",
                     matrix.rows(), matrix.columns(), comm.sum(matrix.local.nonzeros()));
}

template <class T>
std::string describe(const Communicator& /*comm*/, const HostVectors<T>& vectors) {
  return fmt::format("{} {} vector{} of length {}", vectors.columns,
                     is_complex<T> ? "complex" : "real", vectors.columns == 1 ? "" : "s",
                     vectors.layout.global_size());
}

template <class Visit>
auto visit_content(const FileContent& content, Visit visit) {
  return std::visit([&](const auto& any) { return std::visit(visit, any); }, content);
}

}  // namespace

void check_output(const Communicator& comm, const std::filesystem::path& file) {
  format_of(file);
  check_writable(comm, file);
}

void write_content(const Communicator& comm, const std::filesystem::path& file,
                   const FileContent& content) {
  visit_content(content, [&](const auto& held) { write(comm, file, held); });
}

std::string describe_content(const Communicator& comm, const FileContent& content) {
  return visit_content(content, [&](const auto& held) { return describe(comm, held); });
}

}  // namespace echelon
