#include "solvers/structure/rigid_modes.hpp"

#include <limits>

#include "solvers/sparse/multiply.hpp"

namespace echelon {

HostVectors<double> rigid_body_modes(const Communicator& comm,
                                     const HostVectors<double>& coordinates, const Nodes& nodes,
                                     const Layout& layout) {
  std::vector<GlobalIndex> node_of_row;
  layout.for_each(
      [&](LocalIndex /*i*/, GlobalIndex row) { node_of_row.push_back(nodes.node_of(row)); });
  HostVectors<double> points = picked_rows(comm, coordinates, layout, node_of_row);
  // About a far origin, a rotation would be almost a translation.
  const int axes = coordinates.columns;
  for (int axis = 0; axis < axes; ++axis) {
    double low = std::numeric_limits<double>::infinity();
    double high = -low;
    for (const double x : points.column(axis)) {
      low = std::min(low, x);
      high = std::max(high, x);
    }
    const double start = comm.min(low);
    const double middle = start / 2 + comm.max(high) / 2;
    for (double& x : points.column(axis)) x -= middle;
  }

  const int rotations = axes == 2 ? 1 : 3;
  HostVectors<double> modes;
  comm.agree([&] { modes = HostVectors<double>(layout, axes + rotations); });
  layout.for_each([&](LocalIndex i, GlobalIndex row) {
    const int along = nodes.component_of(row);
    modes.column(along)[i] = 1;
    for (int from = 0; from < rotations; ++from) {
      const int to = (from + 1) % axes;
      if (along == from) modes.column(axes + from)[i] = -points.column(to)[i];
      if (along == to) modes.column(axes + from)[i] = points.column(from)[i];
    }
  });
  return modes;
}

}  // namespace echelon
