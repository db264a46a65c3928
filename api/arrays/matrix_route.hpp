#pragma once

#include "api/arrays/caller_matrix.hpp"
#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// The way from a caller's entries to a HostMatrix in the layout that a file's would have. It is
// kept, so that new values travel without their pattern. All members are collective.
class MatrixRoute {
 public:
  // Gives `matrix` its layouts and its pattern, and room for values. A row layout of the right size
  // that it already has stays.
  template <class W>
  MatrixRoute(const Communicator& comm, const CallerMatrix& given, HostMatrix<W>& matrix);

  // Whether these values are in the order and the split of the first. Without a pattern they are
  // refused unless their number is.
  bool serves(const Communicator& comm, const CallerMatrix& given) const;
  // Repeated entries are added in the order given.
  template <class W>
  void carry_values(const Communicator& comm, const CallerMatrix& given,
                    HostMatrix<W>& matrix) const;

 private:
  void plan(const Communicator& comm, const CallerMatrix& given, Layout& layout,
            HostArray<Offset>& pointers);
  void build_pattern(const Communicator& comm, const CallerMatrix& given, const Layout& columns,
                     Pattern& pattern, std::vector<GlobalIndex>& ghosts);

  std::int64_t own_rows_;
  std::int64_t own_nonzeros_;
  std::uint64_t digest_;
  std::vector<Portion> leaving_;   // entries
  std::vector<Portion> arriving_;  // entries, before they are sorted
  // Where each of those goes, or ~that if it is added there. Empty if every row came in order.
  HostArray<Offset> places_;
};

}  // namespace echelon
