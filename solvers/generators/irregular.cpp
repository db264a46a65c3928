#include "solvers/generators/irregular.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "solvers/generators/row_by_row.hpp"
#include "solvers/ordering/orderings.hpp"
#include "solvers/sparse/random.hpp"

namespace echelon {
namespace {

using Node = std::array<GlobalIndex, 3>;

struct GeneratedRow {
  std::vector<GlobalIndex> columns;
  std::vector<double> values;
};

template <class Fill>
HostMatrix<double> matrix_from_rows(const Communicator& comm, GeneratedSize size, Fill fill) {
  const auto add_rows = [&](MatrixBuilder<double>& builder, GlobalIndex first, GlobalIndex end) {
    GeneratedRow entries;
    for (GlobalIndex row = first; row < end; ++row) {
      entries.columns.clear();
      entries.values.clear();
      fill(row, entries);
      builder.add_row(entries.columns, entries.values);
    }
  };
  return build_row_by_row(comm, size.rows, size.nonzeros / size.rows + 2, add_rows);
}

// The nodes of a cube. A layer of boundary nodes, where the solution is zero, lies around it.
struct NodeCube {
  GlobalIndex side;

  Node node(GlobalIndex index) const {
    return {index % side, index / side % side, index / side / side};
  }
  bool holds(const Node& at) const {
    return std::ranges::all_of(at, [this](GlobalIndex i) { return i >= 0 && i < side; });
  }
  GlobalIndex index(const Node& at) const { return at[0] + side * (at[1] + side * at[2]); }
  // Boundary nodes have one too.
  GlobalIndex label(const Node& at) const {
    return at[0] + 1 + (side + 2) * (at[1] + 1 + (side + 2) * (at[2] + 1));
  }
};

// Calls visit(neighbour) for the 27 nodes around and at one, in the order of their indices.
template <class Visit>
void around_node(const Node& at, Visit visit) {
  for (int code = 0; code < 27; ++code) {
    visit(Node{at[0] + code % 3 - 1, at[1] + code / 3 % 3 - 1, at[2] + code / 9 - 1});
  }
}

// In [1, 10), and the same from either end.
double conductance(GlobalIndex one, GlobalIndex other) {
  return 1 + 9 * random_fraction(std::min(one, other), std::max(one, other));
}

// A row of a weighted graph's Laplacian. A tie to the boundary adds only to the diagonal.
class LaplacianRow {
 public:
  explicit LaplacianRow(GeneratedRow& entries) : entries_(entries) {}

  void add_diagonal(GlobalIndex row) {
    diagonal_ = entries_.columns.size();
    entries_.columns.push_back(row);
    entries_.values.push_back(0);
  }
  void add_tie(bool inside, GlobalIndex column, double weight) {
    total_ += weight;
    if (!inside) return;
    entries_.columns.push_back(column);
    entries_.values.push_back(-weight);
  }
  void finish() { entries_.values[diagonal_] = total_; }

 private:
  GeneratedRow& entries_;
  std::size_t diagonal_ = 0;
  double total_ = 0;
};

// Every edge of the grid is an edge of the mesh, and so is one diagonal, drawn at random, of each
// face and of each cell. A node then has 14 neighbours on average, as among tetrahedra.
bool is_mesh_edge(const NodeCube& cube, const Node& from, const Node& to) {
  Node corner;
  unsigned axes = 0;
  unsigned diagonal = 0;
  GlobalIndex first_step = 0;
  for (int axis = 0; axis < 3; ++axis) {
    corner[axis] = std::min(from[axis], to[axis]);
    const GlobalIndex step = to[axis] - from[axis];
    if (step == 0) continue;
    if (axes == 0) first_step = step;
    axes |= 1U << axis;
    diagonal = 2 * diagonal + (step == first_step ? 0 : 1);
  }
  const unsigned choices = 1U << (std::popcount(axes) - 1);
  return random_bits(axes, cube.label(corner)) % choices == diagonal;
}

// Row lengths follow a Pareto law with exponent 2 and a mean of 16. Each quantile is used once.
GlobalIndex power_law_length(GlobalIndex quantile, GlobalIndex rows) {
  const double length =
      8 * std::sqrt(static_cast<double>(rows) / static_cast<double>(quantile + 1));
  return std::min(static_cast<GlobalIndex>(length), rows);
}

// A permutation of 0 to count - 1 that tears neighbours apart.
GlobalIndex scatter_index(GlobalIndex index, GlobalIndex count) {
  const auto bits = static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(count)));
  const std::uint64_t mask = (std::uint64_t{1} << bits) - 1;
  auto value = static_cast<std::uint64_t>(index);
  do {
    for (int round = 0; round < 2; ++round) {
      value = (value * 0x9e3779b97f4a7c15U + 1) & mask;
      value ^= value >> (bits / 2 + 1);
    }
  } while (value >= static_cast<std::uint64_t>(count));
  return static_cast<GlobalIndex>(value);
}

}  // namespace

