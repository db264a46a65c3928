#include "solvers/generators/stokes.hpp"

#include <array>

#include "solvers/generators/row_by_row.hpp"

namespace echelon {
namespace {

constexpr GlobalIndex largest_stokes_cube = 50'000;
constexpr int cell_unknowns = 4;
constexpr int pressure_unknown = 3;
constexpr int longest_stokes_row = 9;

// A row of the matrix, in units of the cell's width and the viscosity.
class StokesRow {
 public:
  StokesRow(GlobalIndex row, GlobalIndex size)
      : size_(size),
        cell_(row / cell_unknowns),
        place_{cell_ % size, cell_ / size % size, cell_ / size / size},
        strides_{1, size, size * size} {
    const auto unknown = static_cast<int>(row % cell_unknowns);
    if (unknown == pressure_unknown) {
      put_continuity();
    } else {
      put_momentum(unknown);
    }
  }

  void add_to(MatrixBuilder<double>& builder) const {
    builder.add_row({columns_.data(), length_}, {values_.data(), length_});
  }

 private:
  bool is_first(int axis) const { return place_[axis] == 0; }
  bool is_last(int axis) const { return place_[axis] == size_ - 1; }
  void put(GlobalIndex cell, int unknown, double value) {
    columns_[length_] = cell_unknowns * cell + unknown;
    values_[length_++] = value;
  }

  // -div u
  void put_continuity() {
    for (int axis = 0; axis < 3; ++axis) {
      put(cell_, axis, -1);
      if (!is_first(axis)) put(cell_ - strides_[axis], axis, 1);
    }
  }

  // -div grad u + grad p, for the velocity along one axis.
  void put_momentum(int along) {
    double diagonal = 0;
    for (int axis = 0; axis < 3; ++axis) {
      // A velocity on an open face has half a cell around it.
      const double tie = axis != along && is_last(along) ? 0.5 : 1;
      // A wall beside the flow is half a cell away.
      diagonal += is_first(axis) && axis != along ? 2 * tie : tie;
      if (!is_first(axis)) put(cell_ - strides_[axis], along, -tie);
      if (is_last(axis)) continue;
      diagonal += tie;
      put(cell_ + strides_[axis], along, -tie);
    }
    put(cell_, along, diagonal);
    put(cell_, pressure_unknown, -1);
    if (!is_last(along)) put(cell_ + strides_[along], pressure_unknown, 1);
  }

  GlobalIndex size_;
  GlobalIndex cell_;
  std::array<GlobalIndex, 3> place_;
  std::array<GlobalIndex, 3> strides_;
  std::array<GlobalIndex, longest_stokes_row> columns_{};
  std::array<double, longest_stokes_row> values_{};
  std::size_t length_ = 0;
};

}  // namespace

GeneratedSize stokes_size(GlobalIndex size) {
  if (size < 1 || size > largest_stokes_cube) {
    throw bad_input("the size is {}\n  give 1 to {} cells along each side", size,
                    largest_stokes_cube);
  }
  const GlobalIndex cells = size * size * size;
  const GlobalIndex inner_faces = 3 * size * size * (size - 1);
  return {cell_unknowns * cells, 9 * cells + 8 * inner_faces, cells};
}

HostMatrix<double> stokes_matrix(const Communicator& comm, GlobalIndex size) {
  GlobalIndex rows = 0;
  comm.agree([&] { rows = stokes_size(size).rows; });
  const auto add_rows = [size](MatrixBuilder<double>& builder, GlobalIndex first, GlobalIndex end) {
    for (GlobalIndex row = first; row < end; ++row) StokesRow(row, size).add_to(builder);
  };
  return build_row_by_row(comm, rows, longest_stokes_row, add_rows);
}

}  // namespace echelon
