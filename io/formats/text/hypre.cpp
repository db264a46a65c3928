#include "io/formats/text/hypre.hpp"

#include "io/formats/bytes/byte_order.hpp"
#include "io/formats/common/fields.hpp"
#include "options/yaml/numbers.hpp"

namespace echelon {
namespace {

constexpr std::size_t matrix_header_words = 11;
constexpr std::size_t vector_header_words = 8;
constexpr std::int64_t largest_hypre_index = std::int64_t{1}
                                             << 48U;  // sums of sizes cannot overflow

std::int64_t word_at(std::string_view bytes, std::size_t index) {
  return load_number<std::int64_t>(bytes.data() + 8 * index, std::endian::little);
}

bool is_value_size(std::int64_t bytes) { return bytes == 4 || bytes == 8 || bytes == 16; }

bool is_hypre_binary(std::string_view head) {
  return head.size() >= 16 && word_at(head, 0) == 1 && is_value_size(word_at(head, 1));
}

std::int64_t bounded(std::int64_t number) {
  if (number >= -largest_hypre_index && number <= largest_hypre_index) return number;
  throw bad_input("found {} in place of an index or a size\n  write the file again", number);
}

Indices binary_header(std::string_view bytes, std::size_t words) {
  if (bytes.size() < 8 * words) throw bad_input("it ends inside its header\n  is it cut short?");
  Indices header(words);
  for (std::size_t k = 0; k < words; ++k) header[k] = bounded(word_at(bytes, k));
  return header;
}

// Neither header says which it is, but a vector's bounds give its length, and a matrix's header
// gives the size of its file.
bool is_binary_vector(std::string_view bytes) {
  const Indices header = binary_header(bytes, vector_header_words);
  const bool as_matrix = bytes.size() >= 8 * matrix_header_words && is_value_size(header[2]) &&
                         std::ssize(bytes) - 8 * std::int64_t{matrix_header_words} ==
                             header[6] * (2 * header[1] + header[2]);
  return !as_matrix && header[3] - header[2] == header[5] && (header[7] == 0 || header[7] == 1);
}

void check_body(std::string_view body, double promised) {
  if (static_cast<double>(body.size()) == promised) return;
  throw bad_input("its header promises {:.0f} bytes of entries, but {} follow\n  is it cut short?",
                  promised, body.size());
}

std::vector<std::string_view> words_in(std::string_view line) {
  std::vector<std::string_view> words;
  for (Fields fields(line); !fields.at_end();) words.push_back(fields.word());
  return words;
}

bool is_plain_integer(std::string_view word) {
  return word.find_first_not_of("-0123456789") == word.npos && parse_integer(word);
}

bool is_printed_with_exponent(std::string_view word) {
  const std::size_t mark = word.find('e');
  return mark != word.npos && word.find('.') < mark;
}

// The next line that holds something. hypre ends every line, so a last one without an end may have
// lost digits.
std::optional<Fields> next_hypre_line(LineReader& lines) {
  while (const std::optional<std::string_view> line = lines.next()) {
    if (Fields(*line).at_end()) continue;
    if (lines.line_ended()) return Fields(*line);
    throw bad_input(
        "the file ends inside this line\n  it is cut short; if not, end it with a line end");
  }
  return std::nullopt;
}

void expect_line_end(Fields& fields) {
  if (fields.at_end()) return;
  throw bad_input(
      "found {} after a whole entry\n  write a real matrix or vector, with one entry a line",
      excerpt(fields.word()));
}

}  // namespace

bool is_hypre(std::string_view head, bool named_like_part) {
  if (is_hypre_binary(head)) return true;
  const std::vector<std::string> lines = first_lines(head, 3);
  if (lines.empty()) return false;
  const auto bounds = words_in(lines[0]);
  if ((bounds.size() != 2 && bounds.size() != 4) ||
      !std::ranges::all_of(bounds, is_plain_integer)) {
    return false;
  }
  const auto entry = words_in(lines.size() > 1 ? lines[1] : std::string_view());
  if (entry.empty()) return named_like_part;
  if (!is_plain_integer(entry[0])) return false;
  if (bounds.size() == 4) return entry.size() == 3 && is_plain_integer(entry[1]);
  if (entry.size() == 4) return std::ranges::all_of(entry, is_plain_integer);  // several components
  return entry.size() == 2 && entry[0] == bounds[0] &&
         (named_like_part || is_printed_with_exponent(entry[1]));
}

void HypreParts::Span::extend(const Span& part, std::string_view what) {
  if (part.size() < 0) {
    throw bad_input("its {} run from {} to {}\n  write the file again", what, part.first,
                    part.end - 1);
  }
  if (part.size() == 0) return;
  if (size() == 0) first = end = part.first;
  if (part.first != end) {
    throw bad_input(
        "its {} start at {}, but those of the parts before it end at {}\n"
        "  is it left over from another run?",
        what, part.first, end - 1);
  }
  end = part.end;
}

void HypreParts::start_part(const Form& form, const Span& rows, const Span& columns) {
  if (parts_++ > 0 && form != form_) {
    throw bad_input(
        "it has another kind or size than the parts before it\n  is it left over from another "
        "run?");
  }
  form_ = form;
  rows_.extend(rows, "rows");
  columns_.extend(columns, "columns");
}

StoredScalar HypreParts::scalar_for(std::int64_t value_bytes) const {
  const auto bytes = static_cast<std::size_t>(value_bytes);
  if (stated_scalar_ && scalar_bytes(*stated_scalar_) == bytes) return *stated_scalar_;
  if (!stated_scalar_ && (bytes == 4 || bytes == 8)) return usual_scalar(bytes);
  throw bad_input("its values take {} bytes each\n  {}", value_bytes,
                  stated_scalar_
                      ? "correct `scalar`, or leave it out"
                      : "if hypre was built for complex numbers, add `scalar: complex128`; "
                        "write long doubles as text");
}

void HypreParts::add_position(GlobalIndex row, GlobalIndex column, const Span& rows) {
  if (row < rows.first || row >= rows.end) {
    throw bad_input("found {} in place of a row from {} to {}\n  write the file again", row,
                    rows.first, rows.end - 1);
  }
  whole_.row_of.push_back(row);
  whole_.column_of.push_back(bounded(column));
}

// The header has the version, the bytes of an index and of a value, the whole's rows, columns and
// entries, and then the part's entries, first and last row, and first and last column.
void HypreParts::add_binary_matrix(std::string_view bytes) {
  const Indices header = binary_header(bytes, matrix_header_words);
  const std::int64_t width = header[1];
  const Offset entries = header[6];
  if (width > 8) throw bad_input("its indices take {} bytes each\n  write the file again", width);
  const StoredScalar scalar = scalar_for(header[2]);
  const std::string_view body = bytes.substr(8 * matrix_header_words);
  check_body(body, static_cast<double>(entries * (2 * width + header[2])));
  const Span rows{header[7], header[8] + 1};
  start_part({true, false, has_two_parts(scalar), header[3], header[4]}, rows,
             {header[9], header[10] + 1});
  const auto index = [&](Offset k) -> GlobalIndex {
    const char* place = body.data() + k * width;
    return width == 4 ? load_number<std::int32_t>(place, std::endian::little)
                      : load_number<std::int64_t>(place, std::endian::little);
  };
  for (Offset k = 0; k < entries; ++k) add_position(index(k), index(entries + k), rows);
  decode_scalars(body.substr(2 * entries * width), scalar, std::endian::little, whole_.values);
}

// The header has the version, the bytes of a value, the first row and the one after the last, the
// whole's and the part's length, the number of components, and whether they are stored by rows.
void HypreParts::add_binary_vector(std::string_view bytes) {
  const Indices header = binary_header(bytes, vector_header_words);
  const StoredScalar scalar = scalar_for(header[1]);
  const GlobalIndex length = header[5];
  const GlobalIndex components = header[6];
  if (components < 1) throw bad_input("it has {} components\n  write the file again", components);
  const std::string_view body = bytes.substr(8 * vector_header_words);
  check_body(body, static_cast<double>(length) * static_cast<double>(components * header[1]));
  start_part({true, true, has_two_parts(scalar), header[4], components}, {header[2], header[3]},
             {});
  for (Offset k = 0; k < length * components; ++k) {
    const Offset stored = header[7] == 1 ? k : k % components * length + k / components;
    decode_scalars(body.substr(stored * header[1], header[1]), scalar, std::endian::little,
                   whole_.values);
  }
}

void HypreParts::add_text_vector(LineReader& lines, const Span& rows) {
  std::optional<Fields> fields = next_hypre_line(lines);
  GlobalIndex components = 1;
  // With several components, a line of four integers starts with their number.
  std::vector<std::string_view> words;
  for (Fields rest = fields.value_or(Fields("")); !rest.at_end();) words.push_back(rest.word());
  if (words.size() == 4 && std::ranges::all_of(words, is_plain_integer)) {
    components = bounded(Fields(words[0]).integer("the number of components"));
    fields = next_hypre_line(lines);
  }
  start_part({.vector = true, .columns = components}, rows, {});
  GlobalIndex due = rows.first;
  for (; fields; fields = next_hypre_line(lines), ++due) {
    if (const GlobalIndex row = fields->integer("a row"); row != due || row >= rows.end) {
      throw bad_input("found row {} in place of {}\n  a part lists each of its rows once, in order",
                      row, due < rows.end ? fmt::format("row {}", due) : "the end");
    }
    for (GlobalIndex k = 0; k < components; ++k) whole_.values.push_back(fields->real("a value"));
    expect_line_end(*fields);
  }
  if (due == rows.end) return;
  throw bad_input("{} rows promised, {} found\n  is it cut short?", rows.size(), due - rows.first);
}

void HypreParts::add_text(LineReader& lines) {
  Fields bounds = next_hypre_line(lines).value_or(Fields(""));
  const auto read_span = [&bounds]() -> Span {
    return {bounded(bounds.integer("a first index")), bounded(bounds.integer("a last index")) + 1};
  };
  const Span rows = read_span();
  if (bounds.at_end()) return add_text_vector(lines, rows);
  const Span columns = read_span();
  start_part({}, rows, columns);
  bool reaches_last_row = rows.size() == 0;
  expect_line_end(bounds);
  while (std::optional<Fields> fields = next_hypre_line(lines)) {
    const GlobalIndex row = fields->integer("a row");
    add_position(row, fields->integer("a column"), rows);
    reaches_last_row = reaches_last_row || row == rows.end - 1;
    whole_.values.push_back(fields->real("a value"));
    expect_line_end(*fields);
  }
  // Text has no count of entries, so this is all that shows a part to be cut between two lines.
  // Only an interpolation or a restriction is likely to have empty rows.
  if (reaches_last_row) return;
  if (rows.first == columns.first && rows.end == columns.end) {
    throw bad_input(
        "it ends before its last row, {0}\n  it is cut short; if that row is empty, add the line "
        "`{0} {0} 0`",
        rows.end - 1);
  }
  whole_.note =
      fmt::format("part {} of hypre's matrix has no entry in its last row, {}; is it cut short?",
                  parts_ - 1, rows.end - 1);
}

void HypreParts::add(ByteSource& bytes) {
  if (is_hypre_binary(bytes.head())) {
    const std::string content = bytes.read_up_to();
    return is_binary_vector(content) ? add_binary_vector(content) : add_binary_matrix(content);
  }
  LineReader lines(bytes);
  try {
    add_text(lines);
  } catch (const Error& error) {
    throw error.at(fmt::format("line {}", lines.line_number()));
  }
}

LoadedMatrix HypreParts::finish() {
  constexpr std::string_view advice =
      "keep all parts in one folder, as NAME.00000, NAME.00001 and so on";
  if (form_.binary && rows_.size() != form_.rows) {
    throw bad_input("{} rows promised, but the parts that were found hold {}\n  {}", form_.rows,
                    rows_.size(), advice);
  }
  whole_.rows = rows_.size();
  whole_.columns = form_.vector || form_.binary ? form_.columns : columns_.size();
  whole_.complex = form_.complex;
  whole_.vectors = form_.vector;
  if (form_.vector) whole_.storage = LoadedMatrix::Storage::dense_rows;
  for (GlobalIndex& row : whole_.row_of) row -= rows_.first;
  for (GlobalIndex& column : whole_.column_of) {
    if (column < columns_.first || column >= columns_.end) {
      throw bad_input(
          "an entry is in column {}, but the parts that were found cover {} to {}\n  {}", column,
          columns_.first, columns_.end - 1, advice);
    }
    column -= columns_.first;
  }
  whole_.how = fmt::format("{}, {} part{}, counting from {}", form_.binary ? "binary" : "text",
                           parts_, parts_ == 1 ? "" : "s", rows_.first);
  return checked(std::move(whole_));
}

}  // namespace echelon
