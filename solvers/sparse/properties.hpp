#pragma once

#include <optional>

#include "base/threads.hpp"
#include "solvers/sparse/host_matrix.hpp"

// Facts about a matrix. They do not depend on the layout.
namespace echelon {

// This rank's part of the diagonal of a square matrix, with zeros where nothing is stored.
template <class T>
HostArray<T> diagonal_of(const HostMatrix<T>& matrix);

// The lowest global row that any rank offers. Collective.
std::optional<GlobalIndex> lowest_row(const Communicator& comm, std::optional<GlobalIndex> mine);

// The first global row whose local number passes the test, which threads may run. Collective.
template <class Test>
std::optional<GlobalIndex> first_row_where(const Communicator& comm, const Layout& rows,
                                           Test test) {
  const LocalIndex none = rows.local_size();
  const LocalIndex mine = split_evenly(none).reduce(
      [&](LocalIndex row, LocalIndex end) {
        while (row < end && !test(row)) ++row;
        return row < end ? row : none;
      },
      std::ranges::min);
  return lowest_row(comm, mine < none ? std::optional(rows.to_global(mine)) : std::nullopt);
}

// Whether the matrix equals its conjugate transpose, up to the rounding that assembling it may have
// left. Collective.
template <class T>
bool is_hermitian(const Communicator& comm, const HostMatrix<T>& matrix);
// The same for its plain transpose.
template <class T>
bool is_symmetric(const Communicator& comm, const HostMatrix<T>& matrix);
// Whether it is Hermitian to about five digits, which is enough to choose a method by. Collective.
template <class T>
bool is_nearly_hermitian(const Communicator& comm, const HostMatrix<T>& matrix);

// Whether a matching would spoil the pattern, and cost more fill than it saves. Collective.
template <class T>
bool has_nearly_symmetric_pattern(const Communicator& comm, const HostMatrix<T>& matrix);

}  // namespace echelon
