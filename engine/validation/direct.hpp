#pragma once

#include "engine/validation/validation.hpp"

namespace echelon {

// Gathers the problem on rank 0, where Eigen computes its own answer. Collective.
template <class W>
DirectComparison compare_with_eigen(const Communicator& comm, const Computation& computation,
                                    const HostMatrix<W>& as_read, const HostVectors<W>& input,
                                    const HostVectors<W>& result);

}  // namespace echelon
