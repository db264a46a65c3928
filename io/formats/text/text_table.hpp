#pragma once

#include "io/formats/common/loaded_matrix.hpp"
#include "io/formats/text/text_cells.hpp"

namespace echelon {

struct NumberedLine {
  std::string content;
  std::int64_t number = 0;
};

// The numbers of a table's rows.
class TextTable {
 public:
  // The first row, which must outlive the table, sets the columns. It is then added like the rest.
  explicit TextTable(const NumberedLine& first);
  void read_names(std::string_view heading);
  void add_row(std::string_view content, std::int64_t line);
  // `path` chooses columns.
  LoadedMatrix finish(std::string_view path);

 private:
  void check_places(std::string_view content, std::size_t places) const;
  void add(std::string_view text, std::int64_t line);
  double with_decimal_comma(std::string_view text, std::int64_t line);
  void check_commas() const;
  void keep_columns(GlobalIndex first, GlobalIndex last);
  void choose_columns(std::string_view path);
  void drop_or_refuse_row_numbers();

  const NumberedLine& first_;
  char separator_;
  std::vector<TextCell> first_cells_;
  std::size_t first_places_;
  std::vector<std::size_t> remark_places_;
  std::vector<TextCell> cells_;
  LoadedMatrix table_{.storage = LoadedMatrix::Storage::dense_rows, .vectors = true};
  bool commas_part_columns_ = false;
  std::optional<NumberedLine> first_comma_;  // inside a cell
  bool comma_is_decimal_ = false;
  bool has_points_ = false;
  bool starts_with_integers_ = true;  // as spelt
  bool named_as_numbering_ = false;
};

}  // namespace echelon
