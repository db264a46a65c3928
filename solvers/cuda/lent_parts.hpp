#pragma once

#include "comm/index.hpp"
#include "solvers/backend/cuda_options.hpp"

namespace echelon::gpu {

// Calls work(part, first, end) for `parts` even parts of [0, count), on the program's threads.
template <class Work>
void in_parts(const LentThreads& threads, int parts, Offset count, Work work) {
  threads.run(parts,
              [&](int part) { work(part, count * part / parts, count * (part + 1) / parts); });
}

// How many are worth making, for a pass over so many entries.
inline int parts_for(const LentThreads& threads, Offset entries) {
  return static_cast<int>(std::clamp<Offset>(entries / least_steps_of_part, 1, threads.count()));
}

}  // namespace echelon::gpu
