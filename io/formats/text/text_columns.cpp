#include "io/formats/bytes/line_reader.hpp"
#include "io/formats/common/fields.hpp"
#include "io/formats/common/foreign.hpp"
#include "io/formats/text/parsers.hpp"
#include "io/formats/text/text_table.hpp"

// Vectors as columns of numbers, perhaps below titles and names.
namespace echelon {
namespace {

using Cells = std::vector<TextCell>;

constexpr std::size_t most_headings = 30;

Cells cells_of(std::string_view content) {
  Cells cells;
  split_cells(content, separator_of(content), cells);
  return cells;
}

bool holds_number(const TextCell& cell) { return is_number_cell(cell.text); }

Cells without_remarks(Cells cells) {
  drop_remarks(cells, remark_places(cells));
  return cells;
}

// pandas leaves the place above its row numbers empty, and names other columns 0, 1 and so on.
bool names_are_numbers(const Cells& cells) {
  for (std::size_t k = 0; k < cells.size(); ++k) {
    if (cells[k].place != k + 1 || cells[k].text != std::to_string(k)) return false;
  }
  return true;
}

// For the line just above `row`. One that would be such a row but for a word is no heading.
bool is_heading(std::string_view content, const Cells& row, bool is_first_line) {
  const Cells cells = cells_of(content);
  if (cells.empty() || row.empty()) return true;
  if (names_are_numbers(cells)) return row.front().place == 0 && row.size() == cells.size() + 1;
  if (!is_name_cell(cells.front().text)) return false;
  const auto number = std::ranges::find_if(cells, holds_number);
  if (number == cells.end() || cells.size() < row.size() || cells.size() > row.size() + 1)
    return true;
  return is_first_line && separator_of(content) == ' ' &&
         number->text.find('.') == content.npos;  // Case 3
}

// How many of the lines are headings. The last is a row of numbers, if `ends_in_row`.
std::size_t count_headings(const std::vector<NumberedLine>& lines, bool ends_in_row) {
  if (!ends_in_row) {  // then the first that comes near to one will say what is wrong
    const auto found = std::ranges::find_if(lines, starts_like_number, &NumberedLine::content);
    return found == lines.end() ? 0 : found - lines.begin();
  }
  const Cells row = without_remarks(cells_of(lines.back().content));
  std::size_t count = lines.size() - 1;
  while (count > 0 && !is_heading(lines[count - 1].content, row, count == 1)) --count;
  return count;
}

}  // namespace

bool is_text_columns(std::string_view head) {
  std::size_t tried = 0;
  for (const std::string& line : first_lines(head, head.size())) {
    if (line.find('\0') != std::string::npos) return false;
    if (content_of(line).empty()) continue;
    if (starts_like_number(content_of(line))) return true;
    if (tried++ == most_headings) break;
  }
  return false;
}

LoadedMatrix parse_text_columns(ByteSource& bytes, std::string_view path) {
  LineReader lines(bytes);
  OctaveWatch octave;
  const auto next_content = [&]() -> std::string_view {
    while (const auto line = lines.next()) {
      octave.see(*line);
      if (const std::string_view content = content_of(*line); !content.empty()) return content;
    }
    return {};
  };
  std::vector<NumberedLine> top;
  bool ends_in_row = false;
  while (!ends_in_row && top.size() <= most_headings) {
    const std::string_view content = next_content();
    if (content.empty()) break;
    top.push_back({std::string(content), lines.line_number()});
    const Cells cells = without_remarks(cells_of(content));
    ends_in_row = std::ranges::all_of(cells, holds_number) && !names_are_numbers(cells);
  }
  if (top.empty()) throw bad_input("it holds no numbers\n  write one vector a column");
  const std::size_t headings = count_headings(top, ends_in_row);
  TextTable table(top[headings]);
  // The names may have a line of units below them.
  for (std::size_t k = headings - std::min<std::size_t>(headings, 2); k < headings; ++k) {
    table.read_names(top[k].content);
  }
  for (std::size_t k = headings; k < top.size(); ++k) table.add_row(top[k].content, top[k].number);
  for (std::string_view content; !(content = next_content()).empty();)
    table.add_row(content, lines.line_number());
  LoadedMatrix vectors = table.finish(path);
  if (headings == 0) return vectors;
  const NumberedLine& last = top[headings - 1];
  std::string note =
      fmt::format("line {} of the vector's file, {}, is taken as a heading{}", last.number,
                  excerpt(last.content.substr(0, last.content.find('\r'))),
                  headings > 1 ? ", as are the lines above it" : "");
  add_clause(note, vectors.note, "; ");
  vectors.note = note;
  return vectors;
}

}  // namespace echelon
