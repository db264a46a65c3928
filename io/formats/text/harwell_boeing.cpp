#include "io/formats/common/fields.hpp"
#include "io/formats/text/fortran_cards.hpp"
#include "io/formats/text/parsers.hpp"

namespace echelon {
namespace {

// The first four lines, and a fifth where there are right-hand sides.
struct HarwellBoeingHeader {
  std::string type;  // such as rua: values, symmetry, assembled or elemental
  GlobalIndex rows = 0;
  GlobalIndex lines = 0;  // columns, or elements
  Offset indices = 0;
  Offset element_values = 0;
  std::vector<FortranFormat> formats;  // pointers, indices, values, right-hand sides
  char rhs_type = 0;
  std::int64_t rhs_count = 0;
  Offset rhs_indices = 0;

  bool elemental() const { return type[2] == 'e'; }
  bool pattern() const { return type[0] == 'p'; }
  int parts() const { return type[0] == 'c' ? 2 : 1; }
};

bool is_type(std::string_view type) {
  const auto among = [](char c, std::string_view set) { return set.find(c) != set.npos; };
  return type.size() == 3 && among(type[0], "rcipq") && among(type[1], "suhzr") &&
         among(type[2], "ae");
}

Symmetry symmetry_of(const HarwellBoeingHeader& header) {
  if (header.type[1] == 's') return Symmetry::symmetric;
  if (header.type[1] == 'h') return Symmetry::hermitian;
  return header.type[1] == 'z' ? Symmetry::skew : Symmetry::general;
}

// The outermost brackets of the line.
std::vector<FortranFormat> read_formats(std::string_view line) {
  std::vector<FortranFormat> formats;
  std::size_t begin = 0;
  int depth = 0;
  for (std::size_t k = 0; k < line.size(); ++k) {
    if (line[k] == '(' && depth++ == 0) begin = k;
    if (line[k] == ')' && --depth == 0) {
      formats.push_back(parse_fortran_format(line.substr(begin, k + 1 - begin)));
    }
  }
  return formats;
}

class HarwellBoeingParser {
 public:
  explicit HarwellBoeingParser(ByteSource& bytes) : lines_(bytes) {
    try {
      read_header();
    } catch (const Error& error) {
      throw error.at(fmt::format("line {}", lines_.line_number()));
    }
  }

  bool has_rhs() const { return header_.rhs_count > 0; }
  LoadedMatrix read_matrix();
  LoadedMatrix read_rhs();
  void expect_end();

 private:
  std::string_view header_line();
  std::int64_t count(Fields& fields, std::string_view what) const;
  void read_header();
  void read_columns(LoadedMatrix& matrix, GlobalIndex columns, Offset entries);
  void expand_elements(LoadedMatrix& matrix) const;

