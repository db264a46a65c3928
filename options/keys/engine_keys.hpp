#pragma once

#include "engine/settings/computation.hpp"
#include "options/yaml/fields.hpp"

namespace echelon {

TriangleOptions read_triangle(const Field& step);
EngineOptions read_engine_keys(const Field& field);

}  // namespace echelon
