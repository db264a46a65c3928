#pragma once

#include <span>

namespace echelon {

// How doubles become the entries of a multigrid cycle.
struct Rounding {
  double scale = 1;
  double least = 0;  // smaller products become 0
};

// T is float or double. False if a product is beyond its range.
template <class T>
bool round_entries(Rounding how, std::span<const double> from, T* to);

}  // namespace echelon
