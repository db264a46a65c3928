#include "solvers/generators/elasticity.hpp"

#include <algorithm>
#include <array>

#include "solvers/generators/row_by_row.hpp"

namespace echelon {
namespace {

constexpr GlobalIndex largest_elastic_cube = 50'000;
constexpr int lame_lambda = 3;
constexpr int lame_mu = 2;
constexpr int neighbour_count = 27;

using Node = std::array<GlobalIndex, 3>;

Node node_of_row(GlobalIndex row, GlobalIndex size) {
  const GlobalIndex node = row / elasticity_block_size;
  return {node % size, node / size % size, node / size / size};
}

// 216 times the integral, over a unit cube, of the derivative along i of corner a's shape function
// and that along j of corner b's. Bit d of a corner is its coordinate d.
int gradient_product(unsigned a, unsigned i, unsigned b, unsigned j) {
  int product = 1;
  for (unsigned d = 0; d < 3; ++d) {
    const int slope_a = (a >> d & 1U) != 0 ? 1 : -1;
    const int slope_b = (b >> d & 1U) != 0 ? 1 : -1;
    if (d == i && d == j) {
      product *= 6 * slope_a * slope_b;
    } else if (d == i || d == j) {
      product *= 3 * (d == i ? slope_a : slope_b);
    } else {
      product *= slope_a == slope_b ? 2 : 1;
    }
  }
  return product;
}

// In whole numbers, so that the sums are exact. Unknown 3 a + i is corner a's displacement along i.
using ElementStiffness = std::array<std::array<int, 24>, 24>;

ElementStiffness element_stiffness() {
  ElementStiffness k{};
  for (unsigned row = 0; row < k.size(); ++row) {
    for (unsigned column = 0; column < k.size(); ++column) {
      const auto g = [&](unsigned i, unsigned j) {
        return gradient_product(row / 3, i, column / 3, j);
      };
      const unsigned i = row % 3;
      const unsigned j = column % 3;
      k[row][column] = lame_lambda * g(i, j) + lame_mu * g(j, i) +
                       (i == j ? lame_mu * (g(0, 0) + g(1, 1) + g(2, 2)) : 0);
    }
  }
  return k;
}

// The clamped nodes are at x = -1.
void add_elastic_row(MatrixBuilder<double>& builder, const ElementStiffness& k, GlobalIndex row,
                     GlobalIndex size) {
  const Node node = node_of_row(row, size);
  const GlobalIndex last_element = std::max<GlobalIndex>(size - 2, 0);
  std::array<int, std::size_t{3} * neighbour_count> sums{};
  for (int a = 0; a < 8; ++a) {
    const Node element{node[0] - a % 2, node[1] - a / 2 % 2, node[2] - a / 4};
    if (element[0] > size - 2 || std::min(element[1], element[2]) < 0 ||
        std::max(element[1], element[2]) > last_element) {
      continue;
    }
    for (int b = 0; b < 8; ++b) {
      const int place = 13 + (b % 2 - a % 2) + 3 * (b / 2 % 2 - a / 2 % 2) + 9 * (b / 4 - a / 4);
      for (int j = 0; j < 3; ++j) sums[3 * place + j] += k[GlobalIndex{3} * a + row % 3][3 * b + j];
    }
  }
  std::array<GlobalIndex, sums.size()> columns;
  std::array<double, sums.size()> values;
  std::size_t length = 0;
  for (int place = 0; place < neighbour_count; ++place) {
    const Node other{node[0] + place % 3 - 1, node[1] + place / 3 % 3 - 1, node[2] + place / 9 - 1};
    if (std::ranges::min(other) < 0 || std::ranges::max(other) >= size) continue;
    for (int j = 0; j < 3; ++j) {
      columns[length] = 3 * (other[0] + size * (other[1] + size * other[2])) + j;
      values[length++] = sums[3 * place + j] / 216.0;
    }
  }
  builder.add_row({columns.data(), length}, {values.data(), length});
}

Layout elastic_layout(const Communicator& comm, GlobalIndex size) {
  Layout layout;
  comm.agree([&] { layout = Layout::even(comm, elasticity_size(size).rows); });
  return layout;
}

}  // namespace

GeneratedSize elasticity_size(GlobalIndex size) {
  if (size < 1 || size > largest_elastic_cube) {
    throw bad_input("the size is {}\n  give 1 to {} points along each side", size,
                    largest_elastic_cube);
  }
  const GlobalIndex pairs = 3 * size - 2;
  return {3 * size * size * size, 9 * pairs * pairs * pairs};
}

HostMatrix<double> elasticity_matrix(const Communicator& comm, GlobalIndex size) {
  const ElementStiffness k = element_stiffness();
  const auto add_rows = [&](MatrixBuilder<double>& builder, GlobalIndex first, GlobalIndex end) {
    for (GlobalIndex row = first; row < end; ++row) add_elastic_row(builder, k, row, size);
  };
  return build_row_by_row(comm, elastic_layout(comm, size).global_size(),
                          Offset{3} * neighbour_count, add_rows);
}

HostVectors<double> rigid_body_modes(const Communicator& comm, GlobalIndex size) {
  const Layout layout = elastic_layout(comm, size);
  HostVectors<double> modes;
  comm.agree([&] { modes = HostVectors<double>(layout, 6); });
  layout.for_each([&](LocalIndex i, GlobalIndex row) {
    const Node node = node_of_row(row, size);
    const auto along = static_cast<int>(row % 3);
    const int next = (along + 1) % 3;
    const int last = (along + 2) % 3;
    modes.column(along)[i] = 1;
    modes.column(3 + next)[i] = static_cast<double>(node[last]);
    modes.column(3 + last)[i] = static_cast<double>(-node[next]);
  });
  return modes;
}

}  // namespace echelon
