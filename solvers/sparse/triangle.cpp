#include "solvers/sparse/triangle.hpp"

#include <string>

#include "solvers/sparse/properties.hpp"
#include "solvers/sparse/read_ahead.hpp"
#include "solvers/sparse/refusals.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

template <class T>
Sides count_sides(const Communicator& comm, const HostMatrix<T>& matrix) {
  Sides sides;
  const Csr<T>& local = matrix.local;
  matrix.row_layout.for_each([&](LocalIndex row, GlobalIndex i) {
    for (Offset k = local.pointers[row]; k < local.pointers[row + 1]; ++k) {
      const GlobalIndex j = matrix.global_column(local.columns[k]);
      if (i == j || local.values[k] == T{}) continue;
      SideCount& side = j < i ? sides.below : sides.above;
      if (side.count++ == 0) side = {1, i, j};
    }
  });
  for (SideCount* side : {&sides.below, &sides.above}) {
    side->count = comm.sum(side->count);
    side->first_row = lowest_row(comm, side->first_row);
    if (side->first_row) {
      comm.broadcast(side->first_column, matrix.row_layout.owner(*side->first_row));
    }
  }
  return sides;
}

std::string describe(const SideCount& side, std::string_view where) {
  const std::string first = fmt::format("row {} has an entry in column {} (counting from 0)",
                                        side.first_row.value_or(0), side.first_column);
  if (side.count == 1) return fmt::format("{}, {} the diagonal", first, where);
  return fmt::format("{}, and {} more {} {} the diagonal", first, side.count - 1,
                     side.count == 2 ? "lies" : "lie", where);
}

}  // namespace

Triangle checked_side(const Sides& sides, std::optional<Triangle> wanted) {
  const Triangle side =
      wanted.value_or(sides.above.count > sides.below.count ? Triangle::upper : Triangle::lower);
  const bool lower = side == Triangle::lower;
  const SideCount& stray = lower ? sides.above : sides.below;
  if (stray.count == 0) return side;

  const std::string_view name = lower ? "lower" : "upper";
  const std::string found =
      fmt::format("not {} triangular: {}", name, describe(stray, lower ? "above" : "below"));
  if ((lower ? sides.below : sides.above).count == 0) {
    throw bad_input("{}\n  it is {} triangular: say so with `triangle: {}`, or leave that key out",
                    found, lower ? "upper" : "lower", lower ? "upper" : "lower");
  }
  throw bad_input(
      "{}\n  to multiply by this matrix, use `operation: spmv`; to solve with all of it, "
      "`operation: solve`;\n  to use only its {} triangle, add {}`extract: true`",
      found, name, wanted ? "" : fmt::format("`triangle: {}` and ", name));
}

Error singular_triangle(GlobalIndex row) {
  return bad_input(
      "the diagonal entry of row {} (counting from 0) is zero or missing, so the triangle is "
      "singular\n  if its diagonal is meant to be all ones, add `unit_diagonal: true`",
      row);
}

void require_square(std::string_view work, GlobalIndex rows, GlobalIndex columns) {
  if (rows == columns) return;
  throw bad_input(
      "{} needs a square matrix, and this one is {} x {}\n"
      "  to multiply by it, use `operation: spmv`",
      work, rows, columns);
}

template <class T>
HostMatrix<T> triangle_of(const HostMatrix<T>& matrix, Triangle side) {
  const Csr<T>& full = matrix.local;
  HostMatrix<T> result{matrix.row_layout, matrix.column_layout, {}, matrix.ghosts};
  Csr<T>& part = result.local;
  part.own_columns = full.own_columns;
  // The stored entries beside the diagonal that a row keeps, from the first to before the second.
  const auto kept_of = [&](LocalIndex row) {
    const Offset end = full.pointers[row + 1];
    const auto before_diagonal = [&](LocalIndex column) {
      return full.is_ghost(column) ? matrix.global_column(column) < matrix.row_layout.to_global(row)
                                   : column < row;
    };
    Offset split = full.pointers[row];
    while (split < end && before_diagonal(full.columns[split])) ++split;
    if (side == Triangle::lower) return std::pair(full.pointers[row], split);
    return std::pair(split < end && full.columns[split] == row ? split + 1 : split, end);
  };
  // Only a part with others before it needs to know where it starts.
  const Split<LocalIndex> split = split_rows(full);
  std::vector<Offset> starts = split.map([&](LocalIndex first, LocalIndex end) {
    Offset count = end - first;
    for (LocalIndex row = first; row < end && end < full.rows(); ++row) {
      const auto [from, to] = kept_of(row);
      count += to - from;
    }
    return count;
  });
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), Offset{0});
  part.pointers.resize(full.rows() + 1);
  // Pages that are never written cost nothing.
  part.columns.resize(full.nonzeros() + full.rows());
  part.values.resize(full.nonzeros() + full.rows());
  run_parts(split.parts(), [&](int number) {
    Offset next = starts[number];
    const auto put = [&next, columns = part.columns.data(), values = part.values.data()](
                         LocalIndex column, T value) {
      columns[next] = column;
      values[next++] = value;
    };
    for (LocalIndex row = split.first(number); row < split.end(number); ++row) {
      read_ahead(full, row);
      const auto [from, to] = kept_of(row);
      const Offset place = side == Triangle::lower ? to : from - 1;
      const bool stored = place >= full.pointers[row] && place < full.pointers[row + 1] &&
                          full.columns[place] == row;
      if (side == Triangle::upper) put(row, stored ? full.values[place] : T{});
      for (Offset k = from; k < to; ++k) put(full.columns[k], full.values[k]);
      if (side == Triangle::lower) put(row, stored ? full.values[place] : T{});
      part.pointers[row + 1] = next;
    }
  });
  part.columns.resize(part.nonzeros());
  part.values.resize(part.nonzeros());
  drop_unused_ghosts(part, result.ghosts);
  return result;
}

template <class T>
HostTriangle<T> take_triangle(const Communicator& comm, const HostMatrix<T>& matrix,
                              const TriangleOptions& options) {
  require_square("a triangular solve", matrix.rows(), matrix.columns());
  const Triangle side = options.extract && options.side
                            ? *options.side
                            : checked_side(count_sides(comm, matrix), options.side);
  HostTriangle<T> triangle{{}, side};
  comm.agree([&] { triangle.matrix = triangle_of(matrix, side); });

  Csr<T>& local = triangle.matrix.local;
  const auto diagonal = [&](LocalIndex row) -> T& {
    return local.values[diagonal_position(local, side, row)];
  };
  if (options.unit_diagonal) {
    for (LocalIndex row = 0; row < local.rows(); ++row) diagonal(row) = convert<T>(1.0);
  } else if (const auto row = first_row_where(comm, matrix.row_layout,
                                              [&](LocalIndex r) { return diagonal(r) == T{}; })) {
    throw singular_triangle(*row);
  }
  return triangle;
}

#define INSTANTIATE(T)                                                              \
  template HostMatrix<T> triangle_of(const HostMatrix<T>&, Triangle);               \
  template HostTriangle<T> take_triangle(const Communicator&, const HostMatrix<T>&, \
                                         const TriangleOptions&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
