#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace echelon {

// What a factorisation came to. It is the same on any number of ranks.
struct FactorFacts {
  std::int64_t nonzeros = 0;  // of L, or of L and U
  double flops = 0;
  std::string ordering;
  // The positive, negative and zero eigenvalues of a Hermitian matrix.
  std::optional<std::array<std::int64_t, 3>> inertia;
  std::int64_t delayed_pivots = 0;
  std::int64_t null_pivots = 0;  // at the level of rounding, so the matrix is taken to be singular
  bool matched = false;
};

}  // namespace echelon
