#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

// The two ways in which codes impose a boundary value: a row with nothing but its diagonal entry,
// and a diagonal entry that dwarfs the rest of its row and column.
enum class RowKind : std::uint8_t { free, identity, penalty };

// For this rank's rows and then its ghosts. Nothing if all rows are free, or none is.
// Collective.
template <class T>
std::optional<std::vector<RowKind>> find_fixed_rows(const Communicator& comm,
                                                    const HostMatrix<T>& matrix,
                                                    std::span<const T> diagonal);

}  // namespace echelon
