#include "io/formats/text/matrix_market_parser.hpp"

#include <initializer_list>

#include "io/formats/common/format.hpp"

namespace echelon {
namespace {

using Field = MatrixMarketHeader::Field;

// Bounds the time that a small gzipped file of comments or spaces can take.
constexpr std::int64_t free_bytes = std::int64_t{1} << 27U;
constexpr std::int64_t bytes_per_entry = 4096;

template <class Meaning>
Meaning choose(Fields& fields,
               std::initializer_list<std::pair<std::string_view, Meaning>> choices) {
  const std::string_view word = fields.word();
  std::string known;
  for (const auto& [name, meaning] : choices) {
    if (lower_case(word) == name) return meaning;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", name);
  }
  throw bad_input(
      "the header has {} in place of one of: {}\n"
      "  a usual header is `%%MatrixMarket matrix coordinate real general`",
      word.empty() ? "nothing" : excerpt(word), known);
}

void expect_end(Fields& fields, std::string_view after) {
  if (fields.at_end()) return;
  throw bad_input(
      "found {} after {}\n  check that the header describes the file, with one entry a line",
      excerpt(fields.word()), after);
}

GlobalIndex read_index(Fields& fields, std::string_view what, GlobalIndex count, GlobalIndex base) {
  const GlobalIndex index = fields.integer(what);
  if (index >= base && index - base < count) return index - base;
  throw bad_input("found {} in place of {} from {} to {}\n  {}", index, what, base,
                  count - 1 + base,
                  index == 0 ? "Matrix Market counts from 1: add 1 to every row and column"
                             : "correct the entry, or the size line");
}

template <class T>
T read_value(Fields& fields, Field field) {
  if constexpr (is_complex<T>) {
    return {fields.real("a real part"), fields.real("an imaginary part")};
  } else {
    if (field == Field::pattern) return 1;
    const double value = fields.real("a value");
    if (field == Field::real || value == std::floor(value)) return value;
    throw bad_input("found {} in a file of integers\n  write `real` in the header", value);
  }
}

Offset array_entries(const MatrixMarketHeader& header) {
  if (static_cast<double>(header.rows) * static_cast<double>(header.columns) > 0x1p62) {
    throw bad_input("no file can hold an array of {} x {}\n  correct the size line", header.rows,
                    header.columns);
  }
  if (header.symmetry == Symmetry::general) return header.rows * header.columns;
  return header.rows * (header.symmetry == Symmetry::skew ? header.rows - 1 : header.rows + 1) / 2;
}

}  // namespace

bool is_matrix_market(std::string_view start) {
  for (const std::string& line : first_lines(start, start.size())) {
    std::string text = lower_case(line);
    std::erase(text, ' ');
    // An archive has text too, but behind a header padded with NULs.
    if (text.find(std::string(4, '\0')) < text.find('%')) return false;
    if (text.find("%matrixmarket") != std::string::npos) return true;
  }
  return false;
}

MatrixMarketParser::MatrixMarketParser(ByteSource& source) : lines_(source) {
  std::optional<std::string_view> banner = lines_.next();
  while (banner && lower_case(*banner).find("matrixmarket") == std::string::npos &&
         Fields(*banner).at_end()) {
    header_.amgx.read(*banner);
    banner = lines_.next();
  }
  try {
    read_banner(Fields(banner.value_or("")));
  } catch (const Error& error) {
    fail_at_line(error);
  }
  const std::optional<Fields> sizes = next_line();
  if (!sizes) throw bad_input("it ends before the line with its sizes\n  is it cut short?");
  try {
    read_sizes(*sizes);
  } catch (const Error& error) {
    fail_at_line(error);
  }
}

void MatrixMarketParser::fail_at_line(const Error& error) const {
  throw error.at(fmt::format("line {}", lines_.line_number()));
}

std::optional<Fields> MatrixMarketParser::next_line() {
  while (const std::optional<std::string_view> line = lines_.next()) {
    if (lines_.bytes_read() > free_bytes + bytes_per_entry * found_) {
      fail_at_line(
          bad_input("{} bytes have given only {} entries\n  remove the comments and padding",
                    lines_.bytes_read(), found_));
    }
    const Fields fields(*line);
    if (!fields.at_end()) return fields;
    if (!sized_) header_.amgx.read(*line);
  }
  return std::nullopt;
}

void MatrixMarketParser::read_banner(Fields fields) {
  const std::string_view first = fields.word();
  if (!first.starts_with('%')) {
    throw bad_input("found {} in place of `%%MatrixMarket`\n  start the file with its header",
                    excerpt(first));
  }
  if (first.ends_with('%')) fields.word();
  header_.vector = choose<bool>(fields, {{"matrix", false}, {"vector", true}});
  header_.array = choose<bool>(fields, {{"coordinate", false}, {"array", true}});
  header_.field = choose<Field>(fields, {{"real", Field::real},
                                         {"double", Field::real},
                                         {"integer", Field::integer},
                                         {"unsigned-integer", Field::integer},
                                         {"pattern", Field::pattern},
                                         {"complex", Field::complex}});
  if (!header_.vector || !fields.at_end()) {
    header_.symmetry = choose<Symmetry>(fields, {{"general", Symmetry::general},
                                                 {"symmetric", Symmetry::symmetric},
                                                 {"skew-symmetric", Symmetry::skew},
                                                 {"hermitian", Symmetry::hermitian}});
  }
  expect_end(fields, "the header");
  if (header_.array && header_.field == Field::pattern) {
    throw bad_input("an `array` cannot be a `pattern`\n  write `coordinate` or `real`");
  }
}

void MatrixMarketParser::read_sizes(Fields fields) {
  sized_ = true;
  header_.rows = fields.integer("the number of rows");
  header_.columns = header_.vector ? 1 : fields.integer("the number of columns");
  if (!header_.array) header_.entries = fields.integer("the number of entries");
  expect_end(fields, "the sizes");
  if (header_.rows < 0 || header_.columns < 0 || header_.entries < 0) {
    throw bad_input("a size is negative\n  did it overflow in the program that wrote it?");
  }
  if (header_.symmetry != Symmetry::general && header_.rows != header_.columns) {
    throw bad_input("a {} x {} matrix cannot have a symmetry\n  write `general` in the header",
                    header_.rows, header_.columns);
  }
  if (header_.array) header_.entries = array_entries(header_);
  // An entry takes a digit and a line end, at least.
  if (header_.entries > lines_.stream().most_bytes() / 2) {
    throw bad_input(
        "{} entries promised, more than a file of this size can hold\n"
        "  is it cut short, or its size line wrong?",
        header_.entries);
  }
  check_shape(header_.rows, header_.columns, header_.entries);
}

// Arrays run down the columns, and those with a symmetry hold the lower triangle.
void MatrixMarketParser::step_through_array() {
  if (++row_ == header_.rows) {
    ++column_;
    row_ = header_.symmetry == Symmetry::general ? 0 : column_;
  }
  if (header_.symmetry == Symmetry::skew && row_ == column_) ++row_;
}

void MatrixMarketParser::read_position(Fields& fields) {
  if (header_.array) {
    step_through_array();
    return;
  }
  const GlobalIndex base = header_.amgx.from_zero ? 0 : 1;
  row_ = read_index(fields, "a row", header_.rows, base);
  if (!header_.vector) column_ = read_index(fields, "a column", header_.columns, base);
}

// A whole matrix under a header that says `symmetric` would otherwise count each entry twice.
void MatrixMarketParser::note_triangle() {
  const int side = row_ > column_ ? 0 : 1;
  if (first_line_on_side_[side] == 0) first_line_on_side_[side] = lines_.line_number();
  if (first_line_on_side_[1 - side] == 0) return;
  throw bad_input(
      "this entry and the one on line {} lie on opposite sides of the diagonal, but the header "
      "says that one triangle is stored\n"
      "  if the file holds the whole matrix, write `general` in the header",
      first_line_on_side_[1 - side]);
}

template <class T>
void MatrixMarketParser::read_entry(Fields& fields, std::vector<Entry<T>>& batch) {
  read_position(fields);
  const T value = read_value<T>(fields, header_.field);
  expect_end(fields, "a whole entry");
  if (header_.amgx.diagonal && row_ == column_ && value != T{}) {
    throw bad_input(
        "this entry is on the diagonal, which AmgX's options say is stored apart\n"
        "  remove it, or the word `diagonal` and its values");
  }
  batch.push_back({row_, column_, value});
  if (header_.symmetry == Symmetry::general) return;
  if (row_ == column_) {
    check_diagonal(value, header_.symmetry);
    return;
  }
  note_triangle();
  batch.push_back({column_, row_, mirrored(value, header_.symmetry)});
}

void MatrixMarketParser::read_amgx_tail() {
  std::vector<double> numbers;
  for (; std::optional<Fields> fields = next_line(); ++found_) {
    try {
      while (!fields->at_end()) numbers.push_back(fields->real("a value"));
    } catch (const Error& error) {
      fail_at_line(error);
    }
  }
  tail_ = split_amgx_tail(numbers, header_.amgx, header_.rows, header_.columns,
                          header_.field == Field::complex ? 2 : 1);
}

template <class T>
void MatrixMarketParser::read_end(std::vector<Entry<T>>& batch) {
  finished_ = true;
  if (header_.amgx.has_tail()) {
    read_amgx_tail();
  } else if (next_line()) {
    fail_at_line(bad_input("{} entries promised, but more follow\n  correct the size line",
                           header_.entries));
  }
  const GlobalIndex size = header_.amgx.block_rows;
  for (Offset k = 0; k < std::ssize(tail_.diagonal) / (is_complex<T> ? 2 : 1); ++k) {
    const GlobalIndex row = k / size;
    Entry<T>& entry = batch.emplace_back(Entry<T>{row, row / size * size + k % size, {}});
    if constexpr (is_complex<T>) {
      entry.value = {tail_.diagonal[2 * k], tail_.diagonal[2 * k + 1]};
    } else {
      entry.value = tail_.diagonal[k];
    }
  }
}

template <class T>
std::vector<Entry<T>> MatrixMarketParser::next_batch(std::size_t count) {
  std::vector<Entry<T>> batch;
  batch.reserve(std::min<std::size_t>(count, 2 * header_.entries) + 1);
  for (; found_ < header_.entries && batch.size() < count; ++found_) {
    std::optional<Fields> fields = next_line();
    if (!fields) {
      throw bad_input(
          "{} entries promised, {} found when the file ends at line {}\n"
          "  it is cut short, or its size line is wrong: copy or write it again",
          header_.entries, found_, lines_.line_number());
    }
    try {
      read_entry(*fields, batch);
    } catch (const Error& error) {
      fail_at_line(error);
    }
  }
  if (found_ == header_.entries) read_end(batch);
  return batch;
}

LoadedMatrix MatrixMarketParser::read_amgx_vector(std::string_view path) {
  if (path.starts_with('/')) path.remove_prefix(1);
  const bool solution = path == "solution";
  if (solution ? !header_.amgx.solution : !header_.amgx.rhs || (!path.empty() && path != "rhs")) {
    throw bad_input(
        "AmgX's options list no {}\n  `path` may be `rhs` or `solution`, if they list it",
        excerpt(path.empty() ? "rhs" : path));
  }
  const bool complex = header_.field == Field::complex;
  while (!finished_ && complex) next_batch<Complex64>(batch_entries);
  while (!finished_) next_batch<double>(batch_entries);
  return checked({.storage = LoadedMatrix::Storage::dense_rows,
                  .rows = solution ? header_.columns : header_.rows,
                  .columns = 1,
                  .complex = complex,
                  .vectors = true,
                  .values = std::move(solution ? tail_.solution : tail_.rhs),
                  .how = solution ? "AmgX's solution" : "AmgX's right-hand side"});
}

template std::vector<Entry<double>> MatrixMarketParser::next_batch(std::size_t);
template std::vector<Entry<Complex64>> MatrixMarketParser::next_batch(std::size_t);

}  // namespace echelon
