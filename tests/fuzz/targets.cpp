#include "tests/fuzz/targets.hpp"

#include "io/formats/binary/numpy.hpp"
#include "io/formats/binary/parsers.hpp"
#include "io/formats/common/foreign.hpp"
#include "io/formats/common/stored_arrays.hpp"
#include "io/formats/text/hypre.hpp"
#include "io/formats/text/matrix_market_parser.hpp"
#include "io/formats/text/parsers.hpp"
#include "options/table/edits.hpp"
#include "options/yaml/numbers.hpp"

namespace echelon::testing {
namespace {

void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

std::string meaning_of(const LoadedMatrix& matrix) {
  std::vector<Entry<Complex64>> entries;
  for (Offset k = 0; k < matrix.entries(); ++k) {
    const Entry<Complex64> entry = entries.emplace_back(matrix.entry(k));
    if (matrix.symmetry == Symmetry::general || entry.row == entry.column) continue;
    entries.push_back({entry.column, entry.row, mirrored(entry.value, matrix.symmetry)});
  }
  return testing::meaning_of(matrix.rows, matrix.columns, std::move(entries));
}

// The meaning of the matrix, then that of the file's vectors.
template <class Parse>
std::string both_meanings(Parse parse) {
  const std::string matrix = meaning_of(parse(Wanted::matrix));
  return matrix + meaning_of(parse(Wanted::vectors));
}

std::string numbers(std::string_view bytes) {
  const auto whole = parse_integer(bytes);
  const auto real = parse_real(bytes);
  const auto complex = parse_complex(bytes);
  require(!whole || real == static_cast<double>(*whole), "an integer is the same real number");
  require(!real || (std::isfinite(*real) && !complex), "a real number is finite, and not complex");
  require(!complex || is_finite(*complex), "a complex number is finite");
  if (complex) return fmt::format("{} {}", complex->re, complex->im);
  if (whole) return std::to_string(*whole);
  return real ? fmt::format("{}", *real) : "";
}

std::string outline(const Value& value) {
  if (value.kind == Value::Kind::null) return "~";
  if (value.kind == Value::Kind::scalar) return "<" + value.text + ">";
  std::string text = "(";
  for (const Value& item : value.items) {
    text += (value.kind == Value::Kind::map ? item.key + "=" : "") + outline(item);
  }
  return text + ")";
}

// A little of a case's shape, with a short form and a list. The whole one would link the solvers.
keys::Shape small_case() {
  constexpr auto map = keys::Shape::Kind::map;
  const keys::Shape matrix{.kind = map,
                           .parts = {{.key = "file", .is_short_form = true}, {.key = "path"}},
                           .key = "matrix"};
  keys::Shape steps = keys::list_shape(keys::named_shape("step", small_case));
  steps.key = "steps";
  return {.kind = map, .parts = {matrix, steps}};
}

// A last line that starts with `--set ` is applied as that option.
std::string yaml(std::string_view bytes) {
  constexpr std::string_view option = "\n--set ";
  const std::size_t split = bytes.rfind(option);
  Value document = parse_yaml(std::string(bytes.substr(0, split)), {"case.yaml"});
  if (split != bytes.npos && document.kind == Value::Kind::map) {
    keys::apply_override(document, std::string(bytes.substr(split + option.size())), small_case());
  }
  to_yaml(document);
  return outline(document);
}

std::string matrix_market(std::string_view bytes) {
  if (!is_matrix_market(bytes)) return "";
  MemoryBytes source(bytes);
  MatrixMarketParser parser(source);
  std::vector<Entry<Complex64>> entries;
  while (!parser.finished()) {
    if (parser.header().field == MatrixMarketHeader::Field::complex) {
      for (const auto& entry : parser.next_batch<Complex64>(5)) entries.push_back(entry);
    } else {
      for (const auto& [row, column, value] : parser.next_batch<double>(5))
        entries.push_back({row, column, {value, 0}});
    }
  }
  std::string meaning =
      testing::meaning_of(parser.header().rows, parser.header().columns, std::move(entries));
  for (const char* path : {"rhs", "solution"}) {
    const AmgxOptions& amgx = parser.header().amgx;
    if (path[0] == 'r' ? amgx.rhs : amgx.solution)
      meaning += meaning_of(parser.read_amgx_vector(path));
  }
  return meaning;
}

std::string harwell_boeing(std::string_view bytes) {
  if (!is_harwell_boeing(bytes)) return "";
  return both_meanings([&](Wanted wanted) {
    MemoryBytes source(bytes);
    return parse_harwell_boeing(source, wanted);
  });
}

std::string petsc(std::string_view bytes) {
  return both_meanings([&](Wanted wanted) { return parse_petsc(bytes, "", {}, wanted); });
}

std::string npy(std::string_view bytes) {
  MemoryBytes source(bytes);
  return meaning_of(dense_from(parse_npy(source)));
}

// libarchive takes the zip apart, so here each array just follows its name, in eight bytes.
std::string npz(std::string_view bytes) {
  MemoryBytes source(bytes);
  NpyArrays arrays;
  for (std::string name; !(name = source.read_up_to(8)).empty();) {
    arrays[name.substr(0, name.find(' '))] = parse_npy(source);
  }
  return meaning_of(parse_npz(arrays, "", Wanted::matrix));
}

std::string text_columns(std::string_view bytes) {
  MemoryBytes source(bytes);
  return is_text_columns(bytes) ? meaning_of(parse_text_columns(source, "")) : "";
}

std::string binsparse(std::string_view bytes) {
  const StoredArrays arrays = parse_binsparse_descriptor(std::string(bytes));
  require(arrays.symmetry == Symmetry::general || arrays.rows == arrays.columns,
          "a symmetry is square");
  return fmt::format("{}x{} {} [{}] [{}] {} {} {} {}", arrays.rows, arrays.columns,
                     arrays.by_columns(), arrays.pointers, arrays.lines, arrays.iso,
                     arrays.interleaved, static_cast<int>(arrays.symmetry), arrays.upper);
}

std::string matlab5(std::string_view bytes) {
  if (!is_matlab5(bytes)) return "";
  MemoryBytes source(bytes);
  std::string meaning = "whole";
  for (const auto& [place, numbers] : check_matlab5(source)) {
    meaning += fmt::format(" {} deep: {}", place.size(), numbers.bytes);
  }
  return meaning;
}

std::string hypre(std::string_view bytes) {
  HypreParts parts(std::nullopt);
  for (std::size_t begin = 0; begin < bytes.size();) {
    const std::size_t end = std::min(bytes.find(next_part, begin), bytes.size());
    MemoryBytes source(bytes.substr(begin, end - begin));
    parts.add(source);
    begin = end + next_part.size();
  }
  return meaning_of(parts.finish());
}

// A first line that names a scalar stands for the case's key.
std::string any_dump(std::string_view bytes) {
  for (const auto& [name, scalar] : stored_scalar_names) {
    if (!bytes.starts_with(fmt::format("{}\n", name))) continue;
    const FileObject source{.scalar = scalar};
    return both_meanings([&, start = name.size() + 1](Wanted wanted) {
      return parse_petsc(bytes.substr(start), "", source, wanted);
    });
  }
  if (const std::optional<Error> foreign = foreign_format(bytes)) return foreign->what();
  if (is_matlab5(bytes)) return matlab5(bytes);
  if (is_petsc(bytes)) return petsc(bytes);
  if (is_matrix_market(bytes)) return matrix_market(bytes);
  if (is_hypre(bytes.substr(0, bytes.find(next_part)), true)) return hypre(bytes);
  require(bare_columns_as_matrix(bytes).code() == ExitCode::bad_input, "a table is no matrix");
  return text_columns(bytes);
}

}  // namespace

std::string meaning_of(GlobalIndex rows, GlobalIndex columns,
                       std::vector<Entry<Complex64>> entries) {
  std::ranges::sort(entries, {},
                    [](const auto& entry) { return std::pair(entry.row, entry.column); });
  std::string text = fmt::format("{} x {}\n", rows, columns);
  for (const auto& [row, column, value] : entries) {
    require(row >= 0 && row < rows && column >= 0 && column < columns, "entries are in range");
    require(is_finite(value), "values are finite");
    text +=
        fmt::format("{} {} {} {}\n", row, column, value.re + 0.0, value.im + 0.0);  // without -0
  }
  return text;
}

std::span<const FuzzTarget> fuzz_targets() {
  static constexpr std::array<FuzzTarget, 11> targets{{
      {"numbers", numbers, number_sample},
      {"yaml", yaml, yaml_sample},
      {"matrix_market", matrix_market, matrix_market_sample},
      {"harwell_boeing", harwell_boeing, harwell_boeing_sample},
      {"petsc", petsc, petsc_sample},
      {"npy", npy, npy_sample},
      {"npz", npz, npz_sample},
      {"text_columns", text_columns, text_columns_sample},
      {"binsparse", binsparse, binsparse_sample},
      {"matlab5", matlab5, matlab5_sample},
      {"dumps", any_dump, dump_sample},
  }};
  return targets;
}

void try_bytes(const FuzzTarget& target, std::string_view bytes) {
  try {
    target.parse(bytes);
  } catch (const Error& error) {
    if (error.code() != ExitCode::bad_input) throw;
  }
}

}  // namespace echelon::testing
