#pragma once

#include <limits>

#include "comm/threading/cpus.hpp"

// How the ranks of a node share its cores. It holds as well with CPUs in the place of cores.
namespace echelon {

struct ShareLimits {
  // The node's ranks, also those whose masks are unknown. The launcher is taken to have spread them
  // evenly over its cores.
  int ranks = 1;
  int launchers_cores = 1;
  // What a quota or an allocation grants all of them together, and each.
  double cores_of_node = std::numeric_limits<double>::infinity();
  double cores_of_rank = std::numeric_limits<double>::infinity();
};

// The cores that rank `own` can keep busy, and at least 1. A core in k of the masks counts 1/k.
// Together, the shares exceed the cores only if the ranks alone do.
int fair_share(std::span<const CpuList> masks, int own, const ShareLimits& limits = {});

}  // namespace echelon
