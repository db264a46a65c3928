#pragma once

#include <cstddef>
#include <optional>

// What launchers and users say of a job in the environment.
namespace echelon {

// The positive number that a variable holds, or that its list begins with.
std::optional<int> count_in_variable(const char* name);

// How many ranks the launcher has started on this node.
std::optional<int> launched_on_node();

// The stack that OMP_STACKSIZE gives a thread.
std::optional<std::size_t> openmp_stack_bytes();

}  // namespace echelon
