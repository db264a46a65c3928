#pragma once

#include <string_view>

#include "base/log.hpp"
#include "solvers/sparse/host_matrix.hpp"

// Orderings, scalings and matchings see only a square matrix's pattern and the sizes of its
// entries.
namespace echelon {

using Weights = HostMatrix<double>;

template <class T>
Weights weights_of(const HostMatrix<T>& matrix) {
  Weights weights{matrix.row_layout, matrix.column_layout, {}, matrix.ghosts};
  static_cast<Pattern&>(weights.local) = matrix.local;
  weights.local.values.reserve(matrix.local.nonzeros());
  for (const T value : matrix.local.values) weights.local.values.push_back(magnitude(value));
  return weights;
}

// The pattern of A + A^T. Collective.
Weights symmetrised(const Communicator& comm, const Weights& weights);

// The most rows plus nonzeros that a set-up step may bring to one rank: about 3 GB of memory there.
constexpr Offset gather_limit = 50'000'000;

// Refuses more than that. `purpose` names the step.
void check_gather_limit(Offset rows_and_nonzeros, std::string_view purpose);

// The whole matrix on rank 0, where local and global numbers then agree, and nothing elsewhere. It
// says so in the log, and refuses a matrix over the limit. `purpose` names the step. Collective.
Weights gathered(const Communicator& comm, const Weights& weights, std::string_view purpose,
                 Log& log);

// Each rank's part of an array that rank 0 holds whole. Collective.
template <class Value>
std::vector<Value> scattered(const Communicator& comm, const std::vector<Value>& whole,
                             const Layout& layout) {
  Mail<Value> parts;
  for (std::size_t i = 0; i < whole.size(); i += layout.sum_block()) {
    const auto block =
        std::span(whole).subspan(i, std::min<std::size_t>(layout.sum_block(), whole.size() - i));
    std::vector<Value>& part = parts[layout.owner(static_cast<GlobalIndex>(i))];
    part.insert(part.end(), block.begin(), block.end());
  }
  return std::move(comm.exchange(std::move(parts))[0]);
}

}  // namespace echelon
