#include "io/formats/common/format.hpp"

#include <algorithm>

namespace echelon {

void add_clause(std::string& account, std::string_view clause, std::string_view gap) {
  if (!account.empty() && !clause.empty()) account += gap;
  account += clause;
}

void check_no_path(const FileObject& source, std::string_view format) {
  if (source.path.empty() || source.path == "/") return;
  throw bad_input("a {} file holds one matrix, and no {}\n  leave the path out", format,
                  source.path);
}

void check_shape(GlobalIndex rows, GlobalIndex columns, Offset entries) {
  constexpr GlobalIndex always_allowed = GlobalIndex{1} << 24U;
  constexpr GlobalIndex allowed_per_entry = 1024;
  if (rows < 1 || columns < 1) {
    throw bad_input("the shape is {} x {}\n  there must be at least one row and one column", rows,
                    columns);
  }
  const GlobalIndex longer = std::max(rows, columns);
  if (longer > always_allowed && longer / allowed_per_entry > entries) {
    throw bad_input(
        "the shape {} x {} is too large for {} entries\n"
        "  check the shape, or leave out the empty rows and columns",
        rows, columns, entries);
  }
}

}  // namespace echelon
