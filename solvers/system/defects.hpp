#pragma once

#include "solvers/system/scales.hpp"

namespace echelon {

// How far A v is from zero, against the sizes that its terms could have.
struct Defect {
  double in_worst_row;
  double overall;
};

// Collective.
template <class W>
Defect defect_of(const Communicator& comm, const HostMatrix<W>& a, std::span<const W> v,
                 const Scales& scales);
// The same for A^H v.
template <class W>
Defect adjoint_defect_of(const Communicator& comm, const HostMatrix<W>& matrix,
                         std::span<const W> v, const Scales& scales);

}  // namespace echelon
