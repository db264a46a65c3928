#pragma once

#include <variant>

#include "solvers/sparse/host_matrix.hpp"
#include "solvers/sparse/host_vectors.hpp"

namespace echelon {

using FileContent = std::variant<AnyMatrix, AnyVectors>;

}  // namespace echelon
