#include "io/formats/common/foreign.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "io/formats/bytes/line_reader.hpp"
#include "io/formats/common/fields.hpp"
#include "options/yaml/numbers.hpp"

namespace echelon {
namespace {

struct ForeignFormat {
  std::string_view signature;
  std::string_view name;
  std::string_view conversion;
};

constexpr ForeignFormat jld{
    "Julia data file (HDF5)", "a JLD file from Julia",
    R"(julia -e 'using JLD, SparseArrays, MatrixMarket; mmwrite("A.mtx", load("FILE", "A"))')"};
constexpr ForeignFormat jld2{
    "HDF5-based Julia Data Format", "a JLD2 file from Julia",
    R"(julia -e 'using JLD2, SparseArrays, MatrixMarket; mmwrite("A.mtx", JLD2.load("FILE", "A"))')"};
constexpr ForeignFormat octave{"Octave-1-", "in one of Octave's own formats",
                               R"(octave --eval 'load FILE; save -v7 converted.mat')"};

constexpr auto foreign_formats = std::to_array<ForeignFormat>({
    jld,
    jld2,
    octave,
    {"7JL", "a serialised Julia value",
     R"(julia -e 'using Serialization, SparseArrays, MatrixMarket; mmwrite("A.mtx", deserialize("FILE"))')"},
    {{"X\n\0\0\0", 5},
     "an RDS file from R",
     R"(Rscript -e 'library(Matrix); writeMM(readRDS("FILE"), "A.mtx")')"},
    {"RDX3\nX", "an RData file from R",
     R"(Rscript -e 'library(Matrix); load("FILE"); writeMM(A, "A.mtx")')"},
    {"%%NVAMGBinary", "in AmgX's binary format",
     "AMGX_write_system(A, b, x, \"A.mtx\"), with matrix_writer=matrixmarket"},
    {"Mat Object:", "a matrix as PETSc prints it", "-ksp_view_mat binary:A.petsc"},
});

Error not_read(std::string_view name, std::string_view conversion) {
  return bad_input("it is {}, which Echelon does not read\n  convert it with: {}", name,
                   conversion);
}

// Three numbers a line, of which the first two are indices. Returns the least of those.
std::optional<std::int64_t> triplet_base(const std::vector<std::string>& lines) {
  std::optional<std::int64_t> least;
  for (std::string line : lines) {
    std::ranges::replace(line, ',', ' ');
    Fields fields(line);
    if (fields.at_end()) continue;
    const std::int64_t row = parse_integer(fields.word()).value_or(-1);
    const std::int64_t column = parse_integer(fields.word()).value_or(-1);
    if (row < 0 || column < 0 || fields.word().empty() || !fields.at_end()) return std::nullopt;
    least = std::min({least.value_or(1), row, column});
  }
  return least;
}

}  // namespace

std::optional<Error> foreign_format(std::string_view head) {
  for (const ForeignFormat& format : foreign_formats) {
    if (head.starts_with(format.signature)) return not_read(format.name, format.conversion);
  }
  return std::nullopt;
}

bool is_julia_file(std::string_view head) {
  return head.starts_with(jld.signature) || head.starts_with(jld2.signature);
}

Error octave_file() { return not_read(octave.name, octave.conversion); }

Error bare_columns_as_matrix(std::string_view head) {
  constexpr std::size_t lines_tried = 200;
  const std::vector<std::string> lines = first_lines(head, lines_tried);
  OctaveWatch watch;
  for (const std::string& line : lines) watch.see(line);
  if (watch.seen()) return octave_file();
  constexpr std::string_view load =
      R"(python3 -c 'import numpy as n, scipy.sparse as s; t = n.loadtxt((l.replace(",", " ") for l in open("FILE")), comments=["#", "%"], ndmin=2); )";
  if (const std::optional<std::int64_t> base = triplet_base(lines)) {
    return bad_input(
        "it looks like triplets of row, column and value, which state no shape and no first index\n"
        "  if they count from {1}, convert it with: {0}"
        "i, j = t[:, :2].T.astype(int) - {1}; s.save_npz(\"A.npz\", s.coo_matrix((t[:, 2], (i, "
        "j))))'",
        load, *base);
  }
  return bad_input(
      "unknown format: bare columns of numbers could be rows, or indices and values\n"
      "  if they are the matrix's rows, convert it with: {}s.save_npz(\"A.npz\", s.csr_matrix(t))'",
      load);
}

void OctaveWatch::see(std::string_view line) {
  const bool after_name = std::exchange(after_name_, line.starts_with("# name: "));
  if (seen() && line.starts_with("# ndims: ")) throw octave_file();
  constexpr std::string_view label = "# type: ";
  if (!after_name || !line.starts_with(label)) return;
  const std::string_view type = line.substr(label.size(), line.find('\r') - label.size());
  if (++variables_ == 1 && (type == "matrix" || type == "scalar")) return;
  throw bad_input(
      "it is Octave's text format with {}, which Echelon does not read\n  convert it with: {}",
      variables_ == 1 ? "the type " + excerpt(type) : "several variables", octave.conversion);
}

}  // namespace echelon
