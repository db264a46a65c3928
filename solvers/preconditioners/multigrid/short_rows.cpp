#include "solvers/preconditioners/multigrid/short_rows.hpp"

#include "base/threads.hpp"

namespace echelon::multigrid {

HostArray<ShortRow> as_short_rows(const RowsWithGhosts& rows) {
  const Offset count = rows.row_count();
  if (rows.nonzeros() <= count || rows.nonzeros() > ShortRow::width * count) return {};
  HostArray<ShortRow> short_rows(count);
  const auto first_spare = static_cast<LocalIndex>(rows.column_count());
  const bool fit =
      split_evenly(static_cast<LocalIndex>(count)).all([&](LocalIndex first, LocalIndex end) {
        for (LocalIndex i = first; i < end; ++i) {
          const SparseRow row = rows[i];
          if (row.length > ShortRow::width) return false;
          ShortRow& to = short_rows[i];
          const LocalIndex spare =
              first_spare + i % (ShortRow::spare_columns / ShortRow::width) * ShortRow::width;
          to = {{spare, spare + 1, spare + 2, spare + 3}, {}};
          for (LocalIndex k = 0; k < row.length; ++k) {
            to.columns[k] = row.columns[k];
            to.values[k] = static_cast<float>(row.values[k]);
            if (to.values[k] != row.values[k]) return false;
          }
        }
        return true;
      });
  return fit ? std::move(short_rows) : HostArray<ShortRow>();
}

}  // namespace echelon::multigrid
