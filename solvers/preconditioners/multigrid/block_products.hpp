#pragma once

#include <optional>

#include "solvers/preconditioners/multigrid/blocks.hpp"

// The sparse products of a level with nodes. Both are collective.
namespace echelon::multigrid {

// (I - diag(weights) A) T, with a weight for each row of this rank's nodes.
BlockMatrix smooth_blocks(const Communicator& comm, const BlockMatrix& a,
                          std::span<const double> weights, const BlockMatrix& t);

// P^T A P, or nothing if a sample of its rows shows that it would have over `most_nonzeros`. Its
// pattern follows from theirs alone.
std::optional<BlockMatrix> block_galerkin_product(const Communicator& comm, const BlockMatrix& a,
                                                  const BlockMatrix& p, Offset most_nonzeros);

}  // namespace echelon::multigrid
