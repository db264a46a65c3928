#include "io/formats/text/text_table.hpp"

#include <algorithm>

#include "io/formats/common/fields.hpp"
#include "options/yaml/numbers.hpp"

namespace echelon {
namespace {

// True if these two cannot be the halves of one number, as in 1,5 or 1,000.5 or 1.000,5.
bool plainly_apart(const TextCell& left, const TextCell& right) {
  if (right.spaced || right.quoted || !is_digit(right.text.front())) return true;
  const auto has_point = [](const TextCell& cell) { return cell.text.find('.') != cell.text.npos; };
  return left.text.find_first_of("eEdD") != left.text.npos || (has_point(left) && has_point(right));
}

[[noreturn]] void refuse_comma(std::string_view content) {
  throw bad_input(
      "the comma in {} is ambiguous: a decimal comma, a thousands separator, or between columns?\n"
      "  write a decimal point, no thousands separator, and spaces between numbers",
      excerpt(content.substr(0, content.find('\r'))));
}

[[noreturn]] void refuse_empty_cell(std::string_view where) {
  throw bad_input("a cell is empty {}\n  write out the zeros", where);
}

template <class Action>
void at_line(std::int64_t number, Action action) {
  try {
    action();
  } catch (const Error& error) {
    throw error.at(fmt::format("line {}", number));
  }
}

}  // namespace

TextTable::TextTable(const NumberedLine& first)
    : first_(first),
      separator_(separator_of(first.content)),
      first_places_(split_cells(first.content, separator_, first_cells_)),
      remark_places_(remark_places(first_cells_)) {
  drop_remarks(first_cells_, remark_places_);
  if (!remark_places_.empty()) table_.note = "its columns of words are left out";
  table_.columns = std::ssize(first_cells_);
}

void TextTable::read_names(std::string_view heading) {
  const std::size_t places = split_cells(heading, separator_, cells_);
  drop_remarks(cells_, remark_places_);
  if (cells_.empty() || first_cells_.empty()) return;
  const std::size_t columns = first_cells_.size();
  const bool one_a_place = cells_.back().place + 1 >= cells_.size();
  if (one_a_place && cells_.size() > columns && places <= first_places_) {
    at_line(first_.number, [&] { refuse_empty_cell("below " + excerpt(heading)); });
  }
  const bool spaced = std::ranges::any_of(cells_, &TextCell::spaced);
  // R quotes its row numbers, and leaves their name out.
  const bool unnamed =
      cells_.size() + 1 == columns &&
      (cells_.front().place > first_cells_.front().place || first_cells_.front().quoted);
  if (unnamed || (cells_.size() == columns && !spaced)) commas_part_columns_ = true;
  const std::string name = fmt::format(" {} ", lower_case(cells_.front().text));
  constexpr std::string_view numberings = " i id idx index row node dof no no. nr number ";
  named_as_numbering_ = named_as_numbering_ || unnamed ||
                        (cells_.size() == columns && numberings.find(name) != numberings.npos);
}

// Tabs may also line the columns up, but then their number varies and none comes first.
void TextTable::check_places(std::string_view content, std::size_t places) const {
  if (std::ranges::equal(cells_, first_cells_, {}, &TextCell::place, &TextCell::place)) return;
  const bool by_blanks = separator_ == ' ' || separator_ == '\t';
  const bool same_start =
      cells_.empty() || first_cells_.empty() || cells_[0].place == first_cells_[0].place;
  if (!same_start || (places == first_places_ && places > 1)) {
    refuse_empty_cell(fmt::format("here or on line {}", first_.number));
  }
  if (cells_.size() == first_cells_.size()) {
    if (by_blanks) return;
    refuse_empty_cell(fmt::format("here or on line {}", first_.number));
  }
  if (separator_ == ',' && !commas_part_columns_)
    refuse_comma(cells_.size() > 1 ? content : first_.content);
  throw bad_input(
      "it has {} numbers, but line {} has {}\n  give each row a number for every column",
      cells_.size(), first_.number, table_.columns);
}

// Where something else parts the columns, a comma that cannot group thousands is a decimal one.
double TextTable::with_decimal_comma(std::string_view text, std::int64_t line) {
  const std::size_t comma = text.find(',');
  if (text.find_first_of(",.", comma + 1) != text.npos || text.find('.') != text.npos)
    refuse_comma(text);
  if (!first_comma_) first_comma_ = {std::string(text), line};
  const std::size_t start = text.find_first_of("0123456789,");
  comma_is_decimal_ =
      comma_is_decimal_ || text.size() != comma + 4 || comma > start + 3 || text[start] == '0';
  std::string pointed(text);
  pointed[comma] = '.';
  return Fields(pointed).real("a number");
}

void TextTable::add(std::string_view text, std::int64_t line) {
  const bool bracketed = text.size() > 2 && text.front() == '(' && text.back() == ')';
  const std::optional<Complex64> complex =
      parse_complex(bracketed ? text.substr(1, text.size() - 2) : text);
  if (complex && !std::exchange(table_.complex, true)) {
    for (const double real : std::exchange(table_.values, {})) {
      table_.values.insert(table_.values.end(), {real, 0});
    }
  }
  if (!complex && std::ranges::any_of(
                      text, [](char c) { return c == '#' || c == '%' || Fields::is_space(c); })) {
    throw bad_input(
        "found {} in place of a number\n  write one plain number in each column, with a "
        "decimal point and no decimal comma",
        excerpt(text));
  }
  has_points_ = has_points_ || text.find('.') != text.npos;
  if (complex) {
    table_.values.push_back(complex->re);
  } else if (separator_ != ' ' && text.find(',') != text.npos && is_number_cell(text)) {
    table_.values.push_back(with_decimal_comma(text, line));
  } else {
    table_.values.push_back(Fields(text).real("a number"));
  }
  if (table_.complex) table_.values.push_back(complex ? complex->im : 0);
}

void TextTable::add_row(std::string_view content, std::int64_t line) {
  at_line(line, [&] {
    const std::size_t places = split_cells(content, separator_, cells_);
    drop_remarks(cells_, remark_places_);
    for (std::size_t k = 0; k < cells_.size(); ++k) {
      if (k > 0 && separator_ == ',' && !commas_part_columns_)
        commas_part_columns_ = plainly_apart(cells_[k - 1], cells_[k]);
      add(cells_[k].text, line);
    }
    check_places(content, places);
  });
  starts_with_integers_ =
      starts_with_integers_ && !cells_.empty() && std::ranges::all_of(cells_[0].text, is_digit);
  ++table_.rows;
}

void TextTable::check_commas() const {
  if (separator_ == ',' && table_.columns > 1 && !commas_part_columns_) {
    at_line(first_.number, [&] { refuse_comma(first_.content); });
  }
  // A comma before the first cell may be that of a number such as ,5.
  if (separator_ == ',' && !commas_part_columns_ && !first_cells_.empty() &&
      first_cells_[0].place > 0 && !has_points_) {
    at_line(first_.number, [&] { refuse_comma(first_.content); });
  }
  if (first_comma_ && (!comma_is_decimal_ || has_points_)) {
    at_line(first_comma_->number, [&] { refuse_comma(first_comma_->content); });
  }
}

// They count from 1.
void TextTable::keep_columns(GlobalIndex first, GlobalIndex last) {
  const int parts = table_.complex ? 2 : 1;
  std::size_t kept = 0;
  for (Offset k = 0; k < std::ssize(table_.values); ++k) {
    const GlobalIndex column = k / parts % table_.columns + 1;
    if (column >= first && column <= last) table_.values[kept++] = table_.values[k];
  }
  table_.values.resize(kept);
  table_.columns = last - first + 1;
}

void TextTable::choose_columns(std::string_view path) {
  const std::size_t dash = path.find('-');
  const std::int64_t first = parse_integer(path.substr(0, dash)).value_or(0);
  const std::int64_t last =
      dash == path.npos ? first : parse_integer(path.substr(dash + 1)).value_or(0);
  if (first < 1 || last < first || last > table_.columns) {
    throw bad_input(
        "it has no columns {}\n  in text, `path` is a column's number, or a range such as 1-{}",
        excerpt(path), table_.columns);
  }
  keep_columns(first, last);
}

void TextTable::drop_or_refuse_row_numbers() {
  const GlobalIndex rows = table_.rows;
  if (table_.columns < 2 || rows < 2) return;
  std::vector<double> numbers(rows);
  for (GlobalIndex row = 0; row < rows; ++row)
    numbers[row] = table_.entry(row * table_.columns).value.re;
  const auto counts = [&numbers] {
    return std::ranges::adjacent_find(numbers, [](double a, double b) { return b != a + 1; }) ==
           numbers.end();
  };
  const auto from_start = [&numbers] { return numbers[0] == 0 || numbers[0] == 1; };
  if (named_as_numbering_ && counts() && from_start()) {
    add_clause(table_.note, "its first column numbers the rows, and is left out", "; ");
    return keep_columns(2, table_.columns);
  }
  // The less usual a numbering, the more rows it takes to tell it from chance.
  bool suspect =
      counts() && (starts_with_integers_ ? from_start() || rows > 2 : from_start() && rows > 2);
  std::ranges::sort(numbers);
  suspect = suspect || (starts_with_integers_ && (named_as_numbering_ || (rows > 3 && counts())));
  if (!suspect) return;
  throw bad_input(
      "its first column looks like row numbers, and not like a vector\n"
      "  remove it, or choose the columns: `{{file: FILE, path: {}}}` leaves it out and keeps the "
      "rows in the file's order,\n  and `path: 1-{}` takes it as a vector (on the command line, "
      "`--path`)",
      table_.columns == 2 ? "2" : fmt::format("2-{}", table_.columns), table_.columns);
}

LoadedMatrix TextTable::finish(std::string_view path) {
  check_commas();
  if (path.empty() || path == "/") {
    drop_or_refuse_row_numbers();
  } else {
    choose_columns(path);
  }
  if (table_.rows == 1) std::swap(table_.rows, table_.columns);
  table_.how = fmt::format("{} column{}{}", table_.columns, table_.columns == 1 ? "" : "s",
                           first_comma_ ? ", decimal commas" : "");
  return checked(std::move(table_));
}

}  // namespace echelon
