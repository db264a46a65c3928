#pragma once

#include <memory>

#include "comm/communicator.hpp"
#include "solvers/direct/numeric/front_entries.hpp"
#include "solvers/direct/numeric/front_matrix.hpp"
#include "solvers/direct/numeric/panel.hpp"

namespace echelon {

// A child of the front under way, and where its rows go there.
template <class F>
struct Child {
  LocalIndex number;
  std::unique_ptr<Contribution<F>> contribution;  // null at first, on a rank that had no part in it
  std::vector<LocalIndex> places;
};

// Sums a front from the matrix's entries and then from its children, in their order. Its rows are
// the pivots that they have delayed, its own pivots, and its border.
template <class F>
class FrontAssembler {
 public:
  FrontAssembler(const Communicator& comm, const Analysis& analysis, const PivotRules<F>& rules,
                 FrontPool& pool)
      : comm_(comm), analysis_(analysis), rules_(rules), pool_(pool) {}

  // The result has all its delayed rows as `delayed`. The children lose their blocks, and gain
  // their places. Collective among the front's ranks.
  std::unique_ptr<Contribution<F>> run(LocalIndex number, std::span<const PlacedEntry<F>> entries,
                                       std::span<Child<F>> children);

 private:
  void introduce(Child<F>& child, const BlockOwners& parents);
  std::vector<LocalIndex> border_of(const Front& front, std::span<const PlacedEntry<F>> entries,
                                    std::span<const Child<F>> children);
  void add_child(Child<F>& child, FrontMatrix<F>& front);

  const Communicator& comm_;
  const Analysis& analysis_;
  const PivotRules<F>& rules_;
  FrontPool& pool_;
  std::vector<LocalIndex> place_of_;  // each position, in the front under way
  std::vector<LocalIndex> border_;
  std::vector<LocalIndex> merged_;
  DenseRoom<F> arrived_;
};

}  // namespace echelon
