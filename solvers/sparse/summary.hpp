#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "solvers/sparse/exact_sum.hpp"
#include "solvers/sparse/host_vectors.hpp"

// Numbers that describe whole vectors, with the same bits under any layout. All are collective.
namespace echelon {

// Covers every bit and its position.
template <class T>
std::uint64_t hash_of(const Communicator& comm, const HostVectors<T>& vectors);

// The 2-norm of each column, free of overflow and underflow.
template <class T>
std::vector<double> column_norms(const Communicator& comm, const HostVectors<T>& vectors);

// Adds up the ranks' shares of several sums, and rounds them.
std::vector<double> totals_of(const Communicator& comm, std::vector<ExactSum> shares);

// The sum of conj(x) y, for this rank's parts of two vectors in double precision.
template <class W>
W inner_product(const Communicator& comm, const Layout& layout, std::span<const W> x,
                std::span<const W> y);

// For each column, the e that puts its largest part in [2^e, 2^(e+1)); 0 for a column of zeros.
template <class T>
std::vector<int> column_exponents(const Communicator& comm, const HostVectors<T>& vectors);

// The first global row that holds a NaN or an infinity.
template <class T>
std::optional<GlobalIndex> first_non_finite(const Communicator& comm,
                                            const HostVectors<T>& vectors);

}  // namespace echelon
