#include "io/formats/text/fortran_cards.hpp"

#include <algorithm>

#include "io/formats/common/fields.hpp"

namespace echelon {
namespace {

using Words = std::vector<std::string_view>;

// Takes a number of up to four digits off the front, with `suffix` if one is given.
std::optional<int> take_number(std::string_view& text, std::string_view suffix = {}) {
  int number = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  const std::string_view rest = text.substr(end - text.data());
  if (status != std::errc() || number < -9 || number > 9999 || !rest.starts_with(suffix)) return {};
  text = rest.substr(suffix.size());
  return number;
}

void skip_any(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

// Many writers stray from the widths that they declare, so blanks decide where they give the right
// count. Otherwise the fields touch, and their columns decide.
void split_card(std::string_view line, const FortranFormat& format, std::size_t count, Words& out) {
  const auto width = static_cast<std::size_t>(format.width);
  out.clear();
  Fields fields(line);
  while (!fields.at_end()) out.push_back(fields.word());
  const auto fits = [&](std::string_view word) { return word.size() <= width; };
  if (out.size() == count && (format.letter != 'i' || std::ranges::all_of(out, fits))) return;
  const std::size_t length = line.find_last_not_of(" \t\r") + 1;
  const bool sequence_number = length <= 80 && count * width <= 72 && length > 72;
  if (length > count * width && !sequence_number) {
    throw bad_input(
        "it holds more than the {} fields of width {} that are due\n"
        "  check the counts and the formats in the header",
        count, width);
  }
  out.clear();
  for (std::size_t k = 0; k < count; ++k) {
    out.push_back(line.substr(std::min(k * width, length), width));
  }
}

// Fortran ignores blanks inside a field, as in `1.0E 02`.
std::string without_blanks(std::string_view field) {
  std::string text(field);
  std::erase_if(text, [](char c) { return c == ' ' || c == '\t' || c == '\r'; });
  return text;
}

double real_of(const std::string& text, const FortranFormat& format, std::string_view what) {
  const double value = Fields(text).real(what);
  if (value == 0 || format.letter == 'i') return value;
  if (format.decimals > 0 && text.find('.') == std::string::npos) {
    throw bad_input(
        "found {} in place of {}\n  without a decimal point, Fortran would take its last {} digits "
        "as decimals: add one",
        excerpt(text), what, format.decimals);
  }
  const bool has_exponent = text.find_first_of("eEdDqQ+-", 1) != std::string::npos;
  return has_exponent || format.scale == 0 ? value : value / std::pow(10.0, format.scale);
}

// The declared width, or one less for the writers that keep to that, as SciPy does.
std::size_t width_in_use(std::string_view line, const Words& fields, const FortranFormat& format) {
  const auto first_end = fields.front().data() + fields.front().size() - line.data();
  return first_end == format.width - 1 ? first_end : format.width;
}

template <class Number, class Convert>
std::vector<Number> read_cards(LineReader& lines, const FortranFormat& format, std::int64_t count,
                               std::string_view what, Convert convert) {
  std::vector<Number> numbers;
  Words fields;
  std::size_t width = format.width;
  while (std::ssize(numbers) < count) {
    const std::optional<std::string_view> line = lines.next();
    if (!line) {
      throw bad_input(
          "the file ends at line {} in place of {}: {} promised, {} found\n"
          "  it is cut short, or its header is wrong: copy or write it again",
          lines.line_number(), what, count, numbers.size());
    }
    if (Fields(*line).at_end()) continue;
    try {
      split_card(*line, format,
                 std::min<std::int64_t>(format.per_line, count - std::ssize(numbers)), fields);
      for (const std::string_view field : fields) numbers.push_back(convert(without_blanks(field)));
      if (numbers.size() == fields.size() && count > 1) width = width_in_use(*line, fields, format);
      // A file that stops inside its last number would otherwise give another number.
      if (!lines.line_ended() && line->size() < fields.size() * width) {
        throw bad_input(
            "the file ends inside a field\n  it is cut short; if not, end it with a line end");
      }
    } catch (const Error& error) {
      throw error.at(fmt::format("line {}", lines.line_number()));
    }
  }
  return numbers;
}

}  // namespace

FortranFormat parse_fortran_format(std::string_view text) {
  const std::string compact = lower_case(without_blanks(text));
  std::string_view rest = compact;
  FortranFormat format;
  skip_any(rest, "(");
  format.scale = take_number(rest, "p").value_or(0);
  skip_any(rest, ",");
  format.per_line = take_number(rest).value_or(1);
  skip_any(rest, "(");
  const int gap = take_number(rest, "x,").value_or(0);
  format.scale = take_number(rest, "p").value_or(format.scale);
  skip_any(rest, ",");
  format.letter = rest.empty() ? '?' : rest.front();
  skip_any(rest, "iedfgsn");
  format.width = take_number(rest).value_or(0);
  skip_any(rest, ".");
  format.decimals = take_number(rest).value_or(0);
  skip_any(rest, "e0123456789)");
  if (!rest.empty() || format.per_line < 1 || format.width < 1 || gap < 0 || format.scale > 9 ||
      std::string_view("iedfg").find(format.letter) == std::string_view::npos) {
    throw bad_input(
        "the format {} is not one repeated field\n  use one such as (16I5) or (3E25.16)",
        excerpt(text));
  }
  format.width += gap;
  return format;
}

Indices read_integer_cards(LineReader& lines, const FortranFormat& format, std::int64_t count,
                           std::string_view what) {
  return read_cards<std::int64_t>(lines, format, count, what, [&](const std::string& text) {
    return Fields(text).integer(what);
  });
}

std::vector<double> read_real_cards(LineReader& lines, const FortranFormat& format,
                                    std::int64_t count, std::string_view what) {
  return read_cards<double>(lines, format, count, what,
                            [&](const std::string& text) { return real_of(text, format, what); });
}

}  // namespace echelon
