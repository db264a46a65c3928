#include "solvers/generators/row_by_row.hpp"

#include <array>

#include "solvers/sparse/refusals.hpp"
#include "solvers/sparse/row_parts.hpp"

namespace echelon {
namespace {

// In the even layout, ghosts in ascending order are in the order of their owners too.
std::vector<GlobalIndex> ghosts_of_all(std::span<const HostMatrix<double>> parts) {
  std::vector<GlobalIndex> ghosts;
  for (const auto& part : parts)
    ghosts.insert(ghosts.end(), part.ghosts.begin(), part.ghosts.end());
  std::ranges::sort(ghosts);
  ghosts.erase(std::ranges::unique(ghosts).begin(), ghosts.end());
  if (parts.front().local.own_columns + std::ssize(ghosts) >=
      std::numeric_limits<LocalIndex>::max()) {
    throw too_many_columns();
  }
  return ghosts;
}

Pattern pattern_with_ghosts(HostMatrix<double>& part, std::span<const GlobalIndex> ghosts) {
  Pattern pattern = std::move(static_cast<Pattern&>(part.local));
  if (part.ghosts.size() == ghosts.size()) return pattern;
  for (LocalIndex& column : pattern.columns) {
    if (!pattern.is_ghost(column)) continue;
    const auto place = std::ranges::lower_bound(ghosts, part.ghosts[column - pattern.own_columns]);
    column = pattern.own_columns + static_cast<LocalIndex>(place - ghosts.begin());
  }
  return pattern;
}

// The pattern goes first, so that it is not held twice while the values are.
HostMatrix<double> joined_parts(const Layout& layout, const Split<LocalIndex>& split,
                                std::vector<HostMatrix<double>> parts) {
  if (parts.size() == 1) return {layout, layout, std::move(parts[0].local), parts[0].ghosts};
  HostMatrix<double> all{layout, layout, {}, ghosts_of_all(parts)};
  std::vector<Pattern> patterns(parts.size());
  run_parts(split.parts(), [&](int k) { patterns[k] = pattern_with_ghosts(parts[k], all.ghosts); });
  static_cast<Pattern&>(all.local) = stacked(std::move(patterns));
  all.local.values.resize(all.local.nonzeros());
  run_parts(split.parts(), [&](int k) {
    std::ranges::copy(std::exchange(parts[k].local.values, {}),
                      all.local.values.data() + all.local.pointers[split.first(k)]);
  });
  return all;
}

}  // namespace

HostMatrix<double> build_row_by_row(const Communicator& comm, GlobalIndex rows, Offset row_length,
                                    const AddRows& add_rows) {
  Layout layout;
  comm.agree([&] { layout = Layout::even(comm, rows); });
  HostMatrix<double> matrix;
  comm.agree([&] {
    const GlobalIndex start = layout.local_size() > 0 ? layout.to_global(0) : rows;
    const Split<LocalIndex> split(layout.local_size(), Offset{4} * largest_sum_block,
                                  largest_sum_block);
    const auto build_part = [&](LocalIndex first, LocalIndex end) {
      // As if a rank owned these rows alone.
      const std::array<Layout::Share, 3> shares{{{0, 1}, {start + first, 0}, {start + end, 2}}};
      MatrixBuilder<double> builder({rows, shares, 0}, layout, (end - first) * row_length);
      add_rows(builder, start + first, start + end);
      return builder.finish();
    };
    matrix = joined_parts(layout, split, split.map(build_part));
  });
  return matrix;
}

}  // namespace echelon