GeneratedSize mesh_size(GlobalIndex side) {
  const GlobalIndex rows = side * side * side;
  const GlobalIndex cells = side - 1;
  return {rows, rows + 2 * cells * (3 * side * side + 3 * side * cells + cells * cells)};
}

HostMatrix<double> mesh_matrix(const Communicator& comm, GlobalIndex side) {
  const GeneratedSize size = mesh_size(side);
  if (size.rows + size.nonzeros > gather_limit) {
    throw bad_input(
        "a mesh of size {} has over {} million rows plus nonzeros, too many to order on one rank\n"
        "  give a smaller size, or choose a grid such as diffusion27",
        side, gather_limit / 1'000'000);
  }
  const NodeCube cube{side};
  const auto by_grid = matrix_from_rows(comm, size, [&](GlobalIndex row, GeneratedRow& entries) {
    const Node here = cube.node(row);
    LaplacianRow ties(entries);
    around_node(here, [&](const Node& there) {
      if (there == here) {
        ties.add_diagonal(row);
      } else if (is_mesh_edge(cube, here, there)) {
        ties.add_tie(cube.holds(there), cube.index(there),
                     conductance(cube.label(here), cube.label(there)));
      }
    });
    ties.finish();
  });
  Log quiet;
  const Renumbering order = cuthill_mckee_ordering(comm, by_grid, quiet);
  return renumbered(comm, by_grid, order, order);
}

GeneratedSize node_blocks_size(GlobalIndex side) {
  const GlobalIndex pairs = 3 * side - 2;
  return {3 * side * side * side, 9 * pairs * pairs * pairs};
}

HostMatrix<double> node_blocks_matrix(const Communicator& comm, GlobalIndex side) {
  const NodeCube cube{side};
  const auto fill = [&](GlobalIndex row, GeneratedRow& entries) {
    const Node here = cube.node(row / 3);
    LaplacianRow ties(entries);
    around_node(here, [&](const Node& there) {
      for (GlobalIndex unknown = 0; unknown < 3; ++unknown) {
        if (there == here && unknown == row % 3) {
          ties.add_diagonal(row);
          continue;
        }
        const double weight =
            conductance(3 * cube.label(here) + row % 3, 3 * cube.label(there) + unknown);
        ties.add_tie(cube.holds(there), 3 * cube.index(there) + unknown,
                     unknown == row % 3 ? weight : weight / 16);
      }
    });
    ties.finish();
  };
  return matrix_from_rows(comm, node_blocks_size(side), fill);
}

GeneratedSize power_law_size(GlobalIndex side) {
  const GlobalIndex rows = side * side * side;
  return {rows, rows * std::min<GlobalIndex>(rows, 16)};
}

HostMatrix<double> power_law_matrix(const Communicator& comm, GlobalIndex side) {
  const GeneratedSize size = power_law_size(side);
  return matrix_from_rows(comm, size, [n = size.rows](GlobalIndex row, GeneratedRow& entries) {
    const GlobalIndex length = power_law_length(scatter_index(row, n), n);
    for (GlobalIndex k = 0; k < length; ++k) {
      // Squaring makes columns as unequal in popularity as rows are in length.
      const double draw = random_fraction(row, 2 * k);
      entries.columns.push_back(
          scatter_index(static_cast<GlobalIndex>(draw * draw * static_cast<double>(n)), n));
      entries.values.push_back(1 + random_fraction(row, 2 * k + 1));
    }
  });
}

}  // namespace echelon
