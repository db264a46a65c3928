#pragma once

#include <span>
#include <string_view>

#include "solvers/sparse/host_matrix.hpp"

namespace echelon {

struct GeneratedSize {
  GlobalIndex rows;
  Offset nonzeros;  // of a random graph, a bound
  GlobalIndex zero_diagonals = 0;
};

struct GeneratorInfo {
  std::string_view kind;
  std::string_view description;
  int dimensions;
  GeneratedSize (*measure)(GlobalIndex size);
  HostMatrix<double> (*make)(const Communicator& comm, GlobalIndex size);
};

std::span<const GeneratorInfo> generators();

// Of a known kind, without making the matrix. Refuses an impossible size as bad input.
GeneratedSize generated_size(std::string_view kind, GlobalIndex size);

// A model problem with `size` points along each side, the same on any rank count. Each rank makes
// only its own rows. Refuses an unknown kind or an impossible size as bad input. Collective.
HostMatrix<double> generate(const Communicator& comm, std::string_view kind, GlobalIndex size);

}  // namespace echelon
