#pragma once

#include "solvers/preconditioners/multigrid/blocks.hpp"
#include "solvers/sparse/exact_sum.hpp"

namespace echelon::multigrid {

// A vector at each of a rank's nodes, one node after another.
using NodeField = std::vector<double>;

// The equations that the coordinates x of an elastic body's nodes satisfy, given its stiffness K.
// No rotation strains the body, so
//   (G x)_i = sum over j of (tr(K_ij) I - K_ij^T) (x_j - x_i) = 0,
// and on a free body only a dilation and a shift of the true coordinates do that. The traces alone
// make a scalar Laplacian L, which bounds G. Members that take a field are collective.
class DilationEquations {
 public:
  // For blocks of 2 or 3. Collective.
  DilationEquations(const Communicator& comm, BlockMatrix stiffness);

  const Layout& layout() const { return k_.graph.row_layout; }
  int dimension() const { return k_.height; }
  // L, with a unit diagonal entry for each node that is left out. Its other ones are at most 1.
  Matrix laplacian() const;
  // L's diagonal, and 0 for a node that is left out, since one of its unknowns is fixed.
  std::span<const double> weights() const { return weights_; }

  // G x. A node beside a fixed one has lost terms, which add up to `leak` times those that L has
  // lost. It is (mu - lambda) / (lambda + (d + 1) mu) for Lame's constants in d dimensions.
  NodeField apply(const NodeField& x, double leak) const;
  // That number, from the second moments of K about coordinates that need only be roughly right.
  double leak_for(const NodeField& x) const;
  // Puts each node that was left out amid its neighbours.
  void place_fixed_nodes(NodeField& x) const;

 private:
  NodeField with_ghost_nodes(const NodeField& x) const;
  void find_fixed_nodes();
  void weigh_nodes();

  const Communicator& comm_;
  BlockMatrix k_;  // its graph's values are L's, beside the diagonal, before they are scaled
  HaloPlan halo_;
  std::vector<std::uint8_t> is_fixed_;  // for own nodes and ghosts
  std::vector<std::uint8_t> is_cut_;    // it has lost terms
  std::vector<double> weights_;
  double scale_ = 1;
};

// Sums to which add(first, end, totals) adds those nodes' terms. No rank count changes a bit.
// Collective.
template <class Add>
std::vector<double> sum_over_nodes(const Communicator& comm, const Layout& layout,
                                   std::size_t count, Add add) {
  std::vector<ExactSum> exact(count);
  std::vector<double> totals(count);
  for (LocalIndex first = 0; first < layout.local_size(); first += layout.sum_block()) {
    std::ranges::fill(totals, 0.0);
    add(first, std::min(first + layout.sum_block(), layout.local_size()), totals);
    for (std::size_t s = 0; s < count; ++s) add_to(exact[s], totals[s]);
  }
  comm.combine(Combine::sum,
               std::span(reinterpret_cast<std::int64_t*>(exact.data()), count * ExactSum::size));
  std::ranges::transform(exact, totals.begin(), [](ExactSum sum) { return round_and_spoil(sum); });
  return totals;
}

}  // namespace echelon::multigrid
