#include "io/formats/text/matrix_market_writer.hpp"

#include <array>
#include <charconv>

#include "io/files/shared_file.hpp"

namespace echelon {
namespace {

constexpr std::size_t longest_number = 25;  // -2.2250738585072014e-308 and a space

template <class Number>
void put(std::string& text, Number number, char after) {
  if constexpr (is_complex<Number>) {
    put(text, number.re, ' ');
    put(text, number.im, after);
  } else {
    std::array<char, longest_number> digits;
    const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
    text.append(digits.data(), end - digits.data());
    text += after;
  }
}

template <class T>
void write_header(const Communicator& comm, SharedFile& file, std::string_view storage,
                  std::string_view sizes) {
  const std::string header = fmt::format("%%MatrixMarket matrix {} {} general\n{}\n", storage,
                                         is_complex<T> ? "complex" : "real", sizes);
  file.append(comm.is_root() ? header : "");
}

}  // namespace

template <class T>
void write_matrix_market(const Communicator& comm, const std::filesystem::path& file,
                         const HostMatrix<T>& matrix) {
  const Csr<T>& local = matrix.local;
  SharedFile shared(comm, file);
  write_header<T>(
      comm, shared, "coordinate",
      fmt::format("{} {} {}", matrix.rows(), matrix.columns(), comm.sum(local.nonzeros())));
  std::string text;
  comm.agree([&] {
    // Room that is never touched costs nothing, and growing would copy everything.
    const std::size_t position = fmt::format("{} {} ", matrix.rows(), matrix.columns()).size();
    text.reserve(local.nonzeros() * (position + parts_of<T> * longest_number));
    matrix.row_layout.for_each([&](LocalIndex row, GlobalIndex global_row) {
      for (Offset k = local.pointers[row]; k < local.pointers[row + 1]; ++k) {
        put(text, global_row + 1, ' ');
        put(text, matrix.global_column(local.columns[k]) + 1, ' ');
        put(text, local.values[k], '\n');
      }
    });
  });
  shared.append(text);
  shared.commit();
}

template <class T>
void write_matrix_market(const Communicator& comm, const std::filesystem::path& file,
                         const HostVectors<T>& vectors) {
  SharedFile shared(comm, file);
  write_header<T>(comm, shared, "array",
                  fmt::format("{} {}", vectors.layout.global_size(), vectors.columns));
  for (int c = 0; c < vectors.columns; ++c) {
    std::string text;
    comm.agree([&] {
      for (const T& value : vectors.column(c)) put(text, value, '\n');
    });
    shared.append(text);
  }
  shared.commit();
}

#define INSTANTIATE(T)                                                                 \
  template void write_matrix_market(const Communicator&, const std::filesystem::path&, \
                                    const HostMatrix<T>&);                             \
  template void write_matrix_market(const Communicator&, const std::filesystem::path&, \
                                    const HostVectors<T>&);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
