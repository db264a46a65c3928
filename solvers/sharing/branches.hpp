#pragma once

#include <span>
#include <vector>

#include "comm/index.hpp"

// How threads share a forest of fronts: each takes whole branches by itself, and then all take the
// nodes above those together, one at a time (Geist and Ng, 1989).
namespace echelon {

struct ForestNode {
  LocalIndex parent;  // a later node, or -1
  double work;
  // How many threads it keeps busy by itself.
  double width;
  bool stays_above = false;
};

// Consecutive nodes that make whole subtrees.
struct Branch {
  LocalIndex first;
  LocalIndex end;
  double work;
};

struct Branches {
  std::vector<Branch> ascending;
  std::vector<std::size_t> heaviest_first;  // their places
};

// The cut that should take the least time. It has no branches where they gain nothing, and none
// for less than `least_work` in all.
Branches cut_branches(std::span<const ForestNode> nodes, int threads, double least_work);

}  // namespace echelon
