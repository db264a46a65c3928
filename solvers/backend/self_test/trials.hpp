#pragma once

#include <string_view>
#include <vector>

#include "solvers/backend/self_test/bench.hpp"

namespace echelon {

// A few launches of one kind of kernel, on the least data that reaches each of its paths.
struct KernelTrial {
  std::string_view kernels;  // for the message, such as "triangular solves"
  std::string_view scalar;
  void (*run)(TrialBench& bench);
  bool cusparse_replaces_them = false;
};

// A new kind of kernel needs an entry here.
std::vector<KernelTrial> kernel_trials();

}  // namespace echelon
