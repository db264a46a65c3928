#pragma once

#include <span>

#include "benchmarks/gpu/contenders.hpp"
#include "benchmarks/race.hpp"

namespace echelon::benchmark {

struct Heat : Problem {
  std::span<const GlobalIndex> block_starts;  // of a triangle in the ordering `blocks`
};

struct Outcome {
  std::string name;
  std::string fault;  // empty if its answer was right; otherwise it has no times
  double median_seconds = 0;
  double fastest_seconds = 0;
  double setup_seconds = 0;  // by the host's clock
  std::int64_t bytes_moved = 0;
};

// Times a product or a triangular solve on each contender in turn, round after round. An answer
// must agree with the plain loop and, from native kernels, have the bits of `cpu`. With no rounds,
// each runs just once. Collective.
std::vector<Outcome> run_heat(std::span<const Contender> contenders, Device& cpu,
                              const Heat& problem, int rounds);

// Bytes a second that all ranks read and write in a copy of these values on the card. Collective.
double copy_bandwidth(const Contender& contender, std::span<const double> values, int rounds);

}  // namespace echelon::benchmark