  LineReader lines_;
  HarwellBoeingHeader header_;
};

std::string_view HarwellBoeingParser::header_line() {
  while (const auto line = lines_.next()) {
    if (!Fields(*line).at_end()) return *line;
  }
  throw bad_input("the file ends inside its header\n  is it cut short?");
}

// Each of the things counted takes at least a byte.
std::int64_t HarwellBoeingParser::count(Fields& fields, std::string_view what) const {
  const std::int64_t number = fields.integer(what);
  if (number >= 0 && number <= lines_.stream().most_bytes()) return number;
  throw bad_input(
      "{} is {}, which a file of this size cannot hold\n  is it cut short, or its header wrong?",
      what, number);
}

void HarwellBoeingParser::read_header() {
  lines_.next();  // the title
  Fields cards(header_line());
  for (int k = 0; k < 4; ++k) cards.integer("a count of lines");
  const bool rhs = !cards.at_end() && cards.integer("a count of lines") > 0;

  Fields sizes(header_line());
  header_.type = lower_case(sizes.word());
  if (!is_type(header_.type) || header_.type[0] == 'q') {
    throw bad_input(
        "the type {} is unknown, or has its values in another file\n"
        "  store the matrix with a type such as RUA or RSA",
        excerpt(header_.type));
  }
  header_.rows = sizes.integer("the number of rows");
  header_.lines = count(sizes, "the number of columns");
  header_.indices = count(sizes, "the number of entries");
  if (header_.elemental()) header_.element_values = count(sizes, "the number of element values");
  if (header_.elemental() && header_.type[1] == 'r') {
    throw bad_input("rectangular elements are not supported\n  store the assembled matrix");
  }
  check_shape(header_.rows, header_.lines, header_.indices);

  header_.formats = read_formats(header_line());
  const std::size_t needed = (header_.pattern() ? 2 : 3) + (rhs ? 1 : 0);
  if (header_.formats.size() < needed) {
    throw bad_input("found {} formats in place of {}\n  give one for each part of the file",
                    header_.formats.size(), needed);
  }
  if (!rhs) return;
  const std::string_view line = header_line();
  const std::size_t numbers = std::min(line.find_first_of("0123456789"), line.size());
  header_.rhs_type = lower_case(Fields(line).word())[0];
  Fields counts(line.substr(numbers));
  header_.rhs_count = count(counts, "the number of right-hand sides");
  if (header_.rhs_type == 'm') header_.rhs_indices = count(counts, "the number of their entries");
}

void HarwellBoeingParser::read_columns(LoadedMatrix& matrix, GlobalIndex columns, Offset entries) {
  const Indices pointers = read_integer_cards(lines_, header_.formats[0], columns + 1, "a pointer");
  matrix.row_of = read_integer_cards(lines_, header_.formats[1], entries, "a row index");
  for (std::int64_t& row : matrix.row_of) --row;
  matrix.column_of = expand_pointers(pointers, columns, entries, 1, "the pointer array");
}

// An element lists its variables, and has a dense matrix over them, by columns: all of it, or the
// lower triangle where there is a symmetry.
void HarwellBoeingParser::expand_elements(LoadedMatrix& matrix) const {
  constexpr Offset most_pattern_per_index = 1024;
  const Indices variables = std::exchange(matrix.row_of, {});
  const Indices element_of = std::exchange(matrix.column_of, {});
  const Offset most =
      header_.pattern() ? most_pattern_per_index * header_.indices : matrix.entries();
  const bool general = matrix.symmetry == Symmetry::general;
  for (std::size_t j = 0; j < variables.size(); ++j) {
    const auto [begin, end] = std::ranges::equal_range(element_of, element_of[j]);
    const std::size_t below = matrix.symmetry == Symmetry::skew ? j + 1 : j;
    for (auto i = general ? begin - element_of.begin() : static_cast<Offset>(below);
         i < end - element_of.begin(); ++i) {
      if (std::ssize(matrix.row_of) == most) {
        throw bad_input(
            "its elements need over {} values\n  correct the header, or store the assembled matrix",
            most);
      }
      const bool flip = !general && variables[i] < variables[j];
      if (flip && !header_.pattern()) {
        double* value = &matrix.values[matrix.row_of.size() * header_.parts()];
        const Complex64 image =
            mirrored(Complex64{value[0], matrix.complex ? value[1] : 0}, matrix.symmetry);
        value[0] = image.re;
        if (matrix.complex) value[1] = image.im;
      }
      matrix.row_of.push_back(variables[flip ? j : i]);
      matrix.column_of.push_back(variables[flip ? i : j]);
    }
  }
}

// Where elements overlap, a pattern's entry is still 1.
void remove_repeats(LoadedMatrix& matrix) {
  std::vector<std::pair<GlobalIndex, GlobalIndex>> places;
  places.reserve(matrix.row_of.size());
  for (std::size_t k = 0; k < matrix.row_of.size(); ++k) {
    places.emplace_back(matrix.row_of[k], matrix.column_of[k]);
  }
  std::sort(places.begin(), places.end());
  places.erase(std::unique(places.begin(), places.end()), places.end());
  matrix.row_of.clear();
  matrix.column_of.clear();
  for (const auto& [row, column] : places) {
    matrix.row_of.push_back(row);
    matrix.column_of.push_back(column);
  }
}

LoadedMatrix HarwellBoeingParser::read_matrix() {
  LoadedMatrix matrix{.rows = header_.rows,
                      .columns = header_.elemental() ? header_.rows : header_.lines,
                      .complex = header_.parts() == 2,
                      .symmetry = symmetry_of(header_)};
  read_columns(matrix, header_.lines, header_.indices);
  if (!header_.pattern()) {
    const Offset values = header_.elemental() ? header_.element_values : header_.indices;
    matrix.values =
        read_real_cards(lines_, header_.formats[2], values * header_.parts(), "a value");
  }
  if (header_.elemental()) expand_elements(matrix);
  if (header_.elemental() && header_.pattern()) remove_repeats(matrix);
  if (header_.pattern()) matrix.values.assign(matrix.row_of.size(), 1);
  return checked(std::move(matrix));
}

LoadedMatrix HarwellBoeingParser::read_rhs() {
  LoadedMatrix rhs{.rows = header_.rows,
                   .columns = header_.rhs_count,
                   .complex = header_.parts() == 2,
                   .vectors = true};
  Offset entries = header_.rhs_indices;
  if (header_.rhs_type == 'm' && !header_.elemental()) {
    read_columns(rhs, rhs.columns, entries);
  } else if (header_.rhs_type == 'f' && rhs.rows <= lines_.stream().most_bytes() / rhs.columns) {
    rhs.storage = LoadedMatrix::Storage::dense_columns;
    entries = rhs.rows * rhs.columns;
  } else {
    throw bad_input(
        "line 5: the right-hand sides are elemental, of an unknown type, or more than "
        "the file can hold\n  store them in full, with the type F");
  }
  rhs.values = read_real_cards(lines_, header_.formats.back(), entries * header_.parts(),
                               "a right-hand side's value");
  lines_.skip_rest();
  return checked(std::move(rhs));
}

void HarwellBoeingParser::expect_end() {
  while (const auto line = lines_.next()) {
    if (has_rhs() || Fields(*line).at_end()) continue;
    throw bad_input(
        "line {}: more follows the last entry\n  correct the header, or keep one matrix in a file",
        lines_.line_number());
  }
}

}  // namespace

bool is_harwell_boeing(std::string_view head) {
  std::vector<std::string> lines = first_lines(head, 16);
  if (!lines.empty()) lines.erase(lines.begin());
  std::erase_if(lines, [](const std::string& line) { return Fields(line).at_end(); });
  return lines.size() >= 2 && is_type(lower_case(Fields(lines[1]).word()));
}

LoadedMatrix parse_harwell_boeing(ByteSource& bytes, Wanted wanted) {
  HarwellBoeingParser parser(bytes);
  LoadedMatrix matrix = parser.read_matrix();
  if (wanted == Wanted::vectors && parser.has_rhs()) return parser.read_rhs();
  parser.expect_end();
  return matrix;
}

}  // namespace echelon
