#pragma once

#include <memory>

#include "solvers/backend/device.hpp"
#include "solvers/backend/operator.hpp"
#include "solvers/sparse/triangle.hpp"

namespace echelon {

struct Schedule;

// The analysis of a triangle's dependencies across ranks, in stages that suit the device.
// `block_starts` are those of an ordering by blocks. Collective.
template <class T>
Schedule schedule_for(const Device& device, const HostMatrix<T>& triangle, Triangle side,
                      std::span<const GlobalIndex> block_starts = {});

// The exact, pipelined solve with a triangle as take_triangle gives it. Refuses a diagonal entry
// whose reciprocal is not finite. It keeps no reference to the matrix. Collective.
template <class T>
std::unique_ptr<MatrixOperator<T>> make_triangular_solve(
    Device& device, const HostMatrix<T>& triangle, Triangle side, int columns,
    std::span<const GlobalIndex> block_starts = {});
// The same, for a caller that already has the schedule.
template <class T>
std::unique_ptr<MatrixOperator<T>> make_triangular_solve(Device& device,
                                                         const HostMatrix<T>& triangle,
                                                         Schedule&& schedule, int columns);

}  // namespace echelon
