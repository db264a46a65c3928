#include "io/formats/text/text_cells.hpp"

#include <algorithm>

#include "io/formats/common/fields.hpp"
#include "options/yaml/numbers.hpp"

namespace echelon {
namespace {

constexpr std::string_view blanks = " \t\r\f\v\x1a";
constexpr std::string_view blanks_and_separators = " \t\r\f\v\x1a,;";

std::string_view without_end(std::string_view text, std::string_view unwanted) {
  return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

std::string_view trimmed(std::string_view text, std::string_view unwanted = blanks) {
  text.remove_prefix(std::min(text.find_first_not_of(unwanted), text.size()));
  return without_end(text, unwanted);
}

// A spreadsheet's #N/A or #DIV/0!, and the 1.#INF of old Windows programs, are values.
std::size_t comment_start(std::string_view line) {
  const std::size_t mark = line.find('#');
  if (mark == line.npos || (mark > 0 && line[mark - 1] == '.')) return line.npos;
  for (const char* fault : {"#N/A", "#DIV/0", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}) {
    if (line.substr(mark).starts_with(fault)) return line.npos;
  }
  return mark;
}

std::size_t find_outside_quotes(std::string_view text, char wanted, std::size_t from = 0) {
  bool quoted = false;
  for (std::size_t at = from; at < text.size(); ++at) {
    if (text[at] == '"') quoted = !quoted;
    if (text[at] == wanted && !quoted) return at;
  }
  return text.npos;
}

std::size_t find_space(std::string_view text, std::size_t from) {
  while (from < text.size() && !Fields::is_space(text[from])) ++from;
  return from;
}

void add_cell(std::string_view raw, std::size_t place, std::vector<TextCell>& cells) {
  std::string_view text = trimmed(raw);
  const bool quoted = text.size() >= 2 && text.front() == '"' && text.back() == '"';
  if (quoted) text = trimmed(text.substr(1, text.size() - 2));
  if (!text.empty()) cells.push_back({text, place, quoted, Fields::is_space(raw.front())});
}

// In UTF-8, the bytes E2 and EF start punctuation, currency signs and full-width digits.
bool starts_letter(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return (byte >= 'a' && byte <= 'z') || (byte >= 0xc3 && byte != 0xe2 && byte != 0xef);
}

}  // namespace

std::string_view content_of(std::string_view line) {
  const std::string_view start = trimmed(line);
  if (start.starts_with('%') || start.starts_with('!') || start.starts_with("//") ||
      start.starts_with("sep=")) {
    return {};
  }
  line = line.substr(0, std::min({comment_start(line), line.find(" %"), line.find("\t%")}));
  return line.find_first_not_of(" \t\r\f\v\x1a,;\"") == line.npos ? std::string_view() : line;
}

char separator_of(std::string_view content) {
  // A separator at the end counts only if there is no other, since MATLAB ends its rows with one.
  const std::string_view inner = without_end(trimmed(content), blanks_and_separators);
  const std::string_view text =
      inner.find_first_of(blanks_and_separators) == inner.npos ? content : inner;
  const auto has = [text](char mark) { return find_outside_quotes(text, mark) != text.npos; };
  if (has(';')) return ';';
  const bool tabs = inner.find('\t') != inner.npos && inner.find(",\t") == inner.npos &&
                    inner.find("\t,") == inner.npos;
  if (tabs) return '\t';
  return has(',') ? ',' : ' ';
}

std::size_t split_cells(std::string_view content, char separator, std::vector<TextCell>& cells) {
  cells.clear();
  const bool by_blanks = separator == ' ' || separator == '\t';
  const std::string_view text = without_end(content, blanks_and_separators);
  std::size_t place = 0;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end =
        std::min(by_blanks ? find_space(text, begin) : find_outside_quotes(text, separator, begin),
                 text.size());
    add_cell(text.substr(begin, end - begin), place, cells);
    if (end < text.size() && (!by_blanks || text[end] == '\t')) ++place;
    begin = end + 1;
  }
  return place + 1 + std::ranges::count(content.substr(text.size()), by_blanks ? '\t' : separator);
}

bool starts_like_number(std::string_view text) {
  text = trimmed(text, " \t,;\"(+-.\xe2\x88\x92");
  return !text.empty() && is_digit(text[0]);
}

bool is_number_cell(std::string_view text) {
  if (parse_printed_real(text) || parse_complex(trimmed(text, "()"))) return true;
  return starts_like_number(text) && text.find(',') != text.npos &&
         text.find_first_not_of("0123456789+-.,eE\xe2\x88\x92") == text.npos;
}

bool is_name_cell(std::string_view text) {
  const std::string lower = lower_case(text);
  for (const char* word : {"na", "n/a", "n.a.", "null", "none", "missing"}) {
    if (lower == word) return false;
  }
  const bool rule = lower.size() >= 3 && lower.find_first_not_of("-=_*+|~`") == lower.npos;
  const bool mistyped = lower.size() > 2 && lower.find('.') != lower.npos &&
                        lower.find_first_not_of("0123456789.e+-", 1) == lower.npos;
  return rule ||
         (!mistyped && !lower.starts_with('#') && !is_number_cell(text) &&
          std::ranges::find_if(lower, starts_letter) < std::ranges::find_if(lower, is_digit));
}

std::vector<std::size_t> remark_places(const std::vector<TextCell>& cells) {
  std::vector<std::size_t> places;
  for (std::size_t k = 1; k < cells.size() && is_number_cell(cells[0].text); ++k) {
    if (cells[k].place != cells[k - 1].place && is_name_cell(cells[k].text))
      places.push_back(cells[k].place);
  }
  return places;
}

void drop_remarks(std::vector<TextCell>& cells, const std::vector<std::size_t>& places) {
  for (const std::size_t place : places) {
    const auto found = std::ranges::equal_range(cells, place, {}, &TextCell::place);
    if (!found.empty() && !is_number_cell(found.front().text))
      cells.erase(found.begin(), found.end());
  }
}

}  // namespace echelon
