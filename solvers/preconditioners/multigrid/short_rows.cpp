#include "solvers/preconditioners/multigrid/short_rows.hpp"

namespace echelon::multigrid {

HostArray<ShortRow> as_short_rows(const RowsWithGhosts& rows) {
  const Offset count = rows.row_count();
  if (rows.nonzeros() <= count || rows.nonzeros() > ShortRow::width * count) return {};
  HostArray<ShortRow> short_rows(count);
  const auto first_spare = static_cast<LocalIndex>(rows.column_count());
  for (LocalIndex i = 0; i < count; ++i) {
    const SparseRow row = rows[i];
    if (row.length > ShortRow::width) return {};
    ShortRow& to = short_rows[i];
    const LocalIndex spare =
        first_spare + i % (ShortRow::spare_columns / ShortRow::width) * ShortRow::width;
    to = {{spare, spare + 1, spare + 2, spare + 3}, {}};
    for (LocalIndex k = 0; k < row.length; ++k) {
      to.columns[k] = row.columns[k];
      to.values[k] = static_cast<float>(row.values[k]);
      if (to.values[k] != row.values[k]) return {};
    }
  }
  return short_rows;
}

}  // namespace echelon::multigrid
